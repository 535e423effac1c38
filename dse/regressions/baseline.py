"""Makes a run the baseline: a copy of its text files, small enough for git."""

from __future__ import annotations

import shutil
from pathlib import Path

from compiler.support.errors import InputError
from dse.engine.atomic import replacing, require_ours
from dse.engine.record import Status
from dse.regressions.programs import PROGRAMS_NAME, kept_programs
from dse.regressions.saved_run import LAYERS_NAME, POINTS_NAME, WRONG, SavedRun, read_saved_run
from dse.runs.journal import current_file, locked, replacing_files
from dse.runs.schema.store import MANIFEST_NAME, TOOL_NAME

# How each file of a baseline begins. One that was cut short still does, and can be replaced.
_MARKS = {
    MANIFEST_NAME: f'"tool": "{TOOL_NAME}"'.encode(),
    POINTS_NAME: b"design,workload,compiler,",
    LAYERS_NAME: b"program,workload,source,",
}


def accept(run: SavedRun, folder: Path) -> None:
    """The text files are replaced as one. Kept programs are named by their hashes, so both runs' can lie together."""
    if faults := sum(point.status in (WRONG, Status.ERROR) for point in run.points):
        raise InputError(f"{faults:,} of its points failed or gave a wrong answer, so it is no baseline", run.folder)
    if run.is_partial:
        raise InputError("was interrupted, so it is no baseline; run it again to finish it", run.folder)
    if not any(point.is_ok for point in run.points):
        raise InputError("has no point that works, so it is no baseline", run.folder)
    _require_baseline(folder)
    programs = _kept_programs(run.folder)
    with locked(folder):
        with replacing_files(folder) as stage:
            for name in _MARKS:
                shutil.copyfile(current_file(run.folder, name), stage / name)
            read_saved_run(stage)  # a sweep may have replaced the run meanwhile
            for name in programs:
                (folder / PROGRAMS_NAME).mkdir(exist_ok=True)
                with replacing(folder / PROGRAMS_NAME / name) as path:
                    shutil.copyfile(run.folder / PROGRAMS_NAME / name, path)
        for name in _kept_programs(folder) - programs:
            (folder / PROGRAMS_NAME / name).unlink()


def _require_baseline(folder: Path) -> None:
    others = [path.name for path in folder.glob("*") if path.name not in (*_MARKS, PROGRAMS_NAME)]
    if others := sorted(name for name in others if not name.startswith(".") and not name.endswith(".md")):
        raise InputError(f"holds {others[0]}, so it is no baseline to replace; name a folder of its own", folder)
    for name, mark in _MARKS.items():
        require_ours(folder / name, mark)


def _kept_programs(folder: Path) -> set[str]:
    return {path.name for path in kept_programs(folder)}
