"""Fits buffers under a goal by shortening lives: a buffer that is loaded early may also be loaded later.

Buffers are placed in some order. One that finds no room goes where the delays cost the fewest bytes times ticks.
Whichever lost the most, or found no place at all, comes sooner in the next round.
"""

from __future__ import annotations

from compiler.schedule.memory.allocator.buffers import ALIGNMENT, FIRST, LAST, SIZE
from compiler.schedule.memory.allocator.work import (
    ABOVE,
    BARRED_FROM,
    BARRED_TO,
    BELOW,
    BEST,
    FIRST_PAIR,
    GIVEN_ROW,
    KEY,
    ORDER,
    OTHER,
    OWN_ROWS,
    lowest_address,
    next_random,
    sort_by_key,
)
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_inner

# The first orders. The last has the buffers that cannot be delayed first, and the others as they are needed.
BY_SIZE, BY_SIZE_AND_TIME, EARLY_ONES_LAST = range(3)
_NO_FIT = 1 << 62
_MOST_ROUNDS, _MOST_PAIRS = 32, 16_000  # in all rounds together
_UNHIDDEN_TICKS = 2  # a buffer that is not early at all counts as so many ticks later, since the NPU waits for it
_WANTED, _LATEST, _KEPT_FIRST, _ADDRESS, _BARRED_BY = range(OWN_ROWS, OWN_ROWS + 5)


@jit_inner
def squeeze(work: IntArray, count: int, pairs: IntArray, goal_bytes: int, latest_ticks: IntArray, start: int) -> int:
    """Gives the top. No first tick becomes later than its `latest_ticks`, which are by the given rows."""
    for buffer in range(count):
        work[_WANTED, buffer] = work[_KEPT_FIRST, buffer] = work[FIRST, buffer]
        work[_LATEST, buffer], work[BEST, buffer] = latest_ticks[work[GIVEN_ROW, buffer]], 0
        ticks = work[LAST, buffer] - work[FIRST, buffer] + 1 if start == BY_SIZE_AND_TIME else 1
        comes_last = start == EARLY_ONES_LAST and work[_LATEST, buffer] > work[FIRST, buffer]
        work[KEY, buffer] = work[LAST, buffer] if comes_last else -work[SIZE, buffer] * ticks
    sort_by_key(work, count)
    best_top, least_loss, random = _NO_FIT, _NO_FIT, 1
    for _ in range(min(_MOST_ROUNDS, 1 + _MOST_PAIRS // (1 + work[FIRST_PAIR, count]))):
        worst = _place_all(work, count, pairs, goal_bytes)
        if worst == count:
            loss, worst = _losses(work, count)
            if loss < least_loss:
                least_loss, best_top = loss, 0
                for buffer in range(count):
                    work[_KEPT_FIRST, buffer], work[BEST, buffer] = work[FIRST, buffer], work[_ADDRESS, buffer]
                    best_top = max(best_top, work[_ADDRESS, buffer] + work[SIZE, buffer])
            if not loss:
                break
        random = next_random(random)
        for place in range(worst, random % max(worst, 1), -1):
            work[ORDER, place], work[ORDER, place - 1] = work[ORDER, place - 1], work[ORDER, place]
    for buffer in range(count):
        work[FIRST, buffer] = work[_KEPT_FIRST, buffer]
    return best_top


@jit_inner
def _losses(work: IntArray, count: int) -> tuple[int, int]:
    """In bytes times ticks: that of all buffers; and the place in the order of the one that lost the most."""
    total = most = worst = 0
    for place in range(count):
        buffer = work[ORDER, place]
        ticks = work[FIRST, buffer] - work[_WANTED, buffer]
        if ticks and work[FIRST, buffer] == work[_LATEST, buffer]:
            ticks += _UNHIDDEN_TICKS
        total += ticks * work[SIZE, buffer]
        if ticks * work[SIZE, buffer] > most:
            most, worst = ticks * work[SIZE, buffer], place
    return total, worst


@jit_inner
def _place_all(work: IntArray, count: int, pairs: IntArray, goal_bytes: int) -> int:
    """Gives the number of buffers placed before one found no place."""
    for buffer in range(count):
        work[_ADDRESS, buffer], work[FIRST, buffer] = -1, work[_WANTED, buffer]
    for place in range(count):
        buffer, barred = work[ORDER, place], 0
        for pair in range(work[FIRST_PAIR, buffer], work[FIRST_PAIR, buffer + 1]):
            other = pairs[pair, OTHER]
            work[BARRED_FROM, barred] = work[_ADDRESS, other] - pairs[pair, BELOW]
            work[BARRED_TO, barred], work[_BARRED_BY, barred] = work[_ADDRESS, other] + pairs[pair, ABOVE], other
            barred += (work[_ADDRESS, other] >= 0) & (work[FIRST, other] <= work[LAST, buffer])
        address, _ = lowest_address(work, barred, work[ALIGNMENT, buffer])
        if address + work[SIZE, buffer] > goal_bytes:
            address = _cheapest_address(work, buffer, barred, goal_bytes - work[SIZE, buffer])
            if address < 0:
                return place
            _make_way(work, buffer, barred, address)
        work[_ADDRESS, buffer] = address
    return count


@jit_inner
def _cheapest_address(work: IntArray, buffer: int, barred: int, highest: int) -> int:
    """At either end of the memory or of a neighbour; -1 if no delay makes room anywhere."""
    best, least_loss, spare_bits = -1, _NO_FIT - 1, work[ALIGNMENT, buffer] - 1
    for choice in range(-2, 2 * barred):
        if choice & 1:
            address = (highest if choice < 0 else work[BARRED_FROM, choice >> 1]) & ~spare_bits
        else:
            address = (0 if choice < 0 else work[BARRED_TO, choice >> 1]) + spare_bits & ~spare_bits
        if address < 0 or address > highest:
            continue
        of_others = own = loss = 0
        for at in range(barred):
            if work[BARRED_FROM, at] < address < work[BARRED_TO, at]:
                other = work[_BARRED_BY, at]
                if work[LAST, buffer] < work[_LATEST, other]:
                    of_others += work[SIZE, other] * (work[LAST, buffer] + 1 - work[FIRST, other])
                elif work[LAST, other] < work[_LATEST, buffer]:
                    own = max(own, work[SIZE, buffer] * (work[LAST, other] + 1 - work[FIRST, buffer]))
                else:
                    own = _NO_FIT
                loss = of_others + own
                if loss > least_loss:
                    break
        if loss < least_loss or (loss == least_loss and address < best):
            best, least_loss = address, loss
    return best


@jit_inner
def _make_way(work: IntArray, buffer: int, barred: int, address: int) -> None:
    """Of the buffer and each neighbour at this address, the one that is needed later waits for the other's end."""
    for at in range(barred):
        if work[BARRED_FROM, at] < address < work[BARRED_TO, at]:
            other = work[_BARRED_BY, at]
            if work[LAST, buffer] < work[_LATEST, other]:
                work[FIRST, other] = work[LAST, buffer] + 1
            else:
                work[FIRST, buffer] = max(work[FIRST, buffer], work[LAST, other] + 1)
