"""The columns of the two tables that `operation_costs` takes and gives."""

from __future__ import annotations

from enum import auto

import numpy as np

from compiler.npu.throughput.tables import Column
from compiler.support.arithmetic import IntArray


class Op(Column):
    """One launch. As in the registers, the IFM's height and width follow from the other columns."""

    ACTION = auto()
    MODE = auto()  # a PoolMode or an ElementwiseMode
    OFM_HEIGHT = auto()
    OFM_WIDTH = auto()
    OFM_DEPTH = auto()
    IFM_DEPTH = auto()  # read for convolution and reduce-sum only
    BLOCK_HEIGHT = auto()
    BLOCK_WIDTH = auto()
    BLOCK_DEPTH = auto()
    KERNEL_HEIGHT = auto()  # taps, before dilation
    KERNEL_WIDTH = auto()
    STRIDE_Y = auto()
    STRIDE_X = auto()
    DILATION_Y = auto()
    DILATION_X = auto()
    UPSCALE = auto()  # 0 for none
    PAD_TOP = auto()
    PAD_LEFT = auto()
    PAD_BOTTOM = auto()
    PAD_RIGHT = auto()
    PART_KERNEL = auto()
    IFM_ELEMENT_BYTES = auto()  # IFM2's too
    IFM_BRICKS = auto()  # 1 for NHCWB16
    IFM_PIXEL_STRIDE = auto()  # STRIDE_X of an NHWC map, in bytes; 0 for a dense one
    IFM_REGION = auto()
    IFM2_BRICKS = auto()
    IFM2_PIXEL_STRIDE = auto()
    IFM2_REGION = auto()
    IFM2_BROADCAST = auto()  # as the register: 1, 2 and 4 for height, width and depth, 128 for a scalar
    OFM_ELEMENT_BYTES = auto()
    OFM_BRICKS = auto()
    OFM_PIXEL_STRIDE = auto()
    OFM_REGION = auto()
    OPERAND_SCALING = auto()  # of ADD and SUB: 0, 1 or 2
    ACTIVATION = auto()  # the register's function: 0 only clamps
    WEIGHT_BYTES = auto()  # encoded, all cores together
    WEIGHT_REGION = auto()
    SCALE_BYTES = auto()
    SCALE_REGION = auto()


class Cost(Column):
    CYCLES = auto()  # what the operation adds when it streams behind its predecessor
    FILL_CYCLES = auto()  # what it adds to those when it starts in an empty pipeline
    BLOCKS = auto()
    MAC_CYCLES = auto()  # this and the next four: how long each unit or memory is busy
    DECODE_CYCLES = auto()
    OUTPUT_CYCLES = auto()
    SRAM_CYCLES = auto()
    EXTERNAL_CYCLES = auto()
    IFM_READ_BYTES = auto()
    IFM2_READ_BYTES = auto()
    WEIGHT_READ_BYTES = auto()
    SCALE_READ_BYTES = auto()
    OFM_WRITE_BYTES = auto()
    LIMITER = auto()  # 0 to 4, in the order of MAC_CYCLES to EXTERNAL_CYCLES


_SIZES = ("HEIGHT", "WIDTH", "DEPTH", "_Y", "_X", "ELEMENT_BYTES")
_PLAIN = np.array([column.name.endswith(_SIZES) for column in Op], dtype=np.int64)


def blank_operations(count: int) -> IntArray:
    """Rows in which every size, stride and dilation is 1, and all else 0."""
    return np.tile(_PLAIN, (count, 1))
