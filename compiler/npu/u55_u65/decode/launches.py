"""The registers of each launch, as a description of its work."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import Action, DecodedStream
from compiler.npu.throughput.fields import Field, Fields
from compiler.npu.throughput.tables import record_type, records_of
from compiler.npu.u55_u65.commands import CommandTable
from compiler.npu.u55_u65.registers import Reg
from compiler.npu.u55_u65.throughput.columns import Op, blank_operations
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry

_FIELDS = (
    Field(Op.OFM_HEIGHT, Reg.OFM_HEIGHT_M1, 0, 0xFFFF),
    Field(Op.OFM_WIDTH, Reg.OFM_WIDTH_M1, 0, 0xFFFF),
    Field(Op.OFM_DEPTH, Reg.OFM_DEPTH_M1, 0, 0xFFFF),
    Field(Op.IFM_DEPTH, Reg.IFM_DEPTH_M1, 0, 0xFFFF),
    Field(Op.BLOCK_HEIGHT, Reg.OFM_BLK_HEIGHT_M1, 0, 0x1F),
    Field(Op.BLOCK_WIDTH, Reg.OFM_BLK_WIDTH_M1, 0, 0x3F),
    Field(Op.BLOCK_DEPTH, Reg.OFM_BLK_DEPTH_M1, 0, 0x7F),
    Field(Op.KERNEL_HEIGHT, Reg.KERNEL_HEIGHT_M1, 0, 0xFFFF),
    Field(Op.KERNEL_WIDTH, Reg.KERNEL_WIDTH_M1, 0, 0xFFFF),
    Field(Op.STRIDE_Y, Reg.KERNEL_STRIDE, 1, 1),
    Field(Op.STRIDE_Y, Reg.KERNEL_STRIDE, 8, 2),
    Field(Op.STRIDE_X, Reg.KERNEL_STRIDE, 0, 1),
    Field(Op.STRIDE_X, Reg.KERNEL_STRIDE, 5, 2),
    Field(Op.DILATION_Y, Reg.KERNEL_STRIDE, 4, 1),
    Field(Op.DILATION_X, Reg.KERNEL_STRIDE, 3, 1),
    Field(Op.UPSCALE, Reg.IFM_UPSCALE, 0, 3),
    Field(Op.PAD_TOP, Reg.IFM_PAD_TOP, 0, 0x7F),
    Field(Op.PAD_LEFT, Reg.IFM_PAD_LEFT, 0, 0x7F),
    Field(Op.PAD_BOTTOM, Reg.IFM_PAD_BOTTOM, 0, 0xFF),
    Field(Op.PAD_RIGHT, Reg.IFM_PAD_RIGHT, 0, 0xFF),
    Field(Op.PART_KERNEL, Reg.KERNEL_STRIDE, 2, 1),
    Field(Op.IFM_ELEMENT_BYTES, Reg.IFM_PRECISION, 2, 3),
    Field(Op.IFM_BRICKS, Reg.IFM_PRECISION, 6, 1),
    Field(Op.IFM_PIXEL_STRIDE, Reg.IFM_STRIDE_X, 0, 0xFFFFFFFF),
    Field(Op.IFM_REGION, Reg.IFM_REGION, 0, 7),
    Field(Op.IFM2_BRICKS, Reg.IFM2_PRECISION, 6, 1),
    Field(Op.IFM2_PIXEL_STRIDE, Reg.IFM2_STRIDE_X, 0, 0xFFFFFFFF),
    Field(Op.IFM2_REGION, Reg.IFM2_REGION, 0, 7),
    Field(Op.IFM2_BROADCAST, Reg.IFM2_BROADCAST, 0, 0xFF),
    Field(Op.OFM_ELEMENT_BYTES, Reg.OFM_PRECISION, 1, 3),
    Field(Op.OFM_BRICKS, Reg.OFM_PRECISION, 6, 1),
    Field(Op.OFM_PIXEL_STRIDE, Reg.OFM_STRIDE_X, 0, 0xFFFFFFFF),
    Field(Op.OFM_REGION, Reg.OFM_REGION, 0, 7),
    Field(Op.OPERAND_SCALING, Reg.IFM_PRECISION, 8, 3),
    Field(Op.ACTIVATION, Reg.ACTIVATION, 0, 0x1F),
    Field(Op.WEIGHT_BYTES, Reg.WEIGHT_LENGTH, 0, 0xFFFFFFFF),
    Field(Op.WEIGHT_REGION, Reg.WEIGHT_REGION, 0, 7),
    Field(Op.SCALE_BYTES, Reg.SCALE_LENGTH, 0, 0xFFFFFFFF),
    Field(Op.SCALE_REGION, Reg.SCALE_REGION, 0, 7),
)
_OF_SECOND_CORE = (
    Field(Op.WEIGHT_BYTES, Reg.WEIGHT1_LENGTH, 0, 0xFFFFFFFF),
    Field(Op.SCALE_BYTES, Reg.SCALE1_LENGTH, 0, 0xFFFFFFFF),
)
_OPERATION = record_type(Op, np.int64)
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
    operations = _fields(cores).read(decoded, rows, "operation")
    _complete(records_of(operations, _OPERATION), rows, decoded.table.actions, decoded.table.parameters)
    return operations


@cache
def _fields(cores: int) -> Fields:
    """Each size is one more than its field."""
    fields = (*_FIELDS, *_OF_SECOND_CORE * (cores > 1))
    return Fields(CommandTable.command_set, fields, blank_operations(1)[0], _ALWAYS_NEEDED)


@jit_entry
def _complete(operations: NDArray[Any], rows: IntArray, actions: IntArray, parameters: IntArray) -> None:
    for at in range(len(rows)):
        op = operations[at]
        op.action, op.mode = actions[rows[at]], parameters[rows[at]]
        op.kernel_height = (op.kernel_height - 1 >> op.dilation_y - 1) + 1
        op.kernel_width = (op.kernel_width - 1 >> op.dilation_x - 1) + 1
        op.ifm_element_bytes = 1 << min(op.ifm_element_bytes - 1, 2)
        op.ofm_element_bytes = 1 << min(op.ofm_element_bytes - 1, 2)

        # Registers that a launch does not use hold what earlier ones left.
        if op.action > Action.DEPTHWISE:
            op.weight_bytes = op.scale_bytes = 0
        if op.action != Action.CONV:
            op.part_kernel = 0
        if op.action == Action.ELEMENTWISE:
            op.kernel_height = op.kernel_width = op.stride_y = op.stride_x = op.dilation_y = op.dilation_x = 1
            op.upscale = op.pad_top = op.pad_left = op.pad_bottom = op.pad_right = 0
