"""Gives every storage and weight buffer of several schedules its address."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.schedule.drafts import Drafts
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.allocator.allocation import allocate_each, squeeze_each
from compiler.schedule.memory.allocator.buffers import FIRST, LAST, SIZE, BufferSets, absent_buffers
from compiler.schedule.memory.allocator.squeezing import BY_SIZE, BY_SIZE_AND_TIME, EARLY_ONES_LAST
from compiler.schedule.memory.lives import live_bytes, live_with_stages
from compiler.schedule.memory.room import END, FIRST_TICK, addressed_rooms, blocks_at, counted_rooms
from compiler.schedule.memory.transfers import TransferPlanner
from compiler.schedule.options import Allocator
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Records
from compiler.schedule.stages.candidates import WHOLE
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray, round_up
from compiler.target.hardware import Region

# Further layouts to try: the share of the free SRAM that early transfers may take, and the allocator's first order.
_TRIES = ((1.0, (BY_SIZE, EARLY_ONES_LAST, BY_SIZE_AND_TIME)), (0.85, (BY_SIZE,)))
_NEAR_ENOUGH = 1.002  # of the cycles that there would be if only the number of free bytes counted
_TIGHT, _AS_QUICK = 1.015, 1.001  # of the live bytes, and of the cycles
_EFFORT_IN_DRAM = 0.1
_BUFFER_FIELDS = ("size_bytes", "first_tick", "last_tick", "alignment_bytes")


class Placed(NamedTuple):
    """Each has a row for each draft."""

    addresses: IntArray  # of the storages. Persistent ones lie at their offset from the end of the arena
    stages: Records  # with their directions
    occupied: IntArray  # blocks of SRAM, as a room takes them. The weight buffers come first
    limits_bytes: IntArray  # up to which early transfers may move their buffers
    dram_bytes: IntArray


def place(
    problem: Problem, drafts: Drafts, weights: IntArray, budgets_bytes: IntArray, planner: TransferPlanner | None
) -> Placed:
    """`weights` are the buffers of each draft, with the shortest lives that will do. If any, they need a planner."""
    flow, storages, weight_count = problem.stages.flow, drafts.storages, weights.shape[1]
    rows, owners = np.arange(len(storages))[:, None], storages["owner"]
    has_buffer = (owners == np.arange(owners.shape[1])) & ~flow.persistent
    in_sram = storages["region"] == int(problem.forms.sram_region)
    buffers = np.concatenate([weights, _buffers(storages, has_buffer & in_sram)], axis=1)
    sets = BufferSets.of(buffers, _overlaps(drafts, weight_count))
    live = live_with_stages(drafts.stages, weights[..., SIZE], weights[..., FIRST], weights[..., LAST])
    goals_bytes, allocator = np.maximum(budgets_bytes, live.max(axis=1)), problem.options.allocator

    allocate_each(sets, np.ones(len(buffers), dtype=bool), allocator, goals_bytes)
    if planner is not None and allocator is not Allocator.LINEAR:
        layouts = _Layouts(sets, goals_bytes, planner)
        layouts.make_room_for_prefetch(weights, budgets_bytes[:, None] - live)
        layouts.tighten(drafts.stages, weight_count)
        budgets_bytes = np.minimum(budgets_bytes, layouts.limits_bytes)

    addresses, dram_bytes = sets.addresses[:, weight_count:], np.zeros(len(storages), dtype=np.int64)
    if problem.forms.sram_region is Region.CACHE:
        in_dram = _placed_in_dram(problem, _buffers(storages, has_buffer & ~in_sram), live.shape[1])
        addresses, dram_bytes = addresses + in_dram.addresses, in_dram.tops_bytes
    addresses = addresses[rows, owners]
    if flow.persistent.any():
        state_bytes = round_up(storages["size_bytes"][:, flow.persistent], problem.options.cpu_tensor_alignment_bytes)
        addresses[:, flow.persistent] = state_bytes.cumsum(axis=1) - state_bytes
    limits_bytes = np.maximum(budgets_bytes, sets.tops_bytes)
    return Placed(addresses, _directed(drafts, addresses), blocks_at(sets.addresses, buffers), limits_bytes, dram_bytes)


class _Layouts:
    """Replaces the addresses of sets of buffers, as it finds better ones."""

    def __init__(self, sets: BufferSets, goals_bytes: IntArray, planner: TransferPlanner) -> None:
        self._sets, self._planner, self._shortest = sets, planner, sets.buffers.copy()
        self._latest_ticks, self.limits_bytes = sets.buffers[..., FIRST].copy(), goals_bytes.copy()
        self._cycles, self._occupied = self._planned(sets, goals_bytes, np.ones(len(goals_bytes), dtype=bool))

    def make_room_for_prefetch(self, weights: IntArray, free_bytes: IntArray) -> None:
        """Tries to let the weight buffers live as long as their transfers would like, and keeps the quickest."""
        is_open = (weights[..., LAST] != NONE).any(axis=1)
        for share, starts in _TRIES:
            ideal = counted_rooms(weights, (free_bytes * share).astype(np.int64))
            enough_cycles = _NEAR_ENOUGH * self._planner.plan(ideal, is_open).cycles
            for start in starts:
                is_open &= self._cycles > enough_cycles
                if not is_open.any():
                    return
                self._try(is_open, ideal.occupied[..., FIRST_TICK], self.limits_bytes, start, self._cycles)

    def tighten(self, stages: Records, weight_count: int) -> None:
        """A generous budget leaves gaps, so tries to be as quick in little more than the bytes that are alive."""
        weights, early_ticks = self._shortest[:, :weight_count], self._occupied[:, :weight_count, FIRST_TICK].copy()
        live = live_with_stages(stages, weights[..., SIZE], early_ticks, weights[..., LAST])
        goals_bytes = round_up((live.max(axis=1) * _TIGHT).astype(np.int64), ALIGNMENT_BYTES)
        is_loose = (self._occupied[..., END].max(axis=1) > _TIGHT * goals_bytes) & (goals_bytes < self.limits_bytes)
        if is_loose.any():
            self._try(is_loose, early_ticks, goals_bytes, BY_SIZE, self._cycles * _AS_QUICK)

    def _try(
        self, is_chosen: BoolArray, early_ticks: IntArray, goals_bytes: IntArray, start: int, most_cycles: FloatArray
    ) -> None:
        trial, sets = BufferSets.of(self._shortest.copy(), self._sets.overlaps), self._sets
        trial.buffers[:, : early_ticks.shape[1], FIRST] = early_ticks
        squeeze_each(trial, is_chosen, goals_bytes, self._latest_ticks, start)
        cycles, occupied = self._planned(trial, goals_bytes, is_chosen)
        wins = (cycles < most_cycles).nonzero()[0]
        self._cycles[wins], self._occupied[wins], self.limits_bytes[wins] = (
            cycles[wins],
            occupied[wins],
            goals_bytes[wins],
        )
        sets.buffers[wins], sets.addresses[wins] = trial.buffers[wins], trial.addresses[wins]
        sets.tops_bytes[wins] = trial.tops_bytes[wins]

    def _planned(self, sets: BufferSets, goals_bytes: IntArray, is_chosen: BoolArray) -> tuple[FloatArray, IntArray]:
        """The cycles, infinite above the goal; and the blocks as prefetching leaves them."""
        rooms = addressed_rooms(blocks_at(sets.addresses, sets.buffers), goals_bytes)
        is_chosen = is_chosen & (sets.tops_bytes <= goals_bytes)
        return np.where(is_chosen, self._planner.plan(rooms, is_chosen).cycles, np.inf), rooms.occupied


def _buffers(storages: Records, is_present: BoolArray) -> IntArray:
    buffers = absent_buffers(*storages.shape)
    for column, name in enumerate(_BUFFER_FIELDS):
        np.copyto(buffers[..., column], storages[name], where=is_present)
    return buffers


def _overlapping_stages(stages: Records) -> tuple[IntArray, ...]:
    return np.nonzero((stages["stripe_rows"] != WHOLE) & (stages["overwritten_input"] != NONE))


def _overlaps(drafts: Drafts, first_map: int) -> IntArray:
    """The number of a draft, and then the fields of an `Overlap`."""
    rows, _ = places = _overlapping_stages(drafts.stages)
    stages, owners = drafts.stages[places], drafts.storages["owner"]
    pair = (first_map + owners[rows, stages[name]] for name in ("overwritten_input", "overwriting_output"))
    return np.column_stack([rows, *pair, stages["input_after_bytes"], stages["output_after_bytes"]])


def _placed_in_dram(problem: Problem, buffers: IntArray, tick_count: int) -> BufferSets:
    sets = BufferSets.of(buffers)
    peaks_bytes = live_bytes(buffers[..., SIZE], buffers[..., FIRST], buffers[..., LAST], tick_count).max(axis=1)
    allocate_each(sets, np.ones(len(buffers), dtype=bool), problem.options.allocator, peaks_bytes, _EFFORT_IN_DRAM)
    return sets


def _directed(drafts: Drafts, addresses: IntArray) -> Records:
    """Top-down, unless the allocator put the output where only bottom-up works."""
    stages = drafts.stages.copy()
    rows, _ = places = _overlapping_stages(stages)
    inputs, outputs = stages["overwritten_input"][places], stages["overwriting_output"][places]
    distance, input_bytes = (
        addresses[rows, inputs] - addresses[rows, outputs],
        drafts.storages["size_bytes"][rows, inputs],
    )
    stages["bottom_up"][places] = (-input_bytes < distance) & (distance < stages["input_after_bytes"][places])
    return stages
