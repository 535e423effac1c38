"""Prose and tables as plain text, before they are laid out for a terminal or a page."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dse.report.console import open_console, plain_table, printable

_BAR_WIDTH = 20
_USUAL_WIDTH = 80  # from here on, only text needs to wrap


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: Sequence[int] = (0,)  # the columns of text; the others hold numbers
    spans: Sequence[tuple[float, float]] = ()  # a bar for each row: its ends, as shares of the whole width


class Bullets(NamedTuple):
    lines: Sequence[str]


Block = str | Table | Bullets


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


def filled_table(headers: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> Table:
    """A table without the columns that are empty in every row."""
    kept = [index for index in range(len(headers)) if any(row[index] for row in rows)]
    return Table(
        [headers[index] for index in kept],
        [[row[index] for index in kept] for row in rows],
        [place for place, index in enumerate(kept) if index in left],
    )


def _with_bars(table: Table) -> Table:
    """The shortest bar still has one mark."""
    rows = []
    for row, (start, end) in zip(table.rows, table.spans, strict=True):
        first = min(round(start * _BAR_WIDTH), _BAR_WIDTH - 1)
        rows.append(
            [*row, ("." * first + "#" * max(round(end * _BAR_WIDTH) - first, end > start)).ljust(_BAR_WIDTH, ".")]
        )
    return Table([*table.headers, ""], rows, table.left)


def print_sections(sections: Iterable[Section]) -> None:
    from rich.table import Table as Grid

    console = open_console()
    for number, (title, blocks) in enumerate(section for section in sections if section.blocks):
        console.print("\n" * bool(number) + printable(title), style="bold")
        for place, block in enumerate(blocks):
            if isinstance(block, Table):
                console.line(bool(place))
                shown = _with_bars(block) if block.spans and console.width >= _USUAL_WIDTH else block
                table = plain_table(shown.headers, shown.rows, left=shown.left)
                for column in table.columns:
                    column.no_wrap = column.justify == "right" and console.width >= _USUAL_WIDTH
                console.print(table)
            elif isinstance(block, Bullets):
                grid = Grid.grid(padding=(0, 1))
                grid.add_column(no_wrap=True)
                grid.add_column(overflow="fold")
                for line in block.lines:
                    grid.add_row("-", printable(line))
                console.print(grid)
            else:
                console.print(printable(block))
