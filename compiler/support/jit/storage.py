"""Object files on disk. They only save time, so a folder that cannot be read or written is passed over."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import cache_from_source
from pathlib import Path

FOLDER_VARIABLE = "NUMBA_CACHE_DIR"
_SUFFIX = ".kernel"
_SEAL_BYTES = 32
_MOST_WAIT_S = 120  # after that, a process compiles for itself


def read_object_file(source: Path, name: str, version: bytes) -> bytes | None:
    """None unless it is whole, and of this version."""
    for folder in _folders(source):
        with suppress(OSError):
            data = (folder / (name + _SUFFIX)).read_bytes()
            if data[:_SEAL_BYTES] == _seal(version, data[_SEAL_BYTES:]):
                return data[_SEAL_BYTES:]
    return None


def write_object_file(source: Path, name: str, version: bytes, data: bytes) -> None:
    """A reader that meets a half-written file sees a broken seal, and compiles for itself."""
    for folder in _folders(source):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / (name + _SUFFIX)).write_bytes(_seal(version, data) + data)
            return


@contextmanager
def lock_for(source: Path, name: str, *, wait: bool) -> Iterator[bool]:
    """Gives whether this process holds it. Where no lock can be made, nothing could be stored, and it holds none."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        is_ours = False
        for folder in _folders(source):
            try:
                folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(folder / f"{name}.lock", timeout=_MOST_WAIT_S if wait else 0))
                is_ours = True
            except Timeout:
                pass
            except (OSError, NotImplementedError):
                continue
            break
        yield is_ours


def _seal(version: bytes, data: bytes) -> bytes:
    return hashlib.sha256(version + data).digest()


def _folders(source: Path) -> Iterator[Path]:
    """Beside the bytecode, or in the user's cache if the installation is read-only."""
    own_folder = hashlib.sha256(os.fsencode(source.parent)).hexdigest()[:16]
    if chosen := os.environ.get(FOLDER_VARIABLE):
        yield Path(chosen) / own_folder
        return
    yield Path(cache_from_source(str(source))).parent

    import platformdirs

    yield platformdirs.user_cache_path("ethosu-dse", appauthor=False) / "kernels" / own_folder
