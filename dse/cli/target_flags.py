"""The flags that name a target, spelt as Vela spells them."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from dse.cli.parser import Parser
from dse.report.console import note

if TYPE_CHECKING:
    from compiler.target.resolve import Target

DEFAULT_ACCELERATOR = "ethos-u55-256"


def add_config(parser: Parser) -> None:
    parser.add_repeatable("--config", type=Path, metavar="FILE", help="A vela.ini with more systems and memory modes.")


def add_chip_files(parser: Parser) -> None:
    parser.add_repeatable("--chips", type=Path, metavar="FILE", help="A YAML file with chips of your own.")


def add_system(parser: Parser) -> None:
    add_config(parser)
    parser.add_argument(
        "--system-config", "--system", dest="system", metavar="NAME", help="Default: that of --config, or else Vela's."
    )
    parser.add_argument("--memory-mode", metavar="NAME", help="Default: that of --config, or else Vela's.")


def add_target(parser: Parser) -> None:
    parser.add_argument(
        "--accelerator-config", "--accelerator", dest="accelerator", metavar="NAME", help="Such as ethos-u55-128."
    )
    add_system(parser)


def target_of(given: Namespace, default_accelerator: str | None = None) -> Target:
    """Also tells the user, on standard error, what had to be assumed."""
    from compiler.target.resolve import resolve_target

    accelerator = given.accelerator or default_accelerator or DEFAULT_ACCELERATOR
    target = resolve_target(accelerator, given.system, given.memory_mode, given.config)
    for text in target.notes:
        note(text)
    return target
