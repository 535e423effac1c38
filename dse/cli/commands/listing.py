"""ethosu-dse list"""

from __future__ import annotations

from argparse import Namespace

from dse.cli.parser import Parser
from dse.cli.status import ExitStatus
from dse.cli.target_flags import add_config

_TOPICS = ("accelerators", "systems", "modes", "zoo")


def add_arguments(parser: Parser) -> None:
    parser.add_argument("topic", nargs="?", metavar="|".join(_TOPICS), help="Default: all of them.")
    add_config(parser)


def execute(given: Namespace) -> ExitStatus:
    from compiler.support.text import choose
    from compiler.target.catalogue import read_catalogue
    from dse.report.listing import print_listing

    print_listing([choose(given.topic, _TOPICS, "topic")] if given.topic else _TOPICS, read_catalogue(given.config))
    return ExitStatus.DONE
