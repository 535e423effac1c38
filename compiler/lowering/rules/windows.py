"""Windows whose stride, dilation, size or types are beyond the hardware's."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from compiler.ir.builder import Builder, whole_range
from compiler.ir.graph import Node, Replacement
from compiler.ir.operators import Pad
from compiler.ir.passes import Axis, Kind, Scale, Upscale, Weights, Window
from compiler.ir.primitives import Compute, Select
from compiler.ir.tensors import DType

MAX_STRIDE = 3
MAX_DILATION = 2
MAX_PADDING = 127
MAX_CONV_HEIGHT, MAX_CONV_AREA = 64, 4096
MAX_POOL_HEIGHT, MAX_POOL_AREA = 256, 65536
MAX_PADDED_AVERAGE = 8


def paddings(node: Node[Compute]) -> tuple[int, int, int, int]:
    """Top, bottom, left and right."""
    window = node.op.window
    if window == Window():
        return 0, 0, 0, 0
    factor = 1 if window.upscale is Upscale.NONE else 2
    bottom, right = (
        max(axis.overhang(count, size * factor), 0)
        for axis, size, count in zip((window.y, window.x), node.input.shape[1:3], node.output.shape[1:3], strict=True)
    )
    return window.y.pad_before, bottom, window.x.pad_before, right


def drop_idle_steps(node: Node[Compute]) -> Replacement | None:
    """A window that never moves has no stride, and a single tap has no dilation."""
    window = node.op.window
    if window == Window():
        return None
    y, x = (
        axis._replace(stride=axis.stride if count > 1 else 1, dilation=axis.dilation if axis.taps > 1 else 1)
        for axis, count in zip((window.y, window.x), node.output.shape[1:3], strict=True)
    )
    if (y, x) == (window.y, window.x):
        return None
    build, data = Builder(node), node.input
    if Window(y, x, window.upscale) == Window():  # without a window, input and output must have the same pixels
        data = build.slice(build.slice(data, 1, 0, node.output.shape[1]), 2, 0, node.output.shape[2])
    op = replace(node.op, window=replace(window, y=y, x=x))
    return build.finish(build.add(op, [data], node.output, node.output.shape))


def stride_by_view(node: Node[Compute]) -> Replacement | None:
    """A single tap with a long stride reads every n-th row or column, and so does a view."""
    for position, name in ((1, "y"), (2, "x")):
        axis: Axis = getattr(node.op.window, name)
        if axis.taps == 1 and axis.stride > MAX_STRIDE:
            build = Builder(node)
            data = build.slice(node.input, position, 0, node.output.shape[position], axis.stride)
            window = node.op.window
            op = replace(node.op, window=replace(window, y=Axis()) if name == "y" else replace(window, x=Axis()))
            return build.finish(build.add(op, [data], node.output, node.output.shape))
    return None


def dilate_with_zeros(node: Node[Compute]) -> Replacement | None:
    """A tap of weight zero adds nothing, so a larger kernel stands in for a dilation above 2."""
    op = node.op
    y, x = op.window.y, op.window.x
    fits = y.span <= MAX_CONV_HEIGHT and y.span * x.span <= MAX_CONV_AREA and max(paddings(node)) <= MAX_PADDING
    if op.weights is None or max(y.dilation, x.dilation) <= MAX_DILATION or not fits:
        return None
    kept = [2 - axis.dilation % 2 for axis in (y, x)]
    gaps = [axis.dilation // dilation for axis, dilation in zip((y, x), kept, strict=True)]
    y, x = (
        axis._replace(taps=(axis.taps - 1) * gap + 1, dilation=dilation)
        for axis, gap, dilation in zip((y, x), gaps, kept, strict=True)
    )
    filters, _, _, depth = op.weights.values.shape
    values = np.zeros((filters, y.taps, x.taps, depth), np.int16)
    values[:, :: gaps[0], :: gaps[1]] = op.weights.values
    return [replace(node, op=replace(op, window=Window(y, x), weights=replace(op.weights, values=values)))]


def unfold_windows(node: Node[Compute]) -> Replacement | None:
    """Any other stride, dilation or height: each window's elements are laid out in a row of their own first.

    The padding is written out, as the zero point for a convolution and as the lowest value for a max pool. An average
    leaves padding out of its divisor, which no value can imitate.
    """
    op, data = node.op, node.input
    y, x = op.window.y, op.window.x
    pads = paddings(node)
    most_height = MAX_CONV_HEIGHT if op.weights else MAX_POOL_HEIGHT
    steps_fit = max(y.stride, x.stride) <= MAX_STRIDE and max(y.dilation, x.dilation) <= MAX_DILATION
    size_fits = (
        y.span <= most_height and max(pads) <= MAX_PADDING and not (op.weights and y.span * x.span > MAX_CONV_AREA)
    )
    is_unfolded = y == Axis() and x == Axis(x.taps) and node.output.shape[2:3] == (1,)
    if (steps_fit and size_fits) or is_unfolded or op.window.upscale or (op.kind is Kind.AVERAGE_POOL and any(pads)):
        return None
    build = Builder(node)
    batch, height, width, depth = data.shape
    if any(pads):
        fill = op.input_zero_points[0] if op.weights else data.dtype.element.lowest
        shape = (batch, height + sum(pads[:2]), width + sum(pads[2:]), depth)
        data = build.add(Pad((0, pads[0], pads[2], 0), fill), [data], data, shape)
    *pixels, filters = node.output.shape
    select = Select((0, 0, 0, 0), (0, 1, 2, 1, 2, 3), (1, y.stride, x.stride, y.dilation, x.dilation, 1))
    patches = build.add(select, [data], data, (*pixels, y.taps, x.taps, depth))
    taps = y.taps * x.taps
    if op.weights and op.kind is Kind.CONV:
        weights = replace(op.weights, values=op.weights.values.reshape(filters, 1, 1, -1))
        rows = build.reshape(patches, (*pixels, taps * depth))
        return build.finish(
            build.add(replace(op, window=Window(), weights=weights), [rows], node.output, node.output.shape)
        )
    if op.weights:
        op = replace(op, weights=replace(op.weights, values=op.weights.values.reshape(filters, 1, taps, 1)))
    count = node.output.elements // filters
    rows = build.reshape(patches, (1, count, taps, depth))
    return build.finish(build.add(replace(op, window=Window(x=Axis(taps))), [rows], node.output, (1, count, 1, depth)))


def keep_pool_type(node: Node[Compute]) -> Replacement | None:
    """A pool with a window must keep its type. A sum of bytes to another type is a depthwise filter of ones if that
    fits. Any other is pooled in 16 bits, and converted before or after.
    """
    op, data, shape = node.op, node.input, node.output.shape
    if op.kind is not Kind.AVERAGE_POOL or op.is_per_element or data.dtype.element is op.element or any(paddings(node)):
        return None
    build, y, x = Builder(node), op.window.y, op.window.x
    if data.dtype is DType.INT16:
        element = data.dtype.element
        pool = replace(op, output_zero_point=0, element=element, activation=whole_range(element))
        sums = build.add(pool, [data], DType.INT16, shape)
        convert = replace(op, input_zero_points=(0,), window=Window(), scale=Scale())
        return build.finish(build.add(convert, [sums], node.output, shape))
    if y.span <= MAX_CONV_HEIGHT and y.span * x.span <= MAX_CONV_AREA:
        ones = Weights.scaled_alike(np.ones((shape[-1], y.taps, x.taps, 1), np.int16), op.scale)
        summing = replace(op, kind=Kind.DEPTHWISE, weights=ones, scale=Scale())
        return build.finish(build.add(summing, [data], node.output, shape))
    words = build.rescale(data, Scale(), DType.INT16, input_zero_points=op.input_zero_points)
    return build.finish(build.add(replace(op, input_zero_points=(0,)), [words], node.output, shape))


WINDOW_REWRITES = (drop_idle_steps, keep_pool_type, stride_by_view, dilate_with_zeros, unfold_windows)
