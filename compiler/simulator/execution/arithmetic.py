"""The arithmetic that all families do alike, a band of OFM rows at a time so that memory stays bounded."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from compiler.simulator.execution.feature_maps import Span
from compiler.simulator.execution.launches import Kind, Launch, Upscale
from compiler.simulator.faults import CommandError, FaultKind
from compiler.simulator.memory import Array
from compiler.support.arithmetic import IntArray, ceil_div

_BAND_ELEMENTS = 1 << 16  # of the OFM: the temporaries of a band stay in the processor's cache
_BAND_WINDOW_ELEMENTS = 1 << 22


def bands(operation: Launch) -> Iterator[Span]:
    height, width, depth = operation.computed_shape
    window_elements = operation.kernel.y.extent * operation.kernel.x.extent * operation.ifm.shape[2]
    rows = max(1, min(_BAND_ELEMENTS // (width * depth), _BAND_WINDOW_ELEMENTS // (width * window_elements)))
    return ((top, min(top + rows, height)) for top in range(0, height, rows))


def operand_rows(values: Array, zero_point: int, rows: Span) -> IntArray:
    """Of an elementwise operand, whose one row may stand for all."""
    return (values if len(values) == 1 else values[rows[0] : rows[1]]).astype(np.int64) - zero_point


def convolve(operation: Launch, ifm: Array, rows: Span, weights: Array) -> IntArray:
    taps = windows(operation, ifm, rows, weights.dtype, operation.ifm.zero_point, fill=0)
    if operation.kind is Kind.DEPTHWISE:
        return np.asarray(np.einsum("yxijc,ijc->yxc", taps, weights[..., 0, :]), dtype=np.int64)
    sums = taps.reshape(-1, weights[..., 0].size) @ weights.reshape(-1, weights.shape[-1])
    return np.asarray(sums.reshape(*taps.shape[:2], -1), dtype=np.int64)


def average(operation: Launch, sums: IntArray, rows: Span) -> IntArray:
    """Divides each window's sum by the number of its real elements, with halves away from zero."""
    ones = np.broadcast_to(1, (*operation.ifm.shape[:2], 1))
    counts = np.maximum(windows(operation, ones, rows, np.int64, 0, fill=0, gap=1).sum(axis=(2, 3)), 1)
    return np.asarray(np.sign(sums) * ((2 * np.abs(sums) + counts) // (2 * counts)))


def check_accumulators(sums: IntArray, bits: int) -> None:
    for extreme in (int(sums.min()), int(sums.max())):
        if extreme >> (bits - 1) not in (0, -1):
            raise CommandError(FaultKind.UNDEFINED_RESULT, f"a sum of {extreme} overflows the {bits}-bit accumulators")


def shift_amounts(amounts: IntArray, limit: int) -> IntArray:
    for amount in (int(amounts.min()), int(amounts.max())):
        if not 0 <= amount <= limit:
            raise CommandError(FaultKind.UNDEFINED_RESULT, f"a shift by {amount}; only 0 to {limit} is defined")
    return amounts


def leading_zeros(values: IntArray) -> IntArray:
    """Of 32 bits."""
    return 32 - np.frexp((values & 0xFFFFFFFF).astype(np.float64))[1].astype(np.int64)


def clamp(values: IntArray, lowest: int, highest: int) -> IntArray:
    return np.minimum(np.maximum(values, lowest), highest)


def windows(
    operation: Launch, ifm: Array, rows: Span, dtype: DTypeLike, zero_point: int, fill: int, gap: int = 0
) -> Array:
    """The kernel's taps for some OFM rows, less the zero point: [row, column, tap row, tap column, channel].

    Padding holds `fill`, and the gaps that upscaling with zeros leaves hold `gap`.
    """
    kernel, (height, width, _) = operation.kernel, operation.computed_shape
    y, x = kernel.y, kernel.x
    first = rows[0] * y.stride - y.pad_before
    plane = np.empty((y.covered(rows[1] - rows[0]), x.covered(width), ifm.shape[2]), dtype=dtype)
    if kernel.padded:
        plane.fill(fill)
    top, bottom = max(first, 0), min(first + len(plane), y.covered(height) - y.pad_before - y.pad_after)
    if top < bottom:
        data = plane[top - first : bottom - first, x.pad_before : plane.shape[1] - x.pad_after]
        if kernel.upscale is Upscale.NONE:
            data[...] = ifm[top:bottom]
        else:
            doubled = ifm[top // 2 : ceil_div(bottom, 2)].repeat(2, axis=0).repeat(2, axis=1)
            data[...] = doubled[top % 2 :][: data.shape[0], : data.shape[1]]
        data -= zero_point
        if kernel.upscale is Upscale.ZEROS:
            data[1 - top % 2 :: 2] = gap
            data[:, 1::2] = gap
    row, column, channel = plane.strides
    shape = (rows[1] - rows[0], width, y.taps, x.taps, ifm.shape[2])
    strides = (row * y.stride, column * x.stride, row * y.dilation, column * x.dilation, channel)
    return np.ndarray(shape, dtype, plane, 0, strides)
