"""A run's results in SQLite, saved as they arrive. Holding the store is the lock on the run's folder."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from compiler.errors import InputError
from dse.engine import format_1
from dse.engine.atomic import TEMPORARY_SUFFIX
from dse.engine.backend import ModelFile
from dse.engine.fingerprint import compiler_hash

FORMAT_VERSION = 2
STORE_NAME = "results.sqlite"
MANIFEST_NAME = "run.json"
TOOL_NAME = "ethosu-dse"

_APPLICATION_ID = int.from_bytes(b"EDSE")
_LOCK_WAIT_S = 0.5
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, compiler_hash TEXT NOT NULL, record BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS models (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS summary (id INTEGER PRIMARY KEY, json TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)


class Store:
    """Records are keyed by all that they depend on, so a changed spec reuses what applies and never sees the rest."""

    def __init__(self, folder: Path | None, *, writable: bool = True) -> None:
        """With no folder, it lives in memory."""
        self.folder = folder
        self._path = ":memory:" if folder is None else str(folder / STORE_NAME)
        if folder is not None:
            _check_folder(folder, writable)
            folder.mkdir(parents=True, exist_ok=True)
        with self._errors_explained():
            self._database = sqlite3.connect(self._path, timeout=_LOCK_WAIT_S)
        try:
            self._lock(writable)
            self.format_version: int = self._execute("PRAGMA user_version")[0][0]
        except InputError:
            self._database.close()
            raise

    def _lock(self, writable: bool) -> None:
        """SQLite keeps the lock until the connection closes, and the system frees it if we are killed."""
        self._execute("PRAGMA locking_mode = EXCLUSIVE")
        self._execute("PRAGMA synchronous = NORMAL")
        if not writable:
            self._execute("SELECT count(*) FROM sqlite_master")
            return
        for statement in ("BEGIN EXCLUSIVE", *_SCHEMA):
            self._execute(statement)
        if not self._execute("PRAGMA user_version")[0][0]:
            self._execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self.commit()
        for leftover in self.folder.glob(f".*{TEMPORARY_SUFFIX}") if self.folder else ():
            leftover.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def get(self, key: str) -> bytes | None:
        rows = self._execute("SELECT record FROM records WHERE key = ?", (key,))
        if not rows:
            return None
        record: bytes = rows[0][0]
        return format_1.migrated_record(record) if self.format_version == 1 else record

    def put(self, key: str, record: bytes) -> None:
        self._execute("REPLACE INTO records VALUES (?, ?, ?)", (key, compiler_hash(), record))

    def commit(self) -> None:
        with self._errors_explained():
            self._database.commit()

    def save_summary(self, summary: dict[str, Any], models: Iterable[ModelFile]) -> None:
        """What reopens the run. Models and records that it cannot need are dropped with the old summary."""
        data = {model.sha256: model.data for model in models}
        saved = {sha256 for (sha256,) in self._execute("SELECT sha256 FROM models")}
        for sha256 in saved - data.keys():
            self._execute("DELETE FROM models WHERE sha256 = ?", (sha256,))
        for sha256 in data.keys() - saved:
            self._execute("INSERT INTO models VALUES (?, ?)", (sha256, data[sha256]))
        self._execute("DELETE FROM records WHERE compiler_hash != ?", (compiler_hash(),))
        self._execute("REPLACE INTO summary VALUES (0, ?)", (json.dumps(summary),))
        self.commit()

    def summary(self) -> dict[str, Any]:
        rows = self._execute("SELECT json FROM summary")
        if not rows:
            raise InputError("this run was stopped before it wrote a report; run it again to resume", self.folder)
        summary: dict[str, Any] = json.loads(rows[0][0])
        return format_1.migrated_summary(summary) if self.format_version == 1 else summary

    def model(self, sha256: str, path: str) -> ModelFile:
        rows = self._execute("SELECT data FROM models WHERE sha256 = ?", (sha256,))
        if not rows or hashlib.sha256(rows[0][0]).hexdigest() != sha256:
            raise InputError(f"its copy of {path} is damaged; run the sweep again", self._path)
        return ModelFile(sha256, path, rows[0][0])

    @contextmanager
    def damage_explained(self) -> Iterator[None]:
        """For the reading of the summary."""
        try:
            yield
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"its summary is damaged ({error!r}); run the sweep again", self._path) from None

    def _execute(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._errors_explained():
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith("SQLITE_BUSY"):
                raise InputError("another run is using this folder; wait, or choose another", self.folder) from None
            damaged = name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
            cure = "delete it and run again" if damaged else "what was saved is kept; mend this and run again"
            raise InputError(f"{error}; {cure}", self._path) from None


def _check_folder(folder: Path, writable: bool) -> None:
    """Looks without opening the database, so that a folder which is refused stays untouched."""
    if folder.exists() and not folder.is_dir():
        raise InputError("is a file, not a run's folder", folder)
    stored, written = _store_version(folder / STORE_NAME), _manifest_version(folder / MANIFEST_NAME)
    if (version := max(stored or 0, written or 0)) > FORMAT_VERSION:
        raise InputError(f"holds a run of format {version}; this ethosu-dse reads up to {FORMAT_VERSION}", folder)
    if not writable and not stored:
        raise InputError(f"holds no {STORE_NAME}; give the folder that `ethosu-dse run` wrote", folder)
    if stored is None and written is None and any(not path.name.startswith(".") for path in folder.glob("*")):
        raise InputError("holds files that are not a run's; choose an empty folder with --out", folder)


def _store_version(path: Path) -> int | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        header = file.read(100)
    # An empty file is what a run leaves if it is killed at once.
    if header and int.from_bytes(header[68:72]) != _APPLICATION_ID:
        raise InputError("was not written by ethosu-dse, or is damaged; move it, or choose another folder", path)
    return int.from_bytes(header[60:64])


def _manifest_version(path: Path) -> int | None:
    try:
        manifest = json.loads(path.read_bytes())
        return int(manifest["format_version"]) if manifest["tool"] == TOOL_NAME else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None
