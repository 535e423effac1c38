"""Writes again the files of a run that depend on its requirements and objectives."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from compiler.errors import InputError
from dse.analysis.regressions.saved_run import LAYERS_NAME, POINTS_NAME
from dse.analysis.run import Run
from dse.engine.atomic import replacing
from dse.engine.store import MANIFEST_NAME, STORE_NAME
from dse.report.html.run_page import REPORT_NAME, write_report
from dse.report.layers import write_layers
from dse.report.tables import DESIGNS_NAME, write_designs, write_points


def redraw(run: Run, folder: Path, out: Path, command: Sequence[str]) -> None:
    """run.json and the saved spec go on saying what was run, so `report` with no flags restores the files."""
    if out.resolve() != folder.resolve() and (out / STORE_NAME).exists():
        raise InputError("holds another run; choose another folder with --out", out)
    swept_by, is_partial = _how_it_was_run(folder)
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        write_designs(run, files.enter_context(replacing(out / DESIGNS_NAME)))
        write_points(run, files.enter_context(replacing(out / POINTS_NAME)))
        if is_partial and (out / LAYERS_NAME).exists():  # it may hold only a sample of the programs
            write_layers(run, files.enter_context(replacing(out / LAYERS_NAME)))
        write_report(run, [swept_by, command], files.enter_context(replacing(out / REPORT_NAME)))


def _how_it_was_run(folder: Path) -> tuple[list[str], bool]:
    """The command, and whether it was interrupted."""
    try:
        manifest = json.loads((folder / MANIFEST_NAME).read_bytes())
        return [str(word) for word in manifest["command"]], bool(manifest["partial"])
    except (OSError, ValueError, LookupError, TypeError):
        return [], False
