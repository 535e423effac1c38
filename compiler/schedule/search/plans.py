"""A plan is a stage with its weights' buffering decided. These are the moves that the search chooses among."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from compiler.schedule.cost.tables import (
    BUFFERED,
    CYCLES,
    EXTERNAL_CYCLES,
    FILL_CYCLES,
    FREE_OVERLAP_CYCLES,
    OVERLAP_CYCLES,
    SRAM_CYCLES,
    full_stripes,
)
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.stage_memory import StageMemory
from compiler.schedule.problem import Problem
from compiler.schedule.records import CHANNELS, Records
from compiler.schedule.search.members import (
    DIRECT,
    IN_SRAM,
    TOTALS,
    WORDS,
    Prices,
    cost_members,
    exposed,
    prices_of,
    slice_figures,
)
from compiler.schedule.search.outline import Outline, Slicings, ground_of
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inlined, jit_inner
from compiler.support.quick_classes import dataclass

RESIDENT_SHARES = (0.0, 1 / 27, 1 / 9, 1 / 3, 1.0)  # of a stage's weight bytes, the most useful first
_FREED_PORT_WORTH = 0.25  # DMA may put the external memory's time to use


class Plan(IntEnum):
    """The columns of the table of plans. They are all floats."""

    FIRST = 0
    LAST = 1
    SRAM_BYTES = 2  # with the weight buffers
    BUFFER_BYTES = 3
    CYCLES = 4  # if all weights were there already
    EXTERNAL_CYCLES = 5  # for which it keeps the external memory from DMA
    LOAD_BYTES = 6
    FIRST_LOAD_BYTES = 7  # before it can start
    TAIL_CYCLES = 8  # after its last load
    LATER_LOAD_BYTES = 9  # all that the rest of the island could buffer
    STAGE = 10
    RESIDENT_SHARE = 11
    SLICE_DEPTH = 12  # 0 if not sliced
    SLICE_BUFFERS = 13
    WORDS = 14
    CHUNK_BYTES = 15  # its typical transfer, which can start early only if all of it has room
    SRAM_CYCLES = 16  # for which it keeps the SRAM busy, without any transfer
    INPUT_OVERHANG_BYTES = 17  # from under its output; negative unless it is a lone pass that shifts its map
    OUTPUT_OVERHANG_BYTES = 18  # from under its input; negative unless it is a lone pass that reads the latest map


PLAN_RECORD = np.dtype([(column.name.lower(), np.float64) for column in Plan])


@dataclass(frozen=True, slots=True, eq=False)
class Plans:
    policy: int  # its place among those of the forms
    memory: StageMemory
    table: FloatArray  # [plan, Plan], sorted by LAST
    member_context: IntArray  # with the bit for buffering only where the weights stay in SRAM
    member_share: FloatArray  # the least resident share at which a member's weights are buffered


class _Setting(NamedTuple):
    """Of one policy."""

    sram_bytes: IntArray  # of each stage, and so are the next two
    overhang_bytes: IntArray
    kept_bytes: IntArray
    later_load_bytes: IntArray  # of each pass
    contexts: IntArray
    slices: FloatArray
    slice_stages: IntArray
    slice_shapes: IntArray


def make_plans(problem: Problem, policies: Sequence[int] | None = None) -> list[Plans]:
    """For each of these policies, or of all."""
    stages, (outline, slicings, layouts) = problem.stages, ground_of(problem.stages, problem.forms)
    chosen, prices = list(policies or range(len(layouts.memories))), prices_of(problem, outline)
    contexts = layouts.contexts[chosen] + BUFFERED * prices.in_sram[stages.member_pass]
    is_open = (prices.load_bytes[stages.first[slicings.stage]] > 0) | (stages.slice_depth[slicings.stage] > 0)
    slicings = Slicings._make(column[is_open] for column in slicings)
    shared = problem.sources.kept_bytes, _later_load_bytes(outline.island, prices.load_bytes)
    lengths = stages.last - stages.first + 1
    most_plans = int(np.minimum(lengths + 1, len(RESIDENT_SHARES)).sum()) + 2 * len(slicings.stage)
    totals, found = np.empty((lengths.max(), 2, TOTALS)), []
    for policy, context, slices in zip(chosen, contexts, slice_figures(problem, slicings, contexts), strict=True):
        own = layouts.sram_bytes[policy], layouts.overhang_bytes[policy]
        setting = _Setting(*own, *shared, context, slices, slicings.stage, slicings.tile_shapes)
        table, shares = np.empty((most_plans, len(Plan))), np.full(len(context), np.inf)
        count = _list_plans(outline, setting, prices, totals, shares, table.view(PLAN_RECORD)[:, 0])
        found.append(Plans(policy, layouts.memories[policy], table[:count], context, shares))
    return found


def _later_load_bytes(island: IntArray, load_bytes: IntArray) -> IntArray:
    running, at_island_end = np.cumsum(load_bytes), np.zeros(island.max() + 2, dtype=np.int64)
    np.maximum.at(at_island_end, island, running)
    later: IntArray = (at_island_end[island] - running) * (island >= 0)
    return later


@jit_entry
def _list_plans(
    outline: Outline, setting: _Setting, prices: Prices, totals: FloatArray, shares: FloatArray, plans: Records
) -> int:
    """Gives their number."""
    count = end_slicing = 0
    for stage in range(len(outline.first)):
        slicing = end_slicing
        while end_slicing < len(setting.slice_stages) and setting.slice_stages[end_slicing] == stage:
            end_slicing += 1
        if setting.sram_bytes[stage] < 0:
            continue
        index, own_shares = outline.first[stage], shares[outline.first_member[stage] : outline.first_member[stage + 1]]
        load_bytes = prices.load_bytes[index : outline.last[stage] + 1]
        cost_members(outline, stage, setting.contexts, prices, setting.slices[slicing:], totals)
        if not outline.slice_depth[stage]:
            _rank(totals, load_bytes, own_shares)
        least_bytes = -1.0
        for share in RESIDENT_SHARES:
            if _resident_bytes(load_bytes, own_shares, share) > least_bytes:
                _begin(outline, setting, stage, plans[count])
                _with_resident(plans[count], totals, load_bytes, own_shares, share)
                least_bytes, count = plans[count].load_bytes, count + 1
        if not outline.slice_depth[stage]:
            for own in range(slicing, end_slicing):
                for buffers in range(1, 3):
                    _begin(outline, setting, stage, plans[count])
                    plans[count].slice_depth = setting.slice_shapes[own, CHANNELS]
                    _in_slices(plans[count], buffers, setting.slices[own], outline.ofm_shapes[index, CHANNELS], prices)
                    count += 1
        elif load_bytes[0] + load_bytes[1]:
            _begin(outline, setting, stage, plans[count])
            _pair_in_slices(plans[count], totals, outline.ofm_shapes[index, CHANNELS], prices)
            count += 1
    return count


@jit_inner
def _begin(outline: Outline, setting: _Setting, stage: int, plan: Records) -> None:
    plan.first, plan.last, plan.stage = outline.first[stage], outline.last[stage], stage
    plan.sram_bytes = setting.sram_bytes[stage] + setting.kept_bytes[stage]
    plan.later_load_bytes, plan.slice_depth = setting.later_load_bytes[outline.last[stage]], outline.slice_depth[stage]
    plan.resident_share = plan.slice_buffers = 0.0
    plan.input_overhang_bytes = setting.overhang_bytes[stage, 0]
    plan.output_overhang_bytes = setting.overhang_bytes[stage, 1]


@jit_inlined
def _gain_per_byte(totals: FloatArray, load_bytes: IntArray, member: int) -> float:
    freed_cycles = totals[member, DIRECT, EXTERNAL_CYCLES] - totals[member, IN_SRAM, EXTERNAL_CYCLES]
    gain = totals[member, DIRECT, CYCLES] - totals[member, IN_SRAM, CYCLES] + _FREED_PORT_WORTH * freed_cycles
    return float(gain / load_bytes[member])


@jit_inner
def _rank(totals: FloatArray, load_bytes: IntArray, shares: FloatArray) -> None:
    """Members are ranked by gain per byte; a member's share is the bytes up to and including its own."""
    for member in range(len(shares)):
        if load_bytes[member]:
            gain, ranked_bytes, all_bytes = _gain_per_byte(totals, load_bytes, member), 0, 0
            for other in range(len(shares)):
                if load_bytes[other]:
                    rival = _gain_per_byte(totals, load_bytes, other)
                    ranked_bytes += load_bytes[other] * (rival > gain or (rival == gain and other <= member))
                    all_bytes += load_bytes[other]
            shares[member] = ranked_bytes / all_bytes


@jit_inlined
def _resident_bytes(load_bytes: IntArray, shares: FloatArray, share: float) -> int:
    size_bytes = 0
    for member in range(len(shares)):
        size_bytes += load_bytes[member] * (shares[member] <= share)
    return size_bytes


@jit_inner
def _with_resident(plan: Records, totals: FloatArray, load_bytes: IntArray, shares: FloatArray, share: float) -> None:
    cycles = external_cycles = words = squares = plan.sram_cycles = 0.0
    for member in range(len(shares)):
        is_resident = shares[member] <= share
        own = totals[member, IN_SRAM if is_resident else DIRECT]
        cycles += own[CYCLES]
        external_cycles += own[EXTERNAL_CYCLES]
        plan.sram_cycles += own[SRAM_CYCLES]
        words += own[WORDS]
        squares += float(load_bytes[member]) ** 2 * is_resident
    size_bytes = _resident_bytes(load_bytes, shares, share)
    plan.buffer_bytes = plan.load_bytes = plan.first_load_bytes = size_bytes
    plan.cycles = plan.tail_cycles = cycles
    plan.sram_bytes += size_bytes
    plan.external_cycles, plan.words, plan.resident_share = external_cycles, words, share
    plan.chunk_bytes = squares / max(size_bytes, 1)


@jit_inner
def _in_slices(plan: Records, buffers: int, figures: FloatArray, depth: int, prices: Prices) -> None:
    """A whole pass whose weights come a few output channels at a time, into one buffer or two."""
    index, count = int(plan.first), np.ceil(depth / plan.slice_depth)
    slices, fill, latency = full_stripes(depth, plan.slice_depth, count), figures[FILL_CYCLES], prices.latency_cycles
    cycles = figures[CYCLES] * slices
    _with_buffers(plan, buffers, prices.load_bytes[index], depth)
    plan.words = prices.words.new_pass + count * prices.words.next_slice
    fetch_cycles = plan.words * prices.word_port_cycles * (prices.command_figure == EXTERNAL_CYCLES)
    plan.external_cycles = figures[EXTERNAL_CYCLES] * slices + fetch_cycles
    plan.sram_cycles = figures[SRAM_CYCLES] * slices
    if buffers == 1:
        plan.first_load_bytes = plan.load_bytes  # no load hides behind this pass
        plan.cycles = plan.tail_cycles = cycles + count * fill + (count - 1) * latency
        return
    fills = exposed(figures, figures[OVERLAP_CYCLES]) + (count - 1) * max(fill - figures[FREE_OVERLAP_CYCLES], 0.0)
    # A buffer is loaded again only once it is free, so two slices take a load, a fill and a slice's work.
    round_trips = (cycles + (count - 2) * (fill + latency)) / 2
    plan.cycles = max(cycles + fills, round_trips)
    plan.tail_cycles = cycles / count + fill + (count - 1) * latency / prices.transfers_queued


@jit_inner
def _pair_in_slices(plan: Records, totals: FloatArray, depth: int, prices: Prices) -> None:
    """A cascade of channels, with two buffers for each pass."""
    index, count = int(plan.first), np.ceil(depth / plan.slice_depth)
    first, second = totals[0, IN_SRAM], totals[1, IN_SRAM]
    cycles = first[CYCLES] + second[CYCLES]
    _with_buffers(plan, 2, prices.load_bytes[index] + prices.load_bytes[index + 1], depth)
    plan.words = first[WORDS] + second[WORDS] + 2 * count * prices.words.transfer
    plan.external_cycles = first[EXTERNAL_CYCLES] + second[EXTERNAL_CYCLES]
    plan.cycles, plan.sram_cycles = cycles, first[SRAM_CYCLES] + second[SRAM_CYCLES]
    plan.tail_cycles = cycles / count + 2 * (count - 1) * prices.latency_cycles / prices.transfers_queued


@jit_inner
def _with_buffers(plan: Records, buffers: int, load_bytes: int, depth: int) -> None:
    plan.load_bytes, plan.first_load_bytes = load_bytes, load_bytes * plan.slice_depth / depth
    plan.chunk_bytes = np.ceil(np.floor(plan.first_load_bytes) / ALIGNMENT_BYTES) * ALIGNMENT_BYTES
    plan.slice_buffers, plan.buffer_bytes = buffers, buffers * plan.chunk_bytes
    plan.sram_bytes += plan.buffer_bytes
