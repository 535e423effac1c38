"""The records that hold each output channel's bias and scale. Families differ in the widths of the fields."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

SCALE_RECORD_BYTES = 10


class RecordField(NamedTuple):
    name: str
    lowest: int
    highest: int
    size_bytes: int


def scale_records(channels: int, values: Iterable[ArrayLike], fields: Iterable[RecordField]) -> NDArray[np.uint8]:
    """[channel, byte]. Each of `values` has one number for each channel, or one for all."""
    columns = []
    for value, (name, lowest, highest, size_bytes) in zip(values, fields, strict=True):
        column = np.broadcast_to(np.asarray(value), channels).astype("<i8").reshape(channels, 1)
        if ((column < lowest) | (column > highest)).any():
            raise ValueError(f"a scale record's {name} must lie between {lowest} and {highest}")
        columns.append(column.view(np.uint8)[:, :size_bytes])
    return np.hstack(columns)
