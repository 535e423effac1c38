"""Where a report may be written."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compiler.errors import InputError
from dse.engine.atomic import replacing
from dse.engine.store import MANIFEST_NAME, STORE_NAME


@contextmanager
def report_file(path: Path) -> Iterator[Path]:
    """Gives the path to write to."""
    if path.name in (MANIFEST_NAME, STORE_NAME) or path.suffix == ".csv":
        raise InputError("is named like a run's own file; choose another name for the report", path)
    if path.exists() and not path.is_file():
        yield path  # such as standard output, which cannot be replaced
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path.resolve()) as temporary:
        yield temporary
