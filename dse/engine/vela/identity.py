"""Names a Vela by the hash of all its code, so that an edited Vela never meets a stale result."""

from __future__ import annotations

import hashlib
import importlib.util
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from compiler.support.errors import InputError
from compiler.support.extras import install_command
from dse.engine.vela.launcher import python_behind
from dse.engine.vela.runner import environment_for, located

_TIMEOUT_S = 120
UNKNOWN_CODE = "unknown code"


def vela_version(executable: str | None) -> str:
    """None is the Vela installed beside us.

    Where the code cannot be found, each call gives another version, under which no earlier result is stored.
    """
    if executable is None:
        return _installed_version()
    path = located(executable)
    if python := python_behind(path):
        try:
            return _hashed_version(python, executable, path.resolve().parent, path.read_bytes())
        except (OSError, ValueError, subprocess.SubprocessError):
            pass  # the launcher's own answer tells whether it works at all
    return f"vela {_stated_version(path, executable)} ({UNKNOWN_CODE}, {secrets.token_hex(8)})"


def is_vela_installed() -> bool:
    return bool(importlib.util.find_spec("ethosu") and importlib.util.find_spec("ethosu.vela"))


def _installed_version() -> str:
    if not is_vela_installed():
        raise InputError(f"`compiler: vela` needs Vela; run {install_command('vela')}")
    try:
        return _hashed_version([sys.executable, "-P"], None, Path(), b"")
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        log = (getattr(error, "stderr", None) or b"").decode(errors="replace")
        raise InputError(f"the installed Vela does not start: {_last_line(log) or error}") from None


def _hashed_version(python: Sequence[str], executable: str | None, folder: Path, launcher: bytes) -> str:
    """`folder` holds the launcher."""
    probe = Path(__file__).with_name("probe.py").read_text(encoding="utf-8")
    found = json.loads(_answer([*python, "-c", probe, str(folder)], executable))
    total = hashlib.sha256(repr(found["python"]).encode() + launcher)
    hashed: set[Path] = set()
    for module, place in found["paths"]:
        for name, path in _files_at(module, Path(place), hashed):
            total.update(os.fsencode(name) + b"\0" + hashlib.sha256(path.read_bytes()).digest())
    return f"vela {found['version']} ({total.hexdigest()[:16]})"


def _files_at(name: str, path: Path, seen: set[Path]) -> Iterator[tuple[str, Path]]:
    """Each file once, with a name that does not depend on where Vela is installed. Links are followed."""
    if (real := path.resolve()) in seen:
        return
    seen.add(real)
    if not path.is_dir():
        yield name, path
        return
    for child in sorted(path.iterdir()):
        if child.name != "__pycache__" and not child.name.startswith(".") and (child.is_file() or child.is_dir()):
            yield from _files_at(f"{name}/{child.name}", child, seen)


def _stated_version(path: Path, executable: str) -> str:
    try:
        version = _answer([str(path), "--version"], executable)
    except (OSError, subprocess.SubprocessError) as error:
        raise InputError(f"cannot be run as Vela: {error}", executable) from None
    if not version[:1].isdigit():
        raise InputError(f"is not Vela: its --version is {version[:60]!r}", executable)
    return version


def _answer(command: Sequence[str], executable: str | None) -> str:
    environment = environment_for(executable)
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_S, check=True, env=environment
    )
    return _last_line(done.stdout.decode(errors="replace"))


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
