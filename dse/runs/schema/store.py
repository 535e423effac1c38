"""A run's results in SQLite.

A sweep saves them as they arrive, in a hidden database of its own. `publish` makes that the folder's results.sqlite,
together with the tables, and it is never written again. So a reader needs no lock, and always sees one whole run.
"""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from compiler.support.errors import InputError
from dse.engine.backend import ModelFile
from dse.engine.record import Row
from dse.runs import journal
from dse.runs.schema import format_1

FORMAT_VERSION = 3
STORE_NAME = "results.sqlite"
MANIFEST_NAME = "run.json"
TOOL_NAME = "ethosu-dse"

_UNFINISHED_NAME = "unfinished"
_APPLICATION_ID = int.from_bytes(b"EDSE")
_LOCK_WAIT_S = 0.5
_SUMMARY_ROW, _IDENTITY_ROW = 0, 1
_SCHEMA = (
    "PRAGMA page_size = 16384",  # a record then takes one write, and not four
    "PRAGMA locking_mode = EXCLUSIVE",
    "PRAGMA synchronous = NORMAL",
    "BEGIN",
    "CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, maker TEXT NOT NULL, record BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS models (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS summary (id INTEGER PRIMARY KEY, json BLOB NOT NULL)",  # compressed, for the checksum
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    "COMMIT",
)


class DamagedStoreError(InputError):
    pass


class Store:
    """Records are keyed by all that they depend on, so a changed spec reuses what applies and never sees the rest."""

    def __init__(self, folder: Path | None, *, writable: bool = True) -> None:
        """A writable one is a sweep's, and locks the folder. With no folder, it lives in memory."""
        self.folder = folder
        with ExitStack() as held:
            if folder is None:
                path = None
            elif writable:
                _check_folder_for_a_sweep(folder)
                held.enter_context(journal.locked(folder))
                _unfinished(folder).mkdir(exist_ok=True)
                path = _unfinished(folder) / STORE_NAME
            else:
                path = published_store(folder)
            self._connect(path, create=writable)
            held.callback(lambda: self._database.close())
            for statement in _SCHEMA if writable else ("PRAGMA query_only = ON",):
                self._execute(statement)
            self.format_version: int = self._execute("PRAGMA user_version")[0][0]
            self._held = held.pop_all()

    def _connect(self, path: Path | None, *, create: bool) -> None:
        self._path = ":memory:" if path is None else str(path)
        # Not `ro`, in which SQLite could not undo a write that a run of format 1 was killed in.
        address = f"file:{quote(os.fsencode(self._path), safe='')}?mode={'rwc' if create else 'rw'}"
        with self._errors_explained():
            self._database = sqlite3.connect(address, timeout=_LOCK_WAIT_S, uri=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._held.close()

    def get(self, key: str) -> bytes | None:
        rows = self._execute("SELECT record FROM records WHERE key = ?", (key,))
        if not rows or not isinstance(record := rows[0][0], bytes):
            return None
        return format_1.migrated_record(record) if self.format_version == 1 else record

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Of a sweep's own database."""
        rows = self._execute(f"SELECT key, record FROM records WHERE key IN ({','.join('?' * len(keys))})", keys)
        return {key: record for key, record in rows if isinstance(record, bytes)}

    def put(self, key: str, record: bytes, maker: str) -> None:
        """`maker` stands for the compiler, with its version."""
        self.put_many([(key, maker, record)])

    def put_many(self, rows: Iterable[Row]) -> None:
        with self._errors_explained():
            self._database.executemany("REPLACE INTO records VALUES (?, ?, ?)", rows)

    def commit(self) -> None:
        with self._errors_explained():
            self._database.commit()

    def resume(self, makers: Collection[str]) -> None:
        """Starts from these makers' records: those of a sweep that was cut short, and those of the folder's run."""
        among = f"maker IN ({','.join('?' * len(makers))})"
        self._execute(f"DELETE FROM records WHERE NOT {among}", list(makers))
        with self._published() as published:
            if published and published.format_version == FORMAT_VERSION:
                for key, maker in published._execute(f"SELECT key, maker FROM records WHERE {among}", list(makers)):
                    self._execute("INSERT OR IGNORE INTO records VALUES (?, ?, ?)", (key, maker, published.get(key)))
        self.commit()

    def save_summary(self, summary: str, models: Iterable[ModelFile]) -> None:
        """Saves the summary, a JSON text from which the run is reopened."""
        self._execute("DELETE FROM models")
        for model in models:
            self._execute("REPLACE INTO models VALUES (?, ?)", (model.sha256, model.data))
        self._save_row(_SUMMARY_ROW, summary)

    def summary(self) -> dict[str, Any]:
        summary = self._row(_SUMMARY_ROW)
        if summary is None:
            raise _unfinished_error(self.folder)
        return format_1.migrated_summary(summary) if self.format_version == 1 else summary

    def model(self, sha256: str, path: str) -> ModelFile:
        rows = self._execute("SELECT data FROM models WHERE sha256 = ?", (sha256,))
        if not rows or hashlib.sha256(rows[0][0]).hexdigest() != sha256:
            raise DamagedStoreError(f"its copy of {path} is damaged; run the sweep again", self._path)
        return ModelFile(sha256, path, rows[0][0])

    def published_identity(self) -> dict[str, Any]:
        """What `publish` was given for the run that the folder holds now. Empty if that is unknown."""
        with self._published() as published:
            if published:
                with published.damage_explained():
                    return published._row(_IDENTITY_ROW) or {}
        return {}

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Gives the folder for the files that `publish` puts in place."""
        assert self.folder is not None
        stage = _unfinished(self.folder)
        _remove_all_but_the_database(stage)
        try:
            yield stage
        finally:
            _remove_all_but_the_database(stage)

    def publish(self, identity: Mapping[str, Any], removed: Iterable[str]) -> None:
        """This database and the staged files replace the folder's, as one. From then on it is only read."""
        assert self.folder is not None
        self._save_row(_IDENTITY_ROW, json.dumps(identity))
        self._database.close()
        # SQLite would apply a journal that an earlier release left to whichever database has that name.
        (self.folder / f"{STORE_NAME}-journal").unlink(missing_ok=True)
        journal.commit(_unfinished(self.folder), self.folder, removed)
        self._connect(self.folder / STORE_NAME, create=False)
        self._execute("PRAGMA query_only = ON")

    @contextmanager
    def damage_explained(self) -> Iterator[None]:
        """Turns an error in reading the summary into an InputError."""
        try:
            yield
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error) as error:
            raise DamagedStoreError(f"its summary is damaged ({error!r}); run the sweep again", self._path) from None

    @contextmanager
    def _published(self) -> Iterator[Store | None]:
        """The folder's run, if it has one. Damage to it ends the block, and is no obstacle to a new sweep."""
        with suppress(DamagedStoreError), ExitStack() as held:
            published = None
            if self.folder and _store_version(self.folder / STORE_NAME):
                with suppress(DamagedStoreError):
                    published = held.enter_context(Store(self.folder, writable=False))
            yield published

    def _save_row(self, row: int, text: str) -> None:
        self._execute("REPLACE INTO summary VALUES (?, ?)", (row, zlib.compress(text.encode(), 1)))
        self.commit()

    def _row(self, row: int) -> dict[str, Any] | None:
        for (stored,) in self._execute("SELECT json FROM summary WHERE id = ?", (row,)):
            return dict(json.loads(stored if self.format_version == 1 else zlib.decompress(stored)))
        return None

    def _execute(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        try:  # quicker than `_errors_explained`, and this runs for every record
            return self._database.execute(statement, values).fetchall()
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            with self._errors_explained():
                raise

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            name = getattr(error, "sqlite_errorname", None) or "SQLITE_CORRUPT"
            if name.startswith("SQLITE_BUSY"):
                raise InputError(journal.IN_USE, self.folder) from None
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                cure = "delete it and run again" if _UNFINISHED_NAME in Path(self._path).parts[-2:] else "run again"
                raise DamagedStoreError(f"is damaged ({error}); {cure}", self._path) from None
            raise InputError(f"{error}; what was saved is kept; mend this and run again", self._path) from None


def published_store(folder: Path) -> Path:
    """Refuses a folder that holds no run that we can read."""
    if not _versions(folder)[0]:
        if _unfinished(folder).is_dir():
            raise _unfinished_error(folder)
        raise InputError(f"holds no {STORE_NAME}; give the folder that `ethosu-dse run` wrote", folder)
    return journal.current_file(folder, STORE_NAME)


def _unfinished(folder: Path) -> Path:
    return folder / journal.WORK_NAME / _UNFINISHED_NAME


def _unfinished_error(folder: Path | None) -> InputError:
    return InputError("this run has not written its report; wait for it, or run it again to resume", folder)


def _remove_all_but_the_database(stage: Path) -> None:
    for path in stage.glob("*"):
        if not path.name.startswith(STORE_NAME):
            path.unlink()


def _check_folder_for_a_sweep(folder: Path) -> None:
    stored, written = _versions(folder)
    if stored is None and written is not None:
        raise InputError(
            f"holds a baseline, or a run without its {STORE_NAME}; choose another folder with --out", folder
        )
    is_ours = stored is not None or _unfinished(folder).is_dir()
    if not is_ours and any(not path.name.startswith(".") for path in folder.glob("*")):
        raise InputError("holds files that are not a run's; choose an empty folder with --out", folder)


def _versions(folder: Path) -> tuple[int | None, int | None]:
    """The formats of the database and of run.json. Neither is opened for writing, so a refused folder is untouched."""
    if folder.exists() and not folder.is_dir():
        raise InputError("is a file, not a run's folder", folder)
    stored = _store_version(journal.current_file(folder, STORE_NAME))
    written = _manifest_version(journal.current_file(folder, MANIFEST_NAME))
    if (version := max(stored or 0, written or 0)) > FORMAT_VERSION:
        raise InputError(f"holds a run of format {version}; this ethosu-dse reads up to {FORMAT_VERSION}", folder)
    return stored, written


def _store_version(path: Path) -> int | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        header = file.read(100)
    # An empty file is what a run of format 1 left if it was killed at once.
    if header and int.from_bytes(header[68:72]) != _APPLICATION_ID:
        raise InputError("was not written by ethosu-dse, or is damaged; choose another folder", path)
    return int.from_bytes(header[60:64])


def _manifest_version(path: Path) -> int | None:
    try:
        manifest = json.loads(path.read_bytes())
        return int(manifest["format_version"]) if manifest["tool"] == TOOL_NAME else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None
