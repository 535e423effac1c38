"""Reads the user's table of measurements, however a spreadsheet saved it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import MAX_TEXT_BYTES, ErrorList, decode_text, quoted, read_text
from compiler.support.units import parse_number

# Each column's headings, the best first.
_HEADINGS = {
    "compiled": ("compiled", "compiledfile", "compiledmodel", "file", "filename", "path", "model"),
    "cycles": ("cycles", "measuredcycles", "npucycles", "npuactivecycles", "nputotalcycles", "totalcycles"),
    "system": ("system", "systemconfig"),
    "memory_mode": ("memorymode",),
}
_DELIMITERS = ",;\t|"
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[,.' \u2019])\d{3}(?:(?P=mark)\d{3})*(?P<fraction>(?!(?P=mark))[.,]\d+)?")
_FEWEST_CYCLES = 100
_NEITHER = (
    "has no header with the columns `compiled` (a compiled .tflite file) and `cycles`; "
    "nor is it the log of a probe or a self-test, whose lines have `ethosu-dse/1` in them"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    line: int
    compiled: str  # as it was written
    cycles: float
    system: str
    memory_mode: str


class _Header(NamedTuple):
    cells: list[str]
    columns: dict[str, int]
    delimiter: str


def read_rows(path: Path, data: bytes | None = None) -> tuple[Row, ...]:
    text = read_text(path) if data is None or len(data) > MAX_TEXT_BYTES else _text(data, path)
    for delimiter in _DELIMITERS:
        records = _records(text, delimiter, path)
        for line, cells in records:
            columns = _columns(cells, path, line)
            if "compiled" in columns and "cycles" in columns:
                rows = _rows(records, _Header(cells, columns, delimiter), path)
                if not rows:
                    raise InputError("has no measurements below its header", path, line)
                return rows
    first_line = next((number for number, line in enumerate(text.split("\n"), 1) if line.strip()), 1)
    raise InputError(_NEITHER, path, first_line)


def _text(data: bytes, path: Path) -> str:
    try:
        return decode_text(data, str(path))
    except InputError as error:
        raise InputError(f"{error.cause}. If it is a serial log, check the baud rate", path, 1) from None


def _rows(records: Iterator[tuple[int, list[str]]], header: _Header, path: Path) -> tuple[Row, ...]:
    rows, errors = [], ErrorList()
    for line, cells in records:
        try:
            if cells != header.cells:
                rows.append(_row(line, cells, header))
        except InputError as error:
            errors.add(InputError(error.cause, path, line))
    errors.raise_any()
    return tuple(rows)


def _records(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The table's rows, without empty ones and comments."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not re.match(r"#(\s|$)|#.*\s", cells[0]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"is not a CSV file: {error}", path, reader.line_num) from None


def _columns(cells: Sequence[str], path: Path, line: int) -> dict[str, int]:
    headings = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    columns = {}
    for column, spellings in _HEADINGS.items():
        if found := next((spelling for spelling in spellings if spelling in headings), None):
            if headings.count(found) > 1:
                raise InputError(f"has two columns named {quoted(cells[headings.index(found)])}", path, line)
            columns[column] = headings.index(found)
    return columns


def _row(line: int, cells: Sequence[str], header: _Header) -> Row:
    values = {column: cells[index] for column, index in header.columns.items() if index < len(cells)}
    if len(cells) > len(header.cells):
        raise InputError("has more cells than the header; put a number with commas in quotes")
    with_next_cell = header.delimiter.join(cells[header.columns["cycles"] :][:2])
    if re.fullmatch(r"\d{1,3},\d{3}", with_next_cell) and values["cycles"].isdecimal():
        raise InputError(f"cycles: {quoted(with_next_cell)} is ambiguous; put a number with commas in quotes")
    for column in ("compiled", "cycles"):
        if not values.get(column):
            raise InputError(f"has nothing in the column `{column}`; fill it in or remove the row")
    try:
        cycles = _parse_cycles(values["cycles"])
    except InputError as error:
        raise InputError(f"cycles: {error.cause}") from None
    return Row(
        line=line,
        compiled=values["compiled"],
        cycles=cycles,
        system=values.get("system", ""),
        memory_mode=values.get("memory_mode", ""),
    )


def _parse_cycles(text: str) -> float:
    """No inference is shorter than its command stream, so `66.000` and `66,000` both mean 66 thousand."""
    number = re.sub(r"\s*cycles$", "", text.removeprefix("'"), flags=re.IGNORECASE)
    if grouped := _GROUPED.fullmatch(number):
        number = number.replace(grouped["mark"], "")
    if re.fullmatch(r"\d+,\d{1,2}|\d{4,},\d+|\d,\d+e\+?\d+", number, re.IGNORECASE):
        number = number.replace(",", ".")
    cycles = parse_number(number)
    if cycles < _FEWEST_CYCLES:
        raise InputError(f"{quoted(text)} is too few; give NPU cycles, which is the time multiplied by the NPU's clock")
    return cycles
