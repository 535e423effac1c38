"""Arithmetic on two operands, either of which may be broadcast."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Activation, Kind, OperandScaling, Rounding, Scale
from compiler.ir.primitives import Compute
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics.evaluate import evaluate, headroom_bits
from compiler.lowering.numerics.fixed_point import rescale
from compiler.lowering.numerics.scales import activation_of, quantize_scale
from compiler.lowering.numerics.tables import all_values
from compiler.lowering.rule import Limit, Rule
from compiler.lowering.rules.limits import NARROW, all_tensors, data_tensors, of_one_type, plain, quantised, typed
from compiler.support.arithmetic import IntArray

_KINDS: dict[type[ops.Operator], Kind] = {
    ops.Add: Kind.ADD,
    ops.Sub: Kind.SUB,
    ops.Mul: Kind.MUL,
    ops.Minimum: Kind.MIN,
    ops.Maximum: Kind.MAX,
}


def plain_integers(node: Node[ops.Binary]) -> Replacement | None:
    """The reference does not rescale int32, and neither does the NPU. A result that overflows saturates."""
    if node.output.dtype is not DType.INT32:
        return None
    build = Builder(node)
    return build.finish(build.compute_raw(_KINDS[type(node.op)], node.inputs, node.output))


def add_equal_scales(node: Node[ops.Add | ops.Sub]) -> Replacement | None:
    """Operands of one scale are only shifted left by the reference, and the NPU's quicker mode does that too.

    Its factors have 16 bits, so it shifts 8-bit operands by 5 bits less, and the result by 5 bits less to the right.
    That moves the first of the two roundings, so it is used only where all possible sums come out the same.
    """
    first, second = node.inputs
    if first.scale != second.scale:
        return None
    headroom = headroom_bits(first.dtype)
    scale = quantize_scale(2 * first.scale / (2**headroom * node.output.scale))
    spare = headroom - 15
    quick = Scale(scale.multiplier, scale.shift - spare)
    sums = np.arange(-510, 511)
    if spare and (quick.shift < 0 or not np.array_equal(rescale(sums << 19, scale), rescale(sums << 14, quick))):
        return None
    return _native(node, operand_scaling=OperandScaling(None, Scale(2**14), 2**14), scale=quick)


def add_by_factors(node: Node[ops.Add | ops.Sub]) -> Replacement | None:
    """The quicker mode multiplies each operand by an integer, and two of 15 bits come close to any ratio of scales.

    It is used only where all 65,536 pairs of 8-bit operands give the reference's result.
    """
    scales = [tensor.scale for tensor in node.inputs]
    ratio = Fraction(min(scales) / max(scales)).limit_denominator(2**15 - 1)
    if node.input.dtype.size_bytes > 1 or not ratio:
        return None
    first, second = (ratio.denominator if scale == max(scales) else ratio.numerator for scale in scales)
    multiplier, shift = quantize_scale(max(scales) / (ratio.denominator * node.output.scale))
    values, scaling = all_values(node.input.dtype.element), OperandScaling(None, Scale(first), second)

    def results(settings: dict[str, Any]) -> IntArray:
        op = _native(node, **settings)[0].op
        assert isinstance(op, Compute)
        return evaluate(op, [values[:, None], values], node.input.dtype, node.output.dtype)

    wanted = results(_rescaling(node))
    # A pair that falls on the very edge of a rounding can often be tipped by the multiplier's last bits.
    for nudge in (0, 16, -16, 48, -48):
        quick = {"operand_scaling": scaling, "scale": Scale(multiplier + nudge, shift), "rounding": Rounding.NATURAL}
        if 0 < shift < 63 and 0 < multiplier + nudge < 2**31 and np.array_equal(results(quick), wanted):
            return _native(node, **quick)
    return None


def add_rescaled(node: Node[ops.Add | ops.Sub]) -> Replacement:
    """The NPU brings the operand with the smaller scale to half the larger one, exactly as the reference does."""
    return _native(node, **_rescaling(node))


def _rescaling(node: Node[ops.Add | ops.Sub]) -> dict[str, Any]:
    scales = [tensor.scale for tensor in node.inputs]
    headroom = headroom_bits(node.input.dtype)
    multiplier, shift = quantize_scale(min(scales) / (2 * max(scales)))
    return {
        "operand_scaling": OperandScaling(0 if scales[0] <= scales[1] else 1, Scale(multiplier, shift - headroom)),
        "scale": quantize_scale(2 * max(scales) / (2**headroom * node.output.scale)),
    }


def _native(node: Node[ops.Binary], **settings: Any) -> Replacement:
    build, activation = Builder(node), activation_of(node.op.bounds, node.output)
    return build.finish(
        build.compute(_KINDS[type(node.op)], node.inputs, node.output, activation=activation, **settings)
    )


def native_mul(node: Node[ops.Mul]) -> Replacement:
    """One operation, with the reference's multiplier."""
    return _native(node, scale=quantize_scale(math.prod(tensor.scale for tensor in node.inputs) / node.output.scale))


def native_extremum(node: Node[ops.Minimum | ops.Maximum]) -> Replacement:
    """One operation on the stored values, which is what the reference compares."""
    build = Builder(node)
    return build.finish(build.compute_raw(_KINDS[type(node.op)], node.inputs, node.output))


def square_the_difference(node: Node[ops.SquaredDifference]) -> Replacement:
    """The reference's own steps: both operands are rescaled to 16 bits, subtracted, and the result squared."""
    build = Builder(node)
    headroom = 0 if node.input.dtype is DType.INT16 else 7
    common = 2 * max(tensor.scale for tensor in node.inputs)
    factor = build.constant(2**headroom - 1, node.input.dtype, zero_point=-1)
    operands = [
        build.compute(Kind.MUL, [tensor, factor], DType.INT16, scale=quantize_scale(tensor.scale / common))
        for tensor in node.inputs
    ]
    difference = build.compute(Kind.SUB, operands, DType.INT16 if headroom else DType.INT32)
    scale = quantize_scale(common**2 / (4**headroom * node.output.scale))
    if headroom:
        return build.finish(build.compute(Kind.MUL, [difference, difference], node.output, scale=scale))
    return build.finish(rescale_wide(build, build.wide(Kind.MUL, difference, difference), scale, node.output))


def rescale_wide(build: Builder, data: Tensor, scale: Scale, like: Tensor) -> Tensor:
    """Rescales 32-bit data. The NPU ignores the multiplier of such an operation, so that becomes an operand."""
    multiplier = build.constant(scale.multiplier, DType.INT32)
    return build.compute(Kind.MUL, [data, multiplier], like, scale=Scale(1, scale.shift), input_zero_points=(0, 0))


def rectify_by_halves(build: Builder, data: Tensor, slope: Tensor, above: Scale, below: Scale, like: Tensor) -> Tensor:
    """`data * above` where it is not negative, else `data * slope * below`. One of the two terms is always zero."""
    element = like.dtype.element
    negative = build.rescale(data, Scale(), data, activation=Activation(element.lowest, data.zero_point))
    sloped = build.compute(Kind.MUL, [negative, slope], like, scale=below)
    positive = build.rescale(data, above, like, activation=Activation(like.zero_point, element.highest))
    return build.compute(Kind.ADD, [positive, sloped], like)


def prelu_by_halves(node: Node[ops.Prelu]) -> Replacement:
    """The positive and the negative part are rescaled apart, and added; one of them is always zero."""
    build, (data, slope) = Builder(node), node.inputs
    above = quantize_scale(data.scale / node.output.scale)
    below = quantize_scale(data.scale * slope.scale / node.output.scale)
    if slope.dtype.size_bytes < data.dtype.size_bytes:
        slope = build.rescale(slope, Scale(), data.dtype)
    return build.finish(rectify_by_halves(build, data, slope, above, below, node.output))


def _bad_slope(node: Node[ops.Prelu]) -> DType | None:
    slope = node.inputs[1].dtype
    return None if slope is (DType.UINT8 if node.input.dtype is DType.UINT8 else DType.INT8) else slope


def _narrow_tensors(node: Node[Any]) -> list[Tensor]:
    return [tensor for tensor in all_tensors(node) if tensor.dtype is not DType.INT32]


_ARITHMETIC = (
    typed((*NARROW, DType.INT32)),
    of_one_type(),
    quantised(_narrow_tensors),
    Limit(
        "int32 must have no fused activation",
        lambda node: node.op.bounds if node.output.dtype is DType.INT32 and node.op.bounds != ops.Bounds() else None,
    ),
)

RULES = (
    Rule(
        operators=(ops.Add, ops.Sub),
        names=("ADD", "SUB"),
        limits=_ARITHMETIC,
        rewrites=(plain_integers, add_equal_scales, add_by_factors, add_rescaled),
    ),
    Rule(operators=(ops.Mul,), names=("MUL",), limits=_ARITHMETIC, rewrites=(plain_integers, native_mul)),
    Rule(
        operators=(ops.Minimum, ops.Maximum),
        names=("MINIMUM", "MAXIMUM"),
        limits=(typed(NARROW), of_one_type()),
        rewrites=(native_extremum,),
    ),
    Rule(
        operators=(ops.SquaredDifference,),
        names=("SQUARED_DIFFERENCE",),
        limits=plain((DType.INT8, DType.INT16)),
        rewrites=(square_the_difference,),
    ),
    Rule(
        operators=(ops.Prelu,),
        names=("PRELU",),
        limits=(
            typed(NARROW, tensors=data_tensors),
            of_one_type(data_tensors),
            Limit("the slope must be uint8 for uint8, and otherwise int8", _bad_slope),
            quantised(),
        ),
        rewrites=(prelu_by_halves,),
    ),
)
