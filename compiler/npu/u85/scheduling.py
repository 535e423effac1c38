"""The answers of an Ethos-U85 to the scheduler's questions, which `compiler.schedule.family` explains."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from compiler.ir.passes import Element, FeatureMap, Kind, NpuPass
from compiler.npu.costing import (
    copy_description,
    cost_columns,
    cut_to_tile,
    describe_window,
    follows_alike,
    place_operands,
)
from compiler.npu.throughput.tables import Record, records_of
from compiler.npu.u85 import pass_traits as traits
from compiler.npu.u85.blocks import (
    BLOCK_COLUMNS,
    CODING,
    FAST_CODING,
    MICROBLOCK,
    PART_KERNEL_CODING,
    SPARSE_CODING,
    TABLE_MEMORY,
    BufferNeeds,
    Work,
    legal_blocks,
    runs_on,
    slice_depth,
)
from compiler.npu.u85.geometry import MOST_BLOCK_DEPENDENCY, geometry_of
from compiler.npu.u85.registers import MICROBLOCK_PLANES
from compiler.npu.u85.throughput.columns import Cost, Op, blank_operations
from compiler.npu.u85.throughput.operations import OPERATION, operation_costs
from compiler.npu.u85.throughput.units import FAST_DECODER, SPARSE
from compiler.npu.u85.weights.codings import codings_of, encoding_of
from compiler.npu.u85.weights.encoding import Encoding
from compiler.schedule.family import CommandWords, EncodedBytes, OperandPlaces, Survey, Trials
from compiler.schedule.graph.dataflow import sums_channels
from compiler.schedule.records import CHANNELS, COLUMNS, ROWS
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inlined
from compiler.target.hardware import Hardware, Region
from compiler.target.uses import HardwareUse

_FAST_BYTES = len(Op)  # a description goes on after the columns of `Op`, with the size of the fast decoder's stream
_BLANK = [*blank_operations(1)[0].tolist(), 0]
_TYPICAL_BLOCK_DEPTH = 64  # the depth changes an encoded size by well under a percent
_MOST_FAST_GROWTH = 2.0  # over the standard format, in the file
_MOST_BUFFERED_GROWTH = 1.25  # buffers are planned for the standard format, so the fast one must not be much larger
_NEVER = 1e15  # as cycles
_WORKS = {Kind.CONV: Work.CONV, Kind.MATMUL: Work.MATMUL, Kind.REDUCE_SUM: Work.REDUCE_SUM, Kind.RESIZE: Work.RESIZE}


class U85Npu:
    """A block has a micro-block and a coding of the weights, so both are chosen by cost."""

    largest_block_dependency = MOST_BLOCK_DEPENDENCY
    jobs_turn_back = True
    block_columns = BLOCK_COLUMNS
    cost_columns = cost_columns(Cost)
    table_memory = TABLE_MEMORY
    command_words = CommandWords(first_operation=70, new_pass=30, next_stripe=8, next_slice=22, transfer=8)

    def __init__(self, hardware: Hardware) -> None:
        self.key: Hashable = hardware.accelerator, hardware.lacks
        self._hardware, self._accelerator = hardware, hardware.accelerator
        self._microblocks = geometry_of(hardware.accelerator).microblocks
        self._plane_codes = np.array([MICROBLOCK_PLANES.index(microblock[:2]) for microblock in self._microblocks])
        self._has_fast_decoder = HardwareUse.FAST_DECODER not in hardware.lacks

    def survey(self, passes: Sequence[NpuPass]) -> Survey:
        descriptions = np.array([*map(_describe, passes)], np.int64).reshape(-1, len(_BLANK))
        needs = np.array([*map(_buffer_needs, passes)], np.int64).reshape(-1, len(BufferNeeds._fields))
        return Survey(passes, descriptions, needs)

    def describe(self, survey: Survey, encoded_bytes: EncodedBytes) -> tuple[IntArray, IntArray]:
        rows, sizes_bytes = survey.descriptions.copy(), np.zeros(len(survey.passes), np.int64)
        for at, each in enumerate(survey.passes):
            if each.weights is None:
                continue
            needs = BufferNeeds._make(survey.needs[at].tolist())
            encoding = self._typical_encoding(each, needs, needs.coding)
            rows[at, Op.SCALE_BYTES] = scale_bytes = encoding.scale_bytes(each.ofm.shape.depth)
            sizes_bytes[at] = size_bytes = encoded_bytes(each, encoding)
            rows[at, Op.WEIGHT_BYTES] = size_bytes - scale_bytes
            if needs.may_be_fast and self._has_fast_decoder:
                fast = self._typical_encoding(each, needs, needs.coding | FAST_CODING)
                rows[at, _FAST_BYTES] = encoded_bytes(each, fast) - scale_bytes
        return rows, sizes_bytes

    def place(self, descriptions: IntArray, places: OperandPlaces) -> None:
        place_operands(descriptions, Op, places)

    def legal_blocks(self, needs: IntArray, tile_shapes: IntArray) -> tuple[IntArray, IntArray]:
        return legal_blocks(self._accelerator, needs, tile_shapes, has_fast_decoder=self._has_fast_decoder)

    def job_depth(self, each: NpuPass) -> int:
        """The deepest that any block has. Taking shallower jobs for these only lowers a block dependency."""
        if not sums_channels(each):
            return 0
        return slice_depth(self._accelerator.macs, each.ifm.element.size_bytes, 0, int(codings_of(each).standard))

    def weight_encoding(self, each: NpuPass, block: Sequence[int]) -> Encoding:
        return encoding_of(each, self._accelerator, block[CHANNELS], block[MICROBLOCK], block[CODING])

    def operation_costs(self, trials: Trials) -> FloatArray:
        table = np.empty((trials.operation_count, len(Op)), np.int64)
        load_cycles, bytes_per_cycle = np.zeros(len(table)), self._hardware.memory_of(Region.CONSTANTS).bytes_per_cycle
        operations = records_of(table, OPERATION)
        _list_operations(trials, self._plane_codes, float(bytes_per_cycle), table, operations, load_cycles)
        costs = operation_costs(table, self._hardware)
        costs[:, Cost.CYCLES] += load_cycles
        return costs

    def shares_registers(self, descriptions: IntArray) -> BoolArray:
        """A chain sends the registers of its maps again, and so does what follows it."""
        chains = descriptions[:, Op.CHAINED_OPERATIONS] > 0
        return follows_alike(descriptions, Op) & ~chains & ~np.roll(chains, 1)

    def _typical_encoding(self, each: NpuPass, needs: BufferNeeds, coding: int) -> Encoding:
        macs, numbered = self._accelerator.macs, enumerate(self._microblocks)
        microblock = next(at for at, (*_, depth) in numbered if runs_on(macs, needs, depth))
        return encoding_of(each, self._accelerator, _TYPICAL_BLOCK_DEPTH, microblock, coding)


@jit_entry
def _list_operations(
    trials: Trials,
    plane_codes: IntArray,
    bytes_per_cycle: float,
    table: IntArray,
    operations: Record,
    load_cycles: FloatArray,
) -> None:
    """`operations` are the rows of `table`. `bytes_per_cycle` is that of the constants."""
    row = 0
    for trial in range(len(trials.spans)):
        shape, fast_bytes = trials.tile_shapes[trial], trials.descriptions[trial, _FAST_BYTES]
        for at in range(trials.spans[trial, 0], trials.spans[trial, 1]):
            copy_description(trials, trial, table[row])
            op, block = operations[row], trials.blocks[at]
            op.microblock, op.part_kernel = plane_codes[block[MICROBLOCK]], block[CODING] & PART_KERNEL_CODING
            op.weight_format = SPARSE if block[CODING] & SPARSE_CODING else 0
            if block[CODING] & FAST_CODING:
                load_cycles[row] = _cycles_to_load_fast_weights(op, shape, fast_bytes, bytes_per_cycle)
                op.weight_bytes, op.weight_format = fast_bytes, op.weight_format | FAST_DECODER
            cut_to_tile(op, shape, block)
            row += 1


@jit_inlined
def _cycles_to_load_fast_weights(whole: Record, shape: IntArray, fast_bytes: int, bytes_per_cycle: float) -> float:
    """A tile's share of the time that a buffer takes longer to fill than the scheduler plans for."""
    buffered = whole.weight_region == Region.ARENA or whole.weight_region == Region.CACHE
    if fast_bytes > (_MOST_BUFFERED_GROWTH if buffered else _MOST_FAST_GROWTH) * whole.weight_bytes:
        return _NEVER
    if not buffered:
        return 0.0
    share = shape[ROWS] / whole.ofm_height * (shape[COLUMNS] / whole.ofm_width) * (shape[CHANNELS] / whole.ofm_depth)
    return float(max(fast_bytes - whole.weight_bytes, 0) * share / bytes_per_cycle)


def _buffer_needs(each: NpuPass) -> BufferNeeds:
    window, otherwise = each.window, Work.ELEMENTWISE if each.kind.is_elementwise else Work.PER_CHANNEL
    columns, codings = window.resampling.x if window.resampling else None, codings_of(each)
    return BufferNeeds(
        work=_WORKS.get(each.kind, otherwise),
        element_bytes=each.ifm.element.size_bytes,
        ifm_depth=each.ifm.shape.depth,
        accumulator_bytes=8 if traits.needs_48_bits(each) else 4,
        stride_y=window.y.stride,
        stride_x=window.x.stride,
        span_y=window.y.span,
        span_x=window.x.span,
        transposes=bool(traits.transpose_code(each)),
        coding=codings.standard,
        may_be_fast=bool(codings.fast_item_bits),
        resize_inputs=columns.step if columns else 1,
        resize_outputs=columns.denominator if columns else 1,
    )


def _describe(each: NpuPass) -> list[int]:
    """All that depends neither on the accelerator nor on where the operands lie."""
    row, links = _BLANK.copy(), traits.links_of(each)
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
    return row


def _pixel_stride(view: FeatureMap) -> int:
    return view.column_stride if view.channel_stride == 1 else view.channel_stride


def _is_wide(link: NpuPass, hands_on: bool) -> bool:
    reads_wide = link.kind.is_elementwise and link.ifm.element is Element.INT32
    return (reads_wide and link.ifm2 is not None) or (hands_on and (reads_wide or link.ofm.element is Element.INT32))
