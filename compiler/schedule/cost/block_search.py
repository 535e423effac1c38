"""Fills the cost tables, by trying every legal block of every stripe height in every context."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.cost.tables import (
    BUFFERED,
    CONTEXT_BITS,
    CUTS,
    CYCLES,
    FIGURES,
    OVERLAP_CYCLES,
    SHORTLIST,
    SLICE_UNITS,
    CostTables,
    Shortlists,
    exposed_fill,
    full_stripes,
    operation_figures,
    port_penalty,
    slice_cut,
)
from compiler.schedule.family import Npu, OperandPlaces, WeightEncoding
from compiler.schedule.graph.dataflow import NO_STORAGE, can_slice, constant_operand
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.layouts import COMPACT, FAST, Forms, storage_forms
from compiler.schedule.memory.weight_sizes import WeightSizes, WeightSlice
from compiler.schedule.records import CHANNELS, ROWS
from compiler.schedule.stages.candidates import STRIPE_ROWS, WHOLE, Stages
from compiler.support.arithmetic import FloatArray, IntArray, ceil_div, round_up
from compiler.target.hardware import Region

_REMEMBERED = 8  # sets of trials; a sweep's variants of one accelerator mostly follow each other


class _Choices(NamedTuple):
    """The blocks to try for one pass."""

    blocks: IntArray
    tile_shapes: IntArray  # of each block, and so is the next
    stripes: FloatArray
    cuts: IntArray
    eligible: IntArray  # [place in `cuts`, place]: the blocks that suit the cut, then numbers beyond the last block
    ranks: IntArray  # [place in `cuts`, rank]: a short list of blocks is gone through again


class _Trials(NamedTuple):
    """All of a block search that the speed of the memories has no part in."""

    searches: list[tuple[IntArray, _Choices]]  # with a description for each context. Passes that are alike share one
    column_of: IntArray
    descriptions: IntArray
    constant_bytes: IntArray


class BlockSearch:
    """Holds what the searches for one model on all kinds of hardware have in common."""

    def __init__(self, stages: Stages, sizes: WeightSizes) -> None:
        self.stages, self._sizes = stages, sizes
        self.forms = cache(partial(storage_forms, stages.flow))  # by memory mode
        self._trials: dict[Hashable, _Trials] = {}
        self._wanted = np.zeros((len(stages.flow.passes), len(STRIPE_ROWS)), dtype=bool)
        self._wanted[stages.member_pass, stages.height[stages.member_stage]] = True

    def cost_tables(self, forms: Forms, npu: Npu, buffering: bool, resident: bool, regions: IntArray) -> CostTables:
        """`regions` hold the constants of each pass."""
        key = (forms, npu.key, buffering or resident, regions.tobytes())
        if key not in self._trials:
            self._trials[key] = self._plan(forms, npu, buffering or resident, regions)
        trials = self._trials[key]
        if len(self._trials) > _REMEMBERED:
            del self._trials[next(iter(self._trials))]
        off_the_npu = (
            np.zeros((1, CUTS, SHORTLIST, FIGURES)),
            np.ones((1, CUTS, SHORTLIST, npu.block_columns), np.int64),
        )
        found = [off_the_npu, *(_best_blocks(contexts, choices, npu) for contexts, choices in trials.searches)]
        shortlists = Shortlists(trials.column_of, *map(np.concatenate, zip(*found, strict=True)))
        cycles = shortlists.figures[:, :, 0][trials.column_of].swapaxes(1, 2)
        constant_bytes = trials.constant_bytes
        return CostTables(cycles, shortlists, trials.descriptions, constant_bytes, constant_bytes * buffering)

    def _plan(self, forms: Forms, npu: Npu, may_be_in_sram: bool, regions: IntArray) -> _Trials:
        flow, count = self.stages.flow, len(self.stages.flow.passes)
        descriptions = np.zeros((count, 2 * BUFFERED, npu.description_columns), dtype=np.int64)
        trials = _Trials([], np.zeros((count, 2 * BUFFERED), np.int64), descriptions, np.zeros(count, np.int64))
        searched: dict[Hashable, range] = {}
        columns = range(1)
        for index, each in enumerate(flow.passes):
            if not isinstance(each, NpuPass):
                continue
            trials.constant_bytes[index] = size_bytes = _load_bytes(each, npu, self._sizes)
            storages, may_buffer = flow.operands[index].tolist(), may_be_in_sram and size_bytes > 0
            contexts, places = _contexts(each, storages, forms, may_buffer, regions[index])
            rows = npu.describe(each, places, partial(_encoded_bytes, each, self._sizes))
            axis, heights = int(flow.stripe_axes[index]), self._wanted[index].nonzero()[0].tolist()
            key = (rows.tobytes(), *contexts, axis, tuple(heights))
            if key not in searched:
                searched[key] = columns = range(columns.stop, columns.stop + len(contexts))
                trials.searches.append((rows, _choices(each, axis, heights, npu)))
            descriptions[index, contexts], trials.column_of[index, contexts] = rows, searched[key]
        return trials


def _encoded_bytes(each: NpuPass, sizes: WeightSizes, encoding: WeightEncoding) -> int:
    if each.weights is None:
        return 0
    return sizes.sized(WeightSlice(each.weights, 0, each.ofm.shape.depth, encoding)).layout.size_bytes


def _load_bytes(each: NpuPass, npu: Npu, sizes: WeightSizes) -> int:
    if each.weights is not None:
        return _encoded_bytes(each, sizes, npu.weight_encoding(each, None))
    slot = constant_operand(each)
    return 0 if slot is None else round_up(each.operands[slot].storage.size_bytes, ALIGNMENT_BYTES)


def _contexts(
    each: NpuPass, storages: list[int], forms: Forms, may_buffer: bool, source_region: int
) -> tuple[list[int], OperandPlaces]:
    """The contexts that the pass can meet, and where its operands lie in each."""
    choices = [(COMPACT, FAST) if s != NO_STORAGE and forms.differ[s] else (COMPACT,) for s in storages]
    combinations = np.array(list(product(*choices, range(1 + may_buffer))))
    chosen_forms, buffered = combinations[:, :-1], combinations[:, -1]
    stored, load_regions = np.array(storages) != NO_STORAGE, np.where(buffered, int(forms.sram_region), source_region)
    regions = np.where(stored, forms.region[storages, chosen_forms], int(Region.CONSTANTS))
    if (slot := constant_operand(each)) is not None:
        regions[:, slot] = load_regions
    places = OperandPlaces((forms.bricks[storages, chosen_forms] & stored).astype(np.int64), regions, load_regions)
    return (combinations @ (*CONTEXT_BITS, BUFFERED)).tolist(), places


def _choices(each: NpuPass, axis: int, heights: list[int], npu: Npu) -> _Choices:
    ofm = each.ofm.shape
    sizes = [min(STRIPE_ROWS[height] or ofm[axis], ofm[axis]) for height in heights]
    shapes = [ofm._replace(height=size) if axis == ROWS else ofm._replace(width=size) for size in sizes]
    candidates = npu.legal_blocks(each, shapes)
    counts = [len(blocks) for blocks in candidates]
    blocks, tile_shapes = np.concatenate(candidates), np.array(shapes).repeat(counts, axis=0)
    rows, cut_of = tile_shapes[:, axis], np.array(heights).repeat(counts)

    units = np.array([unit for unit in SLICE_UNITS if unit < ofm.depth] if can_slice(each) else [], dtype=np.int64)
    divides = (cut_of == WHOLE) & (units[:, None] % blocks[:, CHANNELS] == 0)
    suits = np.concatenate([cut_of == np.array(heights)[:, None], divides])
    suiting = suits.sum(axis=1, keepdims=True)
    eligible = np.full((len(suits), suiting.max()), len(blocks))
    eligible[np.arange(eligible.shape[1]) < suiting] = suits.nonzero()[1]
    cuts = np.array([*heights, *map(slice_cut, units.tolist())])
    stripes = full_stripes(ofm[axis], rows, ceil_div(ofm[axis], rows))
    return _Choices(blocks, tile_shapes, stripes, cuts, eligible, np.arange(SHORTLIST) % suiting)


def _best_blocks(contexts: IntArray, choices: _Choices, npu: Npu) -> tuple[FloatArray, IntArray]:
    """Their figures, and the blocks themselves: [context, cut, rank, column]."""
    count, context, cut = len(choices.blocks), np.arange(len(contexts))[:, None], np.arange(len(choices.cuts))
    blocks, tile_shapes = (np.concatenate([table] * len(contexts)) for table in (choices.blocks, choices.tile_shapes))
    totals = operation_figures(contexts.repeat(count, axis=0), blocks, tile_shapes, npu).reshape(-1, count, FIGURES)
    scores = np.full((len(contexts), count + 1), np.inf)
    scores[:, :-1] = choices.stripes * (
        totals[..., CYCLES] + exposed_fill(totals, OVERLAP_CYCLES) + port_penalty(totals)
    )

    left, places = scores.take(choices.eligible, axis=1), np.empty((len(contexts), len(cut), SHORTLIST), np.int64)
    for rank in range(SHORTLIST):
        places[..., rank] = least = left.argmin(axis=2)
        left[context, cut, least] = np.inf
    best = np.zeros((len(contexts), CUTS, SHORTLIST), dtype=np.int64)
    best[:, choices.cuts] = choices.eligible[cut[:, None], places[:, cut[:, None], choices.ranks]]
    return totals[context[..., None], best], choices.blocks[best]
