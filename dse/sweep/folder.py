"""Writes a run's files. They replace the folder's all at once, and a different run that was there is kept."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from compiler.support.quick_classes import replace
from dse.engine.atomic import errors_naming
from dse.page.run_page import REPORT_NAME, write_report
from dse.regressions.programs import drop_other_programs, kept_programs
from dse.regressions.saved_run import CHECKS_NAME, LAYERS_NAME, POINTS_NAME
from dse.report.console import note
from dse.runs.abridged import abridged
from dse.runs.earlier import identity_of, keep_earlier
from dse.runs.render.layers import write_layers
from dse.runs.render.manifest import write_manifest
from dse.runs.render.tables import DESIGNS_NAME, write_designs, write_points
from dse.runs.run import Run
from dse.runs.schema.store import MANIFEST_NAME, STORE_NAME

STUDY_NAME = "optuna.log"
_TABLE_NAMES = (POINTS_NAME, DESIGNS_NAME, LAYERS_NAME)
_RUN_NAMES = (MANIFEST_NAME, STORE_NAME, *_TABLE_NAMES, REPORT_NAME, CHECKS_NAME, STUDY_NAME)


def write_folder(run: Run, folder: Path, command: Sequence[str], *, study: bool = False) -> Run:
    """Gives the run as it was written. After a Ctrl-C, in the sweep or in this call, that is brief and partial."""
    if not run.provenance.interrupted:
        with run.store.staging() as stage:
            try:
                identity = _write_results(run, stage, folder, command, study)
            except KeyboardInterrupt:
                run = replace(run, provenance=replace(run.provenance, interrupted=True))
            else:
                _publish(run, stage, folder, command, identity)
                return run
    run = abridged(run)
    with run.store.staging() as stage:
        _publish(run, stage, folder, command, _write_results(run, stage, folder, command, study=False))
    return run


def write_staged(writers: Mapping[str, Callable[[Path], None]], stage: Path, folder: Path) -> None:
    """An error names the file that was meant, in `folder`."""
    for name, write in writers.items():
        with errors_naming(folder / name, stage / name):
            write(stage / name)


def _write_results(run: Run, stage: Path, folder: Path, command: Sequence[str], study: bool) -> dict[str, Any]:
    """Gives the run's identity."""
    writers: dict[str, Callable[[Path], None]] = {
        POINTS_NAME: partial(write_points, run),
        DESIGNS_NAME: partial(write_designs, run),
        LAYERS_NAME: partial(write_layers, run),
        REPORT_NAME: partial(write_report, run, [command]),
    }
    if study:
        from dse.sweep.render.study import write_study

        writers[STUDY_NAME] = partial(write_study, run)
    write_staged(writers, stage, folder)
    return identity_of(run, (stage / name for name in _TABLE_NAMES))


def _publish(run: Run, stage: Path, folder: Path, command: Sequence[str], identity: Mapping[str, Any]) -> None:
    before = run.store.published_identity()
    same_results, same_programs = (
        key in identity and before.get(key) == identity[key] for key in ("results", "programs")
    )
    is_resumed = before.get("partial") and before.get("question") == identity["question"]
    still_holds = {CHECKS_NAME: same_programs, STUDY_NAME: same_results}
    outdated = [name for name, holds in still_holds.items() if not holds and (folder / name).exists()]
    files = [folder / name for name in _RUN_NAMES if (folder / name).is_file()]
    earlier = None
    if files and (outdated or not (same_results or is_resumed)):
        earlier = keep_earlier(folder, [*files, *kept_programs(folder)])
        why = "was checked with another compiler" if same_results else "differs"
        note(f"the earlier run in {folder} {why}, and is kept in {earlier}")
    write_staged({MANIFEST_NAME: partial(write_manifest, run, command, earlier)}, stage, folder)
    run.store.publish(identity, removed=[name for name in outdated if not (stage / name).exists()])
    if earlier:
        drop_other_programs(run, folder)
