"""The answers of an Ethos-U55 or U65 to the scheduler's questions, which `compiler.schedule.family` explains."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from compiler.ir.passes import FeatureMap, NpuPass, Upscale
from compiler.npu.codec.records import SCALE_RECORD_BYTES
from compiler.npu.costing import cut_to_tiles, describe_window, follows_alike, scheduler_costs
from compiler.npu.u55_u65 import encodings
from compiler.npu.u55_u65 import pass_traits as traits
from compiler.npu.u55_u65.blocks import legal_blocks, table_memory
from compiler.npu.u55_u65.throughput.columns import Cost, Op, blank_operations
from compiler.npu.u55_u65.throughput.operations import operation_costs
from compiler.npu.u55_u65.weights.encoding import Encoding, RecordsOnly
from compiler.schedule.family import CommandWords, EncodedBytes, OperandPlaces, OperationCosts
from compiler.schedule.graph.dataflow import IFM2, OFM, sums_channels
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.records import CHANNELS
from compiler.support.arithmetic import BoolArray, IntArray, round_up
from compiler.target.hardware import Hardware

_TYPICAL_BLOCK_DEPTH = 32  # the depth changes an encoded size by well under a percent
_BRICKS = [Op.IFM_BRICKS, Op.IFM2_BRICKS, Op.OFM_BRICKS]
_REGIONS = [Op.IFM_REGION, Op.IFM2_REGION, Op.OFM_REGION]
_PIXEL_STRIDES = [Op.IFM_PIXEL_STRIDE, Op.IFM2_PIXEL_STRIDE, Op.OFM_PIXEL_STRIDE]


class U55Npu:
    """A description is a row of `Op`, and a block has no columns but its size."""

    largest_block_dependency = 3
    jobs_turn_back = False
    block_columns = 3
    description_columns = len(Op)
    command_words = CommandWords(first_operation=65, new_pass=28, next_stripe=8, next_slice=20, transfer=8)

    def __init__(self, hardware: Hardware) -> None:
        self.key: Hashable = hardware.accelerator, hardware.lacks
        self._hardware = hardware
        self.table_memory = table_memory(hardware.accelerator)

    def legal_blocks(self, each: NpuPass, tile_shapes: Sequence[tuple[int, int, int]]) -> list[IntArray]:
        needs = traits.buffer_needs(each)
        found = [legal_blocks(self._hardware.accelerator, needs, shape) for shape in tile_shapes]
        if each.has_computed_weights:  # their order is that of one block of channels
            return [blocks[blocks[:, CHANNELS] >= each.ofm.shape.depth] for blocks in found]
        return found

    def job_depth(self, each: NpuPass) -> int:
        if not sums_channels(each):
            return 0
        return 16 if traits.is_part_kernel(each) else 32 // each.ifm.element.size_bytes

    def weight_encoding(self, each: NpuPass, block: Sequence[int] | None) -> Encoding | RecordsOnly:
        if each.weights is not None and each.weights.computed:
            return RecordsOnly(each.weights.computed)
        block_depth = _TYPICAL_BLOCK_DEPTH if block is None else block[CHANNELS]
        return Encoding(traits.weight_format(each, self._hardware.accelerator, block_depth))

    def describe(self, each: NpuPass, places: OperandPlaces, encoded_bytes: EncodedBytes) -> IntArray:
        rows = np.repeat(_describe(each), len(places.regions), axis=0)
        rows[:, _BRICKS], rows[:, _REGIONS] = places.bricks, places.regions
        rows[:, Op.WEIGHT_REGION] = rows[:, Op.SCALE_REGION] = places.weight_regions
        if each.weights is not None:
            rows[:, Op.SCALE_BYTES] = scale_bytes = round_up(each.ofm.shape.depth * SCALE_RECORD_BYTES, ALIGNMENT_BYTES)
            rows[:, Op.WEIGHT_BYTES] = encoded_bytes(self.weight_encoding(each, None)) - scale_bytes
        if each.has_computed_weights:
            rows[:, Op.WEIGHT_REGION] = places.regions[:, IFM2]
            rows[:, Op.WEIGHT_BYTES] = each.operands[IFM2].shape.elements
        return rows

    def operation_costs(self, descriptions: IntArray, blocks: IntArray, tile_shapes: IntArray) -> OperationCosts:
        cut_to_tiles(descriptions, Op, tile_shapes)
        descriptions[:, Op.BLOCK_HEIGHT : Op.BLOCK_DEPTH + 1] = blocks
        return scheduler_costs(operation_costs(descriptions, self._hardware), Cost)

    def shares_registers(self, descriptions: IntArray) -> BoolArray:
        return follows_alike(descriptions, Op)


def _describe(each: NpuPass) -> IntArray:
    """One row, with all that does not depend on where the operands lie."""
    rows = blank_operations(1)
    row, y, x = rows[0], each.window.y, each.window.x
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
    return rows
