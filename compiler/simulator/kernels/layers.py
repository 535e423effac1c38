"""Layers with int8 weights. Sums are made in float64, which holds them exactly and is quick."""

from __future__ import annotations

from itertools import product

import numpy as np

from compiler.formats.tflite.model import TensorType
from compiler.formats.tflite.option_schemas import Padding
from compiler.simulator.kernels.call import SIGNED_TYPES, Call
from compiler.simulator.kernels.fixed_point import times, wide_times
from compiler.simulator.memory import Array
from compiler.support.arithmetic import FloatArray, IntArray

_BAND_ELEMENTS = 1 << 16  # of the output, so that a large image needs little memory


def fully_connected(call: Call) -> Array | None:
    if not _has_integer_operands(call) or call.options["weights_format"]:
        return None
    data, weights = call[0], call[1]
    sums = dot_rows(data.centred, weights.values if len(weights.scales) > 1 else weights.centred)
    return _finished(call, sums, data.scale * weights.scales / call.output.scale)


def dot_rows(data: IntArray, weights: Array) -> IntArray:
    """`weights` has a row for each output."""
    rows = data.reshape(-1, weights.shape[1]).astype(np.float64)
    return np.asarray(rows @ weights.T.astype(np.float64), np.int64)


def convolution(call: Call) -> Array | None:
    return _convolved(call, depthwise=False) if _has_integer_operands(call) else None


def depthwise_convolution(call: Call) -> Array | None:
    return _convolved(call, depthwise=True) if _has_integer_operands(call) else None


def _has_integer_operands(call: Call) -> bool:
    is_signed = call[0].type in SIGNED_TYPES and call.output.type in SIGNED_TYPES
    return is_signed and call[1].type in (TensorType.INT8, TensorType.INT4)


def _convolved(call: Call, depthwise: bool) -> Array:
    weights, result = call[1].values.astype(np.float64), np.empty_like(call.output.values)
    factors = call[0].scale * call[1].scales / call.output.scale
    taps = _taps(call)
    band = max(1, _BAND_ELEMENTS // max(1, result[:, 0].size))
    for top in range(0, result.shape[1], band):
        sums = np.zeros(result[:, top : top + band].shape)
        for (y, x), pixels in taps.items():
            centred = np.subtract(pixels[:, top : top + band], call[0].zero_point, dtype=np.float64)
            sums += (_channel_products if depthwise else _group_products)(centred, weights[:, y, x])
        result[:, top : top + band] = _finished(call, sums.astype(np.int64), factors)
    return result


def _taps(call: Call) -> dict[tuple[int, int], Array]:
    """For each place in the kernel, the input pixel that it meets at each place in the output."""
    pads, picks = [], []
    for axis, letter in ((1, "h"), (2, "w")):
        size, outputs, taps = (operand.values.shape[axis] for operand in (call[0], call.output, call[1]))
        stride, dilation = call.options[f"stride_{letter}"], call.options[f"dilation_{letter}_factor"]
        reach = (outputs - 1) * stride + 1
        missing = max(0, reach + (taps - 1) * dilation - size)
        before = missing // 2 if call.options["padding"] == Padding.SAME else 0
        pads.append((before, missing - before))
        picks.append([slice(tap * dilation, tap * dilation + reach, stride) for tap in range(taps)])
    padded = np.pad(call[0].values, [(0, 0), *pads, (0, 0)], constant_values=call[0].zero_point)
    return {(y, x): padded[:, rows, columns] for (y, rows), (x, columns) in product(*map(enumerate, picks))}


def _channel_products(pixels: FloatArray, weights: FloatArray) -> FloatArray:
    multiplier = weights.shape[1] // pixels.shape[3]
    return np.asarray((pixels.repeat(multiplier, axis=3) if multiplier > 1 else pixels) * weights[0])


def _group_products(pixels: FloatArray, weights: FloatArray) -> FloatArray:
    depth = weights.shape[1]
    groups = pixels.shape[3] // depth
    sums = pixels.reshape(-1, groups, depth).swapaxes(0, 1) @ weights.reshape(groups, -1, depth).swapaxes(1, 2)
    return np.asarray(sums.swapaxes(0, 1).reshape(*pixels.shape[:3], -1))


def _finished(call: Call, sums: IntArray, factors: FloatArray) -> Array:
    bias = call.optional(2)
    sum_type = bias.type if bias else call.options.get("quantized_bias_type")
    multiply = wide_times if call[0].type is TensorType.INT16 and sum_type != TensorType.INT32 else times
    return call.output.stored(multiply(sums + bias.values.ravel() if bias else sums, factors), call.activation)
