"""Writes a run's files."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from dse.analysis.regressions.saved_run import CHECKS_NAME, LAYERS_NAME, POINTS_NAME
from dse.analysis.run import Run
from dse.engine.atomic import replacing
from dse.engine.store import MANIFEST_NAME
from dse.report.abridged import abridged
from dse.report.html.run_page import REPORT_NAME, write_report
from dse.report.layers import write_layers
from dse.report.manifest import write_manifest
from dse.report.tables import DESIGNS_NAME, write_designs, write_points

STUDY_NAME = "optuna.log"


def write_folder(run: Run, folder: Path, command: Sequence[str], *, study: bool = False) -> Run:
    """Gives the run as it was written. After a Ctrl-C, in the sweep or in this call, that is brief and partial."""
    if not run.provenance.interrupted:
        try:
            _write_files(run, folder, command, study)
            return run
        except KeyboardInterrupt:
            run = replace(run, provenance=replace(run.provenance, interrupted=True))
    run = abridged(run)
    _write_files(run, folder, command, study=False)
    return run


def _write_files(run: Run, folder: Path, command: Sequence[str], study: bool) -> None:
    """No file is replaced until all are written, so a full disk leaves the last report whole."""
    writers: dict[str, Callable[[Path], None]] = {
        MANIFEST_NAME: partial(write_manifest, run, command),  # the first here is the last to be replaced
        POINTS_NAME: partial(write_points, run),
        DESIGNS_NAME: partial(write_designs, run),
        LAYERS_NAME: partial(write_layers, run),
        REPORT_NAME: partial(write_report, run, [command]),
    }
    if study:
        from dse.report.study import write_study

        writers[STUDY_NAME] = partial(write_study, run)
    with ExitStack() as files:
        for name, write in writers.items():
            write(files.enter_context(replacing(folder / name)))
        for name in {STUDY_NAME, CHECKS_NAME} - writers.keys():
            (folder / name).unlink(missing_ok=True)  # an earlier sweep's
