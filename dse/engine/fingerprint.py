"""Hashes of our own source, so that an edited compiler never meets a stale result."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from dse.engine import plain

_ROOT = Path(__file__).resolve().parents[2]
_TIMING_FOLDERS = ("compiler/simulator/timing", "compiler/isa/throughput")


def digest(*values: Any) -> str:
    return hashlib.sha256(plain.dumps(values)).hexdigest()


def hash_sources(root: Path, folders: Iterable[str], without: tuple[str, ...] = ()) -> str:
    """The same on every system, whatever its line ends."""
    total = hashlib.sha256()
    names = [name for folder in folders for name in _source_names(root, folder)]
    for name in sorted(name for name in names if not name.startswith(without)):
        total.update(name.encode() + b"\0" + (root / name).read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return total.hexdigest()[:16]


def _source_names(root: Path, folder: str) -> Iterator[str]:
    for entry in os.scandir(root / folder):
        if entry.name.endswith((".py", ".json")):
            yield f"{folder}/{entry.name}"
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _source_names(root, f"{folder}/{entry.name}")


@cache
def compiler_hash() -> str:
    """Of everything that a stored result depends on."""
    return hash_sources(_ROOT, ("compiler", "dse/engine"))


@cache
def timing_hash() -> str:
    """Of the model that turns a command stream into cycles."""
    return hash_sources(_ROOT, _TIMING_FOLDERS)


@cache
def codegen_hash() -> str:
    """Of the compiler without that model."""
    return hash_sources(_ROOT, ("compiler", "dse/engine"), without=_TIMING_FOLDERS)
