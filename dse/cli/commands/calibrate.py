"""ethosu-dse calibrate"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from dse.cli.parser import Parser
from dse.cli.status import ExitStatus
from dse.cli.target_flags import add_system
from dse.report.json_output import json_text


def add_arguments(parser: Parser) -> None:
    parser.epilog = "The system that you name is the start: it gives the clock, bursts and transactions in flight."
    parser.add_argument(
        "measurements", type=Path, metavar="MEASUREMENTS.csv", help="Columns: compiled, cycles; optionally memory_mode."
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
    from dse.calibration.samples import read_samples
    from dse.report.console import note

    if given.out is not None:
        report.check_replaceable(given.out)
    samples = read_samples(given.measurements, given.system, given.memory_mode, given.config)
    calibration = fit.calibrate(samples)
    for text in report.calibration_notes(samples, calibration):
        note(text)
    if given.out is not None:
        note(report.write_calibration(calibration, given.name, given.out), "wrote")
    if given.json:
        print(json_text(report.calibration_json(calibration, given.name)))
        return ExitStatus.DONE
    report.print_calibration(calibration)
    if given.out is None:
        print(f"\n{report.calibration_ini(calibration, given.name)}", end="")
    return ExitStatus.DONE
