"""The limits of one NPU operation, and the rewrites that bring its numbers within them."""

from __future__ import annotations

from typing import Any

import numpy as np

from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import MAX_MAP_SIZE, Element, Function, Kind, OperandScaling, Rounding, Scale
from compiler.ir.primitives import Compute
from compiler.ir.scaled import ScaledAdd
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics.evaluate import headroom_bits
from compiler.lowering.numerics.tables import segment_table
from compiler.lowering.rule import Limit
from compiler.lowering.rules.addition import add_rescaled, addition_rule, native_add
from compiler.lowering.rules.limits import WindowLimits, at_most, first
from compiler.lowering.rules.operations import bias_bits, primitive_rules
from compiler.lowering.rules.rounding import rescaled_apart
from compiler.npu.u85.accumulators import has_wide_accumulators
from compiler.simulator.sigmoid_table import SIGMOID_KNOTS
from compiler.support.quick_classes import replace

# The registers hold any kernel. Beyond these heights and areas, laying the windows out costs less than filler taps.
WINDOWS = WindowLimits(
    stride=3, dilation=2, padding=127, conv_height=64, conv_area=4096, pool_height=256, pool_area=65536
)
_MULTIPLIER_BITS = 31
_MOST_AVERAGED_WORDS = 1 << 14  # with more, a multiplier of 31 bits may round a sum of 16-bit elements wrongly


def add_whole_factors(node: Node[ScaledAdd]) -> Replacement | None:
    """Operands that are only multiplied by whole numbers, as those of one scale are, take those as their scales."""
    first, second = node.op.operand_scales
    if first.shift or second.shift or (node.output.dtype is DType.INT32 and (first, second) != (Scale(), Scale())):
        return None
    return native_add(node, operand_scaling=OperandScaling(None, first, second.multiplier), scale=node.op.scale)


def add_both_rescaled(node: Node[ScaledAdd]) -> Replacement | None:
    """Each operand has a scale of its own."""
    if node.output.dtype is DType.INT32:
        return None
    a, b = node.op.operand_scales
    scaling = OperandScaling(a=a, b=b, early_bits=headroom_bits(node.input.dtype))
    return native_add(node, operand_scaling=scaling, scale=node.op.scale)


def shorten_multipliers(node: Node[Compute]) -> Replacement | None:
    """A multiplier has 31 bits. That of an average has one more, and is halved upwards, which keeps its results."""
    op, weights = node.op, node.op.weights
    if op.scale.multiplier >> _MULTIPLIER_BITS:
        return [node.with_op(replace(op, scale=Scale(op.scale.multiplier + 1 >> 1, op.scale.shift - 1)))]
    if weights is None or not (long := weights.multipliers >> _MULTIPLIER_BITS).any():
        return None
    weights = replace(weights, multipliers=weights.multipliers + long >> long, shifts=weights.shifts - long)
    return [node.with_op(replace(op, weights=weights))]


def accumulate_widely(node: Node[Compute]) -> Replacement | None:
    """With no multiplier of its own, a layer of 16-bit data has the 48-bit accumulators."""
    weights = node.op.weights
    if weights is None or node.input.dtype is not DType.INT16 or has_wide_accumulators(Element.INT16, weights):
        return None
    return rescaled_apart(node, weights)


def tabulate_squashing(node: Node[Compute]) -> Replacement | None:
    """Tanh and sigmoid of int16 interpolate the reference's knots, which are loaded as a table."""
    activation = node.op.activation
    if activation.function not in (Function.TANH, Function.SIGMOID) or activation.table is not None:
        return None
    steps = np.arange(-256, 257)
    knots = np.sign(steps) * (SIGMOID_KNOTS[np.minimum(np.abs(steps), 255)] - 32768)
    if activation.function is Function.SIGMOID:
        knots[:2] = knots[2]  # the lowest knot would round to 0, where the reference gives 1
    table = segment_table(knots[:-1], np.diff(knots))
    return [node.with_op(replace(node.op, activation=replace(activation, table=table)))]


def double_without_overflow(node: Node[Compute]) -> Replacement | None:
    """A 32-bit result wraps round. Where a softmax needs twice a number to saturate, it adds no more than fits."""
    if not node.op.saturates:
        return None
    build, data = Builder(node), node.input
    room = build.wide(Kind.SUB, Element.INT32.highest, data)
    return build.finish(build.wide(Kind.ADD, data, build.wide(Kind.MIN, data, room)))


def _has_wide_zero_point(tensor: Tensor, zero_point: int) -> bool:
    return tensor.dtype.size_bytes > 1 and zero_point != 0


def centre_wide_inputs(node: Node[Compute]) -> Replacement | None:
    """Only 8-bit inputs have a zero point. That of a wider one is subtracted first, with a result of 32 bits."""
    op, build = node.op, Builder(node)
    operands = list(zip(node.inputs, op.input_zero_points, strict=True))
    if not op.is_per_element or not any(_has_wide_zero_point(*operand) for operand in operands):
        return None
    centred = replace(op, input_zero_points=(0,) * len(operands))
    if all(_fits_when_centred(*operand) for operand in operands):
        inputs = [build.constant(t.values - np.int64(zero), t.dtype) if zero else t for t, zero in operands]
        return build.finish(build.add(centred, inputs, node.output, node.output.shape))
    inputs = [
        build.compute(Kind.SUB, [tensor, build.constant(zero, tensor.dtype)], DType.INT32, input_zero_points=(0, 0))
        for tensor, zero in operands
    ]
    if op.kind is Kind.AVERAGE_POOL:
        inputs.append(build.constant(op.scale.multiplier, DType.INT32))
        centred = replace(op, kind=Kind.MUL, input_zero_points=(0, 0), scale=Scale(1, op.scale.shift))
    elif op.scale.multiplier != 1 or op.operand_scaling != OperandScaling():
        return None
    return build.finish(build.add(centred, inputs, node.output, node.output.shape))


def _fits_when_centred(tensor: Tensor, zero_point: int) -> bool:
    if not zero_point or not tensor.is_constant:
        return not zero_point
    values, element = tensor.unrepeated_values.astype(np.int64) - zero_point, tensor.dtype.element
    return bool(element.lowest <= values.min() and values.max() <= element.highest)


def _has_far_zero_point(op: Compute) -> bool:
    return op.element is Element.INT16 and not -128 <= op.output_zero_point <= 127


def add_far_zero_point(node: Node[Compute]) -> Replacement | None:
    """A result's zero point has 8 bits. A larger one is added afterwards, to the result in 32 bits."""
    op, build, shape = node.op, Builder(node), node.output.shape
    if not _has_far_zero_point(op):
        return None
    settings: dict[str, Any] = {"input_zero_points": op.input_zero_points, "operand_scaling": op.operand_scaling}
    scaling: dict[str, Any] = {"scale": Scale(1, op.scale.shift), "rounding": op.rounding}
    if not op.is_per_element:
        plain = replace(op, element=Element.INT32, output_zero_point=0, activation=replace(op.activation, table=None))
        result = build.add(plain, node.inputs, DType.INT32, shape)
    elif op.kind is Kind.AVERAGE_POOL:
        operands = [node.input, build.constant(1, node.input.dtype)]
        result = build.compute(Kind.MUL, operands, DType.INT32, input_zero_points=(*op.input_zero_points, 0))
        result = build.wide(Kind.MUL, result, op.scale.multiplier, **scaling)
    elif node.input.dtype is DType.INT32 or op.scale.multiplier == 1:
        result = build.compute(op.kind, node.inputs, DType.INT32, **settings, **scaling)
    else:  # an elementwise operation with a 32-bit result takes no multiplier
        result = build.compute(op.kind, node.inputs, DType.INT32, **settings)
        result = build.wide(Kind.MUL, result, op.scale.multiplier, **scaling)
    operands = [result, build.constant(op.output_zero_point, DType.INT32)]
    return build.finish(build.compute_raw(Kind.ADD, operands, node.output, activation=op.activation))


def _wide_zero_point(node: Node[Compute]) -> object:
    operands = zip(node.inputs, node.op.input_zero_points, strict=True)
    return first(zero_point for tensor, zero_point in operands if _has_wide_zero_point(tensor, zero_point))


def _long_bias(node: Node[Compute]) -> str | None:
    bits = bias_bits(node)
    return (
        f"{bits} bits"
        if bits > (48 if has_wide_accumulators(node.input.dtype.element, node.op.weights) else 32)
        else None
    )


def _averaged_words(node: Node[Compute]) -> int:
    op = node.op
    averages = op.kind is Kind.AVERAGE_POOL and op.rounding is Rounding.NATURAL and node.input.dtype is DType.INT16
    return op.window.y.taps * op.window.x.taps * averages


_LIMITS = (
    Limit("the IFM must not be upscaled", lambda node: node.op.window.upscale.name if node.op.window.upscale else None),
    at_most("the side of a dilated kernel", MAX_MAP_SIZE, lambda n: max(n.op.window.y.span, n.op.window.x.span)),
    at_most("the window of an int16 average pool", _MOST_AVERAGED_WORDS, _averaged_words),
    Limit("an input of 16 or 32 bits must have a zero point of 0", _wide_zero_point),
    Limit("a bias must fit 32 bits, or 48 with int16 data and a multiplier of 15 bits", _long_bias),
)
_REWRITES = (shorten_multipliers, tabulate_squashing, double_without_overflow, centre_wide_inputs, add_far_zero_point)

RULES = (
    addition_rule(add_whole_factors, add_rescaled, add_both_rescaled),
    *primitive_rules(WINDOWS, _LIMITS, _REWRITES),
)
