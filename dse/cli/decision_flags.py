"""Arguments that `size`, `explain`, `export` and `report` share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `run` or `size` wrote.")]
DesignArgument = Annotated[
    str | None,
    typer.Argument(metavar="DESIGN", help="Its id, or the start of it. Default: what a plain `size RUN` names."),
]
DeadlinesFlag = Annotated[
    list[str] | None,
    typer.Option("--deadline", metavar="[NAME=]TIME", help="For every workload, or for one, as in 10ms. Repeatable."),
]
RatesFlag = Annotated[
    list[str] | None,
    typer.Option("--rate", metavar="[NAME=]RATE", help="For every workload, or for one, as in 5Hz. Repeatable."),
]
ConstraintsFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--constraint",
        metavar="LIMIT",
        help="As in 'sram<=64KiB'. Replaces the spec's on that metric; `none` drops them all. Repeatable.",
    ),
]
WeightsFlag = Annotated[
    list[str] | None,
    typer.Option("--weight", metavar="METRIC=NUMBER", help="Replaces the spec's weights. Repeatable."),
]
TechnologyFlag = Annotated[
    str | None, typer.Option("--technology", metavar="FILE", help="Your own coefficients of area and energy.")
]
