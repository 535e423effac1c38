"""The limits of one NPU operation. Every other rule ends in operations that must keep them."""

from __future__ import annotations

from functools import partial

import numpy as np

from compiler.ir.graph import Node
from compiler.ir.passes import MAX_MAP_SIZE, Axis, Kind, Scale, Window
from compiler.ir.primitives import Assemble, Bitcast, Compute, Select, Store
from compiler.lowering.rule import Limit, Rewrite, Rule
from compiler.lowering.rules.limits import NOT_EMPTY, WindowLimits, at_most, first
from compiler.lowering.rules.windows import dilate_with_zeros, drop_idle_steps, paddings, stride_by_view, unfold_windows
from compiler.npu.u55_u65.rules.pooling import keep_pool_type

WINDOWS = WindowLimits(
    stride=3, dilation=2, padding=127, conv_height=64, conv_area=4096, pool_height=256, pool_area=65536
)
_WINDOW_REWRITES: tuple[Rewrite, ...] = (
    drop_idle_steps,
    *(partial(rewrite, WINDOWS) for rewrite in (keep_pool_type, stride_by_view, dilate_with_zeros, unfold_windows)),
)


def _axes(node: Node[Compute]) -> tuple[Axis, Axis]:
    return node.op.window.y, node.op.window.x


def _kernel_limit(what: str, weighted: bool, most_height: int, most_area: int) -> Limit:
    def offence(node: Node[Compute]) -> str | None:
        y, x = _axes(node)
        too_large = y.span > most_height or y.span * x.span > most_area
        return f"{y.span}x{x.span}" if too_large and bool(node.op.weights) == weighted else None

    return Limit(f"{what} must be at most {most_height} high and {most_area} in area", offence)


def _padded_average(node: Node[Compute]) -> int:
    is_padded_average = node.op.kind is Kind.AVERAGE_POOL and any(paddings(node))
    return max(axis.span for axis in _axes(node)) if is_padded_average else 0


def _map_size(node: Node[Compute]) -> int:
    """Only the sizes that packing cannot cut."""
    if node.op.is_per_element:
        return 0
    uncut = -1 if node.op.window == Window() else 1
    return max(node.input.shape[uncut:] + node.output.shape[uncut:])


def _bad_scale(node: Node[Compute]) -> object:
    op = node.op
    scales = [op.scale, op.operand_scaling.a]
    if op.weights and op.weights.shifts.min() < 0:
        scales += map(Scale, op.weights.multipliers.tolist(), op.weights.shifts.tolist())
    return first(f"{multiplier * 2.0**-shift:g}" for multiplier, shift in scales if not 0 <= shift <= 63)


def _filter_sum(node: Node[Compute]) -> int:
    weights = node.op.weights
    return int(np.abs(weights.values).sum(axis=(1, 2, 3)).max()) if weights else 0


def _bias_bits(node: Node[Compute]) -> int:
    bias = node.op.weights.bias if node.op.weights else np.zeros(1, np.int64)
    return max(int(bias.max()), ~int(bias.min())).bit_length() + 1


LIMITS = (
    NOT_EMPTY,
    at_most("the stride", WINDOWS.stride, lambda node: max(axis.stride for axis in _axes(node))),
    at_most("the padding", WINDOWS.padding, lambda node: max(paddings(node))),
    _kernel_limit("a dilated kernel", True, WINDOWS.conv_height, WINDOWS.conv_area),
    _kernel_limit("a pooling window", False, WINDOWS.pool_height, WINDOWS.pool_area),
    at_most("the side of a padded average pool", 8, _padded_average),
    at_most("the height, width and depth under a kernel", MAX_MAP_SIZE, _map_size),
    Limit("a rescaling must need a right shift of 0 to 63 bits", _bad_scale),
    at_most("the sum of one filter's absolute weights", 127 * 65536, _filter_sum),
    at_most("the width of a bias in bits", 40, _bias_bits),
)

RULES = (
    Rule(operators=(Compute,), names=(), rewrites=_WINDOW_REWRITES, final_limits=LIMITS),
    Rule(operators=(Select, Assemble, Bitcast, Store), names=()),
)
