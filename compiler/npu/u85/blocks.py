"""Which OFM blocks and micro-blocks an operation may use. The buffers need no placing, only room."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum, IntFlag, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from compiler.npu.block_sizes import even_cuts, listed_blocks
from compiler.npu.throughput.tables import Record, records_of
from compiler.npu.u85.geometry import LARGEST_BLOCK, TABLE_MEMORY_BYTES, geometry_of
from compiler.npu.u85.weights.order import SUB_KERNEL_SPAN
from compiler.schedule.cost.tables import SLICE_UNITS
from compiler.schedule.family import TableMemory
from compiler.support.arithmetic import IntArray, round_up
from compiler.support.jit.kernels import jit_entry, jit_inlined, jit_inner
from compiler.target.accelerator import Accelerator

# The columns of a block, after its height, width and depth: the number of a micro-block of the geometry, and a Coding.
MICROBLOCK, CODING, BLOCK_COLUMNS = range(3, 6)
TABLE_MEMORY = TableMemory(address=0, slots=TABLE_MEMORY_BYTES // 256, slot_bytes=256, survives_other_operations=True)

_RESIZE_DEPTH = 16
_ELEMENTWISE_DEPTH_UNIT = 8
_SPACING = 1.2  # of the sizes that are tried along an axis: those closer together cost about the same
_SLICE_DIVISORS = tuple(depth for depth in SLICE_UNITS if depth.bit_count() == 1)
# By MACs: the height, width and bytes in which the input buffer is handed out, for up to 16, up to 32 and more bytes of
# a pixel. Under a micro-block of 1x4, a unit of 2x2 is 1x4.
_INPUT_UNITS = {
    128: ((1, 2, 16), (1, 1, 32), (1, 1, 32)),
    256: ((2, 2, 16), (1, 2, 32), (1, 1, 64)),
    512: ((2, 2, 16), (1, 2, 32), (1, 1, 64)),
    1024: ((2, 4, 16), (2, 2, 32), (1, 2, 64)),
    2048: ((4, 4, 16), (2, 4, 32), (2, 2, 64)),
}


class Coding(IntFlag):
    """How a convolution's weights are ordered and coded."""

    PART_KERNEL = 1
    FAST = 2
    SPARSE = 4


# Kernels know no flags.
PART_KERNEL_CODING, FAST_CODING, SPARSE_CODING = (flag.value for flag in Coding)


class Work(IntEnum):
    """The kinds of operation whose blocks follow different rules."""

    CONV = auto()
    MATMUL = auto()
    REDUCE_SUM = auto()
    PER_CHANNEL = auto()  # depthwise and pools
    ELEMENTWISE = auto()
    RESIZE = auto()


class BufferNeeds(NamedTuple):
    """All that an operation's legal blocks depend on, apart from its OFM's shape."""

    work: Work
    element_bytes: int
    ifm_depth: int
    accumulator_bytes: int
    stride_y: int
    stride_x: int
    span_y: int
    span_x: int
    transposes: bool
    coding: int  # for the standard decoders
    may_be_fast: bool
    resize_inputs: int  # so many input columns give
    resize_outputs: int  # so many output columns


_NEEDS = np.dtype([(name, np.int64) for name in BufferNeeds._fields])


class _Hardware(NamedTuple):
    macs: int
    has_fast_decoder: bool
    microblocks: IntArray
    input_units: IntArray
    input_buffer_bytes: int
    accumulator_buffer_bytes: int
    chain_slot_bytes: int
    output_buffer_bytes: int


def weight_format(block: Sequence[int]) -> str:
    return " ".join(
        name for flag, name in ((Coding.FAST, "fast"), (Coding.SPARSE, "2:4")) if block[CODING] & flag.value
    )


@jit_inlined
def slice_depth(macs: int, element_bytes: int, microblock_depth: int, coding: int) -> int:
    """The IFM channels that an operation which sums them holds at a time."""
    if coding & PART_KERNEL_CODING:
        return 16
    if coding & SPARSE_CODING:
        return 128 // element_bytes
    is_halved = element_bytes == 4 or (element_bytes == 2 and microblock_depth == 16 and macs <= 256)
    return 32 if is_halved else 64


@jit_inlined
def runs_on(macs: int, needs: BufferNeeds, microblock_depth: int) -> bool:
    work = needs.work
    if work == Work.ELEMENTWISE or macs == 512:
        return True
    if work == Work.RESIZE:
        return microblock_depth <= _RESIZE_DEPTH
    if macs > 512:
        return work == Work.MATMUL or work == Work.CONV if microblock_depth > 16 else work != Work.MATMUL
    if work == Work.PER_CHANNEL:
        return (microblock_depth == 16) == (needs.element_bytes == 1)
    pointwise_words = work == Work.CONV and needs.element_bytes == 2 and needs.span_y * needs.span_x == 1
    return microblock_depth == 8 or (pointwise_words and needs.coding == 0)


def legal_blocks(
    accelerator: Accelerator, needs: IntArray, tile_shapes: IntArray, *, has_fast_decoder: bool
) -> tuple[IntArray, IntArray]:
    """The blocks that fit and that cut a tile evenly, with each micro-block and coding that the operation can have.

    Each tile has a row of needs, and gets a span of the blocks.
    """
    geometry = geometry_of(accelerator)
    hardware = _Hardware(
        macs=accelerator.macs,
        has_fast_decoder=has_fast_decoder,
        microblocks=np.array(geometry.microblocks),
        input_units=np.array(_INPUT_UNITS[accelerator.macs]),
        input_buffer_bytes=geometry.input_buffer_bytes,
        accumulator_buffer_bytes=geometry.accumulator_buffer_bytes,
        chain_slot_bytes=geometry.chain_slot_bytes,
        output_buffer_bytes=geometry.output_buffer_bytes,
    )
    list_blocks = partial(_list_blocks, hardware, records_of(needs, _NEEDS), tile_shapes)
    return listed_blocks(list_blocks, len(needs), BLOCK_COLUMNS)


@jit_entry
def _list_blocks(
    hardware: _Hardware, all_needs: Record, tile_shapes: IntArray, sizes: IntArray, blocks: IntArray, spans: IntArray
) -> int:
    count = 0
    for tile in range(len(spans)):
        needs, spans[tile, 0] = all_needs[tile], count
        for number in range(len(hardware.microblocks)):
            microblock = hardware.microblocks[number]
            if not runs_on(hardware.macs, needs, microblock[2]):
                continue
            heights, widths, depths = _list_sizes(needs, microblock, tile_shapes[tile], sizes)
            for fast in range(2 if needs.may_be_fast and hardware.has_fast_decoder else 1):
                for y in range(heights - 1, -1, -1):
                    for x in range(widths - 1, -1, -1):
                        for z in range(depths - 1, -1, -1):
                            height, width, depth = sizes[0, y], sizes[1, x], sizes[2, z]
                            if _fits(hardware, needs, microblock, height, width, depth):
                                if count < len(blocks):
                                    block = blocks[count]
                                    block[0], block[1], block[2] = height, width, depth
                                    block[MICROBLOCK], block[CODING] = number, needs.coding | fast * FAST_CODING
                                count += 1
        spans[tile, 1] = count
    return count


@jit_inner
def _list_sizes(needs: BufferNeeds, microblock: IntArray, ofm: IntArray, sizes: IntArray) -> tuple[int, int, int]:
    """Lists and counts the sizes that are tried along each axis, from the largest down."""
    unit_height, unit_width, unit_depth = microblock[0], microblock[1], microblock[2]
    tallest, widest, deepest = LARGEST_BLOCK
    if needs.transposes:  # the depth is stored as a width, and has that limit
        deepest = widest
    if needs.work == Work.ELEMENTWISE:
        unit_depth = _ELEMENTWISE_DEPTH_UNIT
    if needs.work == Work.RESIZE:
        unit_height, unit_width, unit_depth, tallest, deepest = 1, 1, _ELEMENTWISE_DEPTH_UNIT, 1, _RESIZE_DEPTH
    part, depths = max(unit_depth, 16), sizes[2]
    count = even_cuts(ofm[2], part, deepest, _SPACING, depths)
    depths[0] = min(depths[0], round_up(ofm[2], unit_depth))
    if needs.work == Work.PER_CHANNEL or needs.work == Work.CONV:
        for depth in _SLICE_DIVISORS:  # weights come in slices whose depth a block must divide
            if depth % part == 0 and depth < ofm[2]:
                count = _insert(depths, count, depth)
    heights = even_cuts(ofm[0], unit_height, tallest, _SPACING, sizes[0])
    return heights, even_cuts(ofm[1], unit_width, widest, _SPACING, sizes[1]), count


@jit_inlined
def _insert(falling: IntArray, count: int, value: int) -> int:
    """Into a list without repeats. Returns its new length."""
    for at in range(count):
        if falling[at] == value:
            return count
        if falling[at] < value:
            falling[at], value = value, falling[at]
    falling[count] = value
    return count + 1


@jit_inlined
def _fits(hardware: _Hardware, needs: BufferNeeds, microblock: IntArray, height: int, width: int, depth: int) -> bool:
    if needs.work == Work.ELEMENTWISE:
        return width * depth * needs.element_bytes <= hardware.output_buffer_bytes
    if needs.work == Work.RESIZE:
        held_columns = hardware.chain_slot_bytes // (_RESIZE_DEPTH * needs.element_bytes)
        return (width - 1) * needs.resize_inputs <= (held_columns - 2) * needs.resize_outputs
    if height * width * round_up(depth, 16) * needs.accumulator_bytes > hardware.accumulator_buffer_bytes:
        return False
    unit_depth = held_depth = depth
    if needs.work != Work.PER_CHANNEL:
        halves = needs.work == Work.CONV or needs.element_bytes == 4
        unit_depth = slice_depth(hardware.macs, needs.element_bytes if halves else 1, microblock[2], needs.coding)
        held_depth = min(unit_depth, needs.ifm_depth)
    pixel_bytes = unit_depth * needs.element_bytes
    unit = hardware.input_units[(pixel_bytes > 16) + (pixel_bytes > 32)]
    unit_height, unit_width, unit_bytes = unit[0], unit[1], unit[2]
    if microblock[0] == 1 and microblock[1] == 4 and unit_height == unit_width == 2:
        unit_height, unit_width = 1, 4
    rows = round_up((height - 1) * needs.stride_y + min(needs.span_y, SUB_KERNEL_SPAN), unit_height)
    columns = round_up((width - 1) * needs.stride_x + min(needs.span_x, SUB_KERNEL_SPAN), unit_width)
    input_bytes: int = rows * columns * round_up(held_depth * needs.element_bytes, unit_bytes)
    return input_bytes <= hardware.input_buffer_bytes
