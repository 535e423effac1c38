"""Reads a run's tables by column."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path

from compiler.support.errors import InputError


def read_columns(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each row's line and cells."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            reader = csv.reader(file)
            header = next(reader, [])
            if absent := [column for column in columns if column not in header]:
                raise InputError(f"has no column {absent[0]}; it must be as `ethosu-dse run` wrote it", path, 1)
            pick = itemgetter(*map(header.index, columns))
            for cells in filter(None, reader):
                if len(cells) != len(header):
                    raise InputError(f"has {len(cells)} cells, and its header {len(header)}", path, reader.line_num)
                yield reader.line_num, pick(cells)
        with path.open("rb") as data:
            data.seek(-1, os.SEEK_END)
            if data.read() not in (b"\n", b"\r"):
                raise InputError("is cut short within its last row", path, reader.line_num)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None
    except csv.Error as error:
        raise InputError(f"is damaged: {error}", path, reader.line_num) from None
