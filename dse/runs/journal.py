"""Replaces several files of a folder as one, wherever the process is killed.

The new files are written into a hidden stage. One rename of the stage commits them, and they then move into place one
by one. Until they all have, `current_file` finds them, and whoever locks the folder next moves the rest.
"""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from compiler.support.errors import InputError
from dse.engine.atomic import TEMPORARY_SUFFIX

WORK_NAME = ".ethosu-dse"  # a hidden folder, which is there only while something is unfinished
IN_USE = "another run is using this folder; wait, or choose another"
_COMMITTED_NAME = "committed"
_REMOVED_SUFFIX = ".removed"  # of an empty file that stands for the removal of its namesake


def current_file(folder: Path, name: str) -> Path:
    """Where to read a file of the folder. It need not exist."""
    committed = folder / WORK_NAME / _COMMITTED_NAME
    is_pending = os.path.lexists(committed / name) or os.path.lexists(committed / (name + _REMOVED_SUFFIX))
    return (committed if is_pending else folder) / name


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other writers out of it. The system frees the lock if we are killed."""
    path = folder / WORK_NAME / "lock"
    if any(entry.is_symlink() for entry in (path.parent, *path.parent.glob("*"))):
        raise InputError("holds a link, through which other files could be lost; delete it", path.parent)
    descriptor = _acquire(path, folder)
    try:
        _move_into_place(folder)
        for leftover in folder.glob(f".*{TEMPORARY_SUFFIX}"):
            leftover.unlink()
        yield
    finally:
        _release(path, descriptor)


@contextmanager
def replacing_files(folder: Path) -> Iterator[Path]:
    """Gives a stage, whose files replace those of the locked folder if the block ends well."""
    with empty_stage(folder, "staged") as stage:
        yield stage
        commit(stage, folder)


@contextmanager
def empty_stage(folder: Path, name: str) -> Iterator[Path]:
    """Gives an empty hidden folder, which is removed afterwards unless it was renamed."""
    stage = folder / WORK_NAME / name
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir()
    try:
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def commit(stage: Path, folder: Path, removed: Iterable[str] = ()) -> None:
    """The stage's files replace the folder's, and those named in `removed` go."""
    for path in stage.iterdir():
        with path.open("r+b") as file:  # a network disk says that it is full only now
            os.fsync(file.fileno())
    for name in removed:
        (stage / (name + _REMOVED_SUFFIX)).touch()
    stage.rename(folder / WORK_NAME / _COMMITTED_NAME)
    _move_into_place(folder)


def _move_into_place(folder: Path) -> None:
    committed = folder / WORK_NAME / _COMMITTED_NAME
    if not committed.is_dir():
        return
    for path in sorted(committed.iterdir()):
        if path.suffix == _REMOVED_SUFFIX:
            (folder / path.stem).unlink(missing_ok=True)
            path.unlink()
        else:
            path.replace(folder / path.name)
    committed.rmdir()


def _acquire(path: Path, folder: Path) -> int:
    """A locking library would leave its file in the user's folder. Ours is deleted, so it may go as we lock it."""
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except FileNotFoundError:
            continue  # the last holder has just tidied up
        try:
            _lock(descriptor)
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError | PermissionError):
                raise InputError(IN_USE, folder) from None
            raise
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
        os.close(descriptor)


if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _release(path: Path, descriptor: int) -> None:
        os.close(descriptor)
        with suppress(OSError):  # the next holder may have the file open
            path.unlink()
            path.parent.rmdir()

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        # Unlike a record lock, this one is not lost when the process closes another descriptor of the file.
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _release(path: Path, descriptor: int) -> None:
        with suppress(OSError):
            path.unlink()  # while it is still held, so that nobody takes a lock on a file that then goes
        os.close(descriptor)
        with suppress(OSError):
            path.parent.rmdir()
