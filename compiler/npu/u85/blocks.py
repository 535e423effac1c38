"""Which OFM blocks and micro-blocks an operation may use. The buffers need no placing, only room."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, IntFlag, auto
from functools import lru_cache

import numpy as np

from compiler.npu.u85.geometry import LARGEST_BLOCK, TABLE_MEMORY_BYTES, geometry_of
from compiler.npu.u85.weights.order import SUB_KERNEL_SPAN
from compiler.schedule.cost.tables import SLICE_UNITS
from compiler.schedule.family import TableMemory
from compiler.support.arithmetic import BoolArray, IntArray, ceil_div, round_up
from compiler.support.batches import combinations
from compiler.support.quick_classes import dataclass
from compiler.target.accelerator import Accelerator

# The columns of a block, after its height, width and depth: the number of a micro-block of the geometry, and a Coding.
MICROBLOCK, CODING, BLOCK_COLUMNS = range(3, 6)
TABLE_MEMORY = TableMemory(address=0, slots=TABLE_MEMORY_BYTES // 256, slot_bytes=256, survives_other_operations=True)

_RESIZE_DEPTH = 16
_ELEMENTWISE_DEPTH_UNIT = 8
_SPACING = 1.2  # of the sizes that are tried along an axis: those closer together cost about the same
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


class Work(Enum):
    """The kinds of operation whose blocks follow different rules."""

    CONV = auto()
    MATMUL = auto()
    REDUCE_SUM = auto()
    PER_CHANNEL = auto()  # depthwise and pools
    ELEMENTWISE = auto()
    RESIZE = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class BufferNeeds:
    """All that an operation's legal blocks depend on, apart from its OFM's shape."""

    work: Work
    element_bytes: int
    ifm_depth: int
    accumulator_bytes: int
    strides: tuple[int, int]
    spans: tuple[int, int]
    transposes: bool
    codings: tuple[Coding, ...] = (Coding(0),)
    resize_step: tuple[int, int] = (1, 1)  # input columns, and the output columns that they give


def weight_format(block: Sequence[int]) -> str:
    return " ".join(
        name for flag, name in ((Coding.FAST, "fast"), (Coding.SPARSE, "2:4")) if block[CODING] & flag.value
    )


def slice_depth(accelerator: Accelerator, element_bytes: int, microblock_depth: int, coding: Coding) -> int:
    """The IFM channels that an operation which sums them holds at a time."""
    if Coding.PART_KERNEL in coding:
        return 16
    if Coding.SPARSE in coding:
        return 128 // element_bytes
    is_halved = element_bytes == 4 or (element_bytes == 2 and microblock_depth == 16 and accelerator.macs <= 256)
    return 32 if is_halved else 64


def runs_on(accelerator: Accelerator, needs: BufferNeeds, microblock_depth: int, coding: Coding) -> bool:
    work = needs.work
    if work is Work.ELEMENTWISE or accelerator.macs == 512:
        return True
    if work is Work.RESIZE:
        return microblock_depth <= _RESIZE_DEPTH
    if accelerator.macs > 512:
        return work in (Work.CONV, Work.MATMUL) if microblock_depth > 16 else work is not Work.MATMUL
    if work is Work.PER_CHANNEL:
        return (microblock_depth == 16) == (needs.element_bytes == 1)
    pointwise_words = work is Work.CONV and needs.element_bytes == 2 and needs.spans == (1, 1)
    return microblock_depth == 8 or (pointwise_words and not coding & ~Coding.FAST)


@lru_cache(maxsize=4096)
def legal_blocks(accelerator: Accelerator, needs: BufferNeeds, ofm: tuple[int, int, int]) -> IntArray:
    """The blocks that fit and that cut the OFM evenly, with each micro-block and coding that the operation can have."""
    found = []
    for number, microblock in enumerate(geometry_of(accelerator).microblocks):
        sizes = _sizes(needs, microblock, ofm)
        for coding in needs.codings:
            if runs_on(accelerator, needs, microblock[2], coding):
                fitting = sizes[_fits(accelerator, needs, microblock, coding, sizes)]
                found.append(blocks := np.empty((len(fitting), BLOCK_COLUMNS), dtype=np.int64))
                blocks[:, :MICROBLOCK], blocks[:, MICROBLOCK], blocks[:, CODING] = fitting, number, coding.value
    legal = np.concatenate(found)
    legal.flags.writeable = False
    return legal


def _sizes(needs: BufferNeeds, microblock: tuple[int, int, int], ofm: tuple[int, int, int]) -> IntArray:
    is_resize, (unit_height, unit_width, unit_depth) = needs.work is Work.RESIZE, microblock
    if needs.work in (Work.ELEMENTWISE, Work.RESIZE):
        unit_depth = _ELEMENTWISE_DEPTH_UNIT
    # A transposed block's depth is stored as a width, and has that limit.
    deepest = _RESIZE_DEPTH if is_resize else LARGEST_BLOCK[1 if needs.transposes else 2]
    heights = [1] if is_resize else _even_cuts(ofm[0], unit_height, LARGEST_BLOCK[0])
    widths = _even_cuts(ofm[1], 1 if is_resize else unit_width, LARGEST_BLOCK[1])
    whole, part = round_up(ofm[2], unit_depth), max(unit_depth, 16)
    depths = {min(depth, whole) for depth in _even_cuts(ofm[2], part, deepest)}
    if needs.work in (Work.CONV, Work.PER_CHANNEL):  # weights come in slices whose depth a block must divide
        depths |= {depth for depth in SLICE_UNITS if depth.bit_count() == 1 and depth % part == 0 and depth < ofm[2]}
    return combinations(heights, widths, sorted(depths))


@lru_cache(maxsize=4096)
def _even_cuts(size: int, unit: int, largest: int) -> list[int]:
    """No smaller size gives the same number of blocks."""
    cuts = sorted({round_up(ceil_div(size, ceil_div(size, step)), unit) for step in range(unit, largest + 1, unit)})
    kept = [cuts.pop()]
    for cut in reversed(cuts):
        if cut * _SPACING <= kept[-1] or size % cut == 0:
            kept.append(cut)
    return kept[::-1]


def _fits(
    accelerator: Accelerator, needs: BufferNeeds, microblock: tuple[int, int, int], coding: Coding, blocks: IntArray
) -> BoolArray:
    geometry, (height, width, depth) = geometry_of(accelerator), blocks.T
    if needs.work is Work.ELEMENTWISE:
        return np.asarray(width * depth * needs.element_bytes <= geometry.output_buffer_bytes)
    if needs.work is Work.RESIZE:
        inputs, outputs = needs.resize_step
        held_columns = geometry.chain_slot_bytes // (_RESIZE_DEPTH * needs.element_bytes)
        return np.asarray((width - 1) * inputs <= (held_columns - 2) * outputs)
    unit_depth = held_depth = depth
    if needs.work is not Work.PER_CHANNEL:
        halves = needs.work is Work.CONV or needs.element_bytes == 4
        unit_depth = np.full_like(
            depth, slice_depth(accelerator, needs.element_bytes if halves else 1, microblock[2], coding)
        )
        held_depth = np.minimum(unit_depth, needs.ifm_depth)
    units = [
        (1, 4, u[2]) if microblock[:2] == (1, 4) and u[:2] == (2, 2) else u for u in _INPUT_UNITS[accelerator.macs]
    ]
    unit = np.array(units)[np.searchsorted((16, 32), unit_depth * needs.element_bytes)].T
    input_bytes = round_up(held_depth * needs.element_bytes, unit[2])
    for axis, size in enumerate((height, width)):
        input_bytes *= round_up((size - 1) * needs.strides[axis] + min(needs.spans[axis], SUB_KERNEL_SPAN), unit[axis])
    accumulator_bytes = height * width * round_up(depth, 16) * needs.accumulator_bytes
    fits = (input_bytes <= geometry.input_buffer_bytes) & (accumulator_bytes <= geometry.accumulator_buffer_bytes)
    return np.asarray(fits)
