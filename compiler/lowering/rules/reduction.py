"""Sums, means, extrema and their positions, along any axes."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder, whole_range
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Axis, Kind, Scale, Weights, Window
from compiler.ir.primitives import Bitcast
from compiler.ir.scaled import Requantisation, ScaledSum
from compiler.ir.tensors import Dims, DType, Tensor
from compiler.lowering.numerics.scales import quantize_scale
from compiler.lowering.rule import Limit, Rule
from compiler.lowering.rules.channels import channel_maximum, extremum_by_halving
from compiler.lowering.rules.limits import NARROW, NOT_EMPTY, WindowLimits, at_most, of_one_type, plain, typed


def reduced_count(node: Node[ops.Reduce]) -> int:
    return math.prod(node.input.shape[axis] for axis in node.op.axes)


def reduces_channels(node: Node[ops.Reduce]) -> bool:
    return len(node.input.shape) - 1 in node.op.axes or not node.input.shape


def along_channels(build: Builder, node: Node[ops.Reduce]) -> Tensor:
    """The input with all reduced axes joined as the last."""
    kept = [axis for axis in range(len(node.input.shape)) if axis not in node.op.axes]
    data = build.transpose(node.input, (*kept, *node.op.axes))
    return build.reshape(data, (*data.shape[: len(kept)], reduced_count(node)))


def along_width(build: Builder, node: Node[ops.Reduce]) -> Tensor:
    """The input as one image with all reduced axes joined as the width."""
    *others, channels = (axis for axis in range(len(node.input.shape)) if axis not in node.op.axes)
    data = build.transpose(node.input, (*others, *node.op.axes, channels))
    return build.reshape(data, (1, math.prod(data.shape[: len(others)]), reduced_count(node), data.shape[-1]))


def under_window(limits: WindowLimits, build: Builder, node: Node[ops.Reduce]) -> tuple[Tensor, Window, Dims]:
    """The input of a pool that does the reduction, its window, and the shape of its result."""
    data, axes = node.input, node.op.axes
    if len(data.shape) != 4 or not set(axes) <= {1, 2} or (1 in axes and data.shape[1] > limits.pool_height):
        data, axes = along_width(build, node), (2,)
    y, x = (Axis(data.shape[axis] if axis in axes else 1) for axis in (1, 2))
    return data, Window(y, x), tuple(1 if axis in axes else size for axis, size in enumerate(data.shape))


def _sum_scale(node: Node[ops.Reduce]) -> Scale:
    """For a mean, the reference divides the multiplier by the count and rounds it down."""
    multiplier, shift = quantize_scale(node.input.scale / node.output.scale)
    if isinstance(node.op, ops.Sum):
        return Scale(multiplier, shift)
    extra = min(reduced_count(node).bit_length() - 1, 32, 62 - shift)
    return Scale((multiplier << extra) // reduced_count(node), shift + extra)


def scale_sum(node: Node[ops.Mean | ops.Sum]) -> Replacement:
    """The scales, and a mean's count, become the reference's multiplier."""
    requantisation = Requantisation(
        input_zero_points=(node.input.zero_point,),
        output_zero_point=node.output.zero_point,
        activation=whole_range(node.output.dtype.element),
    )
    return [node.with_op(ScaledSum(node.op.axes, _sum_scale(node), requantisation))]


def sum_in_two_stages(limits: WindowLimits, node: Node[ScaledSum]) -> Replacement | None:
    """Beyond a pool's window, depthwise filters of ones give exact 32-bit sums of parts, which are then added up."""
    count = reduced_count(node)
    if count <= limits.pool_area:
        return None
    build = Builder(node)
    data = along_channels(build, node) if reduces_channels(node) else along_width(build, node)
    depth = 1 if reduces_channels(node) else data.shape[-1]
    taps = next(size for size in range(limits.conv_area, 0, -1) if count % size == 0)
    shape = (node.output.elements // depth, count // taps, taps, depth)
    weights = Weights.scaled_alike(np.ones((depth, 1, taps, 1), np.int16))
    settings = {
        "weights": weights,
        "window": Window(x=Axis(taps)),
        "input_zero_points": node.op.requantisation.input_zero_points,
    }
    parts = build.compute(Kind.DEPTHWISE, [build.reshape(data, shape)], DType.INT32, (*shape[:2], 1, depth), **settings)
    parts = build.transpose(parts, (0, 2, 3, 1))
    last = node.op.requantisation.settings | {"input_zero_points": (0,), "scale": node.op.scale}
    return build.finish(build.compute(Kind.REDUCE_SUM, [parts], node.output, (*parts.shape[:3], 1), **last))


def sum_and_rescale(limits: WindowLimits, node: Node[ScaledSum]) -> Replacement:
    """The reference rescales the exact sum once, and so do the NPU's reduce-sum and its unpadded average pool."""
    build, settings = Builder(node), node.op.requantisation.settings | {"scale": node.op.scale}
    if reduces_channels(node):
        data = along_channels(build, node)
        return build.finish(build.compute(Kind.REDUCE_SUM, [data], node.output, (*data.shape[:-1], 1), **settings))
    data, window, shape = under_window(limits, build, node)
    return build.finish(build.compute(Kind.AVERAGE_POOL, [data], node.output, shape, window=window, **settings))


def maximum_by_pooling(limits: WindowLimits, node: Node[ops.ReduceMax]) -> Replacement | None:
    """A max pool whose window covers the axes."""
    if reduced_count(node) > limits.pool_area:
        return None
    build = Builder(node)
    if reduces_channels(node):
        return build.finish(channel_maximum(build, along_channels(build, node)))
    data, window, shape = under_window(limits, build, node)
    if window == Window():
        return build.finish(data)
    return build.finish(build.compute_raw(Kind.MAX_POOL, [data], data, shape, window=window))


def extremum_of_halves(node: Node[ops.ReduceMax | ops.ReduceMin]) -> Replacement:
    """Each axis is halved until one element is left, by comparing one half with the other."""
    build, data = Builder(node), node.input
    for axis in node.op.axes:
        data = extremum_by_halving(build, data, axis, Kind.MAX if isinstance(node.op, ops.ReduceMax) else Kind.MIN)
    return build.finish(data)


def as_indices(build: Builder, words: Tensor, minuend: int, output: Tensor) -> Tensor:
    """`minuend - words` in the output's type. The upper half of an int64 is zero."""
    indices = build.compute(Kind.SUB, [build.constant(minuend, DType.INT16), words], DType.INT32)
    if output.dtype is DType.INT32:
        return indices
    indices = build.reshape(indices, (*output.shape, 1))
    pairs = build.concat([indices, build.filled(0, indices, indices.shape)], -1)
    return build.add(Bitcast(), [pairs], output, output.shape)


def argmax_by_distances(node: Node[ops.ArgMax | ops.ArgMin]) -> Replacement:
    """An element's distance below the extremum, times the count, plus its reversed index, is negative unless it is an
    extremum; so the largest such number is the reversed index of the first one.
    """
    build, count, is_max = Builder(node), reduced_count(node), isinstance(node.op, ops.ArgMax)
    data = along_channels(build, node) if reduces_channels(node) else along_width(build, node)
    axis = -1 if reduces_channels(node) else -2

    def largest(values: Tensor) -> Tensor:
        if axis == -1:
            return channel_maximum(build, values)
        shape = (*values.shape[:2], 1, values.shape[3])
        return build.compute_raw(Kind.MAX_POOL, [values], values, shape, window=Window(x=Axis(count)))

    operands = [data, largest(data)] if is_max else [extremum_by_halving(build, data, axis, Kind.MIN), data]
    distances = build.compute(Kind.SUB, operands, DType.INT16, input_zero_points=(0, 0), scale=Scale(count))
    reversed_indices = np.arange(count)[::-1].reshape(-1, *(1,) * (-1 - axis))
    keys = build.compute(Kind.ADD, [distances, build.constant(reversed_indices, DType.INT16)], DType.INT16)
    return build.finish(as_indices(build, largest(keys), count - 1, node.output))


def _overflowing_count(node: Node[Any]) -> int | None:
    most = 2**16 if node.input.dtype is DType.INT16 else 2**23
    return reduced_count(node) if reduced_count(node) > most else None


_EXTREMA = (typed(NARROW), of_one_type(), NOT_EMPTY)


def rules(limits: WindowLimits) -> tuple[Rule, ...]:
    return (
        Rule(
            operators=(ops.Mean, ops.Sum),
            names=("MEAN", "SUM"),
            limits=(*plain(), NOT_EMPTY),
            rewrites=(scale_sum,),
            becomes=ScaledSum,
        ),
        Rule(
            operators=(ScaledSum,),
            names=(),
            limits=(Limit("a sum may have 8388608 terms of 8 bits, or 65536 of 16", _overflowing_count),),
            rewrites=(partial(sum_in_two_stages, limits), partial(sum_and_rescale, limits)),
        ),
        Rule(
            operators=(ops.ReduceMax,),
            names=("REDUCE_MAX",),
            limits=_EXTREMA,
            rewrites=(partial(maximum_by_pooling, limits), extremum_of_halves),
        ),
        Rule(operators=(ops.ReduceMin,), names=("REDUCE_MIN",), limits=_EXTREMA, rewrites=(extremum_of_halves,)),
        Rule(
            operators=(ops.ArgMax, ops.ArgMin),
            names=("ARG_MAX", "ARG_MIN"),
            limits=(
                typed(NARROW, "the input", lambda node: node.inputs),
                typed((DType.INT32, DType.INT64), "the output", lambda node: node.outputs),
                NOT_EMPTY,
                at_most("the length of the axis", 32768, reduced_count),
            ),
            rewrites=(argmax_by_distances,),
        ),
    )
