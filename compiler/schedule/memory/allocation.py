"""Addresses for buffers with known lifetimes, where some pairs may overlap by a known amount."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from compiler.schedule.options import Allocator
from compiler.support.arithmetic import BoolArray, IntArray, round_up
from compiler.support.jit.kernels import jit_entry, jit_inner

# The search gives up after so many attempts without a gain, or sooner if they compare this many pairs.
CLIMB_ATTEMPTS = 4000
CLIMB_COMPARISONS = 20_000_000
# A short search mends only so much: the number of buffers, times the share by which the best start misses the goal.
_HOPELESS_BUFFERS = 40
SIZE, FIRST, LAST, ALIGNMENT = range(4)  # as in a `Buffer`
_ORDER, _TRIAL, _ADDRESS, _BEST, _STICKING_OUT, _BARRED_FROM, _BARRED_TO, _GIVEN_ROW, _FILLED = range(4, 13)
# What placing each buffer gave and took in the kept order, and whether the trial may give another result.
_COMPARISONS, _KEPT_ADDRESS, _KEPT_COMPARISONS, _DOUBT, _FIRST_PAIR, _WORK_ROWS = range(13, 19)
_IF_SHIFTED, _STALE = 1, 2  # degrees of doubt
# A buffer may not start in the open interval from `_BELOW` under the other's address to `_ABOVE` over it.
_OTHER, _BELOW, _ABOVE = range(3)
_STARTS = 4
_USUAL_PAIRS = 16  # of a buffer; the table grows if that is too few


class Buffer(NamedTuple):
    size_bytes: int
    first_tick: int
    last_tick: int
    alignment_bytes: int = 16  # a power of two


class Overlap(NamedTuple):
    """Two buffers that need not be disjoint: it is enough that one starts far enough after the other."""

    overwritten_input: int
    overwriting_output: int
    input_after_bytes: int
    output_after_bytes: int


class BufferSets(NamedTuple):
    """Several sets of buffers, each to be given addresses of its own."""

    buffers: IntArray  # [set, buffer, the fields of a `Buffer`]; some may be absent
    overlaps: IntArray  # the number of a set, and the fields of an `Overlap`
    addresses: IntArray  # the results; 0 for a buffer that is absent
    tops_bytes: IntArray

    @staticmethod
    def of(buffers: IntArray, overlaps: IntArray | Sequence[Sequence[int]] = ()) -> BufferSets:
        rows = np.array(overlaps, dtype=np.int64, order="C").reshape(-1, 1 + len(Overlap._fields))
        return BufferSets(buffers, rows, np.zeros(buffers.shape[:2], np.int64), np.zeros(len(buffers), np.int64))


class _Effort(NamedTuple):
    climbs: bool
    attempts: int
    comparisons: int
    may_give_up: bool


def absent_buffers(set_count: int, count: int) -> IntArray:
    """They die before the first tick."""
    buffers = np.zeros((set_count, count, len(Buffer._fields)), dtype=np.int64)
    buffers[..., LAST] = -1
    return buffers


def allocate(buffers: Sequence[Buffer], overlaps: Sequence[Overlap], allocator: Allocator, goal_bytes: int) -> IntArray:
    """For one set."""
    sets = BufferSets.of(np.array(buffers, dtype=np.int64).reshape(1, -1, 4), [(0, *each) for each in overlaps])
    allocate_each(sets, np.array([True]), allocator, np.array([goal_bytes]))
    addresses: IntArray = sets.addresses[0]
    return addresses


def allocate_each(
    sets: BufferSets,
    is_chosen: BoolArray,
    allocator: Allocator,
    goals_bytes: IntArray,
    effort_share: float = 1.0,
    *,
    may_give_up: bool = False,
) -> None:
    """A search stops as soon as the buffers fit into their goal. `effort_share` scales how long it tries.

    It `may_give_up` if a result above the goal is of no use.
    """
    if allocator is Allocator.LINEAR:
        sizes_bytes, _, last_ticks, alignments_bytes = sets.buffers[is_chosen].transpose(2, 0, 1)
        padded = round_up(sizes_bytes, alignments_bytes.max(axis=1, initial=1, keepdims=True))
        sets.addresses[is_chosen] = addresses = (padded.cumsum(axis=1) - padded) * (last_ticks >= 0)
        sets.tops_bytes[is_chosen] = (addresses + sizes_bytes).max(axis=1, initial=0)
        return
    budget = int(CLIMB_ATTEMPTS * effort_share), int(CLIMB_COMPARISONS * effort_share)
    effort, is_left = _Effort(allocator is Allocator.HILL_CLIMB, *budget, may_give_up), is_chosen.copy()
    work = np.empty((_WORK_ROWS, sets.buffers.shape[1] + 1), dtype=np.int64)
    pair_count = _USUAL_PAIRS * work.shape[1]
    while pair_count:
        pair_count = _allocate_each(sets, is_left, goals_bytes, effort, work, np.empty((pair_count, 3), dtype=np.int64))


def allocation_faults(
    buffers: Sequence[Buffer], overlaps: Sequence[Overlap], addresses: Sequence[int]
) -> Iterator[str]:
    """The plain checker: a sentence for each misaligned buffer, and each pair that wrongly shares a byte."""
    for index, buffer in enumerate(buffers):
        if addresses[index] < 0 or addresses[index] % buffer.alignment_bytes:
            yield f"buffer {index} cannot start at byte {addresses[index]}"
    excused = {
        frozenset((overwritten_input, overwriting_output))
        for overwritten_input, overwriting_output, input_after, output_after in overlaps
        if addresses[overwritten_input] - addresses[overwriting_output] >= input_after
        or addresses[overwriting_output] - addresses[overwritten_input] >= output_after
    }
    for (i, a), (j, b) in combinations(enumerate(buffers), 2):
        tick, address = max(a.first_tick, b.first_tick), max(addresses[i], addresses[j])
        shared = address < min(addresses[i] + a.size_bytes, addresses[j] + b.size_bytes)
        if shared and tick <= min(a.last_tick, b.last_tick) and frozenset((i, j)) not in excused:
            yield f"buffers {i} and {j} both hold byte {address} at tick {tick}"


@jit_entry
def _allocate_each(
    sets: BufferSets, is_left: BoolArray, goals_bytes: IntArray, effort: _Effort, work: IntArray, pairs: IntArray
) -> int:
    """Gives 0, or the rows that `pairs` must have for those that are left."""
    most_pairs = 0
    for at in range(len(is_left)):
        if not is_left[at]:
            continue
        count = _take_present(sets.buffers[at], work)
        pair_count = _count_pairs(work, count)
        if pair_count > len(pairs):
            most_pairs = max(most_pairs, pair_count)
            continue
        _list_pairs(work, count, pairs)
        for overlap in range(len(sets.overlaps)):
            if sets.overlaps[overlap, 0] == at:
                _allow(work, count, pairs, sets.overlaps[overlap])
        sets.tops_bytes[at], is_left[at] = _search(work, count, pairs, goals_bytes[at], effort) if count else 0, False
        for buffer in range(count):
            sets.addresses[at, work[_GIVEN_ROW, buffer]] = work[_BEST, buffer]
    return most_pairs


@jit_inner
def _take_present(buffers: IntArray, work: IntArray) -> int:
    count = 0
    for row in range(len(buffers)):
        if buffers[row, LAST] >= 0:
            for column in range(buffers.shape[1]):
                work[column, count] = buffers[row, column]
            work[_GIVEN_ROW, count] = row
            count += 1
    return count


@jit_inner
def _sort(work: IntArray, count: int, start: int) -> None:
    """The largest first, the largest in bytes and time, the longest-lived, or as they come: each suits some graphs."""
    for buffer in range(count):
        size_bytes, ticks = work[SIZE, buffer], work[LAST, buffer] - work[FIRST, buffer] + 1
        work[_ORDER, buffer] = buffer
        work[_TRIAL, buffer] = (-size_bytes, -size_bytes * ticks, -ticks, work[FIRST, buffer])[start]
    gap = count
    while gap > 1:  # Shell's sort
        gap = gap // 3 + 1 if gap > 2 else 1
        for end in range(gap, count):
            buffer, place = work[_ORDER, end], end
            while place >= gap:
                other = work[_ORDER, place - gap]
                if (work[_TRIAL, other], other) < (work[_TRIAL, buffer], buffer):
                    break
                work[_ORDER, place], place = other, place - gap
            work[_ORDER, place] = buffer


@jit_inner
def _count_pairs(work: IntArray, count: int) -> int:
    """Those that are alive together, both ways round. The work grows only with the pairs found."""
    _sort(work, count, _STARTS - 1)
    for buffer in range(count + 1):
        work[_FIRST_PAIR, buffer] = 0
    for place in range(count):
        earlier, following = work[_ORDER, place], place + 1
        while following < count and work[FIRST, work[_ORDER, following]] <= work[LAST, earlier]:
            work[_FIRST_PAIR, work[_ORDER, following] + 1] += 1
            following += 1
        work[_FIRST_PAIR, earlier + 1] += following - place - 1
    for buffer in range(count):
        work[_FIRST_PAIR, buffer + 1] += work[_FIRST_PAIR, buffer]
    return int(work[_FIRST_PAIR, count])


@jit_inner
def _list_pairs(work: IntArray, count: int, pairs: IntArray) -> None:
    """Each buffer's neighbours, by their numbers. A column of `pairs` holds them in another order meanwhile."""
    for buffer in range(count):
        work[_FILLED, buffer] = work[_FIRST_PAIR, buffer]
    for place in range(count):
        earlier, following = work[_ORDER, place], place + 1
        while following < count and work[FIRST, work[_ORDER, following]] <= work[LAST, earlier]:
            later = work[_ORDER, following]
            pairs[work[_FILLED, earlier], _BELOW], pairs[work[_FILLED, later], _BELOW] = later, earlier
            work[_FILLED, earlier] += 1
            work[_FILLED, later] += 1
            following += 1
    for buffer in range(count - 1, -1, -1):
        for pair in range(work[_FIRST_PAIR, buffer], work[_FIRST_PAIR, buffer + 1]):
            work[_FILLED, pairs[pair, _BELOW]] -= 1
            pairs[work[_FILLED, pairs[pair, _BELOW]], _OTHER] = buffer
    for buffer in range(count):
        for pair in range(work[_FIRST_PAIR, buffer], work[_FIRST_PAIR, buffer + 1]):
            pairs[pair, _BELOW], pairs[pair, _ABOVE] = work[SIZE, buffer], work[SIZE, pairs[pair, _OTHER]]


@jit_inner
def _allow(work: IntArray, count: int, pairs: IntArray, overlap: IntArray) -> None:
    overwritten_input, overwriting_output, input_after, output_after = overlap[1], overlap[2], overlap[3], overlap[4]
    for buffer in range(count):
        row = work[_GIVEN_ROW, buffer]
        if row in (overwritten_input, overwriting_output):
            for pair in range(work[_FIRST_PAIR, buffer], work[_FIRST_PAIR, buffer + 1]):
                if row + work[_GIVEN_ROW, pairs[pair, _OTHER]] == overwritten_input + overwriting_output:
                    pairs[pair, _ABOVE] = input_after if row == overwritten_input else output_after
                    pairs[pair, _BELOW] = output_after if row == overwritten_input else input_after


@jit_inner
def _search(work: IntArray, count: int, pairs: IntArray, goal_bytes: int, effort: _Effort) -> int:
    """Tries each start, and then climbs from the best. Gives the top."""
    best, best_top, top = 0, 1 << 62, 0
    for turn in range(_STARTS + 1):
        is_last = turn == _STARTS
        if is_last and effort.may_give_up and (best_top - goal_bytes) * count > _HOPELESS_BUFFERS * goal_bytes:
            break
        _sort(work, count, best if is_last else turn)
        top = _climb(work, count, pairs, goal_bytes, effort.attempts * is_last, effort.comparisons)
        if turn == 0 and (top <= goal_bytes or not effort.climbs):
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
    for pair in range(work[_FIRST_PAIR, moved], work[_FIRST_PAIR, moved + 1]):
        work[_DOUBT, pairs[pair, _OTHER]] += _IF_SHIFTED
    top = excess = comparisons = 0
    for place in range(count):
        buffer = work[_TRIAL, place]
        address, compared = work[_KEPT_ADDRESS, buffer], work[_KEPT_COMPARISONS, buffer]
        if work[_DOUBT, buffer] + (buffer != work[_ORDER, place]) >= _STALE:
            barred = 0
            for pair in range(work[_FIRST_PAIR, buffer], work[_FIRST_PAIR, buffer + 1]):
                there = work[_ADDRESS, pairs[pair, _OTHER]]
                work[_BARRED_FROM, barred] = there - pairs[pair, _BELOW]
                work[_BARRED_TO, barred] = there + pairs[pair, _ABOVE]
                barred += there >= 0
            address, compared, settled, spare_bits = 0, 0, False, work[ALIGNMENT, buffer] - 1
            while not settled:
                settled = True
                compared += 1 + work[_FIRST_PAIR, buffer + 1] - work[_FIRST_PAIR, buffer]
                for other in range(barred):
                    if work[_BARRED_FROM, other] < address < work[_BARRED_TO, other]:
                        address, settled = work[_BARRED_TO, other] + spare_bits & ~spare_bits, False
            if address != work[_KEPT_ADDRESS, buffer]:
                for pair in range(work[_FIRST_PAIR, buffer], work[_FIRST_PAIR, buffer + 1]):
                    work[_DOUBT, pairs[pair, _OTHER]] = _STALE
        work[_ADDRESS, buffer], work[_COMPARISONS, buffer] = address, compared
        top, comparisons = max(top, address + work[SIZE, buffer]), comparisons + compared
        excess += max(0, address + work[SIZE, buffer] - goal_bytes)
    return top, excess, comparisons


@jit_inner
def _reorder(work: IntArray, count: int, moved: int, ahead_of: int) -> None:
    """The trial is the kept order, with one buffer put just in front of another."""
    filled = 0
    for place in range(count):
        buffer = work[_ORDER, place]
        if buffer == ahead_of and moved != ahead_of:
            work[_TRIAL, filled] = moved
            filled += 1
        if buffer != moved or moved == ahead_of:
            work[_TRIAL, filled] = buffer
            filled += 1


@jit_inner
def _next_random(state: int) -> int:
    """Lehmer's generator: the same on every machine."""
    return state * 48271 % 2147483647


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
                work[_BEST, buffer] = work[_ADDRESS, buffer]
        if excess == 0 or stale > attempts or effort > most_effort:
            return best_top
        random = _next_random(random)
        if excess <= kept_excess or random % 64 == 0:  # a rare move uphill gets out of a dead end
            kept_excess, culprits = excess, 0
            for index in range(count):
                work[_ORDER, index], work[_KEPT_ADDRESS, index] = work[_TRIAL, index], work[_ADDRESS, index]
                work[_KEPT_COMPARISONS, index] = work[_COMPARISONS, index]
                if work[_ADDRESS, index] + work[SIZE, index] > goal_bytes:
                    work[_STICKING_OUT, culprits] = index
                    culprits += 1

        # Wander off from a buffer that sticks out, and reorder the last two buffers met.
        random = _next_random(random)
        moved = ahead_of = work[_STICKING_OUT, random % culprits]
        for _ in range(1 + random // 1024 % 4):
            random = _next_random(random)
            neighbours = work[_FIRST_PAIR, ahead_of + 1] - work[_FIRST_PAIR, ahead_of]
            if neighbours > 0:
                moved, ahead_of = ahead_of, pairs[work[_FIRST_PAIR, ahead_of] + random % neighbours, _OTHER]
