"""Lays out the constants that a schedule reads, cut into the slices that its operations take."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.family import ByteRange, WeightLayout
from compiler.schedule.graph.dataflow import constant_operand
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.constants import ConstantPool, Constants, WeightSlice
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Loads, Tiles
from compiler.schedule.schedule import Buffering, Stage
from compiler.support.arithmetic import IntArray, round_up
from compiler.target.hardware import Region
from compiler.target.uses import HardwareUse

_READ_IN_PLACE = (Buffering.NONE, Buffering.PERMANENT)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class ConstantLayout:
    constants: Constants  # region 0
    banks: Mapping[int, Constants]  # by region
    loads: Loads  # with the shortest lives that will do. A buffer's address is NONE
    first_load: IntArray  # of each pass, or NONE; the slices of a pass follow each other
    operand_addresses: IntArray  # [pass, IFM | IFM2]: of constant operands
    table_addresses: Mapping[bytes, int]


class _Stored(NamedTuple):
    """What one operation reads of the constants."""

    address: int
    layout: WeightLayout  # a constant operand has no streams
    scales_apart: bool = False


class _Load(NamedTuple):
    stored: _Stored
    source_region: int
    region: int
    holder: int
    first_tick: int
    last_tick: int


def lay_out_constants(
    problem: Problem, stages: Sequence[Stage], tiles: Tiles, blocks: IntArray, buffering: Sequence[Buffering]
) -> ConstantLayout:
    """Weights and constant operands in the order of the passes, and then lookup tables in the order of their use."""
    flow, block_of, source_of = problem.stages.flow, blocks.tolist(), problem.sources.region.tolist()
    pools: dict[int, ConstantPool] = defaultdict(ConstantPool)
    holders: dict[tuple[int, int, int], int] = {}  # the loads that are kept, by island, region and address
    loads: list[_Load] = []
    keeps_scales_near = HardwareUse.SEPARATE_SCALES in problem.hardware.lacks  # so a buffer must bring its own
    first_load, operand_addresses = np.full(len(flow.passes), NONE), np.full((len(flow.passes), 2), NONE)
    for stage in stages:
        for index in range(stage.first_pass, stage.last_pass + 1):
            each = flow.passes[index]
            if not isinstance(each, NpuPass):
                continue
            source = source_of[index]
            pool = pools[source]
            for slot, view in enumerate(each.operands):
                if view.storage.data is not None:
                    operand_addresses[index, slot] = pool.add(view.storage.data, view.storage.size_bytes)
            if (operand := constant_operand(each)) is not None:
                size_bytes = round_up(each.operands[operand].storage.size_bytes, ALIGNMENT_BYTES)
                parts = [_Stored(int(operand_addresses[index, operand]), WeightLayout(size_bytes, (), ()))]
            else:
                whole = keeps_scales_near and buffering[index] not in _READ_IN_PLACE
                parts = list(_store_weights(problem, each, stage.slice_depth, block_of[index], pool, whole))
            if parts:
                first_load[index] = len(loads)
            region = source if buffering[index] in _READ_IN_PLACE else problem.forms.sram_region
            for tick, stored in enumerate(parts, stage.first_tick):
                early = buffering[index] is Buffering.DOUBLE and tick > stage.first_tick
                holder = len(loads)
                if buffering[index] is Buffering.KEPT:
                    holder = holders.setdefault((flow.island[index], source, stored.address), holder)
                loads.append(_Load(stored, source, region, holder, tick - early, tick))
                if holder < len(loads) - 1:
                    loads[holder] = loads[holder]._replace(last_tick=tick)
    tables = (flow.tables[index] for index in dict.fromkeys(tiles.passes.tolist()))
    table_addresses = {
        table: pools[problem.sources.table_region].add(table, len(table)) for table in tables if table is not None
    }
    return ConstantLayout(
        constants=pools.pop(Region.CONSTANTS, ConstantPool()).finish(),
        banks={region: pools[region].finish() for region in sorted(pools)},
        loads=_as_table(loads),
        first_load=first_load,
        operand_addresses=operand_addresses,
        table_addresses=table_addresses,
    )


def weight_buffers(loads: Loads) -> IntArray:
    """A row for each buffered load, with the fields of the allocator's `Buffer`."""
    alignments_bytes = np.full(len(loads), ALIGNMENT_BYTES)
    return np.stack([loads.size_bytes, loads.first_tick, loads.last_tick, alignments_bytes], axis=1)[loads.buffered]


def _store_weights(
    problem: Problem, each: NpuPass, slice_depth: int, block: Sequence[int], pool: ConstantPool, with_own_scales: bool
) -> Iterator[_Stored]:
    if each.weights is None:
        return
    depth, encoding = each.ofm.shape.depth, problem.npu.weight_encoding(each, block)
    for first in range(0, depth, slice_depth or depth):
        part = WeightSlice(each.weights, first, min(first + (slice_depth or depth), depth), encoding)
        layout = problem.sizes.layout(part)
        address = pool.add(part, layout.size_bytes, with_own_scales=with_own_scales)
        if (apart := pool.scales_apart(part, address)) is not None:
            scales = tuple(ByteRange(at, own.length) for at, own in zip(apart, layout.scales, strict=True))
            layout = layout._replace(scales=scales)
        yield _Stored(address, layout, apart is not None)


def _as_table(loads: Sequence[_Load]) -> Loads:
    stored = [load.stored for load in loads]
    source_address = np.array([each.address for each in stored], dtype=np.int64)
    source_region = np.array([load.source_region for load in loads], dtype=np.int64)
    region = np.array([load.region for load in loads], dtype=np.int64)
    return Loads(
        source_region=source_region,
        source_address=source_address,
        size_bytes=np.array([each.layout.size_bytes for each in stored], dtype=np.int64),
        region=region,
        address=np.where(region == source_region, source_address, NONE),
        holder=np.array([load.holder for load in loads], dtype=np.int64),
        first_tick=np.array([load.first_tick for load in loads], dtype=np.int64),
        last_tick=np.array([load.last_tick for load in loads], dtype=np.int64),
        scales_apart=np.array([each.scales_apart for each in stored], dtype=bool),
        scale_ranges=_range_table([each.layout.scales for each in stored]),
        weight_ranges=_range_table([each.layout.weights for each in stored]),
    )


def _range_table(ranges: Sequence[tuple[ByteRange, ...]]) -> IntArray:
    """[load, stream, offset | length], with zeros for a load that has no streams."""
    streams = max(map(len, ranges), default=0)
    empty = (ByteRange(0, 0),) * streams
    numbers = chain.from_iterable(chain.from_iterable(each or empty for each in ranges))
    return np.fromiter(numbers, np.int64).reshape(len(ranges), streams, len(ByteRange._fields))
