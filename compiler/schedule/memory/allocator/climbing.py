"""Places each buffer as low as it goes, and varies their order until all fit under a goal."""

from __future__ import annotations

from compiler.schedule.memory.allocator.buffers import ALIGNMENT, FIRST, LAST, SIZE
from compiler.schedule.memory.allocator.work import (
    ABOVE,
    BARRED_FROM,
    BARRED_TO,
    BELOW,
    BEST,
    FIRST_PAIR,
    KEY,
    ORDER,
    OTHER,
    OWN_ROWS,
    WORK_ROWS,
    lowest_address,
    next_random,
    sort_by_key,
)
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_inner

_TRIAL, _ADDRESS, _STICKING_OUT = range(OWN_ROWS, OWN_ROWS + 3)
# What placing each buffer gave and took in the kept order, and whether the trial may give another result.
_COMPARISONS, _KEPT_ADDRESS, _KEPT_COMPARISONS, _DOUBT = range(OWN_ROWS + 3, WORK_ROWS)
_IF_SHIFTED, _STALE = 1, 2  # degrees of doubt
_STARTS = 4  # the largest first, the largest in bytes and time, the longest-lived, or as they come


@jit_inner
def search(work: IntArray, count: int, pairs: IntArray, goal_bytes: int, attempts: int, comparisons: int) -> int:
    """Tries each start, and then climbs from the best. Without `attempts`, only the first is tried. Gives the top."""
    best, best_top, top = 0, 1 << 62, 0
    for turn in range(_STARTS + 1):
        start = best if turn == _STARTS else turn
        for buffer in range(count):
            size_bytes, ticks = work[SIZE, buffer], work[LAST, buffer] - work[FIRST, buffer] + 1
            weight = (size_bytes if start < 2 else 1) * (ticks if start else 1)
            work[KEY, buffer] = work[FIRST, buffer] if start == _STARTS - 1 else -weight
        sort_by_key(work, count)
        top = _climb(work, count, pairs, goal_bytes, attempts * (turn == _STARTS), comparisons)
        if turn == 0 and (top <= goal_bytes or not attempts):
            break
        if top < best_top:
            best, best_top = turn, top
    return top


@jit_inner
def _place(work: IntArray, count: int, pairs: IntArray, goal_bytes: int, moved: int) -> tuple[int, int, int]:
    """Each buffer of the trial as low as it goes. Gives the top, all bytes above the goal, and the pairs compared.

    A buffer lands where it did in the kept order, unless it changed places with a neighbour, or one lands elsewhere.
    """
    for buffer in range(count):
        work[_ADDRESS, buffer], work[_DOUBT, buffer] = -1, _STALE * (work[_KEPT_ADDRESS, buffer] < 0)
    work[_DOUBT, moved] += _IF_SHIFTED
    for pair in range(work[FIRST_PAIR, moved], work[FIRST_PAIR, moved + 1]):
        work[_DOUBT, pairs[pair, OTHER]] += _IF_SHIFTED
    top = excess = comparisons = 0
    for place in range(count):
        buffer = work[_TRIAL, place]
        address, compared = work[_KEPT_ADDRESS, buffer], work[_KEPT_COMPARISONS, buffer]
        if work[_DOUBT, buffer] + (buffer != work[ORDER, place]) >= _STALE:
            barred = 0
            for pair in range(work[FIRST_PAIR, buffer], work[FIRST_PAIR, buffer + 1]):
                there = work[_ADDRESS, pairs[pair, OTHER]]
                work[BARRED_FROM, barred] = there - pairs[pair, BELOW]
                work[BARRED_TO, barred] = there + pairs[pair, ABOVE]
                barred += there >= 0
            address, rounds = lowest_address(work, barred, work[ALIGNMENT, buffer])
            compared = rounds * (1 + work[FIRST_PAIR, buffer + 1] - work[FIRST_PAIR, buffer])
            if address != work[_KEPT_ADDRESS, buffer]:
                for pair in range(work[FIRST_PAIR, buffer], work[FIRST_PAIR, buffer + 1]):
                    work[_DOUBT, pairs[pair, OTHER]] = _STALE
        work[_ADDRESS, buffer], work[_COMPARISONS, buffer] = address, compared
        top, comparisons = max(top, address + work[SIZE, buffer]), comparisons + compared
        excess += max(0, address + work[SIZE, buffer] - goal_bytes)
    return top, excess, comparisons


@jit_inner
def _reorder(work: IntArray, count: int, moved: int, ahead_of: int) -> None:
    """The trial is the kept order, with one buffer put just in front of another."""
    filled = 0
    for place in range(count):
        buffer = work[ORDER, place]
        if buffer == ahead_of and moved != ahead_of:
            work[_TRIAL, filled] = moved
            filled += 1
        if buffer != moved or moved == ahead_of:
            work[_TRIAL, filled] = buffer
            filled += 1


@jit_inner
def _climb(work: IntArray, count: int, pairs: IntArray, goal_bytes: int, attempts: int, most_effort: int) -> int:
    """Vary the order of placement around the buffers that stick out above the goal. Gives the lowest top."""
    best_top = kept_excess = 1 << 62
    culprits = stale = effort = moved = ahead_of = 0
    random = 1
    for buffer in range(count):
        work[_KEPT_ADDRESS, buffer] = -1
    while True:
        _reorder(work, count, moved, ahead_of)
        top, excess, comparisons = _place(work, count, pairs, goal_bytes, moved)
        stale += 1
        effort += comparisons
        if top < best_top:
            best_top, stale, effort = top, 1, effort // 2
            for buffer in range(count):
                work[BEST, buffer] = work[_ADDRESS, buffer]
        if excess == 0 or stale > attempts or effort > most_effort:
            return best_top
        random = next_random(random)
        if excess <= kept_excess or random % 64 == 0:  # a rare move uphill gets out of a dead end
            kept_excess, culprits = excess, 0
            for index in range(count):
                work[ORDER, index], work[_KEPT_ADDRESS, index] = work[_TRIAL, index], work[_ADDRESS, index]
                work[_KEPT_COMPARISONS, index] = work[_COMPARISONS, index]
                if work[_ADDRESS, index] + work[SIZE, index] > goal_bytes:
                    work[_STICKING_OUT, culprits] = index
                    culprits += 1

        # Wander off from a buffer that sticks out, and reorder the last two buffers met.
        random = next_random(random)
        moved = ahead_of = work[_STICKING_OUT, random % culprits]
        for _ in range(1 + random // 1024 % 4):
            random = next_random(random)
            neighbours = work[FIRST_PAIR, ahead_of + 1] - work[FIRST_PAIR, ahead_of]
            if neighbours > 0:
                moved, ahead_of = ahead_of, pairs[work[FIRST_PAIR, ahead_of] + random % neighbours, OTHER]
