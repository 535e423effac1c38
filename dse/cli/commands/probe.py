"""ethosu-dse probe"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from compiler.support.errors import InputError
from dse.cli.parser import Parser
from dse.cli.status import ExitStatus
from dse.cli.target_flags import add_chip_files, add_target, target_of

if TYPE_CHECKING:
    from dse.probe.subject import Subject


def add_arguments(parser: Parser) -> None:
    parser.epilog = "Run the firmware on the board, and give its serial log to calibrate."
    parser.add_argument("--chip", metavar="NAME", help="As `list chips` names it. Or give the accelerator and system.")
    add_chip_files(parser)
    parser.add_argument("--memory", metavar="NAME", help="Which of the chip's memories to time. Default: its first.")
    add_target(parser)
    parser.add_repeatable("--without", metavar="USE", help="Leave out the check of a use that hangs the board.")
    parser.add_argument("--out", type=Path, default=Path("probe"), metavar="DIR", help="Default: probe.")


def execute(given: Namespace) -> ExitStatus:
    from compiler.target.uses import parse_uses
    from dse.probe.firmware import probe_of, write_probe
    from dse.probe.render import probe_sections
    from dse.report.sections import print_sections

    without, subject = parse_uses(" ".join(given.without)), _subject(given)
    probe = probe_of(subject, without)
    write_probe(probe, given.out)
    print_sections(probe_sections(subject, probe, given.out))
    return ExitStatus.DONE


def _subject(given: Namespace) -> Subject:
    from compiler.target.catalogue import read_catalogue
    from dse.probe.subject import chip_subject, one_chip, plain_subject
    from dse.spec.chips.reader import known_chips

    if given.chip is None:
        if given.memory is not None or given.chips:
            raise InputError("--memory and --chips go with --chip")
        if given.accelerator is None:
            raise InputError("name the board: with --chip, or with --accelerator-config and --system-config")
        return plain_subject(target_of(given))
    if given.accelerator or given.system:
        raise InputError("--chip fixes the accelerator and the system; leave out one or the other")
    catalogue = read_catalogue(given.config)
    chip = one_chip(given.chip, known_chips(given.chips, catalogue))
    return chip_subject(chip, catalogue, given.memory_mode, given.memory)
