"""Addresses for buffers with known lifetimes, where some pairs may overlap by a known amount."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from compiler.schedule.options import Allocator
from compiler.support.arithmetic import IntArray, round_up
from compiler.support.jit.kernels import jit_entry, jit_inner

# The search gives up after so many attempts without a gain, or sooner if they compare this many pairs.
CLIMB_ATTEMPTS = 4000
CLIMB_COMPARISONS = 20_000_000
# A short search mends only so much: the number of buffers, times the share by which the best start misses the goal.
_HOPELESS_BUFFERS = 40
_SIZE, _ALIGNMENT, _ORDER, _TRIAL, _ADDRESS, _BEST, _STICKING_OUT, _BARRED_FROM, _BARRED_TO = range(9)
# What placing each buffer gave and took in the kept order, and whether the trial may give another result.
_COMPARISONS, _KEPT_ADDRESS, _KEPT_COMPARISONS, _DOUBT, _WORK_ROWS = range(9, 14)
_IF_SHIFTED, _STALE = 1, 2  # degrees of doubt
_OTHER, _BELOW, _ABOVE = range(3)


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


def allocate(
    buffers: IntArray | Sequence[Buffer],
    overlaps: Sequence[Overlap],
    allocator: Allocator,
    goal_bytes: int,
    effort_share: float = 1.0,
    *,
    may_give_up: bool = False,
) -> IntArray:
    """The search stops as soon as the buffers fit into `goal_bytes`. `effort_share` scales how long it tries.

    It `may_give_up` if a result above the goal is of no use. An array has a `Buffer` in each row.
    """
    sizes, first, last, alignments = np.array(buffers, dtype=np.int64).reshape(-1, 4).T.copy()
    if allocator is Allocator.LINEAR or not len(sizes):
        padded = round_up(sizes, int(alignments.max(initial=1)))
        return np.cumsum(padded) - padded

    pair_keys = _pairs_alive_together(first, last)
    owner, other = np.divmod(pair_keys, len(sizes))
    # `owner` may not start in the open interval from `below` under `other`'s address to `above` over it.
    below, above = sizes[owner], sizes[other]
    for overwritten_input, overwriting_output, input_after, output_after in overlaps:
        as_input, as_output = pair_keys.searchsorted(
            (overwritten_input * len(sizes) + overwriting_output, overwriting_output * len(sizes) + overwritten_input),
        )
        above[as_input] = below[as_output] = input_after
        above[as_output] = below[as_input] = output_after
    first_pair = owner.searchsorted(np.arange(len(sizes) + 1))
    pairs = np.array([other, below, above]).T.copy()
    work = np.zeros((_WORK_ROWS, len(sizes)), dtype=np.int64)
    work[_SIZE], work[_ALIGNMENT] = sizes, alignments

    def climb_from(priority: IntArray, attempts: int) -> int:
        work[_ORDER] = priority.argsort(kind="stable")
        return _climb(work, first_pair, pairs, goal_bytes, attempts, int(CLIMB_COMPARISONS * effort_share))

    top_bytes = climb_from(-sizes, 0)
    if top_bytes > goal_bytes and allocator is Allocator.HILL_CLIMB:
        # The largest first, the longest-lived first, or as they come: each suits some graphs.
        starts = (-sizes, -sizes * (last - first + 1), first - last, first)
        tops_bytes = [top_bytes, *(climb_from(priority, 0) for priority in starts[1:])]
        if not (may_give_up and (min(tops_bytes) - goal_bytes) * len(sizes) > _HOPELESS_BUFFERS * goal_bytes):
            climb_from(starts[tops_bytes.index(min(tops_bytes))], int(CLIMB_ATTEMPTS * effort_share))
    addresses: IntArray = work[_BEST]
    return addresses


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


def _pairs_alive_together(first: IntArray, last: IntArray) -> IntArray:
    """Each pair both ways round, as sorted numbers of two digits. The work grows only with the pairs found."""
    by_start, places = first.argsort(kind="stable"), np.arange(len(first))
    ends = first[by_start].searchsorted(last[by_start], side="right")
    counts = ends - places - 1
    earlier = by_start.repeat(counts)
    later = by_start[np.arange(len(earlier)) + (ends - counts.cumsum()).repeat(counts)]
    keys = np.concatenate([earlier * len(first) + later, later * len(first) + earlier])
    keys.sort()
    return keys


@jit_inner
def _place(work: IntArray, first_pair: IntArray, pairs: IntArray, goal_bytes: int, moved: int) -> tuple[int, int, int]:
    """Each buffer of the trial as low as it goes. Gives the top, all bytes above the goal, and the pairs compared.

    A buffer lands where it did in the kept order, unless it changed places with a neighbour, or one lands elsewhere.
    """
    for buffer in range(work.shape[1]):
        work[_ADDRESS, buffer], work[_DOUBT, buffer] = -1, _STALE * (work[_KEPT_ADDRESS, buffer] < 0)
    work[_DOUBT, moved] += _IF_SHIFTED
    for pair in range(first_pair[moved], first_pair[moved + 1]):
        work[_DOUBT, pairs[pair, _OTHER]] += _IF_SHIFTED
    top = excess = comparisons = 0
    for place in range(work.shape[1]):
        buffer = work[_TRIAL, place]
        address, compared = work[_KEPT_ADDRESS, buffer], work[_KEPT_COMPARISONS, buffer]
        if work[_DOUBT, buffer] + (buffer != work[_ORDER, place]) >= _STALE:
            barred = 0
            for pair in range(first_pair[buffer], first_pair[buffer + 1]):
                there = work[_ADDRESS, pairs[pair, _OTHER]]
                work[_BARRED_FROM, barred] = there - pairs[pair, _BELOW]
                work[_BARRED_TO, barred] = there + pairs[pair, _ABOVE]
                barred += there >= 0
            address, compared, settled, spare_bits = 0, 0, False, work[_ALIGNMENT, buffer] - 1
            while not settled:
                settled = True
                compared += 1 + first_pair[buffer + 1] - first_pair[buffer]
                for other in range(barred):
                    if work[_BARRED_FROM, other] < address < work[_BARRED_TO, other]:
                        address, settled = work[_BARRED_TO, other] + spare_bits & ~spare_bits, False
            if address != work[_KEPT_ADDRESS, buffer]:
                for pair in range(first_pair[buffer], first_pair[buffer + 1]):
                    work[_DOUBT, pairs[pair, _OTHER]] = _STALE
        work[_ADDRESS, buffer], work[_COMPARISONS, buffer] = address, compared
        top, comparisons = max(top, address + work[_SIZE, buffer]), comparisons + compared
        excess += max(0, address + work[_SIZE, buffer] - goal_bytes)
    return top, excess, comparisons


@jit_inner
def _reorder(work: IntArray, moved: int, ahead_of: int) -> None:
    """The trial is the kept order, with one buffer put just in front of another."""
    filled = 0
    for place in range(work.shape[1]):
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


@jit_entry
def _climb(
    work: IntArray, first_pair: IntArray, pairs: IntArray, goal_bytes: int, attempts: int, most_effort: int
) -> int:
    """Vary the order of placement around the buffers that stick out above the goal. Gives the lowest top."""
    best_top = kept_excess = 1 << 62
    culprits = stale = effort = moved = ahead_of = 0
    random = 1
    for buffer in range(work.shape[1]):
        work[_KEPT_ADDRESS, buffer] = -1
    while True:
        _reorder(work, moved, ahead_of)
        top, excess, comparisons = _place(work, first_pair, pairs, goal_bytes, moved)
        stale += 1
        effort += comparisons
        if top < best_top:
            best_top, stale, effort = top, 1, effort // 2
            for buffer in range(work.shape[1]):
                work[_BEST, buffer] = work[_ADDRESS, buffer]
        if excess == 0 or stale > attempts or effort > most_effort:
            return best_top
        random = _next_random(random)
        if excess <= kept_excess or random % 64 == 0:  # a rare move uphill gets out of a dead end
            kept_excess, culprits = excess, 0
            for index in range(work.shape[1]):
                work[_ORDER, index], work[_KEPT_ADDRESS, index] = work[_TRIAL, index], work[_ADDRESS, index]
                work[_KEPT_COMPARISONS, index] = work[_COMPARISONS, index]
                if work[_ADDRESS, index] + work[_SIZE, index] > goal_bytes:
                    work[_STICKING_OUT, culprits] = index
                    culprits += 1

        # Wander off from a buffer that sticks out, and reorder the last two buffers met.
        random = _next_random(random)
        moved = ahead_of = work[_STICKING_OUT, random % culprits]
        for _ in range(1 + random // 1024 % 4):
            random = _next_random(random)
            neighbours = first_pair[ahead_of + 1] - first_pair[ahead_of]
            if neighbours > 0:
                moved, ahead_of = ahead_of, pairs[first_pair[ahead_of] + random % neighbours, _OTHER]
