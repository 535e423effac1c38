"""Convolutions and fully connected layers."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder, changed
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import MAX_MAP_SIZE, Axis, Kind, Rounding, Upscale, Weights, Window
from compiler.ir.primitives import Place
from compiler.ir.scaled import (
    Requantisation,
    ScaledConv,
    ScaledDepthwiseConv,
    ScaledFullyConnected,
    ScaledLayer,
    ScaledMatMul,
    ScaledTransposeConv,
)
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics.scales import activation_of, quantize_scale, quantize_scales, shorten_scales
from compiler.lowering.rule import Limit, Rule
from compiler.lowering.rules.limits import EIGHT_BIT, NARROW, at_most, constant, data_tensors, first, quantised, typed
from compiler.support.arithmetic import ceil_div
from compiler.support.quick_classes import dataclass, replace

_CHANNELS_PER_SLICE = 16  # the fewest input channels that keep the MAC array busy
_MOST_PHASES = 4096  # each takes operations of its own
_SCALED: dict[type[ops.Operator], type[ScaledLayer]] = {
    ops.Conv: ScaledConv,
    ops.DepthwiseConv: ScaledDepthwiseConv,
    ops.FullyConnected: ScaledFullyConnected,
    ops.TransposeConv: ScaledTransposeConv,
}


def _filter_axis(node: Node[Any]) -> int:
    return 3 if isinstance(node.op, ops.DepthwiseConv) else 0


def _has_wide_accumulator(node: Node[Any]) -> bool:
    """Whether the reference sums in 64 bits, and then rounds once with a shorter multiplier."""
    return node.input.dtype is DType.INT16 and all(bias.dtype is DType.INT64 for bias in node.inputs[2:])


def _rounding(node: Node[Any]) -> Rounding:
    """Only LiteRT has uint8 kernels, and its fully connected one rounds once."""
    is_uint8_layer = isinstance(node.op, ops.FullyConnected) and node.input.dtype is DType.UINT8
    return Rounding.NATURAL if is_uint8_layer or _has_wide_accumulator(node) else Rounding.DOUBLE


def layer_weights(node: Node[Any]) -> Weights:
    """As [output channel, y, x, input channel]."""
    data, filters, *bias = node.inputs
    assert filters.quantization is not None
    values = filters.values.astype(np.int16)
    if isinstance(node.op, ops.DepthwiseConv):
        values = values.transpose(3, 1, 2, 0)
    elif isinstance(node.op, ops.FullyConnected):
        values = values[:, None, None, :]
    values = np.ascontiguousarray(values - np.array(filters.quantization.zero_points, np.int16).reshape(-1, 1, 1, 1))
    products = np.array(filters.quantization.scales) * data.scale
    scales = quantize_scales(np.broadcast_to(products / node.output.scale, len(values)))
    biases = bias[0].values.astype(np.int64).ravel() if bias else np.zeros(len(values), np.int64)
    return Weights(values, biases, *(shorten_scales(*scales) if _has_wide_accumulator(node) else scales))


def scale_layer(node: Node[Any]) -> Replacement:
    """The scales become the reference's multiplier and shift for each output channel."""
    window = Window() if isinstance(node.op, ops.FullyConnected) else node.op.window
    requantisation = Requantisation(
        input_zero_points=(node.input.zero_point,),
        output_zero_point=node.output.zero_point,
        activation=activation_of(node.op.bounds, node.output),
        rounding=_rounding(node),
    )
    op = _SCALED[type(node.op)](window, layer_weights(node), requantisation)
    return [replace(node, op=op, inputs=(node.input,))]


def multiply_by_computed_weights(node: Node[ops.FullyConnected]) -> Replacement | None:
    """With weights that another operator computes, it is a product of matrices, and runs as `BATCH_MATMUL` does."""
    data, filters, *bias = node.inputs
    if filters.is_constant:
        return None
    requantisation = Requantisation(
        input_zero_points=(data.zero_point, filters.zero_point),
        output_zero_point=node.output.zero_point,
        activation=activation_of(node.op.bounds, node.output),
    )
    biases = tuple(bias[0].values.ravel().tolist()) if bias and bias[0].values.any() else ()
    op = ScaledMatMul(
        False, True, quantize_scale(filters.scale * data.scale / node.output.scale), requantisation, biases
    )
    build, (columns, terms) = Builder(node), filters.shape
    rows = data.elements // terms
    return build.finish(build.add(op, [build.reshape(data, (rows, terms)), filters], node.output, (rows, columns)))


def _convolve(
    build: Builder,
    node: Node[ScaledLayer],
    kind: Kind,
    data: Tensor,
    weights: Weights,
    window: Window,
    pixels: tuple[int, ...],
) -> Tensor:
    return build.compute(
        kind,
        [data],
        node.output,
        (*pixels, len(weights.values)),
        weights=weights,
        window=window,
        **node.op.requantisation.settings,
    )


def native_depthwise(node: Node[ScaledDepthwiseConv]) -> Replacement | None:
    """With one filter for each channel, it is one operation."""
    if node.input.shape[3] != node.output.shape[3]:
        return None
    build, pixels = Builder(node), node.output.shape[:3]
    return build.finish(_convolve(build, node, Kind.DEPTHWISE, node.input, node.op.weights, node.op.window, pixels))


def convolve_by_groups(node: Node[ScaledConv | ScaledDepthwiseConv]) -> Replacement:
    """Each group is a convolution of a slice of the channels, and a depth multiplier makes each channel a group.

    Thin groups share an operation, with zero weights between them.
    """
    build, weights = Builder(node), node.op.weights
    depth = weights.values.shape[3]
    groups = node.input.shape[3] // depth
    filters = len(weights.values) // groups
    bundle = max(_CHANNELS_PER_SLICE // depth, 1)
    parts = []
    for start in range(0, groups, bundle):
        count = min(bundle, groups - start)
        own = slice(start * filters, (start + count) * filters)
        values = weights.values[own]
        if count > 1:
            mask = np.eye(count, dtype=np.int16).repeat(filters, 0).repeat(depth, 1)
            values = np.tile(values, count) * mask[:, None, None, :]
        part = Weights(values, weights.bias[own], weights.multipliers[own], weights.shifts[own])
        data = build.slice(node.input, 3, start * depth, count * depth)
        parts.append(_convolve(build, node, Kind.CONV, data, part, node.op.window, node.output.shape[:3]))
    return build.finish(build.concat(parts, 3))


def fold_long_rows(node: Node[ScaledFullyConnected]) -> Replacement | None:
    """A row of more inputs than a map has channels is several pixels under one wide kernel."""
    depth = node.op.weights.values.shape[3]
    if depth <= MAX_MAP_SIZE:
        return None
    taps = next(count for count in range(ceil_div(depth, MAX_MAP_SIZE), depth + 1) if depth % count == 0)
    build, weights, rows = Builder(node), node.op.weights, node.input.elements // depth
    weights = replace(weights, values=weights.values.reshape(-1, 1, taps, depth // taps))
    data = build.reshape(node.input, (1, rows, taps, depth // taps))
    return build.finish(_convolve(build, node, Kind.CONV, data, weights, Window(x=Axis(taps)), (1, rows, 1)))


def fully_connected_as_conv(node: Node[ScaledFullyConnected]) -> Replacement:
    """A 1x1 convolution, with a pixel for each row of the batch."""
    build, depth = Builder(node), node.op.weights.values.shape[3]
    pixels = node.input.shape[:-1] if node.input.shape[-1:] == (depth,) else node.output.shape[:-1]
    data = build.reshape(node.input, (*pixels, depth))
    return build.finish(_convolve(build, node, Kind.CONV, data, node.op.weights, Window(), pixels))


def transpose_by_upscaling(node: Node[ScaledTransposeConv]) -> Replacement | None:
    """With stride 2, the NPU spreads the input out with zeros itself, and convolves that with the flipped kernel."""
    axes = (node.op.window.y, node.op.window.x)
    sizes = zip(axes, node.input.shape[1:3], node.output.shape[1:3], strict=True)
    if any(axis.stride != 2 or axis.pad_before >= axis.taps for axis in axes):
        return None
    if any(count + axis.pad_before >= 2 * size + axis.taps for axis, size, count in sizes):
        return None
    build, weights = Builder(node), node.op.weights
    y, x = (Axis(axis.taps, pad_before=axis.taps - 1 - axis.pad_before) for axis in axes)
    weights = replace(weights, values=np.ascontiguousarray(weights.values[:, ::-1, ::-1]))
    window = Window(y, x, Upscale.ZEROS)
    return build.finish(_convolve(build, node, Kind.CONV, node.input, weights, window, node.output.shape[:3]))


def interleave_thin_phases(node: Node[ScaledTransposeConv]) -> Replacement | None:
    """With few channels, the outputs between two strides along a row are computed as further channels of one pixel."""
    shape, axes = node.output.shape, [node.op.window.y, node.op.window.x]
    along = 1 if shape[2] == 1 else 2
    axis, weights = axes[along - 1], node.op.weights
    if axis.stride == 1 or shape[along] % axis.stride or 2 * shape[3] > _CHANNELS_PER_SLICE:
        return None
    pad_before = ceil_div(axis.pad_before, axis.stride)
    zeros_before = pad_before * axis.stride - axis.pad_before
    taps = ceil_div(zeros_before + axis.taps, axis.stride)
    margins = [(0, 0)] * 4
    margins[along] = (zeros_before, taps * axis.stride - zeros_before - axis.taps)
    padded = np.pad(weights.values, margins)
    values = np.concatenate(
        [padded.take(range(at, taps * axis.stride, axis.stride), along) for at in range(axis.stride)]
    )
    merged = Weights(
        values, *(np.tile(each, axis.stride) for each in (weights.bias, weights.multipliers, weights.shifts))
    )
    axes[along - 1] = Axis(taps, pad_before=pad_before)
    build, op = Builder(node), replace(node.op, window=Window(axes[0], axes[1]), weights=merged)
    pixels = changed(shape, along, shape[along] // axis.stride)[:3]
    return build.finish(build.add(op, [node.input], node.output, (*pixels, len(values))))


@dataclass(frozen=True, slots=True)
class _Phase:
    """The outputs `start, start + stride, ...` along one axis of a transposed convolution."""

    start: int
    count: int
    taps: list[int]  # that reach them, flipped; empty where only the bias does
    first_input: int  # under the first tap of the first output; negative in the padding


def _phases(axis: Axis, size: int, total: int) -> list[_Phase]:
    phases = []
    for start in range(min(axis.stride, total)):
        last_input, first_tap = divmod(start + axis.pad_before, axis.stride)
        taps = list(range(first_tap, axis.taps, axis.stride))[::-1]
        first_input, count = last_input - len(taps) + 1, ceil_div(total - start, axis.stride)
        reached = max(min(count, size - first_input), 0) if taps else 0
        phases.append(_Phase(start, reached, taps, first_input))
        phases.append(_Phase(start + reached * axis.stride, count - reached, [], 0))
    return [phase for phase in phases if phase.count]


def transpose_by_phases(node: Node[ScaledTransposeConv]) -> Replacement:
    """Outputs a stride apart see the same taps: each such phase is a plain convolution, and they interleave."""
    build, weights, window = Builder(node), node.op.weights, node.op.window
    batch, height, width, _ = node.output.shape
    parts = []
    for y, x in itertools.product(
        _phases(window.y, node.input.shape[1], height), _phases(window.x, node.input.shape[2], width)
    ):
        pixels = (batch, y.count, x.count)
        if y.taps and x.taps:
            data, axes = node.input, []
            for position, phase in ((1, y), (2, x)):
                start = max(phase.first_input, 0)
                end = min(phase.first_input + phase.count + len(phase.taps) - 1, data.shape[position])
                data = build.slice(data, position, start, end - start)
                axes.append(Axis(len(phase.taps), pad_before=start - phase.first_input))
            values = np.ascontiguousarray(weights.values[:, y.taps][:, :, x.taps])
        else:
            data, axes = build.filled(node.input.zero_point, node.input, (*pixels, 1)), [Axis(), Axis()]
            values = np.zeros((len(weights.values), 1, 1, 1), np.int16)
        part = _convolve(
            build, node, Kind.CONV, data, replace(weights, values=values), Window(axes[0], axes[1]), pixels
        )
        parts.append((part, Place((0, y.start, x.start, 0), (1, window.y.stride, window.x.stride, 1))))
    return build.finish(build.assemble(parts, node.output.shape))


def _phase_count(node: Node[ScaledTransposeConv]) -> int:
    window, (height, width) = node.op.window, node.output.shape[1:3]
    return min(window.y.stride, height) * min(window.x.stride, width)


def _weight_scale_fault(node: Node[Any]) -> object:
    filters = node.inputs[1]
    if filters.quantization is None:
        return "without quantisation"
    scales, element = filters.quantization.scales, filters.dtype.element
    if len(scales) not in (1, filters.shape[_filter_axis(node)]):
        return f"{len(scales)} scales"
    zero_points = filters.quantization.zero_points
    return first(f"scale {scale}" for scale in scales if not 0 <= scale < math.inf) or first(
        f"zero point {value}" for value in zero_points if not element.lowest <= value <= element.highest
    )


def _computed_weights_fault(node: Node[ops.FullyConnected]) -> object:
    data, filters, *bias = node.inputs
    if filters.is_constant:
        return None
    wanted = (DType.INT8, DType.INT8, DType.INT8, DType.INT32)
    types = (
        tensor.dtype
        for tensor, dtype in zip((data, filters, node.output, *bias), wanted, strict=False)
        if tensor.dtype is not dtype
    )
    scales = len(filters.quantization.scales) if filters.quantization else 0
    return first(types) or (f"{scales} scales" if scales != 1 else None) or (None if filters.elements else "empty")


_DATA_LIMITS = (typed(NARROW, tensors=data_tensors), quantised(data_tensors))
_WEIGHT_LIMITS = (
    typed(EIGHT_BIT, "the weights", lambda node: node.inputs[1:2]),
    Limit("the weights must have one scale and zero point, or one for each output channel", _weight_scale_fault),
    typed((DType.INT32, DType.INT64), "the bias", lambda node: node.inputs[2:]),
)

_LIMITS = (*_DATA_LIMITS, constant("weights and bias", lambda node: node.inputs[1:]), *_WEIGHT_LIMITS)

_NAMES = {
    ops.Conv: "CONV_2D",
    ops.DepthwiseConv: "DEPTHWISE_CONV_2D",
    ops.TransposeConv: "TRANSPOSE_CONV",
}

RULES = (
    *(
        Rule(operators=(layer,), names=(name,), limits=_LIMITS, rewrites=(scale_layer,), becomes=_SCALED[layer])
        for layer, name in _NAMES.items()
    ),
    Rule(
        operators=(ops.FullyConnected,),
        names=("FULLY_CONNECTED",),
        limits=(
            *_DATA_LIMITS,
            constant("the bias", lambda node: node.inputs[2:]),
            *_WEIGHT_LIMITS,
            Limit(
                "computed weights must have one scale, and be int8 like the data and the output",
                _computed_weights_fault,
            ),
        ),
        rewrites=(multiply_by_computed_weights, scale_layer),
        becomes=ScaledFullyConnected,
    ),
    Rule(operators=(ScaledConv,), names=(), rewrites=(convolve_by_groups,)),
    Rule(operators=(ScaledDepthwiseConv,), names=(), rewrites=(native_depthwise, convolve_by_groups)),
    Rule(operators=(ScaledFullyConnected,), names=(), rewrites=(fold_long_rows, fully_connected_as_conv)),
    Rule(
        operators=(ScaledTransposeConv,),
        names=(),
        limits=(at_most("the product of the strides", _MOST_PHASES, _phase_count),),
        rewrites=(transpose_by_upscaling, interleave_thin_phases, transpose_by_phases),
    ),
)
