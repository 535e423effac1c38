"""Runs a search on each of several sets of buffers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compiler.schedule.memory.allocator.buffers import FIRST, Buffer, BufferSets, Overlap
from compiler.schedule.memory.allocator.climbing import search
from compiler.schedule.memory.allocator.squeezing import squeeze
from compiler.schedule.memory.allocator.work import (
    BEST,
    GIVEN_ROW,
    WORK_ROWS,
    allow,
    count_pairs,
    list_pairs,
    take_present,
)
from compiler.schedule.options import Allocator
from compiler.support.arithmetic import BoolArray, IntArray, round_up
from compiler.support.jit.kernels import jit_entry

# The search gives up after so many attempts without a gain, or sooner if they compare this many pairs.
CLIMB_ATTEMPTS = 4000
CLIMB_COMPARISONS = 20_000_000
_USUAL_PAIRS = 32  # of a buffer; the table grows if that is too few


class _Method(NamedTuple):
    attempts: int = 0
    comparisons: int = 0
    latest_ticks: IntArray = np.empty((0, 0), dtype=np.int64)  # if it has these, it squeezes, from this start
    start: int = 0


def allocate(buffers: Sequence[Buffer], overlaps: Sequence[Overlap], allocator: Allocator, goal_bytes: int) -> IntArray:
    """For one set."""
    sets = BufferSets.of(np.array(buffers, dtype=np.int64).reshape(1, -1, 4), [(0, *each) for each in overlaps])
    allocate_each(sets, np.array([True]), allocator, np.array([goal_bytes]))
    addresses: IntArray = sets.addresses[0]
    return addresses


def allocate_each(
    sets: BufferSets, is_chosen: BoolArray, allocator: Allocator, goals_bytes: IntArray, effort_share: float = 1.0
) -> None:
    """A search stops as soon as the buffers fit into their goal. `effort_share` scales how long it tries."""
    if allocator is Allocator.LINEAR:
        sizes_bytes, _, last_ticks, alignments_bytes = sets.buffers[is_chosen].transpose(2, 0, 1)
        padded = round_up(sizes_bytes, alignments_bytes.max(axis=1, initial=1, keepdims=True))
        sets.addresses[is_chosen] = addresses = (padded.cumsum(axis=1) - padded) * (last_ticks >= 0)
        sets.tops_bytes[is_chosen] = (addresses + sizes_bytes).max(axis=1, initial=0)
        return
    attempts = int(CLIMB_ATTEMPTS * effort_share) if allocator is Allocator.HILL_CLIMB else 0
    _run(sets, is_chosen, goals_bytes, _Method(attempts, int(CLIMB_COMPARISONS * effort_share)))


def squeeze_each(
    sets: BufferSets, is_chosen: BoolArray, goals_bytes: IntArray, latest_ticks: IntArray, start: int
) -> None:
    """Delays the first ticks of buffers, at most to `latest_ticks`. A set that fails has its top above its goal."""
    _run(sets, is_chosen, goals_bytes, _Method(latest_ticks=latest_ticks, start=start))


def _run(sets: BufferSets, is_chosen: BoolArray, goals_bytes: IntArray, method: _Method) -> None:
    work, is_left = np.empty((WORK_ROWS, sets.buffers.shape[1] + 1), dtype=np.int64), is_chosen.copy()
    pair_count = _USUAL_PAIRS * work.shape[1]
    while pair_count:
        pair_count = _run_each(sets, is_left, goals_bytes, method, work, np.empty((pair_count, 3), dtype=np.int64))


@jit_entry
def _run_each(
    sets: BufferSets, is_left: BoolArray, goals_bytes: IntArray, method: _Method, work: IntArray, pairs: IntArray
) -> int:
    """Gives 0, or the rows that `pairs` must have for those that are left."""
    most_pairs = 0
    for at in range(len(is_left)):
        count = take_present(sets.buffers[at], work) if is_left[at] else 0
        if not count:
            continue
        pair_count = count_pairs(work, count)
        if pair_count > len(pairs):
            most_pairs = max(most_pairs, pair_count)
            continue
        list_pairs(work, count, pairs)
        for overlap in range(len(sets.overlaps)):
            if sets.overlaps[overlap, 0] == at:
                allow(work, count, pairs, sets.overlaps[overlap])
        if len(method.latest_ticks):
            sets.tops_bytes[at] = squeeze(work, count, pairs, goals_bytes[at], method.latest_ticks[at], method.start)
        else:
            sets.tops_bytes[at] = search(work, count, pairs, goals_bytes[at], method.attempts, method.comparisons)
        for buffer in range(count):
            row = work[GIVEN_ROW, buffer]
            sets.addresses[at, row], sets.buffers[at, row, FIRST] = work[BEST, buffer], work[FIRST, buffer]
        is_left[at] = False
    return most_pairs
