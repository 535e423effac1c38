"""ethosu-dse init"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from dse.cli.parser import Parser
from dse.cli.status import ExitStatus


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="Default: the current folder."
    )


def execute(given: Namespace) -> ExitStatus:
    from dse.report.starter import write_starter

    path = write_starter(given.folder)
    print(f"Wrote {path}. Run it with: ethosu-dse run {path}")
    return ExitStatus.DONE
