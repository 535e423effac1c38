"""ethosu-dse report"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from dse.cli.decision_flags import add_amendments, add_run, amendments_of
from dse.cli.parser import Parser
from dse.cli.status import ExitStatus


def add_arguments(parser: Parser) -> None:
    add_run(parser)
    parser.add_repeatable(
        "--objective", "--objectives", metavar="METRIC", help="Replaces the spec's objectives; a,b gives two."
    )
    add_amendments(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="Write report.html and the tables here, not into the run."
    )


def execute(given: Namespace) -> ExitStatus:
    from dse.analysis.run import open_run
    from dse.report.redraw import redraw
    from dse.report.terminal import print_summary

    amendments = amendments_of(given, given.objective)
    with open_run(given.folder, writable=given.out is None, amend=amendments.apply) as run:
        redraw(run, given.folder, given.out or given.folder, given.command_line)
        print_summary(run, given.out or given.folder)
    return ExitStatus.DONE
