"""The budgets of SRAM to search under, and those at which to build.

A budget is a round number, or just what some chain needs. Neither depends on the NPU, so that the staircases of two
NPUs have their steps in the same places as far as their curves allow.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.support.arithmetic import FloatArray

SMALLEST_CACHE_BYTES = 1024
_VECTOR_CACHES_BYTES = (128, 256)  # the only budgets below that, for the small vectors at a network's end
_LEAST_FALL = 0.001  # of the cycles, between two budgets, for a search between them
_FINEST_RATIO = 1.01  # of two round budgets
_WIDTH_POWER = 0.3  # well below 1, so that a steep step stays even if few sizes of SRAM would use it


class Point(NamedTuple):
    budget_bytes: int
    cycles: float
    peak_bytes: int  # that its chain cannot do without


def first_budgets(floor_bytes: int, roomy_bytes: int, count: int) -> list[int]:
    """Both ends, and about so many round sizes between: each octave is cut into equal parts."""
    lowest = floor_bytes or SMALLEST_CACHE_BYTES
    halvings = max(round(math.log2(count / max(math.log2(max(roomy_bytes, 1) / lowest), 1))), 0)
    budgets, size_bytes = {floor_bytes, lowest, roomy_bytes, *_VECTOR_CACHES_BYTES * (not floor_bytes)}, lowest
    while size_bytes < roomy_bytes:
        budgets.add(size_bytes)
        part_bytes = max(1 << size_bytes.bit_length() - 1 >> halvings, ALIGNMENT_BYTES)
        size_bytes += part_bytes - size_bytes % part_bytes
    return sorted(budgets)


def next_budgets(points: list[Point]) -> list[int]:
    """Between those where the curve falls, the steepest first.

    A budget of just the bytes that the faster chain needs finds the very edge, and one just below it the edge before.
    """
    falls, least_cycles, lowest = [], math.inf, points[0].budget_bytes or SMALLEST_CACHE_BYTES
    for slower, faster in pairwise(points):
        least_cycles, low, high = min(least_cycles, slower.cycles), slower.budget_bytes, faster.budget_bytes
        if faster.cycles < least_cycles * (1 - _LEAST_FALL):
            between = [faster.peak_bytes, faster.peak_bytes - ALIGNMENT_BYTES]
            if high > max(low, faster.peak_bytes) * _FINEST_RATIO:
                between.append(_roundest(max(low, faster.peak_bytes), high))
            falls += [(faster.cycles / least_cycles, each) for each in between if max(low, lowest) < each < high]
    return [budget_bytes for _, budget_bytes in sorted(falls)]


def _roundest(low: int, high: int) -> int:
    """The multiple of the largest power of two between them, or `low` if there is no aligned one."""
    power = max(1 << (low ^ high - 1).bit_length() >> 1, ALIGNMENT_BYTES)
    return (high - 1) // power * power


def where_it_bends(sram_bytes: FloatArray, cycles: FloatArray, count: int) -> list[int]:
    """Both ends, and the points between that would be missed most: by how much, and over how many sizes of SRAM."""
    x, y = np.log(np.maximum(sram_bytes, ALIGNMENT_BYTES)).tolist(), np.log(np.maximum(cycles, 1)).tolist()
    kept: list[int] = []
    for index in np.lexsort((cycles, sram_bytes)).tolist():
        if not kept or cycles[index] < cycles[kept[-1]]:
            kept.append(index)

    def loss(place: int) -> float:
        if not 0 < place < len(kept) - 1:
            return math.inf
        return float((y[kept[place - 1]] - y[kept[place]]) * (x[kept[place + 1]] - x[kept[place]]) ** _WIDTH_POWER)

    losses = [*map(loss, range(len(kept)))]
    while len(kept) > max(count, 2):
        place = losses.index(min(losses))
        del kept[place]
        losses[place - 1 : place + 2] = loss(place - 1), loss(place)
    return kept[: max(count, 1)]
