"""ethosu-dse calibrate"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dse.cli.parser import Parser
from dse.cli.status import ExitStatus
from dse.cli.target_flags import add_system
from dse.report.console import note
from dse.report.json_output import json_text

if TYPE_CHECKING:
    from dse.calibration.fit import Calibration
    from dse.calibration.samples import Sample


def add_arguments(parser: Parser) -> None:
    parser.epilog = (
        "The system that you name is the start: it gives the clock, and all that the measurements leave open."
    )
    parser.add_argument(
        "measurements",
        type=Path,
        metavar="LOG|TABLE",
        help="The serial log of a probe or a self-test; or a CSV file with the columns compiled and cycles.",
    )
    parser.add_argument(
        "--programs",
        type=Path,
        metavar="DIR",
        help="The folder that probe or export wrote. Default: near the log, or here.",
    )
    add_system(parser)
    parser.add_argument(
        "--name", default="Calibrated", help="The name of the new system, after its family's Ethos_U55_ or the like."
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="Write the ini here. Default: print it after the residuals."
    )
    parser.add_json()


def execute(given: Namespace) -> ExitStatus:
    from dse.calibration import fit
    from dse.calibration import render as report
    from dse.calibration.log import is_log, read_capture
    from dse.calibration.samples import read_samples

    if given.out is not None:
        report.check_replaceable(given.out)
    if is_log(data := read_capture(given.measurements)):
        return _from_log(given, data)
    samples = read_samples(given.measurements, given.system, given.memory_mode, given.config, data)
    _show(given, samples, fit.calibrate(samples), {})
    return ExitStatus.DONE


def _from_log(given: Namespace, data: bytes) -> ExitStatus:
    from dse.calibration import fit, render_board
    from dse.calibration.board import Start, failures, read_board
    from dse.calibration.log import read_log
    from dse.report.sections import print_sections

    log = read_log(data, given.measurements)
    if given.memory_mode is not None:
        note("--memory-mode is not used, since the log tells the mode")
    if failed := failures(log, given.programs):
        for text in (*failed, "nothing was calibrated"):
            note(text, "error")
        return ExitStatus.CHECK_FAILED
    board = read_board(log, Start(given.programs, given.system, given.config))
    fitted = fit.calibrate_to_probe(board.samples) if board.uses else fit.calibrate(board.samples)
    calibration = fit.with_driver(fitted, board.start_overhead_cycles, board.driver_cycles)
    for text in board.notes:
        note(text)
    for text in render_board.board_warnings(board, calibration):
        note(text, "warning")
    if not given.json:
        print_sections(render_board.board_sections(board, calibration))
        print()
    _show(given, board.samples, calibration, render_board.board_json(board, calibration))
    return ExitStatus.DONE


def _show(given: Namespace, samples: Sequence[Sample], calibration: Calibration, further: dict[str, Any]) -> None:
    from dse.calibration import render as report

    for text in report.calibration_notes(samples, calibration):
        note(text)
    if given.out is not None:
        note(report.write_calibration(calibration, given.name, given.out), "wrote")
    if given.json:
        print(json_text(report.calibration_json(calibration, given.name) | further))
        return
    report.print_calibration(calibration, is_probe=bool(further.get("uses")))
    if given.out is None:
        print(f"\n{report.calibration_ini(calibration, given.name)}", end="")
