"""CSV files that a spreadsheet opens safely."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def text_cell(text: str) -> str:
    """An apostrophe goes before text that would be taken for a formula. Dropping one gives the text back."""
    return "'" + text if text.startswith(_FORMULA_STARTS) else text


def number_cell(value: float | None) -> str:
    """Empty for an unknown value."""
    if value is None:
        return ""
    return str(int(value)) if value == int(value) else f"{value:.9g}"


def flag_cell(value: bool) -> str:
    return "true" if value else "false"


def csv_line(cells: Iterable[Any]) -> str:
    """Without its end, so that lines can be put together from parts."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    line = text.getvalue()[:-1]
    return "" if line == '""' else line  # a lone empty cell is quoted, lest its row be taken for none


def encoded_lines(lines: Iterable[str]) -> bytes:
    return "".join(line + "\n" for line in lines).encode(errors="backslashreplace")


def write_parts(path: Path, header: Sequence[str], parts: Iterable[bytes]) -> None:
    """A table whose rows are encoded already."""
    with path.open("wb") as file:
        file.write(encoded_lines([csv_line(header)]))
        file.writelines(parts)


def _opened(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with _opened(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
