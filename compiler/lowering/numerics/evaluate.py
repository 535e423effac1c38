"""What the NPU would compute for an operation that works element by element, for folding and for making tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from compiler.ir.passes import Element, Function, Kind, Rounding, Scale
from compiler.ir.primitives import Compute
from compiler.ir.tensors import DType
from compiler.lowering.numerics.fixed_point import rescale, saturate
from compiler.support.arithmetic import IntArray

_FUNCTIONS: dict[Kind, Callable[..., IntArray]] = {
    Kind.AVERAGE_POOL: np.positive,
    Kind.LRELU: np.positive,
    Kind.MUL: np.multiply,
    Kind.ADD: np.add,
    Kind.SUB: np.subtract,
    Kind.MIN: np.minimum,
    Kind.MAX: np.maximum,
    Kind.ABS: np.abs,
    Kind.EQ: lambda a, b: np.where(a == b, -1, 0),
    Kind.NE: lambda a, b: np.where(a != b, -1, 0),
    Kind.GE: lambda a, b: np.where(a >= b, -1, 0),
    Kind.GT: lambda a, b: np.where(a > b, -1, 0),
    Kind.AND: np.bitwise_and,
    Kind.OR: np.bitwise_or,
    Kind.AND_NOT: lambda a, b: a & ~b,
}


def headroom_bits(operand: DType) -> int:
    """How far ADD and SUB shift an operand left before they rescale it, on the NPU and in the reference alike."""
    return 15 if operand is DType.INT16 else 20


def scaled(values: IntArray, scale: Scale, rounding: Rounding) -> IntArray:
    """With double or natural rounding."""
    if rounding is Rounding.DOUBLE:
        return rescale(values, scale)
    return (values * scale.multiplier + (1 << scale.shift >> 1)) >> scale.shift


def can_evaluate(op: Compute) -> bool:
    plain_stage = op.activation.function is Function.CLAMP or len(op.activation.table or b"") == 256
    is_known = op.kind in _FUNCTIONS and op.rounding is not Rounding.FLOOR and op.activation.clip_to is None
    return op.is_per_element and is_known and plain_stage


def evaluate(op: Compute, operands: Sequence[IntArray], input_type: DType, output_type: DType) -> IntArray:
    values = [operand - zero_point for operand, zero_point in zip(operands, op.input_zero_points, strict=True)]
    result = _FUNCTIONS[op.kind](*_scaled_operands(op, values, input_type))
    if op.kind not in (Kind.MIN, Kind.MAX):
        ignores_multiplier = op.kind.is_elementwise and DType.INT32 in (input_type, output_type)
        scale = Scale(1, op.scale.shift) if ignores_multiplier else op.scale
        result = scaled(result, scale, op.rounding)
    if op.kind is Kind.LRELU:
        result = np.where(values[0] < 0, result, values[0])
    if op.element is Element.INT32:
        return saturate(result)
    result = np.clip(result + op.output_zero_point, op.activation.lowest, op.activation.highest)
    if op.activation.table is None:
        return np.asarray(result)
    return np.frombuffer(op.activation.table, output_type)[result - op.element.lowest].astype(np.int64)


def _scaled_operands(op: Compute, values: list[IntArray], input_type: DType) -> list[IntArray]:
    at, scale, factor, second, early_bits = op.operand_scaling
    if second:
        return [_rounded_early(value, each, early_bits) for value, each in zip(values, (scale, second), strict=True)]
    if op.kind not in (Kind.ADD, Kind.SUB):
        return values
    if at is None:
        return [values[0] * scale.multiplier, values[1] * factor]
    headroom = headroom_bits(input_type)
    terms = [value << headroom - 1 for value in values]
    terms[at] = _rounded_early(values[at], scale, headroom)
    return terms


def _rounded_early(values: IntArray, scale: Scale, bits: int) -> IntArray:
    return rescale(values << bits, Scale(scale.multiplier, scale.shift + bits))
