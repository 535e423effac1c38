"""Arithmetic on two operands, either of which may be broadcast."""

from __future__ import annotations

import math
from typing import Any

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Activation, Kind, Scale
from compiler.ir.scaled import Requantisation, ScaledAdd
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics.evaluate import headroom_bits
from compiler.lowering.numerics.scales import activation_of, quantize_scale
from compiler.lowering.rule import Limit, Rule
from compiler.lowering.rules.limits import NARROW, all_tensors, data_tensors, of_one_type, plain, quantised, typed

_KINDS: dict[type[ops.Operator], Kind] = {
    ops.Add: Kind.ADD,
    ops.Sub: Kind.SUB,
    ops.Mul: Kind.MUL,
    ops.Minimum: Kind.MIN,
    ops.Maximum: Kind.MAX,
}


def plain_integers(node: Node[ops.Binary]) -> Replacement | None:
    """The reference does not rescale int32, and neither does the NPU."""
    if node.output.dtype is not DType.INT32:
        return None
    build = Builder(node)
    return build.finish(build.compute_raw(_KINDS[type(node.op)], node.inputs, node.output))


def scale_operands(node: Node[ops.Add | ops.Sub]) -> Replacement:
    """Both operands are shifted left and brought to twice the larger scale, with the reference's multipliers."""
    headroom, largest = headroom_bits(node.input.dtype), max(tensor.scale for tensor in node.inputs)

    def operand_scale(tensor: Tensor) -> Scale:
        multiplier, shift = quantize_scale(tensor.scale / (2 * largest))
        return Scale(1 << headroom - 1) if tensor.scale == largest else Scale(multiplier, shift - headroom)

    (first, second), output = node.inputs, node.output
    op = ScaledAdd(
        _KINDS[type(node.op)],
        (operand_scale(first), operand_scale(second)),
        quantize_scale(2 * largest / (2**headroom * output.scale)),
        (first.scale / output.scale, second.scale / output.scale),
        Requantisation(
            input_zero_points=(first.zero_point, second.zero_point),
            output_zero_point=output.zero_point,
            activation=activation_of(node.op.bounds, output),
        ),
    )
    return [node.with_op(op)]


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


UNCLAMPED_INT32 = Limit(
    "int32 must have no fused activation",
    lambda node: node.op.bounds if node.output.dtype is DType.INT32 and node.op.bounds != ops.Bounds() else None,
)
_ARITHMETIC = (typed((*NARROW, DType.INT32)), of_one_type(), quantised(_narrow_tensors), UNCLAMPED_INT32)

RULES = (
    Rule(
        operators=(ops.Add, ops.Sub),
        names=("ADD", "SUB"),
        limits=_ARITHMETIC,
        rewrites=(plain_integers, scale_operands),
        becomes=ScaledAdd,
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
