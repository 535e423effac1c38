"""The rules for the primitives, which every other rule ends in. A family adds its own limits and rewrites."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from compiler.ir.builder import Builder, whole_range
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import MAX_MAP_SIZE, Axis, Kind, Scale, Weights, Window
from compiler.ir.primitives import Assemble, Bitcast, Compute, Select, Store
from compiler.ir.tensors import DType
from compiler.lowering.rule import Limit, Rewrite, Rule
from compiler.lowering.rules.limits import NOT_EMPTY, WindowLimits, at_most, first
from compiler.lowering.rules.windows import (
    dilate_with_zeros,
    drop_idle_steps,
    drop_idle_taps,
    paddings,
    stride_by_view,
    unfold_windows,
)
from compiler.support.quick_classes import replace


def keep_pool_type(limits: WindowLimits, node: Node[Compute]) -> Replacement | None:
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
    if y.span <= limits.conv_height and y.span * x.span <= limits.conv_area:
        ones = Weights.scaled_alike(np.ones((shape[-1], y.taps, x.taps, 1), np.int16), op.scale)
        summing = replace(op, kind=Kind.DEPTHWISE, weights=ones, scale=Scale())
        return build.finish(build.add(summing, [data], node.output, shape))
    words = build.rescale(data, Scale(), DType.INT16, input_zero_points=op.input_zero_points)
    return build.finish(build.add(replace(op, input_zero_points=(0,)), [words], node.output, shape))


def _axes(node: Node[Compute]) -> tuple[Axis, Axis]:
    return node.op.window.y, node.op.window.x


def _padded_average(node: Node[Compute]) -> int:
    is_padded_average = node.op.kind is Kind.AVERAGE_POOL and any(paddings(node))
    return max(axis.span for axis in _axes(node)) if is_padded_average else 0


def _map_size(node: Node[Compute]) -> int:
    """Only the sizes that packing cannot cut."""
    if node.op.is_per_element:
        return 0
    uncut = -2 if node.op.kind is Kind.MATMUL else -1 if node.op.window == Window() else 1
    return max(node.input.shape[uncut:] + node.output.shape[uncut:])


def _bad_scale(node: Node[Compute]) -> object:
    op = node.op
    scales = [op.scale, op.operand_scaling.a, op.operand_scaling.b or Scale()]
    if op.weights and op.weights.shifts.min() < 0:
        scales += map(Scale, op.weights.multipliers.tolist(), op.weights.shifts.tolist())
    return first(f"{multiplier * 2.0**-shift:g}" for multiplier, shift in scales if not 0 <= shift <= 63)


def _filter_sum(node: Node[Compute]) -> int:
    weights = node.op.weights
    return int(np.abs(weights.values).sum(axis=(1, 2, 3)).max()) if weights else 0


def bias_bits(node: Node[Compute]) -> int:
    bias = node.op.weights.bias if node.op.weights else np.zeros(1, np.int64)
    return max(int(bias.max()), ~int(bias.min())).bit_length() + 1


def primitive_rules(
    windows: WindowLimits, own_limits: Sequence[Limit], own_rewrites: Sequence[Rewrite] = ()
) -> tuple[Rule, ...]:
    reshaping = (keep_pool_type, stride_by_view, dilate_with_zeros, unfold_windows)
    rewrites: tuple[Rewrite, ...] = (
        drop_idle_taps,
        drop_idle_steps,
        *(partial(each, windows) for each in reshaping),
        *own_rewrites,
    )
    limits = (
        NOT_EMPTY,
        at_most("the stride", windows.stride, lambda node: max(axis.stride for axis in _axes(node))),
        at_most("the padding", windows.padding, lambda node: max(paddings(node))),
        at_most("the side of a padded average pool", 8, _padded_average),
        at_most("the height, width and depth under a kernel", MAX_MAP_SIZE, _map_size),
        Limit("a rescaling must need a right shift of 0 to 63 bits", _bad_scale),
        at_most("the sum of one filter's absolute weights", 127 * 65536, _filter_sum),
        *own_limits,
    )
    return (
        Rule(operators=(Compute,), names=(), rewrites=rewrites, final_limits=limits),
        Rule(operators=(Select, Assemble, Bitcast, Store), names=()),
    )
