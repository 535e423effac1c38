"""The registers of each operation or chain of an Ethos-U85, as a description of its work for the replay."""

from __future__ import annotations

import numpy as np

from compiler.formats.command_stream import Action, DecodedStream, require_registers
from compiler.npu.u85.commands import COLUMN, CommandTable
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
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.errors import StreamError

# column: (register, lowest bit, mask, what to add)
_FIELDS = {
    Op.OFM_HEIGHT: (Reg.OFM_HEIGHT_M1, 0, 0xFFFF, 1),
    Op.OFM_WIDTH: (Reg.OFM_WIDTH_M1, 0, 0xFFFF, 1),
    Op.OFM_DEPTH: (Reg.OFM_DEPTH_M1, 0, 0xFFFF, 1),
    Op.IFM_DEPTH: (Reg.IFM_DEPTH_M1, 0, 0xFFFF, 1),
    Op.BLOCK_HEIGHT: (Reg.OFM_BLK_HEIGHT_M1, 0, 0x7F, 1),
    Op.BLOCK_WIDTH: (Reg.OFM_BLK_WIDTH_M1, 0, 0x7F, 1),
    Op.BLOCK_DEPTH: (Reg.OFM_BLK_DEPTH_M1, 0, 0x3FF, 1),
    Op.MICROBLOCK: (Reg.ACC_FORMAT, 8, 7, 0),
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
    Op.IFM_BROADCAST: (Reg.IFM_BROADCAST, 0, 0xF, 0),
    Op.IFM2_ELEMENT_BYTES: (Reg.IFM2_PRECISION, 2, 3, 0),
    Op.IFM2_BRICKS: (Reg.IFM2_PRECISION, 6, 1, 0),
    Op.IFM2_PIXEL_STRIDE: (Reg.IFM2_STRIDE_X, 0, 0xFFFFFFFF, 0),
    Op.IFM2_REGION: (Reg.IFM2_REGION, 0, 7, 0),
    Op.IFM2_BROADCAST: (Reg.IFM2_BROADCAST, 0, 0xF, 0),
    Op.OFM_ELEMENT_BYTES: (Reg.OFM_PRECISION, 1, 3, 0),
    Op.OFM_BRICKS: (Reg.OFM_PRECISION, 6, 1, 0),
    Op.OFM_PIXEL_STRIDE: (Reg.OFM_STRIDE_X, 0, 0xFFFFFFFF, 0),
    Op.OFM_REGION: (Reg.OFM_REGION, 0, 7, 0),
    Op.TRANSPOSE: (Reg.OFM_PRECISION, 11, 7, 0),
    Op.REVERSE: (Reg.OFM_PRECISION, 9, 3, 0),
    Op.WEIGHT_FORMAT: (Reg.WEIGHT_FORMAT, 0, 0x11, 0),
    Op.WEIGHT_REGION: (Reg.WEIGHT_REGION, 0, 7, 0),
    Op.SCALE_BYTES: (Reg.SCALE_LENGTH, 0, 0xFFFFFFFF, 0),
    Op.SCALE_REGION: (Reg.SCALE_REGION, 0, 7, 0),
}
_COLUMNS = list(_FIELDS)
_REGISTERS = [COLUMN[field[0]] for field in _FIELDS.values()]
_, _SHIFTS, _MASKS, _OFFSETS = np.array(list(_FIELDS.values()), dtype=np.int64).T
_ALWAYS_NEEDED = [field[0] for column, field in _FIELDS.items() if column.name.startswith("BLOCK")]
_ALWAYS_NEEDED += [Reg.OFM_HEIGHT_M1, Reg.OFM_WIDTH_M1, Reg.OFM_DEPTH_M1]
_UNARY = (ElementwiseMode.LRELU, ElementwiseMode.ABS, ElementwiseMode.CLZ, ElementwiseMode.NOT)
_OPERANDS = slice(Op.IFM_ELEMENT_BYTES, Op.IFM3_BROADCAST + 1)  # three of five columns, with the broadcast last
_OUTPUT = slice(Op.OFM_ELEMENT_BYTES, Op.REVERSE + 1)
_BLANK = blank_operations(1)[0]


def describe_work(decoded: DecodedStream[CommandTable], rows: IntArray, decoders: int) -> tuple[IntArray, IntArray]:
    """A row of `Op` columns for each operation or chain, and the launch that ends it."""
    require_registers(decoded, rows, _ALWAYS_NEEDED, "operation")
    launches = decoded.table.select(rows)
    operations = _described(launches, decoders)
    passes_on = _storage(launches, Reg.OFM_PRECISION) == Storage.CHAINED
    ends_stream = np.diff(decoded.table.first_rows.searchsorted(rows, side="right"), append=0) != 0
    for offset in decoded.word_offsets[rows[passes_on & ends_stream]][:1]:
        raise StreamError(f"the chain at byte {4 * offset} of the stream never ends")
    ends = np.flatnonzero(~passes_on)
    return (_joined(operations, ends) if passes_on.any() else operations), ends


def _storage(launches: CommandTable, precision: Reg) -> IntArray:
    return np.maximum(launches[precision], 0) >> 14 & 3


def _described(launches: CommandTable, decoders: int) -> IntArray:
    """A row for each launch."""
    operations = blank_operations(len(launches))
    operations[:, _COLUMNS] = (np.maximum(launches.registers[:, _REGISTERS], 0) >> _SHIFTS & _MASKS) + _OFFSETS
    operations[:, Op.ACTION], operations[:, Op.MODE] = actions, modes = launches.actions, launches.parameters
    strides = np.maximum(launches[Reg.KERNEL_STRIDE], 0)
    operations[:, Op.STRIDE_X] += strides >> 5 & 2
    operations[:, Op.STRIDE_Y] += strides >> 8 & 2
    for size in (Op.IFM_ELEMENT_BYTES, Op.IFM2_ELEMENT_BYTES, Op.OFM_ELEMENT_BYTES):
        operations[:, size] = 1 << operations[:, size]
    for _, length in WEIGHT_STREAMS[:decoders]:
        operations[:, Op.WEIGHT_BYTES] += np.maximum(launches[length], 0) & 0xFFFFFFFF

    # Registers that a launch does not use hold what earlier ones left.
    elementwise, convolution = actions == Action.ELEMENTWISE, actions == Action.CONV
    matmul = convolution & (modes == ConvMode.MATMUL)
    no_window = elementwise | (actions == Action.RESIZE)
    operations[no_window, Op.STRIDE_Y : Op.PART_KERNEL + 1] = _BLANK[Op.STRIDE_Y : Op.PART_KERNEL + 1]
    for taps, dilation in ((Op.KERNEL_HEIGHT, Op.DILATION_Y), (Op.KERNEL_WIDTH, Op.DILATION_X)):
        operations[:, taps] = operations[:, taps] * ~elementwise // operations[:, dilation] + 1
    operations[:, [Op.PART_KERNEL, Op.WEIGHT_FORMAT]] *= (convolution & ~matmul)[:, None]
    operations[:, Op.WEIGHT_BYTES] *= (actions <= Action.DEPTHWISE) & ~matmul
    output = _storage(launches, Reg.OFM_PRECISION)
    has_records = (actions <= Action.DEPTHWISE) & (launches[Reg.OFM_PRECISION] & 0x100 == 0)
    operations[:, Op.SCALE_BYTES] *= has_records & (output != Storage.NONE)
    operations[:, Op.OFM_ELEMENT_BYTES] *= output != Storage.NONE

    binary = elementwise & (modes[:, None] != _UNARY).all(axis=1)
    loads_sums = ~no_window & (np.maximum(launches[Reg.ACC_FORMAT], 0) >> 4 & 3 == AccumulatorStart.IFM2)
    reads: tuple[tuple[Op, Reg, BoolArray], ...] = (
        (Op.IFM_BROADCAST, Reg.IFM_PRECISION, (actions != Action.POOL) | (modes != PoolMode.NONE)),
        (Op.IFM2_BROADCAST, Reg.IFM2_PRECISION, binary | matmul | loads_sums),
    )
    for column, precision, used in reads:
        in_memory = used & (_storage(launches, precision) < Storage.CHAINED)
        operations[:, column] = np.where(in_memory, operations[:, column] * elementwise, NOT_READ)

    wide_input = elementwise & (operations[:, Op.IFM_ELEMENT_BYTES] > 2)
    wide_link = (output == Storage.CHAINED) & (wide_input | (operations[:, Op.OFM_ELEMENT_BYTES] > 2))
    operations[:, Op.WIDE_OPERATIONS] = (wide_input & binary) | wide_link
    operations[:, Op.DIVISIONS] = elementwise & (modes == ElementwiseMode.DIV)
    return operations


def _joined(members: IntArray, ends: IntArray) -> IntArray:
    """A row for each chain. An operation on its own is a chain of one."""
    heads = np.concatenate([[0], ends[:-1] + 1])
    chains: IntArray = members[heads]
    chains[:, _OUTPUT], chains[:, Op.CHAINED_OPERATIONS] = members[ends, _OUTPUT], ends - heads
    for count in (Op.WIDE_OPERATIONS, Op.DIVISIONS):
        chains[:, count] = np.add.reduceat(members[:, count], heads)

    # The members' operands in memory take the slots that the head leaves free, in order.
    operands = members[:, _OPERANDS].reshape(len(members), 3, -1)
    slots = operands[heads]
    for place in range(1, int((ends - heads).max()) + 1):
        long_enough = np.flatnonzero(heads + place <= ends)
        for operand in operands[heads[long_enough] + place, :2].swapaxes(0, 1):
            is_read = operand[:, -1] & NOT_READ == 0
            free = slots[long_enough[is_read], :, -1] & NOT_READ != 0
            slots[long_enough[is_read], 2 - free[:, ::-1].argmax(axis=1)] = operand[is_read]
    chains[:, _OPERANDS] = slots.reshape(len(chains), -1)
    return chains
