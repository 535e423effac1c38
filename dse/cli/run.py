"""ethosu-dse run"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from compiler.errors import InputError
from dse.cli.status import ExitStatus

if TYPE_CHECKING:
    from dse.analysis.run import Run
    from dse.search.sweep import Means
    from dse.spec.sweep import Spec

MAX_JOBS = 1024

ModelsFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--model", metavar="FILE", help="Replaces the spec's workloads: a path, a glob or zoo:NAME. Repeatable."
    ),
]
JobsFlag = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", min=0, max=MAX_JOBS, metavar="N", help="Worker processes. Default: one for each core."
    ),
]
SchedulerFlag = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Compile on the Dask cluster at tcp://HOST:PORT.")
]
NoCacheFlag = Annotated[bool, typer.Option("--no-cache", help="Neither read nor write the disk cache.")]


def run(
    context: typer.Context,
    spec_path: Annotated[Path, typer.Argument(metavar="SPEC", help="The sweep's YAML file.")],
    models: ModelsFlag = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run's folder. Default: results/NAME.")] = None,
    jobs: JobsFlag = None,
    scheduler: SchedulerFlag = None,
    no_cache: NoCacheFlag = False,
    verify: Annotated[bool, typer.Option("--verify", help="Also run each distinct program in the simulator.")] = False,
    study: Annotated[bool, typer.Option("--study", help="Also write optuna.log, for optuna-dashboard.")] = False,
    keep: Annotated[
        bool, typer.Option("--keep-programs", help="Also keep the command streams, for compare --rescore.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the resolved space and its size, and stop.")
    ] = False,
) -> None:
    """Run or resume a sweep."""
    from dse.spec.paths import file_name_for
    from dse.spec.reader import read_spec

    spec = read_spec(spec_path, models or ())
    if dry_run:
        from dse.report.dry_run import print_dry_run

        print_dry_run(spec)
        return

    from dse.search.sweep import Means

    means = Means(jobs=jobs, scheduler=scheduler, use_cache=not no_cache)
    folder = out or Path("results") / file_name_for(spec.name)
    raise typer.Exit(_sweep(spec, folder, means, context.obj, verify=verify, study=study, keep=keep))


def _sweep(
    spec: Spec, folder: Path, means: Means, command: list[str], *, verify: bool, study: bool, keep: bool
) -> ExitStatus:
    from dse.report.folder import write_folder
    from dse.report.progress import ProgressDisplay
    from dse.report.terminal import print_summary
    from dse.search.sweep import run_sweep

    with run_sweep(spec, folder, means, ProgressDisplay(spec)) as (found, evaluator):
        result = write_folder(found, folder, command, study=study)
        print_summary(result, folder)
        status = status_of(result)
        if keep and status is not ExitStatus.INTERRUPTED:
            from dse.analysis.regressions.programs import keep_programs

            keep_programs(result, evaluator.engine, folder)
        if verify and status is not ExitStatus.INTERRUPTED:
            from dse.analysis.verification import verify_run
            from dse.report.verification import report_checks

            checks = verify_run(result, evaluator.engine)
            report_checks(checks, folder)
            status = max(status, ExitStatus.DONE if all(check.passed for check in checks) else ExitStatus.CHECK_FAILED)
    return status


def status_of(result: Run) -> ExitStatus:
    """That nothing fits is an answer, not a failure."""
    from dse.engine.record import Status

    statuses = {design.status for design in result.designs}
    if result.provenance.interrupted:
        return ExitStatus.INTERRUPTED
    if Status.ERROR in statuses:
        return ExitStatus.FAULT
    if statuses == {Status.INVALID}:
        raise InputError(result.designs[0].reason, result.spec.path)
    falls_back = any(point.cpu and point.cpu.operators for design in result.designs for point in design.points)
    return ExitStatus.CHECK_FAILED if falls_back and not result.spec.cpu.allow_fallback else ExitStatus.DONE
