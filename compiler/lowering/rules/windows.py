"""Windows whose stride, dilation or size are beyond the hardware's."""

from __future__ import annotations

import numpy as np

from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.operators import Pad
from compiler.ir.passes import Axis, Kind, Upscale, Window
from compiler.ir.primitives import Compute, Select
from compiler.lowering.rules.limits import WindowLimits
from compiler.support.arithmetic import ceil_div
from compiler.support.quick_classes import replace


def paddings(node: Node[Compute]) -> tuple[int, int, int, int]:
    """Top, bottom, left and right."""
    window = node.op.window
    if window == Window() or window.resampling:
        return 0, 0, 0, 0
    factor = 1 if window.upscale is Upscale.NONE else 2
    bottom, right = (
        max(axis.overhang(count, size * factor), 0)
        for axis, size, count in zip((window.y, window.x), node.input.shape[1:3], node.output.shape[1:3], strict=True)
    )
    return window.y.pad_before, bottom, window.x.pad_before, right


def drop_idle_taps(node: Node[Compute]) -> Replacement | None:
    """On a map that is smaller than the kernel, the outer taps see only padding, and add nothing."""
    op = node.op
    if op.weights is None or op.window.upscale or not any(paddings(node)):
        return None
    sides = zip((op.window.y, op.window.x), node.input.shape[1:3], node.output.shape[1:3], strict=True)
    (y, rows), (x, columns) = (_live_taps(*side) for side in sides)
    if Window(y, x) == op.window:
        return None
    build, data = Builder(node), node.input
    if Window(y, x) == Window():
        data = build.slice(build.slice(data, 1, 0, node.output.shape[1]), 2, 0, node.output.shape[2])
    weights = replace(op.weights, values=np.ascontiguousarray(op.weights.values[:, rows, columns]))
    op = replace(op, window=Window(y, x), weights=weights)
    return build.finish(build.add(op, [data], node.output, node.output.shape))


def _live_taps(axis: Axis, size: int, count: int) -> tuple[Axis, slice]:
    first = max(ceil_div(axis.pad_before - (count - 1) * axis.stride, axis.dilation), 0)
    end = min(ceil_div(size + axis.pad_before, axis.dilation), axis.taps)
    live = axis._replace(taps=end - first, pad_before=axis.pad_before - first * axis.dilation)
    is_legal = first < end and 0 <= live.pad_before < live.span and live.overhang(count, size) < live.span
    return (live, slice(first, end)) if is_legal else (axis, slice(None))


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


def stride_by_view(limits: WindowLimits, node: Node[Compute]) -> Replacement | None:
    """A single tap with a long stride reads every n-th row or column, and so does a view."""
    for position, name in ((1, "y"), (2, "x")):
        axis: Axis = getattr(node.op.window, name)
        if axis.taps == 1 and axis.stride > limits.stride:
            build = Builder(node)
            data = build.slice(node.input, position, 0, node.output.shape[position], axis.stride)
            window = node.op.window
            op = replace(node.op, window=replace(window, y=Axis()) if name == "y" else replace(window, x=Axis()))
            return build.finish(build.add(op, [data], node.output, node.output.shape))
    return None


def dilate_with_zeros(limits: WindowLimits, node: Node[Compute]) -> Replacement | None:
    """A tap of weight zero adds nothing, so a larger kernel stands in for a dilation above 2."""
    op = node.op
    y, x = op.window.y, op.window.x
    fits = (
        y.span <= limits.conv_height and y.span * x.span <= limits.conv_area and max(paddings(node)) <= limits.padding
    )
    if op.weights is None or max(y.dilation, x.dilation) <= limits.dilation or not fits:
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


def unfold_windows(limits: WindowLimits, node: Node[Compute]) -> Replacement | None:
    """Any other stride, dilation or height: each window's elements are laid out in a row of their own first.

    The padding is written out, as the zero point for a convolution and as the lowest value for a max pool. An average
    leaves padding out of its divisor, which no value can imitate.
    """
    op, data = node.op, node.input
    y, x = op.window.y, op.window.x
    pads = paddings(node)
    most_height = limits.conv_height if op.weights else limits.pool_height
    steps_fit = max(y.stride, x.stride) <= limits.stride and max(y.dilation, x.dilation) <= limits.dilation
    size_fits = (
        y.span <= most_height
        and max(pads) <= limits.padding
        and not (op.weights and y.span * x.span > limits.conv_area)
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
