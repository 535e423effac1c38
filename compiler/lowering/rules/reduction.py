"""Sums, means, extrema and their positions, along any axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Axis, Kind, Scale, Weights, Window
from compiler.ir.primitives import Bitcast
from compiler.ir.tensors import Dims, DType, Tensor
from compiler.lowering.numerics.scales import quantize_scale
from compiler.lowering.numerics.tables import segment_table
from compiler.lowering.packing.views import MAX_MAP_SIZE
from compiler.lowering.rule import Limit, Rule
from compiler.lowering.rules.channels import channel_maximum, extremum_by_halving
from compiler.lowering.rules.limits import NARROW, NOT_EMPTY, at_most, of_one_type, plain, typed
from compiler.lowering.rules.windows import MAX_CONV_AREA, MAX_POOL_AREA, MAX_POOL_HEIGHT

_INDEX_BITS = 7  # an int16 table's segments have this many
_FEWEST_COLUMNS = 8


def _count(node: Node[ops.Reduce]) -> int:
    return math.prod(node.input.shape[axis] for axis in node.op.axes)


def _reduces_channels(node: Node[ops.Reduce]) -> bool:
    return len(node.input.shape) - 1 in node.op.axes or not node.input.shape


def _along_channels(build: Builder, node: Node[ops.Reduce]) -> Tensor:
    """The input with all reduced axes joined as the last."""
    kept = [axis for axis in range(len(node.input.shape)) if axis not in node.op.axes]
    data = build.transpose(node.input, (*kept, *node.op.axes))
    return build.reshape(data, (*data.shape[: len(kept)], _count(node)))


def _along_width(build: Builder, node: Node[ops.Reduce]) -> Tensor:
    """The input as one image with all reduced axes joined as the width."""
    *others, channels = (axis for axis in range(len(node.input.shape)) if axis not in node.op.axes)
    data = build.transpose(node.input, (*others, *node.op.axes, channels))
    return build.reshape(data, (1, math.prod(data.shape[: len(others)]), _count(node), data.shape[-1]))


def _under_window(build: Builder, node: Node[ops.Reduce]) -> tuple[Tensor, Window, Dims]:
    """The input of a pool that does the reduction, its window, and the shape of its result."""
    data, axes = node.input, node.op.axes
    if len(data.shape) != 4 or not set(axes) <= {1, 2} or (1 in axes and data.shape[1] > MAX_POOL_HEIGHT):
        data, axes = _along_width(build, node), (2,)
    y, x = (Axis(data.shape[axis] if axis in axes else 1) for axis in (1, 2))
    return data, Window(y, x), tuple(1 if axis in axes else size for axis, size in enumerate(data.shape))


def _sum_scale(node: Node[ops.Reduce]) -> Scale:
    """For a mean, the reference divides the multiplier by the count and rounds it down."""
    multiplier, shift = quantize_scale(node.input.scale / node.output.scale)
    if isinstance(node.op, ops.Sum):
        return Scale(multiplier, shift)
    extra = min(_count(node).bit_length() - 1, 32, 62 - shift)
    return Scale((multiplier << extra) // _count(node), shift + extra)


def sum_in_two_stages(node: Node[ops.Mean | ops.Sum]) -> Replacement | None:
    """More than 65536 elements: depthwise filters of ones give exact 32-bit sums of parts, which are then added up."""
    count = _count(node)
    if count <= MAX_POOL_AREA:
        return None
    build = Builder(node)
    data = _along_channels(build, node) if _reduces_channels(node) else _along_width(build, node)
    depth = 1 if _reduces_channels(node) else data.shape[-1]
    taps = next(size for size in range(MAX_CONV_AREA, 0, -1) if count % size == 0)
    shape = (node.output.elements // depth, count // taps, taps, depth)
    weights = Weights.scaled_alike(np.ones((depth, 1, taps, 1), np.int16))
    settings = {"weights": weights, "window": Window(x=Axis(taps))}
    parts = build.compute(Kind.DEPTHWISE, [build.reshape(data, shape)], DType.INT32, (*shape[:2], 1, depth), **settings)
    parts = build.transpose(parts, (0, 2, 3, 1))
    return build.finish(
        build.compute(Kind.REDUCE_SUM, [parts], node.output, (*parts.shape[:3], 1), scale=_sum_scale(node))
    )


def sum_and_rescale(node: Node[ops.Mean | ops.Sum]) -> Replacement:
    """The reference rescales the exact sum once, and so do the NPU's reduce-sum and its unpadded average pool."""
    build, scale = Builder(node), _sum_scale(node)
    if _reduces_channels(node):
        data = _along_channels(build, node)
        return build.finish(build.compute(Kind.REDUCE_SUM, [data], node.output, (*data.shape[:-1], 1), scale=scale))
    data, window, shape = _under_window(build, node)
    return build.finish(build.compute(Kind.AVERAGE_POOL, [data], node.output, shape, window=window, scale=scale))


def maximum_by_pooling(node: Node[ops.ReduceMax]) -> Replacement | None:
    """A max pool whose window covers the axes."""
    if _count(node) > MAX_POOL_AREA:
        return None
    build = Builder(node)
    if _reduces_channels(node):
        return build.finish(channel_maximum(build, _along_channels(build, node)))
    data, window, shape = _under_window(build, node)
    if window == Window():
        return build.finish(data)
    return build.finish(build.compute_raw(Kind.MAX_POOL, [data], data, shape, window=window))


def extremum_of_halves(node: Node[ops.ReduceMax | ops.ReduceMin]) -> Replacement:
    """Each axis is halved until one element is left, by comparing one half with the other."""
    build, data = Builder(node), node.input
    for axis in node.op.axes:
        data = extremum_by_halving(build, data, axis, Kind.MAX if isinstance(node.op, ops.ReduceMax) else Kind.MIN)
    return build.finish(data)


def _as_indices(build: Builder, words: Tensor, minuend: int, output: Tensor) -> Tensor:
    """`minuend - words` in the output's type. The upper half of an int64 is zero."""
    indices = build.compute(Kind.SUB, [build.constant(minuend, DType.INT16), words], DType.INT32)
    if output.dtype is DType.INT32:
        return indices
    indices = build.reshape(indices, (*output.shape, 1))
    pairs = build.concat([indices, build.filled(0, indices, indices.shape)], -1)
    return build.add(Bitcast(), [pairs], output, output.shape)


def _largest_key(build: Builder, keys: Tensor) -> Tensor:
    """Seen as two pixels, the halves of a pixel are read by a pool in long bursts; MAX would need short ones."""
    while len(keys.shape) == 4 and keys.shape[3] % 2 == 0 and _FEWEST_COLUMNS <= keys.shape[2] <= MAX_MAP_SIZE // 2:
        batch, height, width, depth = keys.shape
        halves, shape = build.reshape(keys, (batch, height, 2 * width, depth // 2)), (batch, height, width, depth // 2)
        keys = build.compute_raw(Kind.MAX_POOL, [halves], keys, shape, window=Window(x=Axis(2, 2)))
    return channel_maximum(build, keys)


def argmax_by_keys(node: Node[ops.ArgMax | ops.ArgMin]) -> Replacement | None:
    """Up to 128 channels of 8 bits: a 16-bit key holds the value above the reversed index, so the largest key is the
    first of the largest values. A table then keeps the index alone.
    """
    count = _count(node)
    if count > 1 << _INDEX_BITS or node.input.dtype is DType.INT16 or not _reduces_channels(node):
        return None
    build, top = Builder(node), (1 << _INDEX_BITS) - 1
    weight = (1 << _INDEX_BITS) * (1 if isinstance(node.op, ops.ArgMax) else -1)
    weights = Weights.scaled_alike(np.full((count, 1, 1, 1), weight, np.int16), bias=top - np.arange(count))
    keys = build.compute(Kind.DEPTHWISE, [node.input], DType.INT16, weights=weights, input_zero_points=(0,))
    low_bits = segment_table(np.zeros(512, np.int64), np.full(512, 1 << _INDEX_BITS))
    reversed_indices = build.look_up(_largest_key(build, keys), low_bits, DType.INT16)
    return build.finish(_as_indices(build, reversed_indices, top, node.output))


def argmax_by_distances(node: Node[ops.ArgMax | ops.ArgMin]) -> Replacement:
    """An element's distance below the extremum, times the count, plus its reversed index, is negative unless it is an
    extremum; so the largest such number is the reversed index of the first one.
    """
    build, count, is_max = Builder(node), _count(node), isinstance(node.op, ops.ArgMax)
    data = _along_channels(build, node) if _reduces_channels(node) else _along_width(build, node)
    axis = -1 if _reduces_channels(node) else -2

    def largest(values: Tensor) -> Tensor:
        if axis == -1:
            return channel_maximum(build, values)
        shape = (*values.shape[:2], 1, values.shape[3])
        return build.compute_raw(Kind.MAX_POOL, [values], values, shape, window=Window(x=Axis(count)))

    operands = [data, largest(data)] if is_max else [extremum_by_halving(build, data, axis, Kind.MIN), data]
    distances = build.compute(Kind.SUB, operands, DType.INT16, input_zero_points=(0, 0), scale=Scale(count))
    reversed_indices = np.arange(count)[::-1].reshape(-1, *(1,) * (-1 - axis))
    keys = build.compute(Kind.ADD, [distances, build.constant(reversed_indices, DType.INT16)], DType.INT16)
    return build.finish(_as_indices(build, largest(keys), count - 1, node.output))


def _overflowing_count(node: Node[Any]) -> int | None:
    most = 2**16 if node.input.dtype is DType.INT16 else 2**23
    return _count(node) if _count(node) > most else None


_EXTREMA = (typed(NARROW), of_one_type(), NOT_EMPTY)

RULES = (
    Rule(
        operators=(ops.Mean, ops.Sum),
        names=("MEAN", "SUM"),
        limits=(
            *plain(),
            NOT_EMPTY,
            Limit("a sum may have 8388608 terms of 8 bits, or 65536 of 16", _overflowing_count),
        ),
        rewrites=(sum_in_two_stages, sum_and_rescale),
    ),
    Rule(
        operators=(ops.ReduceMax,),
        names=("REDUCE_MAX",),
        limits=_EXTREMA,
        rewrites=(maximum_by_pooling, extremum_of_halves),
    ),
    Rule(operators=(ops.ReduceMin,), names=("REDUCE_MIN",), limits=_EXTREMA, rewrites=(extremum_of_halves,)),
    Rule(
        operators=(ops.ArgMax, ops.ArgMin),
        names=("ARG_MAX", "ARG_MIN"),
        limits=(
            typed(NARROW, "the input", lambda node: node.inputs),
            typed((DType.INT32, DType.INT64), "the output", lambda node: node.outputs),
            NOT_EMPTY,
            at_most("the length of the axis", 32768, _count),
        ),
        rewrites=(argmax_by_keys, argmax_by_distances),
    ),
)
