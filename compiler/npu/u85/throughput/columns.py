"""The columns of the two tables that `operation_costs` takes and gives."""

from __future__ import annotations

from enum import auto

import numpy as np

from compiler.npu.throughput.tables import Column
from compiler.npu.u85.registers import SCALAR_BROADCAST
from compiler.support.arithmetic import IntArray

NOT_READ = SCALAR_BROADCAST  # in a BROADCAST column: the operand is a scalar, chained or absent


class Op(Column):
    """One operation, or a whole chain: the window and the weights are its head's, and the OFM is its last member's.

    IFM is the head's first operand. IFM2 and IFM3 are the further operands in memory, of any member; the right operand
    of a matrix product is IFM2. As in the registers, the IFM's height and width follow from the other columns.
    """

    ACTION = auto()
    MODE = auto()  # a ConvMode, PoolMode, ElementwiseMode or ResizeMode
    OFM_HEIGHT = auto()  # as computed, before any transposing
    OFM_WIDTH = auto()
    OFM_DEPTH = auto()
    IFM_DEPTH = auto()  # read for convolution, matrix product and reduce-sum only
    BLOCK_HEIGHT = auto()
    BLOCK_WIDTH = auto()
    BLOCK_DEPTH = auto()
    MICROBLOCK = auto()  # its code in ACC_FORMAT
    KERNEL_HEIGHT = auto()  # taps, before dilation; for a resize, the size of the IFM that it reads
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
    IFM_ELEMENT_BYTES = auto()
    IFM_BRICKS = auto()  # 1 for NHCWB16
    IFM_PIXEL_STRIDE = auto()  # STRIDE_X of an NHWC map, in bytes; 0 for a dense one
    IFM_REGION = auto()
    IFM_BROADCAST = auto()  # 1, 2 and 4 for height, width and depth, or NOT_READ
    IFM2_ELEMENT_BYTES = auto()
    IFM2_BRICKS = auto()
    IFM2_PIXEL_STRIDE = auto()
    IFM2_REGION = auto()
    IFM2_BROADCAST = auto()
    IFM3_ELEMENT_BYTES = auto()
    IFM3_BRICKS = auto()
    IFM3_PIXEL_STRIDE = auto()
    IFM3_REGION = auto()
    IFM3_BROADCAST = auto()
    OFM_ELEMENT_BYTES = auto()  # 0 if the result stays in the accumulators
    OFM_BRICKS = auto()
    OFM_PIXEL_STRIDE = auto()
    OFM_REGION = auto()
    TRANSPOSE = auto()  # its code in OFM_PRECISION
    REVERSE = auto()  # likewise
    CHAINED_OPERATIONS = auto()  # behind the head
    WIDE_OPERATIONS = (
        auto()
    )  # in the chain, head included: with two 32-bit operands, or 32 bits on their way to the next
    DIVISIONS = auto()  # likewise
    WEIGHT_FORMAT = auto()  # as the register: 1 for the fast decoder, 16 for 2:4 sparsity
    WEIGHT_BYTES = auto()  # encoded, all streams together
    WEIGHT_REGION = auto()
    SCALE_BYTES = auto()
    SCALE_REGION = auto()


class Cost(Column):
    CYCLES = auto()  # what the operation adds when it streams behind its predecessor
    FILL_CYCLES = auto()  # what it adds to those when it starts in an empty pipeline
    LEAD_CYCLES = auto()  # and before that, for its first weights, unless it was launched so much earlier
    BLOCKS = auto()
    MAC_CYCLES = auto()  # this and the next four: how long each unit or memory is busy
    DECODE_CYCLES = auto()
    OUTPUT_CYCLES = auto()
    SRAM_CYCLES = auto()
    EXTERNAL_CYCLES = auto()
    IFM_READ_BYTES = auto()
    IFM2_READ_BYTES = auto()
    IFM3_READ_BYTES = auto()
    WEIGHT_READ_BYTES = auto()
    SCALE_READ_BYTES = auto()
    OFM_WRITE_BYTES = auto()
    LIMITER = auto()  # 0 to 4, in the order of MAC_CYCLES to EXTERNAL_CYCLES


_SIZES = ("HEIGHT", "WIDTH", "DEPTH", "_Y", "_X", "ELEMENT_BYTES")
_PLAIN = np.array([column.name.endswith(_SIZES) for column in Op], dtype=np.int64)
_PLAIN[[Op.IFM2_BROADCAST, Op.IFM3_BROADCAST]] = NOT_READ


def blank_operations(count: int) -> IntArray:
    """Rows with one operand, in which every size, stride and dilation is 1, and all else 0."""
    return np.tile(_PLAIN, (count, 1))
