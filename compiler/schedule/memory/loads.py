"""Lays out the constants that a schedule reads, cut into the slices that its operations take."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.family import ByteRange, WeightEncoding
from compiler.schedule.graph.dataflow import Dataflow, constant_operand
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.constants import ConstantPool, Constants
from compiler.schedule.memory.placement import stage_of_each_pass
from compiler.schedule.memory.weight_sizes import SizedSlice, WeightSizes, WeightSlice
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Loads, Tiles
from compiler.schedule.schedule import Buffering, Stage
from compiler.support.arithmetic import IntArray, round_up
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import Region
from compiler.target.uses import HardwareUse

_READ_IN_PLACE = (Buffering.NONE, Buffering.PERMANENT)
_DOUBLE, _KEPT = Buffering.DOUBLE, Buffering.KEPT
_LAST_TICK, _RANGES = 6, 8  # in the row of a load


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class ConstantLayout:
    constants: Constants  # region 0
    banks: Mapping[int, Constants]  # by region
    loads: Loads  # with the shortest lives that will do. A buffer's address is NONE
    first_load: IntArray  # of each pass, or NONE; the slices of a pass follow each other
    operand_addresses: IntArray  # [pass, IFM | IFM2]: of constant operands
    table_addresses: Mapping[bytes, int]


class _Slice(NamedTuple):
    sized: SizedSlice
    scales: list[int]  # offsets and lengths, in turn
    weights: list[int]


class _Stored(NamedTuple):
    """What one operation reads of the constants. A constant operand has no ranges."""

    address: int
    size_bytes: int
    scales_apart: bool
    ranges: list[int]


class ConstantPlanner:
    """Remembers the slices of each pass's weights, which many schedules of one model have in common."""

    def __init__(self, flow: Dataflow, sizes: WeightSizes) -> None:
        self._flow, self._sizes = flow, sizes
        self._slices: dict[Hashable, dict[tuple[int, ...], list[_Slice]]] = defaultdict(dict)  # by NPU
        self._passes = {
            index: (each, [slot for slot, view in enumerate(each.operands) if view.storage.data is not None])
            for index, each in enumerate(self._flow.passes)
            if isinstance(each, NpuPass)
        }

    def lay_out(
        self, problem: Problem, stages: Sequence[Stage], tiles: Tiles, blocks: IntArray, buffering: Sequence[Buffering]
    ) -> ConstantLayout:
        """Weights and constant operands in the order of the passes, then lookup tables in the order of their use."""
        flow, block_of, source_of = self._flow, blocks.tolist(), problem.sources.region.tolist()
        pools: dict[int, ConstantPool] = defaultdict(ConstantPool)
        holders: dict[tuple[int, int, int], int] = {}  # the loads that are kept, by island, region and address
        rows: list[list[int]] = []
        keeps_scales_near = HardwareUse.SEPARATE_SCALES in problem.hardware.lacks  # so a buffer must bring its own
        first_load, operand_addresses = np.full(len(flow.passes), NONE), np.full((len(flow.passes), 2), NONE)
        stage_of, sram = stage_of_each_pass(stages).tolist(), int(problem.forms.sram_region)
        slices, stream_counts = self._slices[problem.npu.key], (0, 0)
        for index, (each, constant_slots) in self._passes.items():
            stage, source, in_place = stages[stage_of[index]], source_of[index], buffering[index] in _READ_IN_PLACE
            pool, parts = pools[source], []
            for slot in constant_slots:
                storage = each.operands[slot].storage
                assert storage.data is not None
                operand_addresses[index, slot] = address = pool.add(storage.data, storage.size_bytes)
                if slot == constant_operand(each):
                    parts = [_Stored(address, round_up(storage.size_bytes, ALIGNMENT_BYTES), False, [])]
            if each.weights is not None:
                if (key := (index, stage.slice_depth, *block_of[index])) not in slices:
                    slices[key] = self._cut(each, stage.slice_depth, problem.npu.weight_encoding(each, block_of[index]))
                parts = [_stored(pool, own, keeps_scales_near and not in_place) for own in slices[key]]
                layout = slices[key][0].sized.layout
                stream_counts = len(layout.scales), len(layout.weights)  # which all passes agree on
            if parts:
                first_load[index] = len(rows)
            region = source if in_place else sram
            is_double, is_kept = buffering[index] is _DOUBLE, buffering[index] is _KEPT
            for tick, (address, size_bytes, is_apart, ranges) in enumerate(parts, stage.first_tick):
                early = is_double and tick > stage.first_tick
                holder = holders.setdefault((flow.island[index], source, address), len(rows)) if is_kept else len(rows)
                rows.append([source, address, size_bytes, region, holder, tick - early, tick, is_apart, *ranges])
                rows[holder][_LAST_TICK] = tick
        tables = (flow.tables[index] for index in dict.fromkeys(tiles.passes.tolist()))
        table_addresses = {
            table: pools[problem.sources.table_region].add(table, len(table)) for table in tables if table is not None
        }
        return ConstantLayout(
            constants=pools.pop(Region.CONSTANTS, ConstantPool()).finish(),
            banks={region: pools[region].finish() for region in sorted(pools)},
            loads=_as_table(rows, *stream_counts),
            first_load=first_load,
            operand_addresses=operand_addresses,
            table_addresses=table_addresses,
        )

    def _cut(self, each: NpuPass, slice_depth: int, encoding: WeightEncoding) -> list[_Slice]:
        assert each.weights is not None
        depth, slices = each.ofm.shape.depth, []
        for first in range(0, depth, slice_depth or depth):
            sized = self._sizes.sized(
                WeightSlice(each.weights, first, min(first + (slice_depth or depth), depth), encoding)
            )
            slices.append(_Slice(sized, [*chain(*sized.layout.scales)], [*chain(*sized.layout.weights)]))
        return slices


def weight_buffers(loads: Loads) -> IntArray:
    """A row for each buffered load, with the fields of the allocator's `Buffer`."""
    alignments_bytes = np.full(len(loads), ALIGNMENT_BYTES)
    return np.array([loads.size_bytes, loads.first_tick, loads.last_tick, alignments_bytes]).T[loads.buffered]


def _stored(pool: ConstantPool, own: _Slice, with_own_scales: bool) -> _Stored:
    address, ranges = pool.add_weights(own.sized, with_own_scales=with_own_scales), own.scales + own.weights
    if (apart := pool.scales_apart(own.sized.part, address)) is not None:
        ranges[: len(own.scales) : 2] = apart
    return _Stored(address, own.sized.layout.size_bytes, apart is not None, ranges)


def _as_table(rows: list[list[int]], scale_streams: int, weight_streams: int) -> Loads:
    """A load that has no streams gets ranges of zeros."""
    width = _RANGES + len(ByteRange._fields) * (scale_streams + weight_streams)
    no_ranges = [0] * (width - _RANGES)
    padded = [row if len(row) > _RANGES else row + no_ranges for row in rows]
    table = np.array(padded, dtype=np.int64).reshape(len(rows), width)
    source_region, source_address, size_bytes, region, holder, first_tick, last_tick, apart = table[:, :_RANGES].T
    ranges = table[:, _RANGES:].reshape(len(rows), scale_streams + weight_streams, len(ByteRange._fields))
    return Loads(
        source_region=source_region,
        source_address=source_address,
        size_bytes=size_bytes,
        region=region,
        address=np.where(region == source_region, source_address, NONE),
        holder=holder,
        first_tick=first_tick,
        last_tick=last_tick,
        buffered=((region != source_region) & (holder == np.arange(len(rows)))).nonzero()[0],
        scales_apart=apart > 0,
        scale_ranges=ranges[:, :scale_streams],
        weight_ranges=ranges[:, scale_streams:],
    )
