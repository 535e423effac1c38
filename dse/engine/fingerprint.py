"""Hashes of our own source, so that an edited compiler never meets a stale result."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from compiler.support.versions import installed_version
from compiler.target.hardware import Memory
from compiler.target.platform import Platform

_ROOT = Path(__file__).resolve().parents[2]
_TIMING_SOURCES = (
    "compiler/simulator/timing",
    "compiler/target/ports.py",
    "compiler/npu/throughput",
    "compiler/npu/u85/throughput",
    "compiler/npu/u85/decode/timing.py",
    "compiler/npu/u85/decode/work.py",
    "compiler/npu/u55_u65/throughput",
    "compiler/npu/u55_u65/decode/launches.py",
    "compiler/npu/u55_u65/decode/timing.py",
)
_LIBRARIES = ("flatbuffers", "llvmlite", "numba", "numpy")
# Users' runs and baselines hold ids of systems and programs that were made from these fields, in this order.
_FIRST_FIELDS: dict[type, tuple[str, ...]] = {
    Platform: ("clock_hz", "sram", "external", "mode", "overhead_cycles", "ports_used"),
    Memory: (
        *("kind", "bytes_per_cycle", "burst_bytes", "read_latency_cycles", "write_latency_cycles"),
        *("max_reads", "max_writes", "longest_burst_bytes"),
    ),
}


def digest(*values: Any) -> str:
    """A hash that stays the same when a dataclass's fields are reordered, or it gains one at its default."""
    return hashlib.sha256(_ENCODER.encode(values).encode()).hexdigest()


def _identity(value: Any) -> Any:
    if not is_dataclass(value):
        return value.item()  # a NumPy scalar
    kind: type = type(value)
    first = [getattr(value, name) for name in _FIRST_FIELDS.get(kind, ())]
    later = {name: item for name, default in _later_fields(kind) if (item := getattr(value, name)) != default}
    return [*first, later] if later else first


@cache
def _later_fields(kind: type) -> list[tuple[str, Any]]:
    return sorted(
        (field.name, field.default) for field in fields(kind) if field.name not in _FIRST_FIELDS.get(kind, ())
    )


_ENCODER = json.JSONEncoder(default=_identity, separators=(",", ":"), check_circular=False)


def hash_sources(root: Path, folders: Iterable[str], without: tuple[str, ...] = ()) -> str:
    """A hash of source files that is the same on every system, whatever its line ends."""
    total = hashlib.sha256()
    names = [name for folder in folders for name in _source_names(root, folder)]
    for name in sorted(name for name in names if not name.startswith(without)):
        total.update(name.encode() + b"\0" + _read(f"{root}/{name}").replace(b"\r\n", b"\n") + b"\0")
    return total.hexdigest()[:16]


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path for each file would double the time)
        return file.readall()


def _source_names(root: Path, folder: str) -> Iterator[str]:
    if folder.endswith(".py"):
        yield folder
        return
    for entry in os.scandir(root / folder):
        if entry.name.endswith((".py", ".json")):
            yield f"{folder}/{entry.name}"
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _source_names(root, f"{folder}/{entry.name}")


@cache
def compiler_hash() -> str:
    """The hash of everything that a stored result depends on, as it was when this process first asked."""
    return current_compiler_hash()


def current_compiler_hash() -> str:
    return digest(hash_sources(_ROOT, ("compiler", "dse/engine")), *map(installed_version, _LIBRARIES))[:16]


@cache
def tool_hash() -> str:
    """The hash of what turns results into designs and rows. A worker does that only if its own is the same."""
    return digest(hash_sources(_ROOT, ("dse",)), sys.version_info[:2])[:16]


@cache
def timing_hash() -> str:
    """The hash of the model that turns a command stream into cycles."""
    return hash_sources(_ROOT, _TIMING_SOURCES)


@cache
def codegen_hash() -> str:
    """The hash of the compiler's source without that model."""
    return hash_sources(_ROOT, ("compiler", "dse/engine"), without=_TIMING_SOURCES)
