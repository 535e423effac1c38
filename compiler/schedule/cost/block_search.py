"""Fills the cost tables, by trying every legal block of every stripe height in every context.

Each step is taken for all passes at once, and is remembered for all the hardware that it does not depend on.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.cost.pass_tiles import PassTiles, pass_tiles
from compiler.schedule.cost.shortlisting import Aims, fill_shortlists
from compiler.schedule.cost.tables import (
    BUFFERED,
    CONTEXT_BITS,
    CUTS,
    FIGURES,
    SHORTLIST,
    CostTables,
    Shortlists,
    trial_figures,
)
from compiler.schedule.family import Npu, OperandPlaces, Survey, Trials, WeightEncoding
from compiler.schedule.graph.dataflow import IFM2, NO_STORAGE, constant_operand
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.layouts import Forms, storage_forms
from compiler.schedule.memory.weight_sizes import WeightSizes, WeightSlice
from compiler.schedule.records import NONE
from compiler.schedule.stages.candidates import Stages
from compiler.support.arithmetic import IntArray, round_up
from compiler.support.batches import BATCH_ROWS, distinct_rows, offsets
from compiler.target.hardware import Region

_REMEMBERED = 8  # plans; a sweep's variants of one accelerator mostly follow each other
_CONTEXTS = np.arange(2 * BUFFERED)


class _OnAccelerator(NamedTuple):
    """What the memories have no part in."""

    descriptions: IntArray  # of each pass on the NPU
    blocks: IntArray
    spans: IntArray  # [tile, first | end] in `blocks`
    constant_bytes: IntArray  # of each pass, as is the next
    job_depths: IntArray


class _Plan(NamedTuple):
    """What the speed of the memories has no part in. Passes and contexts that are alike share a column."""

    batches: list[tuple[Trials, Aims]]
    column_count: int
    column_of: IntArray
    descriptions: IntArray


class BlockSearch:
    """Holds what the searches for one model on all NPUs of one family have in common."""

    def __init__(self, stages: Stages, sizes: WeightSizes) -> None:
        self.stages, self._sizes = stages, sizes
        self.forms = cache(partial(storage_forms, stages.flow))  # by memory mode
        on_npu = {index: each for index, each in enumerate(stages.flow.passes) if isinstance(each, NpuPass)}
        self._numbers, self._passes = np.array([*on_npu], dtype=np.int64), tuple(on_npu.values())
        constants = np.array([_constant_operand(each) for each in self._passes], dtype=np.int64).reshape(-1, 2)
        self._constant_slots, self._operand_bytes = constants.T
        self._computed = np.array([each.has_computed_weights for each in self._passes], dtype=bool)
        self._surveyed: tuple[Survey, PassTiles] | None = None
        self._accelerators: dict[Hashable, _OnAccelerator] = {}
        self._plans: dict[Hashable, _Plan] = {}

    def job_depths(self, npu: Npu) -> IntArray:
        """Of each pass."""
        return self._on(npu).job_depths

    def cost_tables(self, forms: Forms, npu: Npu, buffering: bool, resident: bool, regions: IntArray) -> CostTables:
        """`regions` hold the constants of each pass."""
        key = (forms, npu.key, buffering or resident, regions.tobytes())
        if (plan := self._plans.get(key)) is None:
            plan = self._plans[key] = self._plan(forms, npu, buffering or resident, regions)
        if len(self._plans) > _REMEMBERED:
            del self._plans[next(iter(self._plans))]
        shape = (plan.column_count, CUTS, SHORTLIST)
        figures, blocks = np.empty((*shape, FIGURES)), np.empty((*shape, npu.block_columns), np.int64)
        figures[0], blocks[0] = 0, 1
        shortlists = Shortlists(plan.column_of, figures, blocks)
        for trials, aims in plan.batches:
            fill_shortlists(trials, aims, trial_figures(trials, npu), shortlists)
        constant_bytes = self._on(npu).constant_bytes
        return CostTables(shortlists, plan.descriptions, constant_bytes, constant_bytes * buffering)

    def _survey(self, npu: Npu) -> tuple[Survey, PassTiles]:
        if self._surveyed is None:
            survey = npu.survey(self._passes)
            self._surveyed = survey, pass_tiles(self.stages, self._numbers, survey.needs)
        return self._surveyed

    def _on(self, npu: Npu) -> _OnAccelerator:
        if (found := self._accelerators.get(npu.key)) is None:
            survey, tiles = self._survey(npu)
            descriptions, weight_bytes = npu.describe(survey, self._encoded_bytes)
            constant_bytes, job_depths = np.zeros((2, len(self.stages.flow.passes)), np.int64)
            constant_bytes[self._numbers] = weight_bytes + self._operand_bytes
            job_depths[self._numbers] = [npu.job_depth(each) for each in self._passes]
            blocks, spans = npu.legal_blocks(tiles.needs, tiles.shapes)
            if (spans[:, 0] == spans[:, 1]).any():
                raise ValueError("a pass was lowered for which no block fits the NPU")
            found = _OnAccelerator(descriptions, blocks, spans, constant_bytes, job_depths)
            self._accelerators[npu.key] = found
        return found

    def _encoded_bytes(self, each: NpuPass, encoding: WeightEncoding) -> int:
        assert each.weights is not None
        return self._sizes.sized(WeightSlice(each.weights, 0, each.ofm.shape.depth, encoding)).layout.size_bytes

    def _plan(self, forms: Forms, npu: Npu, may_be_in_sram: bool, regions: IntArray) -> _Plan:
        own, (_, tiles), count = self._on(npu), self._survey(npu), len(self.stages.flow.passes)
        passes, contexts, places = self._contexts(forms, own.constant_bytes * may_be_in_sram, regions)
        rows, kinds, entries = own.descriptions[passes], tiles.kind_of[passes], (self._numbers[passes], contexts)
        npu.place(rows, places)
        firsts, columns = distinct_rows(np.column_stack([kinds, rows]))
        column_of = np.zeros((count, len(_CONTEXTS)), np.int64)
        descriptions = np.zeros((*column_of.shape, rows.shape[1]), np.int64)
        descriptions[entries], column_of[entries] = rows, columns + 1
        return _Plan([*_batches(rows[firsts], kinds[firsts], tiles, own)], len(firsts) + 1, column_of, descriptions)

    def _contexts(
        self, forms: Forms, load_bytes: IntArray, regions: IntArray
    ) -> tuple[IntArray, IntArray, OperandPlaces]:
        """Each pass on the NPU with each context that it can meet, and where its operands then lie."""
        storages = self.stages.flow.operands[self._numbers]
        stored = storages != NO_STORAGE
        free_bits = (forms.differ[storages] & stored) @ CONTEXT_BITS + BUFFERED * (load_bytes[self._numbers] > 0)
        passes, contexts = (_CONTEXTS & ~free_bits[:, None] == 0).nonzero()
        chosen, stored = (storages[passes], np.minimum(contexts[:, None] & CONTEXT_BITS, 1)), stored[passes]
        load_regions = np.where(contexts & BUFFERED, int(forms.sram_region), regions[self._numbers[passes]])
        is_loaded = self._constant_slots[passes, None] == np.arange(len(CONTEXT_BITS))
        map_regions = np.where(stored, forms.region[chosen], int(Region.CONSTANTS))
        map_regions = np.where(is_loaded, load_regions[:, None], map_regions)
        weight_regions = np.where(self._computed[passes], map_regions[:, IFM2], load_regions)
        return passes, contexts, OperandPlaces(forms.bricks[chosen] & stored, map_regions, weight_regions, load_regions)


def _constant_operand(each: NpuPass) -> tuple[int, int]:
    """Its slot and its size."""
    slot = constant_operand(each)
    return (NONE, 0) if slot is None else (slot, round_up(each.operands[slot].storage.size_bytes, ALIGNMENT_BYTES))


def _batches(
    descriptions: IntArray, kinds: IntArray, tiles: PassTiles, own: _OnAccelerator
) -> Iterator[tuple[Trials, Aims]]:
    """A trial for each tile of each column, given a description and a kind of pass for each column."""
    counts = np.diff(tiles.bounds)[kinds]
    columns = np.arange(len(kinds)).repeat(counts)
    places = np.arange(len(columns)) - offsets(counts, counts)
    tile = tiles.bounds[kinds[columns]] + places
    descriptions, shapes, spans = descriptions[columns], tiles.shapes[tile], own.spans[tile]
    aims = columns + 1, (places == 0).astype(np.int64), tiles.cuts[tile], tiles.stripes[tile], tiles.slice_units[tile]
    before = np.append(0, np.cumsum(spans[:, 1] - spans[:, 0]))
    starts = np.flatnonzero(np.diff(before[:-1] // BATCH_ROWS, prepend=-1)).tolist()
    for first, end in pairwise([*starts, len(tile)]):
        batch, operation_count = slice(first, end), int(before[end] - before[first])
        trials = Trials(descriptions[batch], shapes[batch], spans[batch], own.blocks, operation_count)
        yield trials, Aims._make(column[batch] for column in aims)
