"""Sums and differences in the NPU's two ways to scale operands: by 16-bit factors, or slower, by one full rescaling."""

from __future__ import annotations

from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import OperandScaling, Rounding, Scale
from compiler.ir.primitives import Compute
from compiler.ir.scaled import ScaledAdd
from compiler.ir.tensors import DType
from compiler.lowering.numerics.evaluate import evaluate, scaled
from compiler.lowering.numerics.scales import quantize_scale
from compiler.lowering.numerics.tables import all_values
from compiler.lowering.rules.addition import add_rescaled, addition_rule, native_add, rescaling
from compiler.support.quick_classes import replace

_LARGEST_FACTOR = 2**14


def add_whole_factors(node: Node[ScaledAdd]) -> Replacement | None:
    """Operands that are only multiplied by whole numbers, as those of one scale are, suit the NPU's quicker mode.

    Its factors have 16 bits, so larger equal ones give their excess to the final shift. That moves the first of the
    two roundings, so it is done only where all possible sums come out the same.
    """
    (first, second), scale = node.op.operand_scales, node.op.scale
    factors = first.multiplier, second.multiplier
    # Arm allows no factors on the way to a 32-bit result.
    if first.shift or second.shift or (node.output.dtype is DType.INT32 and factors != (1, 1)):
        return None
    if max(factors) <= _LARGEST_FACTOR:
        return native_add(node, operand_scaling=OperandScaling(None, first, second.multiplier), scale=scale)
    quick = Scale(scale.multiplier, scale.shift - (first.multiplier // _LARGEST_FACTOR).bit_length() + 1)
    if first != second or quick.shift < 0 or node.input.dtype.size_bytes > 1:
        return None
    sums, rounding = np.arange(-510, 511), node.op.requantisation.rounding
    exact, shortcut = scaled(sums * first.multiplier, scale, rounding), scaled(sums * _LARGEST_FACTOR, quick, rounding)
    if not np.array_equal(exact, shortcut):
        return None
    return native_add(node, operand_scaling=OperandScaling(None, Scale(_LARGEST_FACTOR), _LARGEST_FACTOR), scale=quick)


def add_by_factors(node: Node[ScaledAdd]) -> Replacement | None:
    """The quicker mode multiplies each operand by an integer, and two of 15 bits come close to any ratio of scales.

    It is used only where all 65,536 pairs of 8-bit operands give the reference's result.
    """
    settings = _nearest_factors(node.op, node.input.dtype, node.output.dtype)
    return native_add(node, **settings) if settings else None


@lru_cache(maxsize=64)  # an importer may first ask whether the operator is taken at all
def _nearest_factors(op: ScaledAdd, input_type: DType, output_type: DType) -> dict[str, Any] | None:
    scaling = rescaling(op, input_type, output_type)
    if scaling is None or input_type.size_bytes > 1 or min(op.gains) <= 0:
        return None
    ratio = Fraction(min(op.gains) / max(op.gains)).limit_denominator(2**15 - 1)
    if not ratio:
        return None
    first, second = (ratio.denominator if gain == max(op.gains) else ratio.numerator for gain in op.gains)
    multiplier, shift = quantize_scale(max(op.gains) / ratio.denominator)
    values, factors = all_values(input_type.element), OperandScaling(None, Scale(first), second)
    operands, settings = [values[:, None], values], op.requantisation.settings
    exact = Compute(kind=op.kind, element=output_type.element, operand_scaling=scaling, scale=op.scale, **settings)
    wanted = evaluate(exact, operands, input_type, output_type)
    # A pair that falls on the very edge of a rounding can often be tipped by the multiplier's last bits.
    for nudge in (0, 16, -16, 48, -48):
        scale = Scale(multiplier + nudge, shift)
        quick: dict[str, Any] = {"operand_scaling": factors, "scale": scale, "rounding": Rounding.NATURAL}
        is_legal = 0 < shift < 63 and 0 < scale.multiplier < 2**31
        if is_legal and np.array_equal(evaluate(replace(exact, **quick), operands, input_type, output_type), wanted):
            return quick
    return None


def _add_equal_factors(node: Node[ScaledAdd]) -> Replacement | None:
    return add_whole_factors(node) if len(set(node.op.operand_scales)) == 1 else None


RULE = addition_rule(add_whole_factors, add_by_factors, add_rescaled)
RULE_OF_EQUAL_FACTORS = addition_rule(_add_equal_factors, add_rescaled)
