"""What each pass costs as a member of a stage: its stripes or slices, with fills, command fetch and table loads."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from compiler.schedule.cost.tables import (
    BUFFERED,
    CYCLES,
    EXTERNAL_CYCLES,
    FILL_CYCLES,
    FREE_OVERLAP_CYCLES,
    LEAD_CYCLES,
    LEAST_EXPOSED_FILL,
    OVERLAP_CYCLES,
    SRAM_CYCLES,
    command_port_figure,
    full_stripes,
    operation_figures,
)
from compiler.schedule.family import CommandWords
from compiler.schedule.graph.dataflow import IFM, IFM2, OFM
from compiler.schedule.problem import Problem
from compiler.schedule.records import CHANNELS
from compiler.schedule.search.outline import Outline, Slicings
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray
from compiler.support.jit.kernels import jit_inlined, jit_inner
from compiler.target.hardware import TABLE_REGION, Region
from compiler.target.ports import command_cycles, command_port_cycles, dma_cycles

DIRECT, IN_SRAM = range(2)  # where a member reads its constants
WORDS = FILL_CYCLES  # a member's totals are cycles, those of both ports, and its command words
TOTALS = WORDS + 1

Figures: TypeAlias = tuple[float, ...]  # a kernel cannot return a row of an array


class Prices(NamedTuple):
    """Of one problem."""

    column_of: IntArray  # these three are the shortlists
    figures: FloatArray
    blocks: IntArray
    in_sram: BoolArray  # of each pass, and so are the next two
    load_bytes: IntArray
    table_cycles: FloatArray  # to load its table, if other passes destroy that
    words: CommandWords
    word_cycles: float
    word_port_cycles: float
    command_figure: int
    latency_cycles: float  # of a transfer
    transfers_queued: int


def prices_of(problem: Problem, outline: Outline) -> Prices:
    hardware, sram, load_bytes = problem.hardware, problem.forms.sram_region, problem.costs.load_bytes
    shortlists = problem.costs.shortlists
    table_bytes = outline.table_bytes * (not problem.npu.table_memory.survives_other_operations)
    return Prices(
        column_of=shortlists.column_of,
        figures=shortlists.figures,
        blocks=shortlists.blocks,
        in_sram=problem.sources.in_sram,
        load_bytes=load_bytes,
        table_cycles=dma_cycles(table_bytes, problem.sources.table_region, TABLE_REGION, hardware) * (table_bytes > 0),
        words=problem.npu.command_words,
        word_cycles=float(command_cycles(1.0, hardware)),
        word_port_cycles=float(command_port_cycles(1.0, hardware)),
        command_figure=command_port_figure(hardware),
        latency_cycles=float(dma_cycles(0.0, Region.CONSTANTS, sram, hardware)),
        transfers_queued=hardware.accelerator.transfers_queued,
    )


def slice_figures(problem: Problem, slicings: Slicings, contexts: IntArray) -> FloatArray:
    """[policy, slicing, figure] of one slice, given [policy, member].

    The whole pass with the same block is no guide: it may keep its input from one block of channels to the next.
    """
    costs, passes = problem.costs, problem.stages.member_pass[slicings.member]
    contexts = contexts[:, slicings.member] | BUFFERED * (slicings.is_buffered & (costs.load_bytes[passes] > 0))
    descriptions = costs.descriptions[passes, contexts].reshape(-1, costs.descriptions.shape[-1])
    blocks = costs.shortlists.blocks[costs.shortlists.column_of[passes, contexts], slicings.cut, 0]
    shapes = np.concatenate([slicings.tile_shapes] * len(contexts))
    figures = operation_figures(descriptions, blocks.reshape(len(shapes), blocks.shape[-1]), shapes, problem.npu)
    return figures.reshape(*contexts.shape, figures.shape[-1])


@jit_inlined
def exposed(figures: Figures | FloatArray, hiding_cycles: float) -> float:
    return float(max(figures[FILL_CYCLES] - hiding_cycles, figures[FILL_CYCLES] * LEAST_EXPOSED_FILL))


@jit_inner
def cost_members(
    outline: Outline, stage: int, contexts: IntArray, prices: Prices, slices: FloatArray, totals: FloatArray
) -> None:
    """Fills `totals[member of the stage, DIRECT | IN_SRAM]`. `slices` begins with the stage's own."""
    first, end = outline.first_member[stage], outline.first_member[stage + 1]
    for place in range(IN_SRAM + 1):
        before = _figures(outline, stage, end - 1, place, contexts, prices, slices)
        for member in range(first, end):
            own = _figures(outline, stage, member, place, contexts, prices, slices)
            _cost_member(outline, stage, member, place, contexts, prices, own, before, totals[member - first, place])
            before = own


@jit_inlined
def _column(index: int, context: int, place: int, prices: Prices) -> int:
    return int(prices.column_of[index, context | BUFFERED * (place == IN_SRAM and prices.load_bytes[index] > 0)])


@jit_inlined
def _figures(
    outline: Outline, stage: int, member: int, place: int, contexts: IntArray, prices: Prices, slices: FloatArray
) -> Figures:
    """Of one operation."""
    rank = member - outline.first_member[stage]
    column = _column(outline.first[stage] + rank, contexts[member], place, prices)
    row = slices[2 * rank + place] if outline.slice_depth[stage] else prices.figures[column, outline.height[stage], 0]
    return row[0], row[1], row[2], row[3], row[4], row[5], row[6]


@jit_inlined
def _cost_member(
    outline: Outline,
    stage: int,
    member: int,
    place: int,
    contexts: IntArray,
    prices: Prices,
    own: Figures,
    before: Figures,
    totals: FloatArray,
) -> None:
    """`before` are the figures of the member in front; for the first, of the last."""
    rank, is_alone = member - outline.first_member[stage], outline.first[stage] == outline.last[stage]
    index = outline.first[stage] + rank
    count = outline.member_stripes[member] * (outline.island[index] >= 0)
    rows = outline.ofm_rows[index]
    stripe_rows = min(outline.stripe_rows[stage] or rows, rows)
    if outline.slice_depth[stage]:
        tiles = weight_tiles = full_stripes(outline.ofm_shapes[index, CHANNELS], outline.slice_depth[stage], count)
    else:
        tiles = weight_tiles = full_stripes(rows, stripe_rows, count)
        if outline.has_weights[index] and not (contexts[member] & BUFFERED or (place and prices.load_bytes[index])):
            # However few rows a block has, it reads all the weights.
            column = _column(index, contexts[member], place, prices)
            block_rows = prices.blocks[column, outline.height[stage], 0, outline.stripe_axes[index]]
            blocks = np.ceil(rows / block_rows) + count - np.ceil(rows / stripe_rows)
            weight_tiles = max(blocks, count) / np.ceil(stripe_rows / block_rows)
    later_words = prices.words.next_stripe if is_alone else prices.words.new_pass
    words = (prices.words.new_pass + (count - 1) * later_words) * (count > 0)
    totals[SRAM_CYCLES], totals[EXTERNAL_CYCLES] = own[SRAM_CYCLES] * tiles, own[EXTERNAL_CYCLES] * weight_tiles
    totals[prices.command_figure] += words * prices.word_port_cycles

    turns = min(count, outline.member_stripes[member - 1] if rank else 1)
    hiding_cycles = own[OVERLAP_CYCLES]
    if rank:
        handed_on = outline.operands[index - 1, OFM]
        waits = outline.operands[index, IFM] == handed_on or outline.operands[index, IFM2] == handed_on
        hiding_cycles = before[OVERLAP_CYCLES if waits else FREE_OVERLAP_CYCLES]
    cycles = own[CYCLES] * tiles + turns * exposed(own, hiding_cycles)
    cycles += (count - turns) * exposed(own, own[FREE_OVERLAP_CYCLES] if rank else before[FREE_OVERLAP_CYCLES])
    if own[LEAD_CYCLES]:
        # Only two operations are in flight, so short ones spend half of the way to their weights waiting.
        cycles = max(cycles, count * (own[LEAD_CYCLES] + own[FILL_CYCLES] + own[CYCLES]) / 2)
    cycles = max(cycles, totals[SRAM_CYCLES], totals[EXTERNAL_CYCLES], words * prices.word_cycles)
    if prices.table_cycles[index]:
        # Each other pass of a cascade destroys the table, and the pipeline must drain before it is loaded again.
        cycles += (1 if is_alone else count) * (prices.table_cycles[index] + 2 * own[FILL_CYCLES])
    totals[CYCLES], totals[WORDS] = cycles, words
