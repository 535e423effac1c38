"""Arguments that `size`, `explain`, `export` and `report` share."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dse.cli.parser import Parser

if TYPE_CHECKING:
    from dse.spec.amend import Amendments


def add_run(parser: Parser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN", help="The folder that `run` or `size` wrote.")


def add_run_and_design(parser: Parser) -> None:
    add_run(parser)
    parser.add_argument(
        "design",
        nargs="?",
        metavar="DESIGN",
        help="Its id, or the start of it. Default: what `size RUN` names with the same flags.",
    )
    add_amendments(parser)


def add_amendments(parser: Parser) -> None:
    parser.add_repeatable(
        "--deadline", metavar="[NAME=]TIME", help="For every workload, or for one or a chain, as in 10ms."
    )
    parser.add_repeatable("--rate", metavar="[NAME=]RATE", help="For every workload, or for one, as in 5Hz.")
    parser.add_repeatable("--after", metavar="NAME=EARLIER", help="It is asked for when that one ends. Not for a run.")
    parser.add_repeatable("--probability", metavar="[NAME=]SHARE", help="How often such an end asks for it, as in 2%%.")
    parser.add_repeatable("--chain", metavar="[NAME=]A,B[:TIME]", help="A deadline from A's request to B's end.")
    parser.add_repeatable("--interruptible", metavar="NAME", help="It may be cut into pieces. Not for a run.")
    parser.add_repeatable("--preserve-inputs", metavar="NAME", help="Its input outlives it. Not for a run.")
    parser.add_repeatable("--headroom", metavar="[KIND=]SHARE", help="Of time, sram or flash, or of all; or `none`.")
    parser.add_repeatable(
        "--constraint",
        metavar="LIMIT",
        help="As in 'sram<=64KiB'. Replaces the spec's on that metric; `none` drops them all.",
    )
    parser.add_repeatable("--weight", metavar="METRIC=NUMBER", help="Replaces the spec's weights.")
    parser.add_argument("--technology", metavar="FILE", help="Your own coefficients of area and energy.")


def amendments_of(given: Namespace, objectives: Sequence[str] = ()) -> Amendments:
    from dse.spec.amend import Amendments

    return Amendments(
        objectives=tuple(objectives),
        deadlines=tuple(given.deadline),
        rates=tuple(given.rate),
        constraints=tuple(given.constraint),
        weights=tuple(given.weight),
        technology=given.technology,
        headrooms=tuple(given.headroom),
        chains=tuple(given.chain),
        probabilities=tuple(given.probability),
        triggers=tuple(given.after),
        interruptible=tuple(given.interruptible),
        kept_inputs=tuple(given.preserve_inputs),
    )


def add_no_vela(parser: Parser) -> None:
    parser.add_switch("--no-vela", help="Do not run an installed Vela to say what the same design needs with it.")
