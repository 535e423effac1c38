"""The answers of an Ethos-U85 to the scheduler's questions, which `compiler.schedule.family` explains."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cache, partial

import numpy as np

from compiler.ir.passes import Element, FeatureMap, Kind, NpuPass
from compiler.npu.costing import cut_to_tiles, describe_window, follows_alike, scheduler_costs
from compiler.npu.u85 import pass_traits as traits
from compiler.npu.u85.blocks import (
    BLOCK_COLUMNS,
    CODING,
    MICROBLOCK,
    TABLE_MEMORY,
    BufferNeeds,
    Coding,
    Work,
    legal_blocks,
    runs_on,
    slice_depth,
)
from compiler.npu.u85.geometry import MOST_BLOCK_DEPENDENCY, geometry_of
from compiler.npu.u85.registers import MICROBLOCK_PLANES
from compiler.npu.u85.throughput.columns import Cost, Op, blank_operations
from compiler.npu.u85.throughput.operations import operation_costs
from compiler.npu.u85.throughput.units import FAST_DECODER, SPARSE
from compiler.npu.u85.weights.codings import codings_of, encoding_of
from compiler.npu.u85.weights.encoding import Encoding
from compiler.schedule.family import CommandWords, EncodedBytes, OperandPlaces, OperationCosts
from compiler.schedule.graph.dataflow import sums_channels
from compiler.schedule.records import CHANNELS
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray
from compiler.target.hardware import Hardware, Region
from compiler.target.uses import HardwareUse

# A description goes on after the columns of `Op`: the size of the fast decoder's stream, and a number that tells passes
# with different legal blocks apart.
_FAST_BYTES, _NEEDS, _DESCRIPTION_COLUMNS = range(len(Op), len(Op) + 3)
_TYPICAL_BLOCK_DEPTH = 64  # the depth changes an encoded size by well under a percent
_MOST_FAST_GROWTH = 2  # over the standard format, in the file
_MOST_BUFFERED_GROWTH = 1.25  # buffers are planned for the standard format, so the fast one must not be much larger
_NEVER = 1e15  # as cycles
_BRICKS = [Op.IFM_BRICKS, Op.IFM2_BRICKS, Op.OFM_BRICKS]
_REGIONS = [Op.IFM_REGION, Op.IFM2_REGION, Op.OFM_REGION]
_FAST_COSTS = np.array([Op.WEIGHT_BYTES, _FAST_BYTES, Op.WEIGHT_REGION, Op.OFM_HEIGHT, Op.OFM_WIDTH, Op.OFM_DEPTH])
_WORKS = {Kind.CONV: Work.CONV, Kind.MATMUL: Work.MATMUL, Kind.REDUCE_SUM: Work.REDUCE_SUM, Kind.RESIZE: Work.RESIZE}


class U85Npu:
    """A block has a micro-block and a coding of the weights, so both are chosen by cost."""

    largest_block_dependency = MOST_BLOCK_DEPENDENCY
    jobs_turn_back = True
    block_columns = BLOCK_COLUMNS
    description_columns = _DESCRIPTION_COLUMNS
    table_memory = TABLE_MEMORY
    command_words = CommandWords(first_operation=70, new_pass=30, next_stripe=8, next_slice=22, transfer=8)

    def __init__(self, hardware: Hardware) -> None:
        self.key: Hashable = hardware.accelerator, hardware.lacks
        self._hardware, self._accelerator = hardware, hardware.accelerator
        self._microblocks = geometry_of(hardware.accelerator).microblocks
        self._plane_codes = np.array([MICROBLOCK_PLANES.index(microblock[:2]) for microblock in self._microblocks])
        self._codings = cache(partial(codings_of, has_fast_decoder=HardwareUse.FAST_DECODER not in hardware.lacks))
        self._encoding, self._needs = cache(self._make_encoding), cache(self._find_needs)
        self._need_numbers: dict[BufferNeeds, int] = {}

    def legal_blocks(self, each: NpuPass, tile_shapes: Sequence[tuple[int, int, int]]) -> list[IntArray]:
        needs = self._needs(each)
        return [legal_blocks(self._accelerator, needs, shape) for shape in tile_shapes]

    def job_depth(self, each: NpuPass) -> int:
        """The deepest that any block has. Taking shallower jobs for these only lowers a block dependency."""
        if not sums_channels(each):
            return 0
        return slice_depth(self._accelerator, each.ifm.element.size_bytes, 0, self._codings(each).codings[0])

    def weight_encoding(self, each: NpuPass, block: Sequence[int] | None) -> Encoding:
        if block is None:
            return self._typical_encoding(each, self._codings(each).codings[0])
        return self._encoding(each, block[CHANNELS], block[MICROBLOCK], block[CODING])

    def describe(self, each: NpuPass, places: OperandPlaces, encoded_bytes: EncodedBytes) -> IntArray:
        rows = np.zeros((len(places.regions), _DESCRIPTION_COLUMNS), np.int64)
        rows[:, : len(Op)] = _describe(each)
        rows[:, _BRICKS], rows[:, _REGIONS] = places.bricks, places.regions
        rows[:, Op.WEIGHT_REGION] = rows[:, Op.SCALE_REGION] = places.weight_regions
        rows[:, _NEEDS] = self._need_numbers.setdefault(self._needs(each), len(self._need_numbers))
        if each.weights is not None:
            codings = self._codings(each).codings
            rows[:, Op.SCALE_BYTES] = scale_bytes = self.weight_encoding(each, None).scale_bytes(each.ofm.shape.depth)
            for column, coding in zip((Op.WEIGHT_BYTES, _FAST_BYTES), codings, strict=False):
                rows[:, column] = encoded_bytes(self._typical_encoding(each, coding)) - scale_bytes
        return rows

    def operation_costs(self, descriptions: IntArray, blocks: IntArray, tile_shapes: IntArray) -> OperationCosts:
        table, codings = descriptions[:, : len(Op)].copy(), blocks[:, CODING]
        fast = np.flatnonzero(codings & Coding.FAST.value)
        table[fast, Op.WEIGHT_BYTES] = descriptions[fast, _FAST_BYTES]
        cut_to_tiles(table, Op, tile_shapes)
        table[:, Op.BLOCK_HEIGHT : Op.BLOCK_DEPTH + 1] = blocks[:, :3]
        table[:, Op.MICROBLOCK] = self._plane_codes[blocks[:, MICROBLOCK]]
        table[:, Op.PART_KERNEL] = codings & Coding.PART_KERNEL.value
        table[:, Op.WEIGHT_FORMAT] = SPARSE * (codings & Coding.SPARSE.value > 0)
        table[fast, Op.WEIGHT_FORMAT] |= FAST_DECODER
        costs = operation_costs(table, self._hardware)
        if len(fast):
            columns = descriptions[fast[:, None], _FAST_COSTS]
            costs[fast, Cost.CYCLES] += self._cycles_to_load_fast_weights(columns, tile_shapes[fast])
        return scheduler_costs(costs, Cost)

    def shares_registers(self, descriptions: IntArray) -> BoolArray:
        """A chain sends the registers of its maps again, and so does what follows it."""
        chains = descriptions[:, Op.CHAINED_OPERATIONS] > 0
        return follows_alike(descriptions, Op) & ~chains & ~np.roll(chains, 1)

    def _cycles_to_load_fast_weights(self, columns: IntArray, tile_shapes: IntArray) -> FloatArray:
        """A tile's share of the time that a buffer takes longer to fill than the scheduler plans for."""
        standard_bytes, fast_bytes, region, *ofm_shape = columns.T
        rows, width, depth = tile_shapes.T / ofm_shape
        share, buffered = rows * width * depth, (region == Region.ARENA.value) | (region == Region.CACHE.value)
        more_bytes = np.maximum(fast_bytes - standard_bytes, 0) * buffered * share
        cycles = more_bytes / self._hardware.memory_of(Region.CONSTANTS).bytes_per_cycle
        most_growth = np.where(buffered, _MOST_BUFFERED_GROWTH, _MOST_FAST_GROWTH)
        return np.where(fast_bytes > most_growth * standard_bytes, _NEVER, cycles)

    def _find_needs(self, each: NpuPass) -> BufferNeeds:
        window, otherwise = each.window, Work.ELEMENTWISE if each.kind.is_elementwise else Work.PER_CHANNEL
        columns = window.resampling.x if window.resampling else None
        return BufferNeeds(
            work=_WORKS.get(each.kind, otherwise),
            element_bytes=each.ifm.element.size_bytes,
            ifm_depth=each.ifm.shape.depth,
            accumulator_bytes=8 if traits.needs_48_bits(each) else 4,
            strides=(window.y.stride, window.x.stride),
            spans=(window.y.span, window.x.span),
            transposes=bool(traits.transpose_code(each)),
            codings=self._codings(each).codings,
            resize_step=(columns.step, columns.denominator) if columns else (1, 1),
        )

    def _typical_encoding(self, each: NpuPass, coding: Coding) -> Encoding:
        needs, numbered = self._needs(each), enumerate(self._microblocks)
        microblock = next(at for at, (*_, depth) in numbered if runs_on(self._accelerator, needs, depth, coding))
        return self._encoding(each, _TYPICAL_BLOCK_DEPTH, microblock, coding)

    def _make_encoding(self, each: NpuPass, block_depth: int, microblock: int, coding: int) -> Encoding:
        item_bits = self._codings(each).fast_item_bits
        return encoding_of(each, self._accelerator, block_depth, microblock, Coding(coding), item_bits)


def _describe(each: NpuPass) -> IntArray:
    """One row, with all that does not depend on where the operands lie."""
    rows, links = blank_operations(1), traits.links_of(each)
    row = rows[0]
    describe_window(row, Op, each)
    row[Op.ACTION], row[Op.MODE] = traits.launch_of(each)
    _, row[Op.PAD_BOTTOM], _, row[Op.PAD_RIGHT] = traits.paddings(each)
    if each.window.resampling:
        row[Op.KERNEL_HEIGHT], row[Op.KERNEL_WIDTH], _ = each.ifm.shape
    for name, view in (*zip(("IFM", "IFM2"), each.operands, strict=False), ("OFM", each.ofm)):
        row[Op[f"{name}_ELEMENT_BYTES"]] = view.element.size_bytes
        row[Op[f"{name}_PIXEL_STRIDE"]] = _pixel_stride(view) * view.element.size_bytes
    if each.kind.is_elementwise:
        row[Op.IFM_BROADCAST] = traits.broadcast_bits(each.ifm, each.ofm)
    if isinstance(each.ifm2, FeatureMap):
        row[Op.IFM2_BROADCAST] = 0 if each.kind is Kind.MATMUL else traits.broadcast_bits(each.ifm2, each.ofm)
    row[Op.TRANSPOSE], row[Op.CHAINED_OPERATIONS] = traits.transpose_code(each), len(links) - 1
    row[Op.WIDE_OPERATIONS] = sum(_is_wide(link, link is not links[-1]) for link in links)
    row[Op.DIVISIONS] = sum(link.kind is Kind.DIV for link in links)
    return rows


def _pixel_stride(view: FeatureMap) -> int:
    return view.column_stride if view.channel_stride == 1 else view.channel_stride


def _is_wide(link: NpuPass, hands_on: bool) -> bool:
    reads_wide = link.kind.is_elementwise and link.ifm.element is Element.INT32
    return (reads_wide and link.ifm2 is not None) or (hands_on and (reads_wide or link.ofm.element is Element.INT32))
