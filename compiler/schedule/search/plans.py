"""A plan is a stage with its weights' buffering decided. These are the moves that the search chooses among."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from compiler.schedule.cost.tables import (
    BUFFERED,
    CONTEXT_BITS,
    CYCLES,
    EXTERNAL_CYCLES,
    FILL_CYCLES,
    FREE_OVERLAP_CYCLES,
    OVERLAP_CYCLES,
    SRAM_CYCLES,
    CostTables,
    command_port_figure,
    exposed_fill,
    full_stripes,
    slice_cut,
)
from compiler.schedule.family import CommandWords
from compiler.schedule.graph.dataflow import can_slice
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.stage_memory import StageMemory
from compiler.schedule.problem import Problem
from compiler.schedule.stages.candidates import STRIPE_ROWS, WHOLE, Stages
from compiler.schedule.stages.channels import CASCADE_DEPTHS, MOST_SLICES
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray, ceil_div, round_up
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import COMMAND_STREAM, TABLE_REGION, Hardware, Region
from compiler.target.ports import command_cycles, command_port_cycles, dma_cycles, dma_port_cycles

RESIDENT_SHARES = (0.0, 1 / 27, 1 / 9, 1 / 3, 1.0)  # of a stage's weight bytes, the most useful first
SLICE_DEPTHS = (16, 32, 48, 64, 80, 96, 112, 128, 192, 256, 384, 512, 1024)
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


@dataclass(frozen=True, slots=True, eq=False)
class Plans:
    memory: StageMemory
    table: FloatArray  # [plan, Plan], sorted by LAST
    member_context: IntArray  # with the bit for buffering only where the weights stay in SRAM
    member_share: FloatArray  # the least resident share at which a member's weights are buffered


def make_plans(problem: Problem, memory: StageMemory) -> Plans:
    stages, costs = problem.stages, problem.costs
    context = memory.member_forms @ CONTEXT_BITS + BUFFERED * problem.sources.in_sram[stages.member_pass]
    load_bytes = costs.load_bytes[stages.member_pass]
    operations, words = _operations_and_words(stages, problem.npu.command_words)
    direct, buffered = (
        _member_cycles(problem, context + bit * (load_bytes > 0), operations, words) for bit in (0, BUFFERED)
    )
    gain = (direct - buffered)[:, CYCLES] + _FREED_PORT_WORTH * (direct - buffered)[:, EXTERNAL_CYCLES]
    share = np.where(stages.slice_depth[stages.member_stage], np.inf, _resident_shares(stages, gain, load_bytes))

    def per_stage(values: FloatArray | IntArray) -> FloatArray:
        return np.add.reduceat(values.astype(float), stages.first_member[:-1], axis=0)

    base = np.zeros((len(stages.first), len(Plan)))
    base[:, Plan.FIRST], base[:, Plan.LAST], base[:, Plan.STAGE] = stages.first, stages.last, np.arange(len(base))
    base[:, Plan.SRAM_BYTES], base[:, Plan.WORDS] = memory.sram_bytes + problem.sources.kept_bytes, per_stage(words)
    base[:, Plan.LATER_LOAD_BYTES] = _later_load_bytes(stages, costs)[stages.last]
    base[:, Plan.SLICE_DEPTH] = stages.slice_depth
    useful = _is_useful(stages, memory)
    variants, previous_bytes = [], np.full(len(base), -1.0)
    for resident_share in RESIDENT_SHARES if load_bytes.any() else (0.0,):
        resident = share <= resident_share
        totals, resident_bytes = (
            per_stage(np.where(resident[:, None], buffered, direct)),
            per_stage(load_bytes * resident),
        )
        plans = base.copy()
        plans[:, Plan.SRAM_BYTES] += resident_bytes
        plans[:, [Plan.BUFFER_BYTES, Plan.LOAD_BYTES, Plan.FIRST_LOAD_BYTES]] = resident_bytes[:, None]
        plans[:, [Plan.CYCLES, Plan.TAIL_CYCLES]] = totals[:, CYCLES, None]
        plans[:, Plan.EXTERNAL_CYCLES], plans[:, Plan.RESIDENT_SHARE] = totals[:, EXTERNAL_CYCLES], resident_share
        plans[:, Plan.CHUNK_BYTES] = per_stage((load_bytes * resident) ** 2) / np.maximum(resident_bytes, 1)
        variants.append(plans[useful & (resident_bytes > previous_bytes)])
        previous_bytes = resident_bytes
    variants.append(_sliced_plans(problem, base, context))
    variants.append(_buffered_channel_cascades(problem, base, per_stage(buffered), per_stage(load_bytes)))
    table = np.concatenate(variants)
    return Plans(memory, table[np.argsort(table[:, Plan.LAST], kind="stable")], context, share)


def _is_useful(stages: Stages, memory: StageMemory) -> BoolArray:
    """Which stages to keep: stripes cost time, so they must allow a rolling buffer or an overlap."""
    rolls = np.add.reduceat(stages.member_rolling_rows, stages.first_member[:-1]) > 0
    useful: BoolArray = (stages.height == WHOLE) | rolls | memory.shares_bytes
    return useful


def _operations_and_words(stages: Stages, words: CommandWords) -> tuple[IntArray, IntArray]:
    operations = stages.member_stripes * (stages.flow.island[stages.member_pass] >= 0)
    alone = (stages.first == stages.last)[stages.member_stage]
    later_words = np.where(alone, words.next_stripe, words.new_pass)
    return operations, (words.new_pass + (operations - 1) * later_words) * (operations > 0)


def _member_cycles(problem: Problem, context: IntArray, operations: IntArray, words: IntArray) -> FloatArray:
    """The block search's figures, with pipeline fills, command fetch and table loads added."""
    stages, costs, hardware = problem.stages, problem.costs, problem.hardware
    cuts = stages.height.copy()
    for depth in CASCADE_DEPTHS:
        cuts[stages.slice_depth == depth] = slice_cut(depth)
    cycles: FloatArray = costs.cycles[stages.member_pass, cuts[stages.member_stage], context]
    rows = stages.row_graph.ofm_rows[stages.member_pass]
    stripe_rows = np.array(STRIPE_ROWS)[stages.height[stages.member_stage]]
    stripe_rows = np.where(stripe_rows == WHOLE, rows, np.minimum(stripe_rows, rows))
    in_slices = stages.slice_depth[stages.member_stage] > 0  # their figures are of the whole pass
    cycles[:, :FILL_CYCLES] *= np.where(in_slices, 1, full_stripes(rows, stripe_rows, stages.member_stripes))[:, None]
    cycles[in_slices, OVERLAP_CYCLES] = 0
    alone = (stages.first == stages.last)[stages.member_stage]
    dependent = np.where(alone, np.minimum(operations, 1), operations)
    cycles[:, CYCLES] += dependent * exposed_fill(cycles, OVERLAP_CYCLES)
    cycles[:, CYCLES] += (operations - dependent) * exposed_fill(cycles, FREE_OVERLAP_CYCLES)
    cycles[:, command_port_figure(hardware)] += command_port_cycles(words.astype(float), hardware)
    slowest_port = np.maximum(cycles[:, EXTERNAL_CYCLES], cycles[:, SRAM_CYCLES])
    cycles[:, CYCLES] = np.maximum(
        np.maximum(cycles[:, CYCLES], slowest_port), command_cycles(words.astype(float), hardware)
    )
    if not problem.npu.table_memory.survives_other_operations:
        # Each other pass of a cascade destroys the table, and the pipeline must drain before it is loaded again.
        table_bytes = np.array([len(table or b"") for table in stages.flow.tables])
        member_bytes = table_bytes[stages.member_pass] * 1.0
        loads = dependent * (member_bytes > 0)
        load_cycles = dma_cycles(member_bytes, problem.sources.table_region, TABLE_REGION, hardware)
        cycles[:, CYCLES] += loads * (load_cycles + 2 * cycles[:, FILL_CYCLES])
    return cycles


def _resident_shares(stages: Stages, gain: FloatArray, load_bytes: IntArray) -> FloatArray:
    """Within each stage, rank members by gain per byte; a member's share is the bytes up to and including its own."""
    ranked = np.lexsort((-gain / np.maximum(load_bytes, 1), stages.member_stage))
    running = np.append(0, np.cumsum(load_bytes[ranked]))
    before, after = running[stages.first_member[:-1]], running[stages.first_member[1:]]
    share = np.empty(len(gain))
    share[ranked] = (running[1:] - before[stages.member_stage]) / np.maximum(after - before, 1)[stages.member_stage]
    return np.where(load_bytes > 0, share, np.inf)


def _later_load_bytes(stages: Stages, costs: CostTables) -> IntArray:
    island, running = stages.flow.island, np.cumsum(costs.load_bytes)
    at_island_end = np.zeros(island.max() + 2, dtype=np.int64)
    np.maximum.at(at_island_end, island, running)
    later: IntArray = (at_island_end[island] - running) * (island >= 0)
    return later


def _sliced_plans(problem: Problem, base: FloatArray, context: IntArray) -> FloatArray:
    """Whole passes whose weights come a few output channels at a time, into one buffer or two."""
    stages, costs, hardware, sram = problem.stages, problem.costs, problem.hardware, problem.forms.sram_region
    has_weights = np.array([can_slice(each) for each in stages.flow.passes])
    depths = stages.flow.ofm_shapes[stages.first, 2]
    sliceable = stages.is_uncut & (has_weights & (costs.load_bytes > 0))[stages.first]
    options = np.array(SLICE_DEPTHS)[:, None]
    option, chosen = np.nonzero(sliceable & (options < depths) & (depths <= options * MOST_SLICES))
    slice_depth, cuts = options[option, 0], np.array([slice_cut(depth) for depth in SLICE_DEPTHS])[option]
    passes, count = stages.first[chosen], ceil_div(depths[chosen], slice_depth)
    figures = costs.cycles[passes, cuts, context[stages.first_member[chosen]] + BUFFERED]
    plans = base[chosen]
    plans[:, Plan.WORDS] += count * problem.npu.command_words.next_slice
    plans[:, Plan.SLICE_DEPTH], plans[:, Plan.LOAD_BYTES] = slice_depth, costs.load_bytes[passes]
    plans[:, Plan.FIRST_LOAD_BYTES] = costs.load_bytes[passes] * slice_depth / depths[chosen]
    fetch_cycles = command_port_cycles(plans[:, Plan.WORDS], hardware)
    plans[:, Plan.EXTERNAL_CYCLES] = figures[:, EXTERNAL_CYCLES] + fetch_cycles * hardware.port_index(COMMAND_STREAM)
    variants = [_with_buffers(plans.copy(), buffers, figures, count, hardware, sram) for buffers in (1, 2)]
    return np.hstack(variants).reshape(-1, len(Plan))


def _buffered_channel_cascades(
    problem: Problem, base: FloatArray, figures: FloatArray, load_bytes: FloatArray
) -> FloatArray:
    """With two buffers for each pass. The figures and the bytes are those of each stage."""
    stages = problem.stages
    chosen = np.flatnonzero((stages.slice_depth > 0) & (load_bytes > 0))
    plans, count = base[chosen], stages.member_stripes[stages.first_member[chosen]]
    share = stages.slice_depth[chosen] / stages.flow.ofm_shapes[stages.first[chosen], 2]
    plans[:, Plan.WORDS] += 2 * count * problem.npu.command_words.transfer
    plans[:, Plan.LOAD_BYTES], plans[:, Plan.FIRST_LOAD_BYTES] = load_bytes[chosen], load_bytes[chosen] * share
    plans[:, Plan.EXTERNAL_CYCLES] = figures[chosen, EXTERNAL_CYCLES]
    return _with_buffers(plans, 2, figures[chosen], count, problem.hardware, problem.forms.sram_region)


def _with_buffers(
    plans: FloatArray, buffers: int, figures: FloatArray, count: IntArray, hardware: Hardware, sram: Region
) -> FloatArray:
    slice_bytes = round_up(plans[:, Plan.FIRST_LOAD_BYTES].astype(np.int64), ALIGNMENT_BYTES)
    plans[:, Plan.SLICE_BUFFERS], plans[:, Plan.BUFFER_BYTES] = buffers, buffers * slice_bytes
    plans[:, Plan.SRAM_BYTES] += buffers * slice_bytes
    plans[:, Plan.CHUNK_BYTES] = slice_bytes
    cycles, fill = figures[:, CYCLES], figures[:, FILL_CYCLES]
    latency = dma_cycles(0.0, Region.CONSTANTS, sram, hardware)
    if buffers == 1:
        plans[:, Plan.FIRST_LOAD_BYTES] = plans[:, Plan.LOAD_BYTES]  # no load hides behind this pass
        plans[:, Plan.CYCLES] = plans[:, Plan.TAIL_CYCLES] = cycles + count * fill + (count - 1) * latency
        return plans
    streamed = cycles + exposed_fill(figures, OVERLAP_CYCLES) + (count - 1) * np.maximum(fill - cycles / count, 0)
    # A buffer is loaded again only once it is free, so two slices take a load, a fill and a slice's work.
    round_trips = (cycles + (count - 2) * (fill + latency)) / 2
    sram_cycles = (
        figures[:, SRAM_CYCLES] + dma_port_cycles(plans[:, Plan.LOAD_BYTES], Region.CONSTANTS, sram, hardware)[0]
    )
    plans[:, Plan.CYCLES] = np.maximum(np.maximum(streamed, round_trips), sram_cycles)
    exposed_latencies = (count - 1) * latency / hardware.accelerator.transfers_queued
    plans[:, Plan.TAIL_CYCLES] = cycles / count + fill + exposed_latencies
    return plans
