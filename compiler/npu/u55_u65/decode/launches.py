"""The registers of each launch, as a description of its work."""

from __future__ import annotations

import numpy as np

from compiler.formats.command_stream import Action, DecodedStream, require_registers
from compiler.npu.u55_u65.commands import COLUMN, CommandTable
from compiler.npu.u55_u65.registers import Reg
from compiler.npu.u55_u65.throughput.columns import Op, blank_operations
from compiler.support.arithmetic import IntArray

# column: (register, lowest bit, mask, what to add)
_FIELDS = {
    Op.OFM_HEIGHT: (Reg.OFM_HEIGHT_M1, 0, 0xFFFF, 1),
    Op.OFM_WIDTH: (Reg.OFM_WIDTH_M1, 0, 0xFFFF, 1),
    Op.OFM_DEPTH: (Reg.OFM_DEPTH_M1, 0, 0xFFFF, 1),
    Op.IFM_DEPTH: (Reg.IFM_DEPTH_M1, 0, 0xFFFF, 1),
    Op.BLOCK_HEIGHT: (Reg.OFM_BLK_HEIGHT_M1, 0, 0x1F, 1),
    Op.BLOCK_WIDTH: (Reg.OFM_BLK_WIDTH_M1, 0, 0x3F, 1),
    Op.BLOCK_DEPTH: (Reg.OFM_BLK_DEPTH_M1, 0, 0x7F, 1),
    Op.KERNEL_HEIGHT: (Reg.KERNEL_HEIGHT_M1, 0, 0xFFFF, 0),
    Op.KERNEL_WIDTH: (Reg.KERNEL_WIDTH_M1, 0, 0xFFFF, 0),
    Op.STRIDE_Y: (Reg.KERNEL_STRIDE, 1, 1, 1),
    Op.STRIDE_X: (Reg.KERNEL_STRIDE, 0, 1, 1),
    Op.DILATION_Y: (Reg.KERNEL_STRIDE, 4, 1, 1),
    Op.DILATION_X: (Reg.KERNEL_STRIDE, 3, 1, 1),
    Op.UPSCALE: (Reg.IFM_UPSCALE, 0, 3, 0),
    Op.PAD_TOP: (Reg.IFM_PAD_TOP, 0, 0x7F, 0),
    Op.PAD_LEFT: (Reg.IFM_PAD_LEFT, 0, 0x7F, 0),
    Op.PAD_BOTTOM: (Reg.IFM_PAD_BOTTOM, 0, 0xFF, 0),
    Op.PAD_RIGHT: (Reg.IFM_PAD_RIGHT, 0, 0xFF, 0),
    Op.PART_KERNEL: (Reg.KERNEL_STRIDE, 2, 1, 0),
    Op.IFM_ELEMENT_BYTES: (Reg.IFM_PRECISION, 2, 3, 0),
    Op.IFM_BRICKS: (Reg.IFM_PRECISION, 6, 1, 0),
    Op.IFM_PIXEL_STRIDE: (Reg.IFM_STRIDE_X, 0, 0xFFFFFFFF, 0),
    Op.IFM_REGION: (Reg.IFM_REGION, 0, 7, 0),
    Op.IFM2_BRICKS: (Reg.IFM2_PRECISION, 6, 1, 0),
    Op.IFM2_PIXEL_STRIDE: (Reg.IFM2_STRIDE_X, 0, 0xFFFFFFFF, 0),
    Op.IFM2_REGION: (Reg.IFM2_REGION, 0, 7, 0),
    Op.IFM2_BROADCAST: (Reg.IFM2_BROADCAST, 0, 0xFF, 0),
    Op.OFM_ELEMENT_BYTES: (Reg.OFM_PRECISION, 1, 3, 0),
    Op.OFM_BRICKS: (Reg.OFM_PRECISION, 6, 1, 0),
    Op.OFM_PIXEL_STRIDE: (Reg.OFM_STRIDE_X, 0, 0xFFFFFFFF, 0),
    Op.OFM_REGION: (Reg.OFM_REGION, 0, 7, 0),
    Op.OPERAND_SCALING: (Reg.IFM_PRECISION, 8, 3, 0),
    Op.ACTIVATION: (Reg.ACTIVATION, 0, 0x1F, 0),
    Op.WEIGHT_BYTES: (Reg.WEIGHT_LENGTH, 0, 0xFFFFFFFF, 0),
    Op.WEIGHT_REGION: (Reg.WEIGHT_REGION, 0, 7, 0),
    Op.SCALE_BYTES: (Reg.SCALE_LENGTH, 0, 0xFFFFFFFF, 0),
    Op.SCALE_REGION: (Reg.SCALE_REGION, 0, 7, 0),
}
_COLUMNS = list(_FIELDS)
_REGISTERS = [COLUMN[field[0]] for field in _FIELDS.values()]
_, _SHIFTS, _MASKS, _OFFSETS = np.array(list(_FIELDS.values()), dtype=np.int64).T
_WINDOW = slice(Op.KERNEL_HEIGHT, Op.PART_KERNEL + 1)
_ALWAYS_NEEDED = (
    Reg.OFM_HEIGHT_M1,
    Reg.OFM_WIDTH_M1,
    Reg.OFM_DEPTH_M1,
    Reg.OFM_BLK_HEIGHT_M1,
    Reg.OFM_BLK_WIDTH_M1,
    Reg.OFM_BLK_DEPTH_M1,
)


def describe_launches(decoded: DecodedStream[CommandTable], rows: IntArray, cores: int) -> IntArray:
    """A row of `Op` columns for each launch."""
    require_registers(decoded, rows, _ALWAYS_NEEDED, "operation")
    launches = decoded.table.select(rows)

    def value(register: Reg) -> IntArray:
        return np.maximum(launches[register], 0) & 0xFFFFFFFF

    operations = np.empty((len(launches), len(Op)), dtype=np.int64)
    operations[:, _COLUMNS] = (np.maximum(launches.registers[:, _REGISTERS], 0) >> _SHIFTS & _MASKS) + _OFFSETS
    operations[:, Op.ACTION] = launches.actions
    operations[:, Op.MODE] = launches.parameters
    strides = value(Reg.KERNEL_STRIDE)
    operations[:, Op.STRIDE_X] += strides >> 5 & 2
    operations[:, Op.STRIDE_Y] += strides >> 8 & 2
    for taps, dilation in ((Op.KERNEL_HEIGHT, Op.DILATION_Y), (Op.KERNEL_WIDTH, Op.DILATION_X)):
        operations[:, taps] = operations[:, taps] // operations[:, dilation] + 1
    for size in (Op.IFM_ELEMENT_BYTES, Op.OFM_ELEMENT_BYTES):
        operations[:, size] = 1 << np.minimum(operations[:, size], 2)
    if cores > 1:
        operations[:, Op.WEIGHT_BYTES] += value(Reg.WEIGHT1_LENGTH)
        operations[:, Op.SCALE_BYTES] += value(Reg.SCALE1_LENGTH)

    # Registers that a launch does not use hold what earlier ones left.
    has_weights = launches.actions <= Action.DEPTHWISE
    operations[:, Op.WEIGHT_BYTES] *= has_weights
    operations[:, Op.SCALE_BYTES] *= has_weights
    operations[:, Op.PART_KERNEL] *= launches.actions == Action.CONV
    operations[launches.actions == Action.ELEMENTWISE, _WINDOW] = blank_operations(1)[0, _WINDOW]
    return operations
