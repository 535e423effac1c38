"""Convolutions, pools and products. Sums of products are taken in float64, which holds TOSA's 48 bits exactly."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from compiler.formats.tosa.model import TosaOperator
from compiler.simulator.memory import Array
from compiler.simulator.tosa.integers import Kernel, limits, scaled, without_overflow


def _meetings(count: int, stride: int, offset: int, size: int) -> tuple[slice, slice]:
    """The `i` below `count` for which `i * stride + offset` lies in `range(size)`, and those places."""
    first = max(0, -(offset // stride))
    end = max(first, min(count, (size - 1 - offset) // stride + 1))
    return slice(first, end), slice(first * stride + offset, max(0, end * stride + offset), stride)


def _taps(op: TosaOperator, axis: int, count: int) -> Iterator[tuple[int, slice, slice]]:
    """Along rows (0) or columns (1): each tap, the outputs for which it misses the padding, and their inputs."""
    inputs, outputs = op.inputs[0].shape[1 + axis], op.outputs[0].shape[1 + axis]
    stride, dilation = op.attributes["stride"][axis], op.attributes.get("dilation", (1, 1))[axis]
    for tap in range(count):
        if op.name == "TRANSPOSE_CONV2D":
            read, written = _meetings(inputs, stride, op.attributes["out_pad"][2 * axis] + tap, outputs)
        else:
            written, read = _meetings(outputs, stride, tap * dilation - op.attributes["pad"][2 * axis], inputs)
        if written.start < written.stop and read.start < read.stop:
            yield tap, written, read


def _convolve(op: TosaOperator, x: Array, weights: Array, bias: Array, input_zp: Array, weight_zp: Array) -> Array:
    x, weights = (x - input_zp).astype(np.float64), (weights - weight_zp).astype(np.float64)
    is_depthwise = op.name == "DEPTHWISE_CONV2D"
    height, width = weights.shape[:2] if is_depthwise else weights.shape[1:3]
    sums = np.zeros(op.outputs[0].shape)
    for (ky, out_rows, rows), (kx, out_columns, columns) in product(_taps(op, 0, height), _taps(op, 1, width)):
        patch = x[:, rows, columns]
        if is_depthwise:
            terms = patch[..., None] * weights[ky, kx]
        else:
            terms = patch.reshape(-1, patch.shape[3]) @ weights[:, ky, kx].T
        sums[:, out_rows, out_columns] += terms.reshape(*patch.shape[:3], -1)
    return without_overflow(sums.astype(np.int64) + bias, op.outputs[0].type)


def _matmul(op: TosaOperator, a: Array, b: Array, a_zp: Array, b_zp: Array) -> Array:
    sums = (a - a_zp).astype(np.float64) @ (b - b_zp).astype(np.float64)
    return without_overflow(sums.astype(np.int64), op.outputs[0].type)


def _pooled(op: TosaOperator, x: Array, combine: np.ufunc, start: int) -> Array:
    """Rows first and then columns, which gives the same sum or maximum."""
    for axis in (0, 1):
        x = x.swapaxes(0, 1 + axis)
        result = np.full((op.outputs[0].shape[1 + axis], *x.shape[1:]), start, np.int64)
        for _, written, read in _taps(op, axis, op.attributes["kernel"][axis]):
            result[written] = combine(result[written], x[read])
        x = result.swapaxes(0, 1 + axis)
    return x


def _average_pool(op: TosaOperator, x: Array, input_zp: Array, output_zp: Array) -> Array:
    sums, counts = _pooled(op, x - input_zp, np.add, 0), _pooled(op, np.ones_like(x[:1, :, :, :1]), np.add, 0)
    bits = np.frexp(counts - 1)[1].astype(np.int64)
    multiplier = (((1 << 30) + 1) << bits) // np.maximum(counts, 1)
    means = scaled(without_overflow(sums), multiplier, 30 + bits, is_32_bit=True)
    return np.asarray(np.clip(means + output_zp, *limits(op.outputs[0].type)))


KERNELS: dict[str, Kernel] = {
    "AVG_POOL2D": _average_pool,
    "CONV2D": _convolve,
    "DEPTHWISE_CONV2D": _convolve,
    "MATMUL": _matmul,
    "MAX_POOL2D": lambda op, x: _pooled(op, x, np.maximum, limits(op.inputs[0].type)[0]),
    "TRANSPOSE_CONV2D": _convolve,
}
