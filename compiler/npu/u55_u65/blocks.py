"""Which OFM blocks an operation may use, and where its buffers then lie in SHRAM."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from compiler.npu.block_sizes import even_cuts, listed_blocks
from compiler.npu.throughput.tables import Record, records_of
from compiler.npu.u55_u65.geometry import Geometry, geometry_of
from compiler.schedule.family import TableMemory
from compiler.support.arithmetic import IntArray, ceil_div, round_up
from compiler.support.jit.kernels import jit_entry, jit_inlined
from compiler.target.accelerator import Accelerator

BLOCK_COLUMNS = 3
LARGEST_BLOCK = (32, 64, 128)
SUB_KERNEL_SPAN = 8
BANK_BYTES = 1024
FIRST_INPUT_BANK = 2
TABLE_BANKS = 2
TABLE_SLOT_BYTES = 256
_DEPTH_STEP = 16  # a block that is not the whole depth ends with a brick


class BufferNeeds(NamedTuple):
    """All that an operation's use of SHRAM depends on, apart from its block."""

    element_bytes: int
    input_depth: int  # channels fetched at a time; 0 if they are the block's own
    inputs: int
    accumulator_bits: int  # 0 for elementwise operations, which have none
    has_table: bool
    stride_y: int = 1
    stride_x: int = 1
    span_y: int = 1
    span_x: int = 1
    upscaled: bool = False
    nearest: bool = False
    whole_depth: bool = False  # a block must hold every channel


NEEDS = np.dtype([(name, np.int64) for name in BufferNeeds._fields])


class ShramLayout(NamedTuple):
    """Bank numbers."""

    input_end: int
    second_input_start: int
    accumulator_start: int
    fits: bool


def table_memory(accelerator: Accelerator) -> TableMemory:
    """Lookup tables lie in the last banks of SHRAM."""
    geometry, slots = geometry_of(accelerator), TABLE_BANKS * BANK_BYTES // TABLE_SLOT_BYTES
    return TableMemory(geometry.lut_address, slots, TABLE_SLOT_BYTES, geometry.lut_always_reserved)


def fetched_depth(ifm_depth: int, element_bytes: int, part_kernel: bool) -> int:
    """The IFM channels that a convolution or a reduce-sum holds at a time."""
    if element_bytes == 2:
        return round_up(min(ifm_depth, 16), 4)
    return round_up(min(ifm_depth, 16 if part_kernel else 32), 8)


@jit_inlined
def shram_layout(geometry: Geometry, needs: BufferNeeds, block: tuple[int, int, int]) -> ShramLayout:
    height, width, depth = block
    plane = _input_extent(height, needs.stride_y, needs.span_y, needs, geometry.microblock[0])
    plane *= _input_extent(width, needs.stride_x, needs.span_x, needs, geometry.microblock[1])
    input_bytes = plane * round_up((needs.input_depth or depth) * needs.element_bytes, 8)
    for_8_bits, for_16_bits, for_32_bits = geometry.input_granule_banks
    input_granule = for_8_bits if needs.element_bytes == 1 else for_16_bits if needs.element_bytes == 2 else for_32_bits
    input_banks = _double_buffer_banks(input_bytes, input_granule)

    top = geometry.shram_banks - (TABLE_BANKS if needs.has_table or geometry.lut_always_reserved else 0)
    first_input_end = FIRST_INPUT_BANK + input_banks
    if not needs.accumulator_bits:
        return ShramLayout(top, first_input_end, top, FIRST_INPUT_BANK + needs.inputs * input_banks <= top)
    accumulator_bytes = height * width * round_up(depth, 8) * needs.accumulator_bits // 8
    narrow, wide = geometry.accumulator_granule_banks
    accumulator_start = top - _double_buffer_banks(accumulator_bytes, wide if needs.accumulator_bits > 32 else narrow)
    return ShramLayout(first_input_end, first_input_end, accumulator_start, first_input_end <= accumulator_start)


@jit_inlined
def _input_extent(size: int, stride: int, span: int, needs: BufferNeeds, unit: int) -> int:
    extent = (size - 1) * stride + min(span, SUB_KERNEL_SPAN) + needs.nearest
    return round_up(ceil_div(extent, 2) if needs.upscaled else extent, unit)


@jit_inlined
def _double_buffer_banks(size_bytes: int, granule_banks: int) -> int:
    return round_up(2 * ceil_div(size_bytes, BANK_BYTES), granule_banks)


def legal_blocks(accelerator: Accelerator, needs: IntArray, tile_shapes: IntArray) -> tuple[IntArray, IntArray]:
    """The blocks that fit and that cut a tile evenly, and each tile's span of them. Each tile has a row of needs."""
    list_blocks = partial(_list_blocks, geometry_of(accelerator), records_of(needs, NEEDS), tile_shapes)
    return listed_blocks(list_blocks, len(needs), BLOCK_COLUMNS)


@jit_entry
def _list_blocks(
    geometry: Geometry, all_needs: Record, tile_shapes: IntArray, sizes: IntArray, blocks: IntArray, spans: IntArray
) -> int:
    count = 0
    for tile in range(len(spans)):
        needs, spans[tile, 0] = all_needs[tile], count
        heights = even_cuts(tile_shapes[tile, 0], geometry.microblock[0], LARGEST_BLOCK[0], 1.0, sizes[0])
        widths = even_cuts(tile_shapes[tile, 1], geometry.microblock[1], LARGEST_BLOCK[1], 1.0, sizes[1])
        whole = round_up(tile_shapes[tile, 2], geometry.microblock[2] * geometry.cores)
        for y in range(heights - 1, -1, -1):
            for x in range(widths - 1, -1, -1):
                for step in range(_DEPTH_STEP, min(whole + _DEPTH_STEP, LARGEST_BLOCK[2] + 1), _DEPTH_STEP):
                    block = sizes[0, y], sizes[1, x], min(step, whole)
                    if not shram_layout(geometry, needs, block).fits:
                        break  # nor does a deeper one
                    if block[2] >= tile_shapes[tile, 2] or not needs.whole_depth:
                        if count < len(blocks):
                            blocks[count, 0], blocks[count, 1], blocks[count, 2] = block
                        count += 1
        spans[tile, 1] = count
    return count
