"""ethosu-dse list"""

from __future__ import annotations

from argparse import Namespace

from dse.cli.parser import Parser
from dse.cli.status import ExitStatus
from dse.cli.target_flags import add_chip_files, add_config

_TOPICS = ("chips", "accelerators", "systems", "modes", "zoo")


def add_arguments(parser: Parser) -> None:
    parser.add_argument("topic", nargs="?", metavar="|".join(_TOPICS), help="Default: all of them.")
    add_chip_files(parser)
    add_config(parser)


def execute(given: Namespace) -> ExitStatus:
    from compiler.support.text import choose
    from compiler.target.catalogue import read_catalogue
    from dse.report.listing import print_listing
    from dse.spec.chips.reader import known_chips

    topics = [choose(given.topic, _TOPICS, "topic")] if given.topic else _TOPICS
    catalogue = read_catalogue(given.config)
    print_listing(topics, catalogue, known_chips(given.chips, catalogue).values())
    return ExitStatus.DONE
