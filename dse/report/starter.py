"""The spec that `init` writes."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

from compiler.support.errors import InputError
from dse.engine.atomic import require_ours, write_atomically
from dse.spec.schema import schema_text

SCHEMA_NAME = "spec.schema.json"
_SCHEMA_MARK = b'"title": "An ethosu-dse sweep"'


def write_starter(folder: Path) -> Path:
    """Beside it goes the schema that its first line names. A spec that the user has edited is never replaced."""
    path, text = folder / "sweeps" / "u55.yaml", (files("dse.spec") / "starter.yaml").read_bytes()
    if path.exists() and path.read_bytes() not in (text, b""):
        raise InputError("already exists and differs from the starter; move it, or give another folder", path)
    require_ours(path.with_name(SCHEMA_NAME), _SCHEMA_MARK)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path.with_name(SCHEMA_NAME), schema_text().encode())
    write_atomically(path, text)
    return path
