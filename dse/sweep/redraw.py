"""Writes again the files of a run that depend on its requirements and objectives."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from compiler.support.errors import InputError
from dse.engine.atomic import replacing, require_ours
from dse.page.run_page import REPORT_NAME, write_report
from dse.regressions.saved_run import LAYERS_NAME, POINTS_NAME
from dse.runs import journal
from dse.runs.render.layers import write_layers
from dse.runs.render.tables import DESIGNS_NAME, write_designs, write_points
from dse.runs.run import Run
from dse.runs.schema.store import MANIFEST_NAME, STORE_NAME
from dse.sweep.folder import write_staged

_MARKS = {
    REPORT_NAME: b"<title>Ethos-U sizing: ",
    DESIGNS_NAME: b"design,compiler,accelerator,",
    POINTS_NAME: b"design,workload,compiler,accelerator,",
}


def redraw(run: Run, folder: Path, command: Sequence[str]) -> None:
    """Rewrites the report in the run's own, locked folder. run.json and the saved spec stay, so this can be undone."""
    swept_by, is_partial = _how_it_was_run(folder)
    writers = _writers(run, [swept_by, command])
    if is_partial:  # it may hold only a sample of the programs
        writers[LAYERS_NAME] = partial(write_layers, run)
    with journal.replacing_files(folder) as stage:
        write_staged(writers, stage, folder)


def redraw_elsewhere(run: Run, folder: Path, out: Path, command: Sequence[str]) -> None:
    """Only the files of an earlier such report are replaced."""
    _check_destination(out)
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:  # the last to be written is the first in place, and vouches for the tables
        for name, write in _writers(run, [_how_it_was_run(folder)[0], command]).items():
            write(files.enter_context(replacing(out / name)))


def _writers(run: Run, commands: Sequence[Sequence[str]]) -> dict[str, Callable[[Path], None]]:
    return {
        DESIGNS_NAME: partial(write_designs, run),
        POINTS_NAME: partial(write_points, run),
        REPORT_NAME: partial(write_report, run, commands),
    }


def _check_destination(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError("is a file, not a folder", out)
    if any(os.path.lexists(out / name) for name in (STORE_NAME, MANIFEST_NAME, journal.WORK_NAME)):
        raise InputError("holds another run, or a baseline; choose another folder with --out", out)
    for name, mark in _MARKS.items():
        require_ours(out / name, mark)
        if (out / name).exists() and not (out / REPORT_NAME).exists():
            raise InputError("is no part of an earlier report; move it, or choose another folder", out / name)


def _how_it_was_run(folder: Path) -> tuple[list[str], bool]:
    """The command, and whether it was interrupted."""
    try:
        manifest = json.loads(journal.current_file(folder, MANIFEST_NAME).read_bytes())
        return [str(word) for word in manifest["command"]], bool(manifest["partial"])
    except (OSError, ValueError, LookupError, TypeError):
        return [], False
