"""Which OFM blocks an operation may use, and where its buffers then lie in SHRAM."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from compiler.npu.u55_u65.geometry import geometry_of
from compiler.schedule.family import TableMemory
from compiler.support.arithmetic import BoolArray, IntArray, ceil_div, round_up
from compiler.support.batches import combinations
from compiler.support.quick_classes import dataclass
from compiler.target.accelerator import Accelerator

LARGEST_BLOCK = (32, 64, 128)
SUB_KERNEL_SPAN = 8
BANK_BYTES = 1024
FIRST_INPUT_BANK = 2
TABLE_BANKS = 2
TABLE_SLOT_BYTES = 256


@dataclass(frozen=True, slots=True, kw_only=True)
class BufferNeeds:
    """All that an operation's use of SHRAM depends on, apart from its block."""

    element_bytes: int
    input_depth: int | None  # channels fetched at a time; None if they are the block's own
    inputs: int
    accumulator_bits: int  # 0 for elementwise operations, which have none
    has_table: bool
    strides: tuple[int, int] = (1, 1)
    spans: tuple[int, int] = (1, 1)
    upscaled: bool = False
    nearest: bool = False


class ShramLayout(NamedTuple):
    """Bank numbers, one for each block."""

    input_end: IntArray
    second_input_start: IntArray
    accumulator_start: IntArray
    fits: BoolArray


def table_memory(accelerator: Accelerator) -> TableMemory:
    """Lookup tables lie in the last banks of SHRAM."""
    geometry, slots = geometry_of(accelerator), TABLE_BANKS * BANK_BYTES // TABLE_SLOT_BYTES
    return TableMemory(geometry.lut_address, slots, TABLE_SLOT_BYTES, geometry.lut_always_reserved)


def fetched_depth(ifm_depth: int, element_bytes: int, part_kernel: bool) -> int:
    """The IFM channels that a convolution or a reduce-sum holds at a time."""
    if element_bytes == 2:
        return round_up(min(ifm_depth, 16), 4)
    return round_up(min(ifm_depth, 16 if part_kernel else 32), 8)


def shram_layout(accelerator: Accelerator, needs: BufferNeeds, blocks: IntArray) -> ShramLayout:
    """`blocks` has a row of height, width and depth for each block."""
    plane = np.ones(len(blocks), dtype=np.int64)
    for axis in (0, 1):
        extent = (blocks[:, axis] - 1) * needs.strides[axis] + min(needs.spans[axis], SUB_KERNEL_SPAN) + needs.nearest
        plane *= round_up(ceil_div(extent, 1 + needs.upscaled), geometry_of(accelerator).microblock[axis])
    depth = blocks[:, 2] if needs.input_depth is None else np.full_like(plane, needs.input_depth)
    input_granule = geometry_of(accelerator).input_granule_banks[needs.element_bytes // 2]
    input_banks = _double_buffer_banks(plane * round_up(depth * needs.element_bytes, 8), input_granule)

    reserved = TABLE_BANKS if needs.has_table or geometry_of(accelerator).lut_always_reserved else 0
    top = np.full_like(plane, geometry_of(accelerator).shram_banks - reserved)
    first_input_end = FIRST_INPUT_BANK + input_banks
    if not needs.accumulator_bits:
        return ShramLayout(top, first_input_end, top, FIRST_INPUT_BANK + needs.inputs * input_banks <= top)
    accumulator_bytes = blocks[:, 0] * blocks[:, 1] * round_up(blocks[:, 2], 8) * needs.accumulator_bits // 8
    accumulator_granule = geometry_of(accelerator).accumulator_granule_banks[needs.accumulator_bits > 32]
    accumulator_start = top - _double_buffer_banks(accumulator_bytes, accumulator_granule)
    return ShramLayout(first_input_end, first_input_end, accumulator_start, first_input_end <= accumulator_start)


@lru_cache(maxsize=4096)
def legal_blocks(accelerator: Accelerator, needs: BufferNeeds, ofm: tuple[int, int, int]) -> IntArray:
    """The blocks that fit and that cut the OFM evenly: no smaller one gives the same number of blocks."""
    heights, widths = (
        _even_cuts(ofm[axis], geometry_of(accelerator).microblock[axis], LARGEST_BLOCK[axis]) for axis in (0, 1)
    )
    whole_depth = round_up(ofm[2], geometry_of(accelerator).microblock[2] * geometry_of(accelerator).cores)
    depths = [*range(16, min(whole_depth, LARGEST_BLOCK[2] + 1), 16)]
    if whole_depth <= LARGEST_BLOCK[2]:
        depths.append(whole_depth)
    blocks = combinations(heights, widths, depths)
    legal: IntArray = blocks[shram_layout(accelerator, needs, blocks).fits]
    legal.flags.writeable = False
    return legal


@lru_cache(maxsize=4096)
def _even_cuts(size: int, unit: int, largest: int) -> list[int]:
    return sorted({round_up(ceil_div(size, ceil_div(size, step)), unit) for step in range(unit, largest + 1, unit)})


def _double_buffer_banks(size_bytes: IntArray, granule_banks: int) -> IntArray:
    return round_up(2 * ceil_div(size_bytes, BANK_BYTES), granule_banks)
