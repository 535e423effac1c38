"""Computes an operation's OFM, a band of rows at a time so that memory stays bounded."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from compiler.npu.u55_u65.decode.elementwise import combine
from compiler.npu.u55_u65.decode.filters import read_scale_records
from compiler.npu.u55_u65.decode.operations import Operation
from compiler.npu.u55_u65.decode.output_stage import finish
from compiler.npu.u55_u65.decode.rounding import scale
from compiler.simulator.execution.feature_maps import Span
from compiler.simulator.execution.launches import MOST_UNCLAMPED_ELEMENTS, Executed, Kind, Upscale
from compiler.simulator.faults import CommandError, FaultKind
from compiler.simulator.memory import Array, Memory
from compiler.support.arithmetic import IntArray, ceil_div

_BAND_ELEMENTS = 1 << 16  # of the OFM: the temporaries of a band stay in the processor's cache
_BAND_WINDOW_ELEMENTS = 1 << 22
_BELOW_EVERY_ELEMENT = -(1 << 30)


def execute(operation: Operation, memory: Memory, filters: Array | None) -> Executed:
    inputs = [feature_map.load(memory) for feature_map in operation.inputs]
    records = read_scale_records(operation, memory) if operation.scale_records else None
    height, width, depth = operation.ofm.shape
    window_elements = operation.kernel.y.extent * operation.kernel.x.extent * operation.ifm.shape[2]
    band = max(1, min(_BAND_ELEMENTS // (width * depth), _BAND_WINDOW_ELEMENTS // (width * window_elements)))
    result = np.empty(operation.ofm.shape, dtype=operation.ofm.dtype)
    is_kept = filters is not None and result.size <= MOST_UNCLAMPED_ELEMENTS
    unclamped = np.empty(result.shape, np.int64) if is_kept else None
    for top in range(0, height, band):
        rows = (top, min(top + band, height))
        if operation.elementwise is not None:
            values = combine(operation, operation.elementwise, *_operands(operation, inputs, rows))
        elif filters is not None:
            values = _scaled(operation, _convolve(operation, inputs[0], rows, filters), records)
        else:
            values = _pool(operation, inputs[0], rows, records)
        if unclamped is not None:
            unclamped[top : top + band] = values
        result[top : top + band] = finish(values, operation, memory)
    operation.ofm.store(memory, result)
    return Executed(inputs[0], result, unclamped)


def _operands(operation: Operation, inputs: list[Array], rows: Span) -> list[IntArray]:
    operands = [
        (values if len(values) == 1 else values[rows[0] : rows[1]]).astype(np.int64) - feature_map.zero_point
        for feature_map, values in zip(operation.inputs, inputs, strict=True)
    ]
    scalar = operation.elementwise.scalar if operation.elementwise else None
    return operands if len(operands) == 2 else [*operands, np.full((1, 1, 1), scalar or 0)]


def _convolve(operation: Operation, ifm: Array, rows: Span, weights: Array) -> IntArray:
    windows = _windows(operation, ifm, rows, weights.dtype, operation.ifm.zero_point, fill=0)
    if operation.kind is Kind.DEPTHWISE:
        return np.asarray(np.einsum("yxijc,ijc->yxc", windows, weights[..., 0, :]), dtype=np.int64)
    sums = windows.reshape(-1, weights[..., 0].size) @ weights.reshape(-1, weights.shape[-1])
    return np.asarray(sums.reshape(*windows.shape[:2], -1), dtype=np.int64)


def _pool(operation: Operation, ifm: Array, rows: Span, records: IntArray | None) -> IntArray:
    zero_point = operation.ifm.zero_point
    if operation.kind is Kind.MAX_POOL:
        windows = _windows(operation, ifm, rows, np.int64, zero_point, fill=_BELOW_EVERY_ELEMENT)
        return np.asarray(windows.max(axis=(2, 3)))
    sums: IntArray = _windows(operation, ifm, rows, np.int64, zero_point, fill=0).sum(axis=(2, 3))
    if operation.kind is Kind.REDUCE_SUM:
        return _scaled(operation, sums.sum(axis=2, keepdims=True), records)
    if not operation.kernel.padded:
        return _scaled(operation, sums, records)
    ones = np.broadcast_to(1, (*ifm.shape[:2], 1))
    counts = np.maximum(_windows(operation, ones, rows, np.int64, 0, fill=0, gap=1).sum(axis=(2, 3)), 1)
    return np.asarray(np.sign(sums) * ((2 * np.abs(sums) + counts) // (2 * counts)))


def _scaled(operation: Operation, sums: IntArray, records: IntArray | None) -> IntArray:
    bits = operation.buffers.accumulator_bits
    for extreme in (int(sums.min()), int(sums.max())):
        if extreme >> (bits - 1) not in (0, -1):
            raise CommandError(FaultKind.UNDEFINED_RESULT, f"a sum of {extreme} overflows the {bits}-bit accumulators")
    if records is None:
        multiplier, shift = operation.output.scale or (1, 0)
        return scale(sums, multiplier, shift, operation.output.rounding)
    biases, multipliers, shifts = records
    sums += biases
    return scale(sums, multipliers, shifts, operation.output.rounding)


def _windows(
    operation: Operation, ifm: Array, rows: Span, dtype: DTypeLike, zero_point: int, fill: int, gap: int = 0
) -> Array:
    """The kernel's taps for some OFM rows, less the zero point: [row, column, tap row, tap column, channel].

    Padding holds `fill`, and the gaps that upscaling with zeros leaves hold `gap`.
    """
    kernel, (height, width, _) = operation.kernel, operation.ofm.shape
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
