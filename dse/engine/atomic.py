"""Files that are either wholly old or wholly new."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compiler.support.errors import InputError

TEMPORARY_SUFFIX = ".ethosu-dse-partial"
_HEAD_BYTES = 4096


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which replaces `path` only if the block ends well."""
    temporary = path.with_name(f".{path.name[:50]}.{os.urandom(4).hex()}{TEMPORARY_SUFFIX}")
    try:
        with errors_naming(path, temporary):
            yield temporary
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


@contextmanager
def errors_naming(path: Path, temporary: Path) -> Iterator[None]:
    """The user knows nothing of the temporary file, and a full disk names none."""
    try:
        yield
    except OSError as error:
        if error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise


def require_ours(path: Path, *marks: bytes) -> None:
    """Refuses to have a file replaced, unless it is empty or one of the `marks` stands near its start."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if not head or any(mark in head for mark in marks):
            return
    raise InputError("was not written by this command, so it is not replaced; move it, or choose another place", path)
