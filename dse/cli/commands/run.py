"""ethosu-dse run"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from compiler.support.errors import InputError
from dse.cli.parser import Parser, whole_number
from dse.cli.status import ExitStatus

if TYPE_CHECKING:
    from dse.runs.run import Run
    from dse.spec.sweep import Spec

MAX_JOBS = 1024


def add_arguments(parser: Parser) -> None:
    parser.add_argument("spec", type=Path, metavar="SPEC", help="The sweep's YAML file.")
    parser.add_repeatable("--model", metavar="FILE", help="Replaces the spec's workloads: a path, a glob or zoo:NAME.")
    parser.add_argument("--out", type=Path, metavar="DIR", help="The run's folder. Default: results/NAME.")
    add_means(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="Compile on the Dask cluster at tcp://HOST:PORT.")
    parser.add_switch("--verify", help="Also run each distinct program in the simulator.")
    parser.add_switch("--study", help="Also write optuna.log, for optuna-dashboard.")
    parser.add_switch("--keep-programs", help="Also keep the command streams, for compare --rescore.")
    parser.add_switch("--dry-run", help="Print the resolved space and its size, and stop.")


def add_means(parser: Parser) -> None:
    parser.add_argument(
        "--jobs",
        "-j",
        type=whole_number(0, MAX_JOBS),
        metavar="N",
        help="Worker processes. Default: one for each core.",
    )
    parser.add_switch("--no-cache", help="Neither read nor write the disk cache.")


def execute(given: Namespace) -> ExitStatus:
    from dse.spec.reader import read_spec

    spec = read_spec(given.spec, given.model)
    if not given.dry_run:
        return _sweep(spec, given)
    from dse.sweep.render.dry_run import print_dry_run

    print_dry_run(spec)
    return ExitStatus.DONE


def _sweep(spec: Spec, given: Namespace) -> ExitStatus:
    from dse.runs.render.terminal import print_summary
    from dse.spec.paths import file_name_for
    from dse.sweep.folder import write_folder
    from dse.sweep.render.progress import ProgressDisplay
    from dse.sweep.runner import RunOptions, run_sweep

    run_options = RunOptions(jobs=given.jobs, scheduler=given.scheduler, use_cache=not given.no_cache)
    folder = given.out or Path("results") / file_name_for(spec.name)
    with run_sweep(spec, folder, run_options, ProgressDisplay(spec)) as (found, evaluator):
        result = write_folder(found, folder, given.command_line, study=given.study)
        print_summary(result, folder)
        status = status_of(result)
        if given.keep_programs and status is not ExitStatus.INTERRUPTED:
            from dse.regressions.programs import keep_programs

            keep_programs(result, evaluator.engine, folder)
        if given.verify and status is not ExitStatus.INTERRUPTED:
            from dse.sweep.render.verification import report_checks
            from dse.sweep.verification import verify_run

            checks = verify_run(result, evaluator.engine)
            report_checks(checks, folder)
            status = max(status, ExitStatus.CHECK_FAILED if any(check.failed for check in checks) else status)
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
        raise _why_nothing_exists(result)
    falls_back = any(point.cpu and point.cpu.operators for design in result.designs for point in design.points)
    return ExitStatus.CHECK_FAILED if falls_back and not result.spec.cpu.allow_fallback else ExitStatus.DONE


def _why_nothing_exists(result: Run) -> InputError:
    """A refused model is blamed on its own file, and impossible hardware on the spec."""
    from dse.engine.record import Status

    design = result.designs[0]
    if design.variant.why_invalid:
        return InputError(design.reason, result.spec.path)
    point = next(point for point in design.points if point.status is Status.INVALID)
    return InputError(point.reason, point.workload.model)
