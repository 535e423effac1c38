"""What the families' lists of legal blocks have in common."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from compiler.support.arithmetic import IntArray, ceil_div, round_up
from compiler.support.jit.kernels import jit_inner

_MOST_SIZES = 136  # along one axis
_TYPICAL_BLOCKS = 256  # for one tile


def listed_blocks(
    list_blocks: Callable[[IntArray, IntArray, IntArray], int], tile_count: int, block_columns: int
) -> tuple[IntArray, IntArray]:
    """The blocks of all tiles, and the first and the end of each tile's.

    `list_blocks(sizes, blocks, spans)` counts them all, and writes those for which there is room. `sizes` is its
    scratch, with a row for each axis.
    """
    sizes, spans = np.empty((3, _MOST_SIZES), np.int64), np.empty((tile_count, 2), np.int64)
    blocks = np.empty((tile_count * _TYPICAL_BLOCKS, block_columns), np.int64)
    while (count := list_blocks(sizes, blocks, spans)) > len(blocks):
        blocks = np.empty((count, block_columns), np.int64)
    return blocks[:count].copy(), spans


@jit_inner
def even_cuts(size: int, unit: int, largest: int, spacing: float, cuts: IntArray) -> int:
    """Lists and counts the multiples of `unit` below which there would be more blocks, from the largest down.

    One that is less than `spacing` times smaller than the one before is left out, unless it divides the size.
    """
    count, step = 0, largest // unit * unit
    while step > 0:
        cut = round_up(ceil_div(size, ceil_div(size, step)), unit)
        if count == 0 or cut * spacing <= cuts[count - 1] or size % cut == 0:
            cuts[count] = cut
            count += 1
        step = cut - unit
    return count
