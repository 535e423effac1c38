"""Non-dominated sorting of many rows.

moocore peels one front after another, and a sweep of many SRAM sizes has thousands. It also cannot be interrupted.
This is the binary-search sort of Zhang, Tian, Cheng and Jin (IEEE Transactions on Evolutionary Computation 19, 2015).
It is the slower of the two on a few wide fronts; benchmarks/fronts.py times both cases.
"""

from __future__ import annotations

import numpy as np

from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner

_ROWS_AT_ONCE = 2000  # Ctrl-C is heard between calls
_NOBODY = -1


def front_numbers(costs: FloatArray) -> IntArray:
    """From 0. The rows must be distinct and in lexical order, so that none is dominated by a later one."""
    costs = np.ascontiguousarray(costs)
    numbers, newest, older = (np.full(len(costs), _NOBODY) for _ in range(3))
    fronts = 0
    for start in range(0, len(costs), _ROWS_AT_ONCE):
        fronts = _sort(costs, start, min(start + _ROWS_AT_ONCE, len(costs)), fronts, numbers, newest, older)
    return numbers


@jit_entry
def _sort(
    costs: FloatArray, start: int, end: int, fronts: int, numbers: IntArray, newest: IntArray, older: IntArray
) -> int:
    """Each front is a list from its `newest` row through `older` ones. Gives the count of fronts."""
    for row in range(start, end):
        low, high = 0, fronts
        while low < high:
            middle = (low + high) // 2
            if _is_dominated(costs, row, newest[middle], older):
                low = middle + 1
            else:
                high = middle
        numbers[row], older[row], newest[low] = low, newest[low], row
        fronts = max(fronts, low + 1)
    return fronts


@jit_inner
def _is_dominated(costs: FloatArray, row: int, other: int, older: IntArray) -> bool:
    while other != _NOBODY:
        no_worse = True
        for column in range(1, costs.shape[1]):
            no_worse &= costs[other, column] <= costs[row, column]
        if no_worse:
            return True
        other = older[other]
    return False
