"""The elementwise modes: each operand is scaled, the two are combined, and the result is scaled."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from compiler.npu.u85.decode.operations import Operation, Scale
from compiler.npu.u85.registers import ElementwiseMode
from compiler.simulator.execution.arithmetic import leading_zeros, shift_amounts
from compiler.simulator.execution.scaling import scale
from compiler.simulator.faults import CommandError, FaultKind
from compiler.support.arithmetic import IntArray


def _divide(a: IntArray, b: IntArray) -> IntArray:
    if not b.all():
        raise CommandError(FaultKind.UNDEFINED_RESULT, "a division by 0")
    return np.asarray(np.sign(a) * np.sign(b) * (np.abs(a) // np.abs(b)))


_FUNCTIONS: dict[ElementwiseMode | None, Callable[..., IntArray]] = {
    ElementwiseMode.MUL: np.multiply,
    ElementwiseMode.ADD: np.add,
    ElementwiseMode.SUB: np.subtract,
    ElementwiseMode.MIN: np.minimum,
    ElementwiseMode.MAX: np.maximum,
    ElementwiseMode.ABS: np.abs,
    ElementwiseMode.CLZ: leading_zeros,
    ElementwiseMode.SHL: lambda a, b: a << shift_amounts(b, 31),
    ElementwiseMode.DIV: _divide,
    ElementwiseMode.EQ: lambda a, b: np.where(a == b, -1, 0),
    ElementwiseMode.NE: lambda a, b: np.where(a != b, -1, 0),
    ElementwiseMode.GE: lambda a, b: np.where(a >= b, -1, 0),
    ElementwiseMode.GT: lambda a, b: np.where(a > b, -1, 0),
    ElementwiseMode.AND: np.bitwise_and,
    ElementwiseMode.OR: np.bitwise_or,
    ElementwiseMode.XOR: np.bitwise_xor,
    ElementwiseMode.NOT: np.invert,
    ElementwiseMode.AND_NOT: lambda a, b: a & ~b,
}


def combine(operation: Operation, inputs: Sequence[IntArray]) -> IntArray:
    """The inputs come less their zero points."""
    scaled = [_scaled(values, operand.scale) for values, operand in zip(inputs, operation.operands, strict=True)]
    mode, output, a, b = operation.elementwise, operation.output.scale, scaled[0], scaled[-1]
    ifm_bytes = operation.ifm.dtype.itemsize
    if mode is ElementwiseMode.SHR:
        return scale(a + np.zeros_like(b), 1, shift_amounts(b, 63), output.rounding, output.early_bits)
    if mode is ElementwiseMode.LSR:
        return (a & ((1 << 8 * ifm_bytes) - 1)) >> shift_amounts(b, 63)
    if mode is ElementwiseMode.LRELU:
        return _scaled(np.where(inputs[0] >= 0, a, _scaled(inputs[0], operation.negative_scale)), output)
    if mode is ElementwiseMode.MUL and ifm_bytes == 4:
        output = output._replace(multiplier=1)
    return _scaled(_FUNCTIONS[mode](*scaled), output)


def _scaled(values: IntArray, by: Scale) -> IntArray:
    return values if by.is_one else scale(values, *by)
