"""Lays out the constants that schedules read, cut into the slices that their operations take."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.drafts import Drafts
from compiler.schedule.graph.dataflow import Dataflow, constant_operand
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.allocator.buffers import ALIGNMENT, FIRST, LAST, SIZE, absent_buffers
from compiler.schedule.memory.constants import (
    KEY,
    MOST_SCALE_STREAMS,
    OWN_KEY,
    RANGES,
    RECORDS,
    SIZE_BYTES,
    SLICES,
    Catalogue,
    Constants,
)
from compiler.schedule.memory.weight_sizes import WeightSizes
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Records, integer_records
from compiler.schedule.schedule import Buffering
from compiler.schedule.tiling import Tiling
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner
from compiler.target.hardware import REGIONS, Region
from compiler.target.uses import HardwareUse

_IN_PLACE, _PERMANENT, _DOUBLE, _KEPT = map(
    [*Buffering].index, (Buffering.NONE, Buffering.PERMANENT, Buffering.DOUBLE, Buffering.KEPT)
)
# With the fields of `Loads`, and the number of its holder's buffer, or NONE.
_LOAD = integer_records(
    "source_region source_address size_bytes region holder first_tick last_tick scales_apart content buffer"
)
# `first_item` is what the pass's first operation reads. The slices of a pass follow each other, and so do their loads.
_PASS = integer_records("first_item first_load first_tick table_address")
_STORED = integer_records("content region address key kept_island kept_load")
_COUNTS = integer_records("stored loads buffers")


class _Tables(NamedTuple):
    """Each has a row for each draft."""

    counts: Records
    passes: Records  # [draft, pass]
    operand_addresses: IntArray  # [draft, pass, IFM | IFM2]: of constant operands
    loads: Records  # [draft, load], with the shortest lives that will do
    record_addresses: IntArray  # [draft, load, stream]: of the scale records that lie apart
    buffers: IntArray  # [draft, buffer, the allocator's columns]
    buffered: IntArray  # [draft, buffer]: its load
    stored: Records  # [draft, place]
    region_bytes: IntArray  # [draft, region]


class ConstantLayouts(NamedTuple):
    catalogue: Catalogue
    counts: Records  # these are as in `_Tables`
    passes: Records
    operand_addresses: IntArray
    loads: Records
    buffers: IntArray
    buffered: IntArray
    stored: Records
    region_bytes: IntArray
    scale_ranges: IntArray  # [draft, load, stream, offset | length]
    weight_ranges: IntArray

    @property
    def tables(self) -> IntArray:
        return self.catalogue.tables

    def constants(self, draft: int) -> tuple[Constants, dict[int, Constants]]:
        """Region 0, and the later regions that hold any."""
        stored, sizes_bytes = self.stored[draft, : self.counts["stored"][draft]], self.region_bytes[draft].tolist()
        found = {
            region: Constants(self.catalogue.parts, stored, region, size_bytes)
            for region, size_bytes in enumerate(sizes_bytes)
            if size_bytes or region == Region.CONSTANTS
        }
        return found.pop(Region.CONSTANTS), found


class _Given(NamedTuple):
    items: IntArray  # the catalogue's table
    operands: IntArray  # of each pass, and so are the next three
    tables: IntArray
    island: IntArray
    source_region: IntArray
    table_region: int
    sram_region: int
    keeps_scales_near: bool  # so a buffer must bring its own


class ConstantPlanner:
    """Remembers the slices of each pass's weights, which many schedules of one model have in common."""

    def __init__(self, flow: Dataflow, sizes: WeightSizes) -> None:
        self._flow, self._sizes = flow, sizes
        self._catalogues: dict[Hashable, Catalogue] = {}  # by NPU
        slots = [constant_operand(each) if isinstance(each, NpuPass) else None for each in flow.passes]
        self._loaded_passes = np.array([index for index, slot in enumerate(slots) if slot is not None], dtype=np.int64)
        self._loaded_slots = np.array([slot for slot in slots if slot is not None], dtype=np.int64)

    def lay_out(self, problem: Problem, drafts: Drafts, tiling: Tiling, blocks: IntArray) -> ConstantLayouts:
        """Weights and constant operands in the order of the passes, then lookup tables in the order of their use."""
        if problem.npu.key not in self._catalogues:
            self._catalogues[problem.npu.key] = Catalogue(self._flow, problem.npu, self._sizes)
        catalogue = self._catalogues[problem.npu.key]
        passes = self._first_items(catalogue, drafts, blocks)
        given = _Given(
            catalogue.table,
            catalogue.operands,
            catalogue.tables[0],
            self._flow.island,
            problem.sources.region,
            int(problem.sources.table_region),
            int(problem.forms.sram_region),
            HardwareUse.SEPARATE_SCALES in problem.hardware.lacks,
        )
        items, count = passes["first_item"], len(passes)
        most_loads = int(np.append(given.items[:, SLICES], 0)[items].sum(axis=1).max())
        tables = _Tables(
            counts=np.zeros(count, _COUNTS),
            passes=passes,
            operand_addresses=np.full((*passes.shape, 2), NONE),
            loads=np.zeros((count, most_loads), _LOAD),
            record_addresses=np.zeros((count, most_loads, MOST_SCALE_STREAMS), dtype=np.int64),
            buffers=absent_buffers(count, most_loads),
            buffered=np.zeros((count, most_loads), dtype=np.int64),
            stored=np.empty((count, most_loads * (1 + MOST_SCALE_STREAMS) + 3 * passes.shape[1]), _STORED),
            region_bytes=np.zeros((count, REGIONS), dtype=np.int64),
        )
        places = np.full((catalogue.key_count, REGIONS), NONE)
        _lay_out_each(given, drafts, tiling.tiles.passes, tiling.bounds, places, tables)
        return _with_ranges(catalogue, tables)

    def _first_items(self, catalogue: Catalogue, drafts: Drafts, blocks: IntArray) -> Records:
        passes, weighted = np.empty(drafts.choices.shape, _PASS), catalogue.weighted_passes
        items = passes["first_item"]
        items[:] = NONE
        items[:, self._loaded_passes] = catalogue.operands[self._loaded_passes, self._loaded_slots]
        choices = np.empty((len(blocks), len(weighted), 2 + blocks.shape[2]), dtype=np.int64)
        stages = np.arange(len(blocks))[:, None], drafts.choices["stage"][:, weighted]
        choices[..., 0], choices[..., 1] = weighted, drafts.stages["slice_depth"][stages]
        choices[..., 2:] = blocks[:, weighted]
        found = catalogue.first_slices(choices.reshape(-1, choices.shape[2]))
        items[:, weighted] = np.array(found, dtype=np.int64).reshape(choices.shape[:2])
        return passes


def _with_ranges(catalogue: Catalogue, tables: _Tables) -> ConstantLayouts:
    """A load that has no streams gets ranges of zeros."""
    (scale_streams, weight_streams), loads = catalogue.stream_counts, tables.loads
    streams = scale_streams + weight_streams
    ranges = catalogue.table[loads["content"], RANGES : RANGES + 2 * streams].reshape(*loads.shape, streams, 2)
    is_apart = loads["scales_apart"][..., None] > 0
    np.copyto(ranges[:, :, :scale_streams, 0], tables.record_addresses[..., :scale_streams], where=is_apart)
    most_buffers = tables.counts["buffers"].max()
    return ConstantLayouts(
        catalogue=catalogue,
        counts=tables.counts,
        passes=tables.passes,
        operand_addresses=tables.operand_addresses,
        loads=loads,
        buffers=tables.buffers[:, :most_buffers],
        buffered=tables.buffered[:, :most_buffers],
        stored=tables.stored,
        region_bytes=tables.region_bytes,
        scale_ranges=ranges[:, :, :scale_streams],
        weight_ranges=ranges[:, :, scale_streams:],
    )


@jit_entry
def _lay_out_each(
    given: _Given, drafts: Drafts, tile_passes: IntArray, bounds: IntArray, places: IntArray, tables: _Tables
) -> None:
    """`places[key, region]` tells where in the current draft's list something is stored."""
    for draft in range(len(tables.counts)):
        for index in range(len(given.island)):
            own, choice = tables.passes[draft, index], drafts.choices[draft, index]
            for slot in range(2):
                operand = given.operands[index, slot]
                if operand != NONE:
                    stored = _store(given, places, tables, draft, operand, KEY, given.source_region[index])
                    tables.operand_addresses[draft, index, slot] = stored.address
            own.first_tick, own.first_load = drafts.stages[draft, choice.stage].first_tick, NONE
            if own.first_item != NONE:
                own.first_load = tables.counts[draft].loads
                for turn in range(given.items[own.first_item, SLICES]):
                    _add_load(given, places, tables, draft, index, choice.buffering, turn)
        for index in tile_passes[bounds[draft] : bounds[draft + 1]]:
            if given.tables[index] != NONE:
                stored = _store(given, places, tables, draft, given.tables[index], KEY, given.table_region)
                tables.passes[draft, index].table_address = stored.address
        for place in range(tables.counts[draft].stored):
            places[tables.stored[draft, place].key, tables.stored[draft, place].region] = NONE


@jit_inner
def _store(
    given: _Given, places: IntArray, tables: _Tables, draft: int, item: int, key_column: int, region: int
) -> Records:
    """After all others in the region, unless one with its key is there."""
    key = given.items[item, key_column]
    if places[key, region] == NONE:
        places[key, region] = tables.counts[draft].stored
        tables.counts[draft].stored += 1
        new = tables.stored[draft, places[key, region]]
        new.content, new.key, new.region, new.kept_island = item, key, region, NONE
        new.address = tables.region_bytes[draft, region]
        tables.region_bytes[draft, region] += -(-given.items[item, SIZE_BYTES] // ALIGNMENT_BYTES) * ALIGNMENT_BYTES
    return tables.stored[draft, places[key, region]]


@jit_inner
def _add_load(
    given: _Given, places: IntArray, tables: _Tables, draft: int, index: int, buffering: int, turn: int
) -> None:
    counts, own, source = tables.counts[draft], tables.passes[draft, index], given.source_region[index]
    number, item, tick = counts.loads, own.first_item + turn, own.first_tick + turn
    is_buffered, own_key = buffering != _IN_PLACE and buffering != _PERMANENT, given.items[item, OWN_KEY]
    stored = _store(given, places, tables, draft, item, KEY, source)
    if given.keeps_scales_near and is_buffered and given.items[stored.content, OWN_KEY] != own_key:
        stored = _store(given, places, tables, draft, item, OWN_KEY, source)

    load = tables.loads[draft, number]
    counts.loads += 1
    load.content, load.size_bytes = item, given.items[item, SIZE_BYTES]
    load.source_region, load.source_address = source, stored.address
    load.region, load.holder, load.buffer = given.sram_region if is_buffered else source, number, NONE
    load.first_tick, load.last_tick = tick - (buffering == _DOUBLE and turn > 0), tick
    load.scales_apart = given.items[stored.content, OWN_KEY] != own_key
    for stream in range(MOST_SCALE_STREAMS if load.scales_apart else 0):
        records = given.items[item, RECORDS + stream]
        if records != NONE:
            address = _store(given, places, tables, draft, records, KEY, source).address
            tables.record_addresses[draft, number, stream] = address

    if buffering == _KEPT and stored.kept_island == given.island[index]:
        holder = tables.loads[draft, stored.kept_load]
        load.holder, load.buffer = stored.kept_load, holder.buffer
        holder.last_tick = tables.buffers[draft, holder.buffer, LAST] = tick
    elif is_buffered:
        if buffering == _KEPT:
            stored.kept_island, stored.kept_load = given.island[index], number
        load.buffer, buffer = counts.buffers, tables.buffers[draft, counts.buffers]
        counts.buffers += 1
        tables.buffered[draft, load.buffer] = number
        buffer[SIZE], buffer[FIRST], buffer[LAST] = load.size_bytes, load.first_tick, tick
        buffer[ALIGNMENT] = ALIGNMENT_BYTES
