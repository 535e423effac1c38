"""The limits on one operation, taken alone. The compiler's own block search shares nothing with this."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

import numpy as np

from compiler.npu.u85.decode.operations import Operation
from compiler.npu.u85.geometry import LARGEST_BLOCK, MOST_BLOCK_DEPENDENCY, geometry_of
from compiler.npu.u85.registers import AccumulatorStart, ElementwiseMode, Storage
from compiler.simulator.execution.feature_maps import BRICK_CHANNELS, Shape
from compiler.simulator.execution.launches import Kind
from compiler.simulator.execution.legality import (
    alignment_problems,
    block_problems,
    buffered_plane,
    depth_problems,
    window_problems,
)
from compiler.simulator.faults import Fault, FaultKind
from compiler.support.arithmetic import round_up
from compiler.target.accelerator import Accelerator

_WITHOUT_ACCUMULATORS = (Kind.ELEMENTWISE, Kind.RESIZE)
_TAKE_32_BITS = (Kind.ELEMENTWISE, Kind.REDUCE_SUM, Kind.MAX_POOL, Kind.MIN_POOL)
_ARGMAX = (Kind.ARGMAX_X, Kind.ARGMAX_Y)
_UNSCALED_RESULTS = (ElementwiseMode.SHL, ElementwiseMode.SHR, ElementwiseMode.LSR, ElementwiseMode.DIV)
_ELEMENTWISE_AXES = ((0, 1, 2), (0, 2, 1), (2, 0, 1))
_LONGEST_ARGMAX = 32768
# By MACs, then for up to 16, up to 32 and more bytes to a pixel: the rows, columns and bytes of a unit of the input
# buffer. The second table has those that differ with a 1x4 micro-block.
_INPUT_UNITS = {
    128: ((1, 2, 16), (1, 1, 32), (1, 1, 32)),
    256: ((2, 2, 16), (1, 2, 32), (1, 1, 64)),
    512: ((2, 2, 16), (1, 2, 32), (1, 1, 64)),
    1024: ((2, 4, 16), (2, 2, 32), (1, 2, 64)),
    2048: ((4, 4, 16), (2, 4, 32), (2, 2, 64)),
}
_FLAT_INPUT_UNITS = {(2, 2, 16): (1, 4, 16), (2, 2, 32): (1, 4, 32), (2, 2, 64): (1, 4, 64)}


def operation_faults(operation: Operation, accelerator: Accelerator) -> list[Fault]:
    findings = (
        (FaultKind.ILLEGAL_OPERATION, _operand_problems(operation)),
        (FaultKind.ILLEGAL_OPERATION, _kernel_problems(operation)),
        (FaultKind.ILLEGAL_OPERATION, _accumulator_problems(operation)),
        (FaultKind.ILLEGAL_OPERATION, _scaling_problems(operation)),
        (FaultKind.ILLEGAL_OPERATION, _output_problems(operation)),
        (FaultKind.ILLEGAL_BLOCK, _microblock_problems(operation, accelerator)),
        (FaultKind.ILLEGAL_BLOCK, _block_problems(operation)),
        (FaultKind.ILLEGAL_BLOCK, _resize_block_problems(operation, accelerator)),
        (FaultKind.ILLEGAL_BLOCK, _buffer_problems(operation, accelerator)),
        (FaultKind.MISALIGNED, alignment_problems(operation)),
    )
    return [Fault(kind, message) for kind, messages in findings for message in messages]


def _operand_problems(operation: Operation) -> Iterator[str]:
    kind, ifm, ifm2 = operation.kind, operation.ifm, operation.ifm2
    for operand in operation.operands:
        name, dtype, zero_point = operand.map.name, operand.map.dtype, operand.map.zero_point
        if dtype.itemsize == 1 and not np.iinfo(dtype).min <= zero_point <= np.iinfo(dtype).max:
            yield f"the zero point of the {name} is {zero_point}, which is no {dtype}"
        if dtype.itemsize > 1 and zero_point and (dtype.name, zero_point) != ("uint16", 32768):
            yield f"an {name} of {dtype} must have zero point 0, not {zero_point}"
        is_unread = kind is Kind.IDLE_POOL and operand.map is ifm
        if not operand.map.tiles and kind is not Kind.ELEMENTWISE and not is_unread:
            yield f"the {name} of this {kind.value} must be in memory"
    if ifm.dtype.itemsize > (4 if kind in _TAKE_32_BITS else 2):
        yield f"this {kind.value} takes no {8 * ifm.dtype.itemsize}-bit input"
    if kind is Kind.REDUCE_SUM and ifm.dtype.itemsize == 4 and ifm.bricks:
        yield "a reduce-sum reads 32-bit input only as NHWC"
    if kind in (Kind.MATMUL, Kind.ELEMENTWISE) and ifm2 and ifm2.dtype.itemsize != ifm.dtype.itemsize:
        yield f"IFM is {ifm.dtype} and IFM2 is {ifm2.dtype}; they must have one size"
    if kind is not Kind.ELEMENTWISE:
        yield from depth_problems(operation)
    elif sum(operand.scalar is not None for operand in operation.operands) > 1:
        yield "only one operand can be a scalar"
    if operation.block_dependency > MOST_BLOCK_DEPENDENCY:
        yield f"BLOCKDEP is {operation.block_dependency}; at most {MOST_BLOCK_DEPENDENCY} is allowed"


def _kernel_problems(operation: Operation) -> Iterator[str]:
    kind, kernel = operation.kind, operation.kernel
    yield from window_problems(operation)
    height, width = kernel.y.extent, kernel.x.extent
    if kind is Kind.AVERAGE_POOL and max(height, width) > 8:
        yield f"the kernel is {height}x{width}; an average pool allows 8x8"
    if kind in _ARGMAX and ((height if kind is Kind.ARGMAX_X else width) > 1 or height * width > _LONGEST_ARGMAX):
        yield f"the kernel is {height}x{width}; an {kind.value} searches one line of up to {_LONGEST_ARGMAX}"
    if kind is Kind.MATMUL and (not kernel.pointwise or kernel.part_kernel or operation.shape[0] > 1):
        yield "a matrix product has one row, a plain 1x1 kernel and the depth-first order"
    if kind is not Kind.CONV and (operation.has_fast_weights or operation.has_sparse_weights):
        yield f"a {kind.value} needs WEIGHT_FORMAT 0"
    for axis in operation.resize[1:] if operation.resize else ():
        if not -axis.units <= axis.offset < axis.units:
            yield f"the offset of the resize is {axis.offset}/{axis.units}; it must be at least -1 and less than 1"


def _accumulator_problems(operation: Operation) -> Iterator[str]:
    kind, (bits, start, has_output) = operation.kind, operation.accumulators
    if has_output == (operation.result.storage is Storage.NONE):
        yield "ACC_FORMAT and the storage of OFM_PRECISION disagree on whether there is an output"
    is_carried = start is not AccumulatorStart.CLEARED or not has_output
    if is_carried and kind in (*_WITHOUT_ACCUMULATORS, *_ARGMAX, Kind.AVERAGE_POOL):
        yield f"this {kind.value} can neither keep its accumulators nor start from others"
    if start is AccumulatorStart.IFM2 and operation.ifm2 is not None:
        if kind is Kind.MATMUL:
            yield "a matrix product cannot start its accumulators from IFM2"
        elif operation.ifm2.dtype != (needed := "int32" if bits == 32 else "int64"):
            yield f"{bits}-bit accumulators start from {needed}, but IFM2 is {operation.ifm2.dtype}"
    if kind is Kind.REDUCE_SUM and bits != 32:
        yield "a reduce-sum has only 32-bit accumulators"
    if kind not in _WITHOUT_ACCUMULATORS and has_output and operation.ofm.dtype.itemsize == 8 and bits != 48:
        yield "a 64-bit OFM needs 48-bit accumulators"


def _scaling_problems(operation: Operation) -> Iterator[str]:
    kind, mode, output = operation.kind, operation.elementwise, operation.output
    if kind in _WITHOUT_ACCUMULATORS and not output.is_global:
        yield f"this {kind.value} needs the global scale bit"
    if kind is Kind.RESIZE and output.scale.multiplier != 1:
        yield f"a resize can only be shifted, but the multiplier of OFM_SCALE is {output.scale.multiplier}"
    if mode is None:
        return
    if mode in (ElementwiseMode.MUL, ElementwiseMode.DIV) or operation.ifm.dtype.itemsize == 4:
        for name, operand in zip(("IFM", "IFM2"), operation.operands, strict=False):
            if not operand.scale.is_one:
                yield f"{mode.name} on {operation.ifm.dtype} needs {name}_SCALE to be 1"
    if mode in _UNSCALED_RESULTS and not output.scale.is_one:
        yield f"{mode.name} needs OFM_SCALE to be 1"


def _output_problems(operation: Operation) -> Iterator[str]:
    kind, ofm, output = operation.kind, operation.ofm, operation.output
    if not operation.accumulators.has_output:
        return
    is_transposed, is_reversed = output.axes != (0, 1, 2), output.reversed_axis is not None
    if is_transposed + is_reversed + (operation.result.storage is Storage.CHAINED) > 1:
        yield "transposing, reversing and chaining exclude each other"
    if kind is Kind.ELEMENTWISE and (is_reversed or output.axes not in _ELEMENTWISE_AXES):
        yield "an elementwise operation cannot reverse, and has only the transposes 2 and 6"
    if kind is Kind.RESIZE and is_transposed:
        yield "a resize cannot transpose"
    if output.reversed_axis == 2 and ofm.bricks:
        yield "channels can only be reversed into NHWC"
    if kind in _ARGMAX and ofm.dtype.itemsize < 4:
        yield f"an {kind.value} writes 32 or 64 bits, not {ofm.dtype}"
    lowest = -128 * (ofm.dtype.kind == "i")
    if ofm.dtype.itemsize >= 4 and ofm.zero_point and not output.function:
        yield f"whether an OFM of {ofm.dtype} gets its zero point is not known, and it is {ofm.zero_point}"
    elif not lowest <= ofm.zero_point <= lowest + 255 and (ofm.dtype.name, ofm.zero_point) != ("uint16", 32768):
        yield f"the zero point of the OFM is {ofm.zero_point}; it must be from {lowest} to {lowest + 255}"


def _microblock_problems(operation: Operation, accelerator: Accelerator) -> Iterator[str]:
    kind, group, is_wide = operation.kind, operation.microblock[2], operation.ifm.dtype.itemsize > 1
    if kind is Kind.ELEMENTWISE or (kind is Kind.IDLE_POOL and not operation.accumulators.has_output):
        return
    if kind is Kind.RESIZE:
        is_allowed = group <= 16
    elif accelerator.macs >= 1024:
        is_allowed = kind is Kind.CONV or (group > 16) == (kind is Kind.MATMUL)
    elif accelerator.macs == 512:
        is_allowed = True
    elif kind is Kind.CONV and group == 16:
        kernel = operation.kernel
        is_allowed = is_wide and kernel.y.extent == kernel.x.extent == 1 and not kernel.part_kernel
    else:
        is_allowed = (group == 8) == (operation.sums_channels or is_wide)
    if not is_allowed:
        yield f"the micro-block {_text(operation.microblock)} does not run this {kind.value} on {operation.ifm.dtype}"


def _block_problems(operation: Operation) -> Iterator[str]:
    kind, block, output, (rows, columns, group) = (
        operation.kind,
        operation.block,
        operation.output,
        operation.microblock,
    )
    if kind is Kind.RESIZE:
        yield from block_problems(operation, (1, 1, 8), (1, LARGEST_BLOCK[1], 16))
    else:
        units = (rows, columns, 8 if kind in (Kind.ELEMENTWISE, Kind.IDLE_POOL) else group)
        yield from block_problems(operation, units, LARGEST_BLOCK)
    if 2 in output.axes[:2] and block[2] > LARGEST_BLOCK[0]:
        yield f"the block's depth is {block[2]}; at most {LARGEST_BLOCK[0]} can become rows or columns"
    if output.axes[2] != 2 and operation.ofm.bricks and block[output.axes[2]] % BRICK_CHANNELS:
        yield f"the block has {block[output.axes[2]]} along the axis that becomes bricks; that is no multiple of 16"
    if output.reversed_axis == 2 and block[2] > 16:
        yield f"the block's depth is {block[2]}; at most 16 can be reversed"
    _, start, has_output = operation.accumulators
    if (start is AccumulatorStart.KEPT or not has_output) and not _is_one_block(operation):
        yield f"accumulators are kept, so one block must cover {_text(operation.shape)}, but it is {_text(block)}"


def _resize_block_problems(operation: Operation, accelerator: Accelerator) -> Iterator[str]:
    if operation.resize is None:
        return
    _, y, x = operation.resize
    for name, axis, size in (("Y", y, operation.block[0]), ("X", x, operation.block[1])):
        if axis.block_step != (size - 1) * axis.step:
            yield f"RESIZE_{name}_STEP was not made for a block of {size} along that axis"
    columns = geometry_of(accelerator).chain_slot_bytes // (16 * operation.ifm.dtype.itemsize)
    if (operation.block[1] - 1) * x.step > (columns - 2) * x.units:
        yield f"a block of width {operation.block[1]} reads more than the {columns} columns that a resize can hold"


def _buffer_problems(operation: Operation, accelerator: Accelerator) -> Iterator[str]:
    if operation.kind in _WITHOUT_ACCUMULATORS:
        return
    geometry, (rows, columns, channels) = geometry_of(accelerator), operation.block
    accumulator_bytes = rows * columns * round_up(channels, 16) * (4 if operation.accumulators.bits == 32 else 8)
    needs = [("accumulator", accumulator_bytes, geometry.accumulator_buffer_bytes)]
    if operation.kind is not Kind.IDLE_POOL:
        needs.append(("input", _input_bytes(operation, accelerator), geometry.input_buffer_bytes))
    for name, needed_bytes, size_bytes in needs:
        if needed_bytes > size_bytes:
            yield f"a block of {_text(operation.block)} needs {needed_bytes} bytes of {name} buffer, of {size_bytes}"


def _input_bytes(operation: Operation, accelerator: Accelerator) -> int:
    (height, width, depth), size = operation.ifm.shape, operation.ifm.dtype.itemsize
    channels = operation.slice_channels if operation.sums_channels else operation.block[2]
    unit = _INPUT_UNITS[accelerator.macs][(channels * size > 16) + (channels * size > 32)]
    if operation.microblock[:2] == (1, 4):
        unit = _FLAT_INPUT_UNITS.get(unit, unit)
    choices = [(*buffered_plane(operation), size * (min(depth, channels) if operation.sums_channels else channels))]
    if _is_one_block(operation):
        choices.append((height, width, size * depth))
    return min(prod(map(round_up, choice, unit)) for choice in choices)


def _is_one_block(operation: Operation) -> bool:
    return all(block >= size for block, size in zip(operation.block, operation.shape, strict=True))


def _text(shape: Shape) -> str:
    return "x".join(map(str, shape))
