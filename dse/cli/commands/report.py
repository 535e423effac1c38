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
    from dse.runs.render.terminal import print_summary
    from dse.runs.run import open_amended
    from dse.sweep.redraw import redraw, redraw_elsewhere

    amendments = amendments_of(given, given.objective)
    folder, out = given.folder, given.out or given.folder
    in_place = out == folder or (out.exists() and folder.exists() and out.samefile(folder))
    with open_amended(folder, amendments, writable=in_place) as run:
        if in_place:
            redraw(run, folder, given.command_line)
        else:
            redraw_elsewhere(run, folder, out, given.command_line)
        print_summary(run, out)
    return ExitStatus.DONE
