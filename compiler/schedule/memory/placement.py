"""Gives every storage and weight buffer of several schedules its address."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from compiler.schedule.drafts import Drafts
from compiler.schedule.memory.allocation import FIRST, LAST, SIZE, BufferSets, absent_buffers, allocate_each
from compiler.schedule.memory.lives import live_bytes, live_with_stages
from compiler.schedule.memory.room import blocks_at
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Records
from compiler.schedule.stages.candidates import WHOLE
from compiler.support.arithmetic import BoolArray, IntArray, round_up
from compiler.target.hardware import Region

_PREFETCH_SHARES = (1.0, 0.85, 0.6)  # of the free SRAM that early transfers may take, in the order of trying
_EFFORT_WITH_PREFETCH = 0.05
_EFFORT_IN_DRAM = 0.1
_BUFFER_FIELDS = ("size_bytes", "first_tick", "last_tick", "alignment_bytes")

# For the chosen schedules, given the free bytes in each tick: the tick from which each weight buffer would be held.
EarlyTicks = Callable[[BoolArray, IntArray], IntArray]


class Placed(NamedTuple):
    """Each has a row for each draft."""

    addresses: IntArray  # of the storages. Persistent ones lie at their offset from the end of the arena
    stages: Records  # with their directions
    occupied: IntArray  # blocks of SRAM, as a room takes them. The weight buffers come first
    dram_bytes: IntArray


def place(
    problem: Problem, drafts: Drafts, weights: IntArray, budgets_bytes: IntArray, early_ticks: EarlyTicks | None
) -> Placed:
    """`weights` are the buffers of each draft, with the shortest lives that will do."""
    flow, storages, weight_count = problem.stages.flow, drafts.storages, weights.shape[1]
    rows, owners = np.arange(len(storages))[:, None], storages["owner"]
    has_buffer = (owners == np.arange(owners.shape[1])) & ~flow.persistent
    in_sram = storages["region"] == int(problem.forms.sram_region)
    buffers = np.concatenate([weights, _buffers(storages, has_buffer & in_sram)], axis=1)
    sets = BufferSets.of(buffers, _overlaps(drafts, weight_count))
    live = live_with_stages(drafts.stages, weights[..., SIZE], weights[..., FIRST], weights[..., LAST])
    goals_bytes, allocator = np.maximum(budgets_bytes, live.max(axis=1)), problem.options.allocator

    # The buffers get the lives that they would have if transfers could use ever smaller shares of the free bytes.
    has_weights = (weights[..., LAST] != NONE).any(axis=1)
    is_open, first_ticks = has_weights.copy(), buffers[:, :weight_count, FIRST]
    for attempt, share in enumerate(_PREFETCH_SHARES):
        if early_ticks is None or not is_open.any():
            break
        early = early_ticks(is_open, ((budgets_bytes[:, None] - live) * share).astype(np.int64))
        is_new = is_open & (early != first_ticks).any(axis=1) if attempt else is_open
        first_ticks[is_new] = early[is_new]
        allocate_each(sets, is_new, allocator, goals_bytes, _EFFORT_WITH_PREFETCH, may_give_up=True)
        is_open = is_open & (sets.tops_bytes > goals_bytes)
    first_ticks[is_open] = weights[is_open, :, FIRST]
    allocate_each(sets, is_open | ~has_weights, allocator, goals_bytes)

    addresses, dram_bytes = sets.addresses[:, weight_count:], np.zeros(len(storages), dtype=np.int64)
    if problem.forms.sram_region is Region.CACHE:
        in_dram = _placed_in_dram(problem, _buffers(storages, has_buffer & ~in_sram), live.shape[1])
        addresses, dram_bytes = addresses + in_dram.addresses, in_dram.tops_bytes
    addresses = addresses[rows, owners]
    if flow.persistent.any():
        state_bytes = round_up(storages["size_bytes"][:, flow.persistent], problem.options.cpu_tensor_alignment_bytes)
        addresses[:, flow.persistent] = state_bytes.cumsum(axis=1) - state_bytes
    return Placed(addresses, _directed(drafts, addresses), blocks_at(sets.addresses, buffers), dram_bytes)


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
