"""The answers of an Ethos-U55 or U65 to the scheduler's questions, which `compiler.schedule.family` explains."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from compiler.ir.passes import FeatureMap, NpuPass, Upscale
from compiler.npu.codec.records import SCALE_RECORD_BYTES
from compiler.npu.costing import (
    copy_description,
    cost_columns,
    cut_to_tile,
    describe_window,
    follows_alike,
    place_operands,
)
from compiler.npu.throughput.tables import Record, records_of
from compiler.npu.u55_u65 import encodings
from compiler.npu.u55_u65 import pass_traits as traits
from compiler.npu.u55_u65.blocks import BLOCK_COLUMNS, BufferNeeds, legal_blocks, table_memory
from compiler.npu.u55_u65.throughput.columns import Cost, Op, blank_operations
from compiler.npu.u55_u65.throughput.operations import OPERATION, operation_costs
from compiler.npu.u55_u65.weights.encoding import Encoding, RecordsOnly
from compiler.schedule.family import CommandWords, EncodedBytes, OperandPlaces, Survey, Trials
from compiler.schedule.graph.dataflow import IFM2, OFM, sums_channels
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.records import CHANNELS
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray, round_up
from compiler.support.jit.kernels import jit_entry
from compiler.target.hardware import Hardware

_TYPICAL_BLOCK = (1, 1, 32)  # the depth changes an encoded size by well under a percent
_BLANK = blank_operations(1)[0].tolist()
_PIXEL_STRIDES = [Op.IFM_PIXEL_STRIDE, Op.IFM2_PIXEL_STRIDE, Op.OFM_PIXEL_STRIDE]


class U55Npu:
    """A description is a row of `Op`, and a block has no columns but its size."""

    largest_block_dependency = 3
    jobs_turn_back = False
    block_columns = BLOCK_COLUMNS
    cost_columns = cost_columns(Cost)
    command_words = CommandWords(first_operation=65, new_pass=28, next_stripe=8, next_slice=20, transfer=8)

    def __init__(self, hardware: Hardware) -> None:
        self.key: Hashable = hardware.accelerator, hardware.lacks
        self._hardware = hardware
        self.table_memory = table_memory(hardware.accelerator)

    def survey(self, passes: Sequence[NpuPass]) -> Survey:
        descriptions = np.array([*map(_describe, passes)], np.int64).reshape(-1, len(Op))
        needs = np.array([*map(traits.buffer_needs, passes)], np.int64).reshape(-1, len(BufferNeeds._fields))
        return Survey(passes, descriptions, needs)

    def describe(self, survey: Survey, encoded_bytes: EncodedBytes) -> tuple[IntArray, IntArray]:
        rows, sizes_bytes = survey.descriptions.copy(), np.zeros(len(survey.passes), np.int64)
        for at, each in enumerate(survey.passes):
            if each.weights is not None:
                sizes_bytes[at] = encoded_bytes(each, self.weight_encoding(each, _TYPICAL_BLOCK))
                if not each.has_computed_weights:
                    rows[at, Op.WEIGHT_BYTES] = sizes_bytes[at] - rows[at, Op.SCALE_BYTES]
        return rows, sizes_bytes

    def place(self, descriptions: IntArray, places: OperandPlaces) -> None:
        place_operands(descriptions, Op, places)

    def legal_blocks(self, needs: IntArray, tile_shapes: IntArray) -> tuple[IntArray, IntArray]:
        return legal_blocks(self._hardware.accelerator, needs, tile_shapes)

    def job_depth(self, each: NpuPass) -> int:
        if not sums_channels(each):
            return 0
        return 16 if traits.is_part_kernel(each) else 32 // each.ifm.element.size_bytes

    def weight_encoding(self, each: NpuPass, block: Sequence[int]) -> Encoding | RecordsOnly:
        if each.weights is not None and each.weights.computed:
            return RecordsOnly(each.weights.computed)
        return Encoding(traits.weight_format(each, self._hardware.accelerator, block[CHANNELS]))

    def operation_costs(self, trials: Trials) -> FloatArray:
        table = np.empty((trials.operation_count, len(Op)), np.int64)
        _list_operations(trials, table, records_of(table, OPERATION))
        return operation_costs(table, self._hardware)

    def shares_registers(self, descriptions: IntArray) -> BoolArray:
        return follows_alike(descriptions, Op)


@jit_entry
def _list_operations(trials: Trials, table: IntArray, operations: Record) -> None:
    """`operations` are the rows of `table`."""
    row = 0
    for trial in range(len(trials.spans)):
        for block in range(trials.spans[trial, 0], trials.spans[trial, 1]):
            copy_description(trials, trial, table[row])
            cut_to_tile(operations[row], trials.tile_shapes[trial], trials.blocks[block])
            row += 1


def _describe(each: NpuPass) -> list[int]:
    """All that depends neither on the accelerator nor on where the operands lie."""
    row: list[int] = _BLANK.copy()
    y, x = each.window.y, each.window.x
    row[Op.ACTION], row[Op.MODE] = traits.launch_of(each)
    describe_window(row, Op, each)
    upscaled = each.window.upscale is not Upscale.NONE
    row[Op.PAD_BOTTOM] = max(0, y.overhang(each.ofm.shape.height, each.ifm.shape.height << upscaled))
    row[Op.PAD_RIGHT] = max(0, x.overhang(each.ofm.shape.width, each.ifm.shape.width << upscaled))
    row[Op.UPSCALE], row[Op.PART_KERNEL] = encodings.upscale_mode(each), traits.is_part_kernel(each)
    row[Op.IFM_ELEMENT_BYTES], row[Op.OFM_ELEMENT_BYTES] = each.ifm.element.size_bytes, each.ofm.element.size_bytes
    row[Op.IFM2_BROADCAST] = traits.broadcast_bits(each)
    row[Op.OPERAND_SCALING] = encodings.operand_scaling_mode(each)
    row[Op.ACTIVATION] = encodings.activation_function(each)
    views: tuple[tuple[int, FeatureMap], ...] = (*enumerate(each.operands), (OFM, each.ofm))
    for slot, view in views:
        row[_PIXEL_STRIDES[slot]] = view.column_stride * view.element.size_bytes
    if each.weights is not None:
        row[Op.SCALE_BYTES] = round_up(each.ofm.shape.depth * SCALE_RECORD_BYTES, ALIGNMENT_BYTES)
    if each.has_computed_weights:
        row[Op.WEIGHT_BYTES] = each.operands[IFM2].shape.elements
    return row
