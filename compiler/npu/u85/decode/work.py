"""The registers of each operation or chain of an Ethos-U85, as a description of its work for the replay."""

from __future__ import annotations

from enum import auto
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import Action, DecodedStream
from compiler.npu.throughput.fields import Field, Fields
from compiler.npu.throughput.tables import Column, Record, record_type, records_of
from compiler.npu.u85.commands import CommandTable
from compiler.npu.u85.registers import (
    WEIGHT_STREAMS,
    AccumulatorStart,
    ConvMode,
    ElementwiseMode,
    PoolMode,
    Reg,
    Storage,
)
from compiler.npu.u85.throughput.columns import NOT_READ, Op, blank_operations
from compiler.support.arithmetic import IntArray
from compiler.support.errors import StreamError
from compiler.support.jit.kernels import jit_entry, jit_inner


class _Mode(Column):
    """What decides which of a launch's other registers count."""

    IFM_STORAGE = auto()
    IFM2_STORAGE = auto()
    OFM_STORAGE = auto()
    GLOBAL_SCALE = auto()
    ACCUMULATOR_START = auto()


_FIELDS = (
    Field(Op.OFM_HEIGHT, Reg.OFM_HEIGHT_M1, 0, 0xFFFF),
    Field(Op.OFM_WIDTH, Reg.OFM_WIDTH_M1, 0, 0xFFFF),
    Field(Op.OFM_DEPTH, Reg.OFM_DEPTH_M1, 0, 0xFFFF),
    Field(Op.IFM_DEPTH, Reg.IFM_DEPTH_M1, 0, 0xFFFF),
    Field(Op.BLOCK_HEIGHT, Reg.OFM_BLK_HEIGHT_M1, 0, 0x7F),
    Field(Op.BLOCK_WIDTH, Reg.OFM_BLK_WIDTH_M1, 0, 0x7F),
    Field(Op.BLOCK_DEPTH, Reg.OFM_BLK_DEPTH_M1, 0, 0x3FF),
    Field(Op.MICROBLOCK, Reg.ACC_FORMAT, 8, 7),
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
    Field(Op.IFM_BROADCAST, Reg.IFM_BROADCAST, 0, 0xF),
    Field(Op.IFM2_ELEMENT_BYTES, Reg.IFM2_PRECISION, 2, 3),
    Field(Op.IFM2_BRICKS, Reg.IFM2_PRECISION, 6, 1),
    Field(Op.IFM2_PIXEL_STRIDE, Reg.IFM2_STRIDE_X, 0, 0xFFFFFFFF),
    Field(Op.IFM2_REGION, Reg.IFM2_REGION, 0, 7),
    Field(Op.IFM2_BROADCAST, Reg.IFM2_BROADCAST, 0, 0xF),
    Field(Op.OFM_ELEMENT_BYTES, Reg.OFM_PRECISION, 1, 3),
    Field(Op.OFM_BRICKS, Reg.OFM_PRECISION, 6, 1),
    Field(Op.OFM_PIXEL_STRIDE, Reg.OFM_STRIDE_X, 0, 0xFFFFFFFF),
    Field(Op.OFM_REGION, Reg.OFM_REGION, 0, 7),
    Field(Op.TRANSPOSE, Reg.OFM_PRECISION, 11, 7),
    Field(Op.REVERSE, Reg.OFM_PRECISION, 9, 3),
    Field(Op.WEIGHT_FORMAT, Reg.WEIGHT_FORMAT, 0, 0x11),
    Field(Op.WEIGHT_REGION, Reg.WEIGHT_REGION, 0, 7),
    Field(Op.SCALE_BYTES, Reg.SCALE_LENGTH, 0, 0xFFFFFFFF),
    Field(Op.SCALE_REGION, Reg.SCALE_REGION, 0, 7),
)
_MODE_FIELDS = (
    Field(_Mode.IFM_STORAGE, Reg.IFM_PRECISION, 14, 3),
    Field(_Mode.IFM2_STORAGE, Reg.IFM2_PRECISION, 14, 3),
    Field(_Mode.OFM_STORAGE, Reg.OFM_PRECISION, 14, 3),
    Field(_Mode.GLOBAL_SCALE, Reg.OFM_PRECISION, 8, 1),
    Field(_Mode.ACCUMULATOR_START, Reg.ACC_FORMAT, 4, 3),
)
_MODES = Fields(CommandTable.command_set, _MODE_FIELDS, np.zeros(len(_Mode), np.int64))
_ALWAYS_NEEDED = [field.register for field in _FIELDS if Op.BLOCK_HEIGHT <= field.column <= Op.BLOCK_DEPTH]
_ALWAYS_NEEDED += [Reg.OFM_HEIGHT_M1, Reg.OFM_WIDTH_M1, Reg.OFM_DEPTH_M1]
_UNARY_BITS = sum(1 << ElementwiseMode[name] for name in ("LRELU", "ABS", "CLZ", "NOT"))
_OPERATION, _MODE = record_type(Op, np.int64), record_type(_Mode, np.int64)
# The three operands follow each other with the same columns, the broadcast last. Then comes the output.
_IFM, _IFM2, _IFM3 = Op.IFM_ELEMENT_BYTES.value, Op.IFM2_ELEMENT_BYTES.value, Op.IFM3_ELEMENT_BYTES.value
_BROADCAST, _OUTPUT, _OUTPUT_END = Op.IFM_BROADCAST - _IFM, Op.OFM_ELEMENT_BYTES.value, Op.REVERSE + 1


def describe_work(decoded: DecodedStream[CommandTable], rows: IntArray, decoders: int) -> tuple[IntArray, IntArray]:
    """A row of `Op` columns for each operation or chain, and the launch that ends it."""
    operations, table = _fields(decoders).read(decoded, rows, "operation"), decoded.table
    modes, records = _MODES.read(decoded, rows, "operation"), records_of(operations, _OPERATION)
    passes_on = modes[:, _Mode.OFM_STORAGE] == Storage.CHAINED.value
    ends = (~passes_on).nonzero()[0]
    if len(ends) < len(rows):
        stops = (table.actions == Action.STOP.value).nonzero()[0]
        lasts = rows.searchsorted(stops[stops > rows[0]]) - 1
        for offset in decoded.word_offsets[rows[lasts[passes_on[lasts]]]][:1]:
            raise StreamError(f"the chain at byte {4 * offset} of the stream never ends")
    _join(operations, records, records_of(modes, _MODE), rows, table.actions, table.parameters)
    return operations[: len(ends)], ends


@cache
def _fields(decoders: int) -> Fields:
    """Each size is one more than its field."""
    lengths = (Field(Op.WEIGHT_BYTES, length, 0, 0xFFFFFFFF) for _, length in WEIGHT_STREAMS[:decoders])
    start = blank_operations(1)[0]
    start[Op.IFM2_BROADCAST] = 0
    return Fields(CommandTable.command_set, (*_FIELDS, *lengths), start, _ALWAYS_NEEDED)


@jit_entry
def _join(
    table: IntArray, records: NDArray[Any], modes: NDArray[Any], rows: IntArray, actions: IntArray, parameters: IntArray
) -> None:
    """From a row for each launch to one for each chain, in place. An operation on its own is a chain of one."""
    chains, is_head = 0, True
    for at in range(len(rows)):
        member, chain, own, joined = records[at], records[chains], table[at], table[chains]
        member.action, member.mode = actions[rows[at]], parameters[rows[at]]
        _complete(member, modes[at])
        if is_head:
            _copy(own, 0, joined, 0, len(own))
        else:
            chain.chained_operations += 1
            chain.wide_operations += member.wide_operations
            chain.divisions += member.divisions
            _copy(own, _OUTPUT, joined, _OUTPUT, _OUTPUT_END - _OUTPUT)
            for operand in (_IFM, _IFM2):
                if not own[operand + _BROADCAST] & NOT_READ:  # it takes the last slot that is still free
                    free = _IFM3
                    for slot in (_IFM, _IFM2, _IFM3):
                        free = slot if joined[slot + _BROADCAST] & NOT_READ else free
                    _copy(own, operand, joined, free, _BROADCAST + 1)
        is_head = modes[at].ofm_storage != Storage.CHAINED
        chains += is_head


@jit_inner
def _copy(source: IntArray, first: int, target: IntArray, place: int, count: int) -> None:
    for at in range(count):
        target[place + at] = source[first + at]


@jit_inner
def _complete(op: Record, modes: Record) -> None:
    op.ifm_element_bytes = 1 << op.ifm_element_bytes - 1
    op.ifm2_element_bytes = 1 << op.ifm2_element_bytes - 1
    op.ofm_element_bytes = 1 << op.ofm_element_bytes - 1

    # Registers that a launch does not use hold what earlier ones left.
    elementwise, matmul = op.action == Action.ELEMENTWISE, op.action == Action.CONV and op.mode == ConvMode.MATMUL
    has_window = not elementwise and op.action != Action.RESIZE
    if not has_window:
        op.stride_y = op.stride_x = op.dilation_y = op.dilation_x = 1
        op.upscale = op.pad_top = op.pad_left = op.pad_bottom = op.pad_right = 0
    if elementwise:
        op.kernel_height = op.kernel_width = 1
    else:
        op.kernel_height = (op.kernel_height - 1 >> op.dilation_y - 1) + 1
        op.kernel_width = (op.kernel_width - 1 >> op.dilation_x - 1) + 1
        op.ifm_broadcast = op.ifm2_broadcast = 0
    if op.action != Action.CONV or matmul:
        op.part_kernel = op.weight_format = 0
    if op.action > Action.DEPTHWISE or matmul:
        op.weight_bytes = 0
    if op.action > Action.DEPTHWISE or modes.global_scale:
        op.scale_bytes = 0
    if modes.ofm_storage == Storage.NONE:
        op.scale_bytes = op.ofm_element_bytes = 0

    binary = elementwise and not _UNARY_BITS >> min(op.mode, 62) & 1
    loads_sums = has_window and modes.accumulator_start == AccumulatorStart.IFM2
    if modes.ifm_storage >= Storage.CHAINED or (op.action == Action.POOL and op.mode == PoolMode.NONE):
        op.ifm_broadcast = NOT_READ
    if modes.ifm2_storage >= Storage.CHAINED or not (binary or matmul or loads_sums):
        op.ifm2_broadcast = NOT_READ

    wide_input = elementwise and op.ifm_element_bytes > 2
    wide_link = modes.ofm_storage == Storage.CHAINED and (wide_input or op.ofm_element_bytes > 2)
    op.wide_operations = (wide_input and binary) or wide_link
    op.divisions = elementwise and op.mode == ElementwiseMode.DIV
