"""Keeps the run that a folder holds, whole, before a different one takes its place."""

from __future__ import annotations

import filecmp
import hashlib
import os
import shutil
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from dse.engine.fingerprint import digest
from dse.runs import journal
from dse.runs.run import Run
from dse.spec.writer import spec_document

_LONGEST_STEM = 50  # letters, which may take four bytes each


def identity_of(run: Run, tables: Iterable[Path]) -> dict[str, Any]:
    """Hashes that tell runs apart: of what was asked, of what was found, and of the programs that a check would run."""
    document = spec_document(run.spec)
    # Files count by their contents, so that the directory from which the command is given does not matter.
    document["workloads"] = [load | {"model": run.models[load["name"]].sha256} for load in document["workloads"]]
    document["config"] = list(run.spec.config_texts.values())
    question = digest(document)
    if run.provenance.interrupted:
        return {"question": question, "partial": True}
    programs = {
        (point.workload.name, point.program.record_key, point.program.step_index): design.id
        for design in reversed(run.designs)
        for point in design.points
        if point.program
    }
    return {
        "question": question,
        "partial": False,
        "results": digest(question, *map(_hash_of_file, tables)),
        "programs": digest(sorted(programs.items())),
    }


def _hash_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def keep_earlier(folder: Path, files: Sequence[Path]) -> Path:
    """Gives a new folder that holds these files of the locked one: beside it, or inside it where that cannot be."""
    real = folder.resolve()
    stamp = f"earlier-{datetime.fromtimestamp(files[0].stat().st_mtime, UTC):%Y%m%dT%H%M%SZ}"
    parent = folder.parent if folder.parent.resolve() == real.parent else real.parent
    can_be_beside = real != Path.cwd() and os.access(parent, os.W_OK) and not os.path.ismount(real)
    with journal.empty_stage(folder, "earlier") as stage:
        for path in files:
            _link_or_copy(path, stage / path.relative_to(folder))
        if can_be_beside:
            try:
                return _settle(stage, parent / f"{real.name[:_LONGEST_STEM]}.{stamp}")
            except OSError:
                pass  # such as a bind mount, which only the rename shows
        return _settle(stage, folder / stamp)


def _link_or_copy(path: Path, copy: Path) -> None:
    """A link takes no room, and is safe because a run's files are replaced and never edited."""
    copy.parent.mkdir(exist_ok=True)
    try:
        copy.hardlink_to(path.resolve())
    except OSError:
        shutil.copy2(path, copy)


def _settle(stage: Path, wanted: Path) -> Path:
    """A rerun that was killed may have kept these very files already."""
    names = [str(path.relative_to(stage)) for path in stage.rglob("*") if path.is_file()]
    places = (wanted.with_name(wanted.name + f"-{number}" * (number > 1)) for number in count(1))
    while os.path.lexists(place := next(places)):
        if filecmp.cmpfiles(stage, place, names, shallow=False)[0] == names:
            return place
    return stage.rename(place)
