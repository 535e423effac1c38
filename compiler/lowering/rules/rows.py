"""How the rows of a matrix become the pixels of a map."""

from __future__ import annotations

import math

from compiler.ir.builder import Builder
from compiler.ir.tensors import Tensor
from compiler.support.arithmetic import round_up

_WIDTHS = (8, 6, 4, 10, 12, 14, 7, 5, 3, 9, 11, 13, 2)  # the best first
_SCORES_PER_MAP_ROW = 45  # that take a softmax as long as its work on the sums of one row of a map


def map_width(rows: int) -> int:
    """Several rows side by side fill the MAC array, and give values that exist once a row a vector's speed.

    Few of them keep a stripe small.
    """
    return next((width for width in _WIDTHS if rows % width == 0), 1)


def padded_rows(rows: int, classes: int) -> int:
    """The number of rows, with a few spare ones, that a softmax takes the least time for."""
    counts = (round_up(rows, width) for width in _WIDTHS[:3])
    return min(counts, key=lambda count: count * (classes + _SCORES_PER_MAP_ROW / map_width(count)))


def rows_as_image(build: Builder, data: Tensor) -> Tensor:
    """All rules that use this cut a matrix alike, so that they can run as one cascade."""
    rows = math.prod(data.shape[:-1])
    width = map_width(rows)
    return build.reshape(data, (1, rows // width, width, data.shape[-1]))
