"""Minima, and the positions of extrema, by the pools that this family adds."""

from __future__ import annotations

import math

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import MAX_MAP_SIZE, Axis, Kind, Window
from compiler.ir.tensors import DType
from compiler.lowering.rules.channels import FEW_PIXELS, extremum_by_halving, halve_on_bricks
from compiler.lowering.rules.reduction import (
    along_width,
    extremum_of_halves,
    reduced_count,
    reduces_channels,
    under_window,
)
from compiler.npu.u85.rules.operations import WINDOWS

_FEWEST_LANES = 4  # with fewer columns, a transposed copy costs more than it saves


def wide_extremum(node: Node[ops.ReduceMax | ops.ReduceMin]) -> Replacement | None:
    """Each axis of int32 is halved until one element is left."""
    return extremum_of_halves(node) if node.input.dtype is DType.INT32 else None


def halve_between_bricks(node: Node[ops.ReduceMax]) -> Replacement | None:
    """The largest channel of many pixels is found by halving. Halves start on bricks, so the data may lie in those.

    The last half of an image is written transposed, and one pool finishes it.
    """
    data, build = node.input, Builder(node)
    if node.op.axes != (len(data.shape) - 1,) or node.output.elements <= FEW_PIXELS:
        return None
    data = halve_on_bricks(build, data, 1)
    if len(data.shape) == 4 and min(data.shape[2:]) >= _FEWEST_LANES:
        batch, height, width, depth = data.shape
        turned, window = build.transpose(data, (0, 1, 3, 2)), Window(x=Axis(depth))
        return build.finish(build.compute_raw(Kind.MAX_POOL, [turned], data, (batch, height, 1, width), window=window))
    return build.finish(extremum_by_halving(build, data, -1, Kind.MAX))


def minimum_by_pooling(node: Node[ops.ReduceMin]) -> Replacement | None:
    """A min pool whose window covers the axes, unless the channels are among them."""
    if reduces_channels(node) or not 1 < reduced_count(node) <= WINDOWS.pool_area:
        return None
    build = Builder(node)
    data, window, shape = under_window(WINDOWS, build, node)
    return build.finish(build.compute_raw(Kind.MIN_POOL, [data], data, shape, window=window))


def native_argmax(node: Node[ops.ArgMax | ops.ArgMin]) -> Replacement | None:
    """A pool searches along the width. Channels are first exchanged with the columns, which then fill its lanes.

    The first smallest element is the first largest of the mirrored values.
    """
    build, count, shape = Builder(node), reduced_count(node), node.input.shape
    if reduces_channels(node):
        lanes = math.prod(shape[-2:-1])
        lanes = lanes if _FEWEST_LANES <= lanes <= MAX_MAP_SIZE else 1
        data = build.reshape(node.input, (1, node.output.elements // lanes, lanes, count))
        data = build.transpose(data, (0, 1, 3, 2))
    else:
        data = along_width(build, node)
    if max(data.shape) > MAX_MAP_SIZE:
        return None
    if isinstance(node.op, ops.ArgMin):
        element = data.dtype.element
        data = build.compute_raw(Kind.SUB, [build.constant(element.lowest + element.highest, data.dtype), data], data)
    settings = {"window": Window(x=Axis(count)), "input_zero_points": (0,)}
    places = build.compute(Kind.ARG_MAX, [data], node.output.dtype, (*data.shape[:2], 1, data.shape[3]), **settings)
    return build.finish(places)
