"""Records on disk, shared by all of a user's runs. It only saves time, so none of its faults stops a run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from compiler.support.errors import blamed_on
from compiler.support.quick_classes import dataclass
from compiler.support.units import parse_size_bytes
from dse.engine.atomic import TEMPORARY_SUFFIX, write_atomically

FOLDER_VARIABLE = "ETHOSU_DSE_CACHE_DIR"
SIZE_VARIABLE = "ETHOSU_DSE_CACHE_SIZE"
DEFAULT_LIMIT_BYTES = 1 << 30
_SUFFIX = ".record"
_OURS = re.compile(rf"[0-9a-f]+{re.escape(_SUFFIX)}|\..*{re.escape(TEMPORARY_SUFFIX)}")


@dataclass(slots=True)
class DiskCache:
    """One file a key, renamed into place, so that concurrent runs need no lock."""

    folder: Path
    limit_bytes: int = DEFAULT_LIMIT_BYTES
    _untrimmed_bytes: int = 0

    def get(self, key: str) -> bytes | None:
        path = f"{self.folder}/{key}{_SUFFIX}"
        if not os.access(path, os.R_OK):  # half the time of an exception, and a large sweep has a million misses
            return None
        try:
            with open(path, "rb") as file:  # noqa: PTH123 (it is no Path, for speed)
                record = file.read()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        return record

    def put(self, key: str, record: bytes) -> None:
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self.folder / (key + _SUFFIX), record)
        self._untrimmed_bytes += len(record)
        if self._untrimmed_bytes > self.limit_bytes // 10:
            self.trim()

    @contextmanager
    def invitation(self) -> Iterator[CacheInvitation]:
        """For workers, which know by a file of this name that they see the same folder."""
        token = self.folder.absolute() / f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}"
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            token.touch()
        try:
            yield CacheInvitation(str(token), self.limit_bytes)
        finally:
            with suppress(OSError):
                token.unlink()

    def trim_now_and_then(self) -> None:
        """For one of many short-lived writers. Together they trim as often as one would."""
        if int.from_bytes(os.urandom(8)) % (self.limit_bytes // 10 + 1) < self._untrimmed_bytes:
            self.trim()

    def trim(self) -> None:
        """Drops the least recently used records until the rest fit. Files of others are left alone."""
        if not self._untrimmed_bytes:
            return
        self._untrimmed_bytes = 0
        entries = []
        with suppress(OSError), os.scandir(self.folder) as listing:
            for entry in (entry for entry in listing if _OURS.fullmatch(entry.name)):
                with suppress(OSError):
                    status = entry.stat()
                    entries.append((status.st_mtime_ns, status.st_size, entry.name))
        excess_bytes = sum(size for _, size, _ in entries) - self.limit_bytes
        for _, size, name in sorted(entries) if excess_bytes > 0 else ():
            if excess_bytes <= 0:
                break
            excess_bytes -= size
            with suppress(OSError):
                (self.folder / name).unlink()


class CacheInvitation(NamedTuple):
    token: str  # the path of a file in the cache
    limit_bytes: int

    def accepted(self) -> DiskCache | None:
        """None on a machine that cannot write to that very folder."""
        try:
            os.utime(self.token)  # which also keeps it from being trimmed
        except OSError:
            return None
        return DiskCache(Path(self.token).parent, self.limit_bytes)


def user_cache() -> DiskCache:
    folder = Path(os.environ.get(FOLDER_VARIABLE) or platformdirs.user_cache_path("ethosu-dse", appauthor=False))
    with blamed_on(SIZE_VARIABLE):
        limit_bytes = parse_size_bytes(os.environ.get(SIZE_VARIABLE) or str(DEFAULT_LIMIT_BYTES), allow_zero=True)
    return DiskCache(folder / "records", limit_bytes)
