"""Division of quantised bytes, as a product with the divisor's reciprocal."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Activation, Element, Function, Kind, Rounding, Scale
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics import fixed_point
from compiler.lowering.numerics.curves import centred_values, table_of
from compiler.lowering.numerics.products import FRACTION_BITS, Factors, find_factors
from compiler.lowering.numerics.scales import activation_of, quantize_scale
from compiler.lowering.rule import Limit, Rule
from compiler.lowering.rules.limits import EIGHT_BIT, all_tensors, of_one_type, quantised, typed
from compiler.support.arithmetic import IntArray


def _scale(node: Node[ops.Divide]) -> Scale:
    dividend, divisor, output = (np.float32(tensor.scale) for tensor in all_tensors(node))
    with np.errstate(all="ignore"):
        return quantize_scale(np.clip(dividend / (divisor * output), 2.0**-40, 2.0**40))


def _possible_values(data: Tensor) -> IntArray:
    """Without the zero point."""
    if data.is_constant:
        return np.unique(data.unrepeated_values).astype(np.int64) - data.zero_point
    return centred_values(data)


def _shifts(dividends: IntArray, divisors: IntArray, scale: Scale) -> tuple[IntArray, IntArray]:
    """How far the reference shifts each dividend left, and each quotient right."""
    headroom = fixed_point.leading_zeros(np.where(dividends < 0, ~dividends, dividends)) - 1
    return headroom, headroom + scale.shift - fixed_point.leading_zeros(divisors)


def _quotients(node: Node[ops.Divide], dividends: IntArray, divisors: IntArray) -> IntArray:
    """The reference's, without the zero point. It has none for a divisor of 0, and these saturate."""
    scale, signed, sizes = _scale(node), np.where(divisors < 0, -dividends, dividends), np.maximum(abs(divisors), 1)
    halves = sizes << fixed_point.leading_zeros(sizes) - 1
    reciprocals = fixed_point.saturate(fixed_point.newton_reciprocal(halves) << 1)
    headroom, shifts = _shifts(signed, sizes, scale)
    wide = fixed_point.multiply(fixed_point.multiply(signed << headroom, reciprocals), scale.multiplier)
    results = np.where(divisors == 0, 256 * dividends, fixed_point.shift_right(wide, shifts))
    return np.clip(results, *_bounds(node))


def _bounds(node: Node[ops.Divide]) -> tuple[int, int]:
    activation = activation_of(node.op.bounds, node.output)
    return activation.lowest - node.output.zero_point, activation.highest - node.output.zero_point


@lru_cache(maxsize=1)
def _factors(node: Node[ops.Divide]) -> Factors | None:
    dividends, divisors = map(_possible_values, node.inputs)
    return find_factors(_quotients(node, dividends, divisors[:, None]), dividends, _bounds(node))


def _is_function_of_one(node: Node[ops.Divide]) -> bool:
    is_whole = any(not tensor.is_constant and tensor.elements == node.output.elements for tensor in node.inputs)
    return is_whole and any(tensor.uniform_value is not None for tensor in node.inputs)


def quotient_table(node: Node[ops.Divide]) -> Replacement | None:
    """8 bits, where either operand is one constant: a table of the reference's results."""
    if not _is_function_of_one(node):
        return None
    build, (data,) = Builder(node), (tensor for tensor in node.inputs if not tensor.is_constant)
    table = table_of(_quotients(node, *map(_possible_values, node.inputs)), node.output)
    return build.finish(build.look_up(data, table, node.output))


def multiply_by_reciprocal(node: Node[ops.Divide]) -> Replacement:
    """8 bits: a table gives each divisor a 32-bit factor, which is checked against the reference for every dividend."""
    factors = _factors(node)
    assert factors is not None
    return multiply_by_factors(node, factors)


def multiply_by_factors(node: Node[Any], factors: Factors) -> Replacement:
    """The rows are the divisor's possible values, and the columns the dividend's."""
    build, (dividend, divisor) = Builder(node), node.inputs
    reciprocals = _look_up_words(build, divisor, factors.of_rows)
    if factors.of_columns is None:
        wide, shift = build.compute(Kind.MUL, [dividend, build.constant(1, dividend.dtype)], DType.INT32), FRACTION_BITS
    else:
        wide, shift = _look_up_words(build, dividend, factors.of_columns), 2 * FRACTION_BITS
    stage: dict[str, Any] = {"rounding": Rounding.NATURAL, "activation": activation_of(node.op.bounds, node.output)}
    return build.finish(build.compute(Kind.MUL, [wide, reciprocals], node.output, scale=Scale(1, shift), **stage))


def _look_up_words(build: Builder, data: Tensor, entries: IntArray) -> Tensor:
    """There is an entry for each possible value."""
    if data.is_constant:
        places = _possible_values(data).searchsorted(data.values.astype(np.int64) - data.zero_point)
        return build.constant(entries[places], DType.INT32)
    activation = Activation(-128, 127, Function.TABLE, entries.astype("<i4").tobytes(), Element.INT8)
    operands = [data, build.constant(data.dtype.element.lowest + 128, data.dtype)]
    return build.compute(Kind.SUB, operands, DType.INT32, activation=activation, input_zero_points=(0, 0))


def _quantised_tensors(node: Node[ops.Divide]) -> list[Tensor]:
    return [tensor for tensor in all_tensors(node) if tensor.dtype in EIGHT_BIT]


def _undefined_shift(node: Node[ops.Divide]) -> str | None:
    if not _quantised_tensors(node):
        return None
    dividends, divisors = _possible_values(node.input), _possible_values(node.inputs[1])[:, None]
    _, shifts = _shifts(np.where(divisors < 0, -dividends, dividends), np.maximum(abs(divisors), 1), _scale(node))
    return None if shifts.min() >= 0 and shifts.max() <= 31 else f"{shifts.min()} to {shifts.max()} bits"


def _uneven_rounding(node: Node[ops.Divide]) -> str | None:
    is_exact = not _quantised_tensors(node) or _is_function_of_one(node) or _factors(node) is not None
    return None if is_exact else "none"


RULE = Rule(
    operators=(ops.Divide,),
    names=("DIV",),
    limits=(
        typed(EIGHT_BIT),
        of_one_type(),
        quantised(_quantised_tensors),
        Limit("the reference must shift each quotient of bytes by 0 to 31 bits, or it is undefined", _undefined_shift),
        Limit("factors must exist that round every half as the reference does", _uneven_rounding),
    ),
    rewrites=(quotient_table, multiply_by_reciprocal),
)
