"""ethosu-dse export"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from dse.cli.decision_flags import add_run_and_design
from dse.cli.parser import Parser
from dse.cli.status import ExitStatus
from dse.report.console import note, printable


def add_arguments(parser: Parser) -> None:
    add_run_and_design(parser)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("output"),
        metavar="DIR",
        help="Each design gets its own folder in here. Default: output.",
    )


def execute(given: Namespace) -> ExitStatus:
    from dse.analysis.decision.export import artifacts_of
    from dse.analysis.decision.sizing import design_meant
    from dse.analysis.run import open_run
    from dse.report.decision.export import MANIFEST_NAME, export_sections, write_export
    from dse.report.sections import print_sections

    with open_run(given.folder) as run:
        design = design_meant(run, given.design)
        artifacts = artifacts_of(run, design)
        print_sections(export_sections(run, design, artifacts))
        if not all(artifact.check.passed for artifact in artifacts):
            note("a program failed its check in the simulator, so nothing was written", "error")
            return ExitStatus.CHECK_FAILED
        command = ["ethosu-dse", "export", str(given.folder), design.id, "--out", str(given.out)]
        written = write_export(run, design, artifacts, given.out, command)
    print(printable(f"Wrote {written}\n{MANIFEST_NAME} there has the command that compiles each model again."))
    return ExitStatus.DONE
