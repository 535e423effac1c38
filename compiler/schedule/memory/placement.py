"""Gives every storage and weight buffer of several schedules its address."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.schedule.drafts import Drafts
from compiler.schedule.memory.allocator.allocation import allocate_each, squeeze_each
from compiler.schedule.memory.allocator.buffers import FIRST, LAST, SIZE, BufferSets, absent_buffers
from compiler.schedule.memory.allocator.squeezing import BY_SIZE, BY_SIZE_AND_TIME, EARLY_ONES_LAST
from compiler.schedule.memory.lives import live_bytes, live_with_stages
from compiler.schedule.memory.room import FIRST_TICK, addressed_rooms, blocks_at, counted_rooms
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
_EFFORT_IN_DRAM = 0.1
_BUFFER_FIELDS = ("size_bytes", "first_tick", "last_tick", "alignment_bytes")


class Placed(NamedTuple):
    """Each has a row for each draft."""

    addresses: IntArray  # of the storages. Persistent ones lie at their offset from the end of the arena
    stages: Records  # with their directions
    occupied: IntArray  # blocks of SRAM, as a room takes them. The weight buffers come first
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
        _make_room_for_prefetch(sets, weights, goals_bytes, budgets_bytes[:, None] - live, planner)

    addresses, dram_bytes = sets.addresses[:, weight_count:], np.zeros(len(storages), dtype=np.int64)
    if problem.forms.sram_region is Region.CACHE:
        in_dram = _placed_in_dram(problem, _buffers(storages, has_buffer & ~in_sram), live.shape[1])
        addresses, dram_bytes = addresses + in_dram.addresses, in_dram.tops_bytes
    addresses = addresses[rows, owners]
    if flow.persistent.any():
        state_bytes = round_up(storages["size_bytes"][:, flow.persistent], problem.options.cpu_tensor_alignment_bytes)
        addresses[:, flow.persistent] = state_bytes.cumsum(axis=1) - state_bytes
    return Placed(addresses, _directed(drafts, addresses), blocks_at(sets.addresses, buffers), dram_bytes)


def _make_room_for_prefetch(
    sets: BufferSets, weights: IntArray, goals_bytes: IntArray, free_bytes: IntArray, planner: TransferPlanner
) -> None:
    """Tries layouts in which the weight buffers live as long as their transfers would like, and keeps the quickest."""

    def cycles_of(layouts: BufferSets, is_chosen: BoolArray) -> FloatArray:
        rooms = addressed_rooms(blocks_at(layouts.addresses, layouts.buffers), goals_bytes)
        is_chosen = is_chosen & (layouts.tops_bytes <= goals_bytes)
        return np.where(is_chosen, planner.plan(rooms, is_chosen).cycles, np.inf)

    is_open, shortest = (weights[..., LAST] != NONE).any(axis=1), sets.buffers.copy()
    latest_ticks, least_cycles = shortest[..., FIRST].copy(), cycles_of(sets, is_open)
    for share, starts in _TRIES:
        ideal = counted_rooms(weights, (free_bytes * share).astype(np.int64))
        enough_cycles = _NEAR_ENOUGH * planner.plan(ideal, is_open).cycles
        for start in starts:
            is_open &= least_cycles > enough_cycles
            if not is_open.any():
                return
            trial = BufferSets.of(shortest.copy(), sets.overlaps)
            trial.buffers[:, : weights.shape[1], FIRST] = ideal.occupied[..., FIRST_TICK]
            squeeze_each(trial, is_open, goals_bytes, latest_ticks, start)
            cycles = cycles_of(trial, is_open)
            wins = (cycles < least_cycles).nonzero()[0]
            least_cycles[wins], sets.tops_bytes[wins] = cycles[wins], trial.tops_bytes[wins]
            sets.buffers[wins], sets.addresses[wins] = trial.buffers[wins], trial.addresses[wins]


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
