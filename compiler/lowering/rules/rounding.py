"""Rescaling as operations of its own, on 32-bit data."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Kind, Rounding, Scale, Weights
from compiler.ir.primitives import Compute
from compiler.ir.tensors import DType, Tensor
from compiler.support.quick_classes import replace

_FIRST_ROUNDING_BITS = 31  # double rounding differs from single only beyond this shift


def scale_channels(
    build: Builder, data: Tensor, scales: Sequence[Scale], like: Tensor | DType, rounding: Rounding, **settings: Any
) -> Tensor:
    """On 32-bit data the NPU ignores its own multiplier, so that becomes an operand.

    An operation has one shift. Channels that differ in it are scaled apart, with the others zeroed, and added.
    """
    shifts = sorted({scale.shift for scale in scales})
    if len(shifts) == 1:
        multipliers = scales[0].multiplier if len(set(scales)) == 1 else [scale.multiplier for scale in scales]
        operands = [data, build.constant(multipliers, DType.INT32)]
        return build.compute(Kind.MUL, operands, like, scale=Scale(1, shifts[0]), rounding=rounding, **settings)
    masked = ([Scale(scale.multiplier * (scale.shift == shift), shift) for scale in scales] for shift in shifts)
    parts = [scale_channels(build, data, own, DType.INT32, rounding) for own in masked]
    return build.compute(Kind.ADD, [parts[0], reduce(partial(build.wide, Kind.ADD), parts[1:])], like, **settings)


def round_apart(node: Node[Compute]) -> Replacement | None:
    """For an NPU whose 8-bit convolutions only round twice."""
    op, weights = node.op, node.op.weights
    if weights is None or op.rounding is not Rounding.NATURAL or node.input.dtype.size_bytes > 1:
        return None
    if weights.shifts.max() <= _FIRST_ROUNDING_BITS:
        return [node.with_op(replace(op, rounding=Rounding.DOUBLE))]
    return rescaled_apart(node, weights)


def rescaled_apart(node: Node[Compute], weights: Weights) -> Replacement:
    """The layer gives its 32-bit sums. The multiplier of an average has 32 bits, and keeps its results when halved."""
    build, op = Builder(node), node.op
    unscaled = replace(Weights.scaled_alike(weights.values, bias=weights.bias), computed=weights.computed)
    summing = {"weights": unscaled, "window": op.window, "input_zero_points": op.input_zero_points}
    sums = build.compute(op.kind, node.inputs, DType.INT32, node.output.shape, **summing)
    long = weights.multipliers >> 31
    scales = list(map(Scale, (weights.multipliers + long >> long).tolist(), (weights.shifts - long).tolist()))
    stage = {"output_zero_point": op.output_zero_point, "element": op.element, "activation": op.activation}
    return build.finish(scale_channels(build, sums, scales, node.output, op.rounding, **stage))
