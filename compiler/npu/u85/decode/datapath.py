"""Computes an operation's OFM from the values of its operands."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.npu.u85.decode.elementwise import combine
from compiler.npu.u85.decode.filters import read_scale_records
from compiler.npu.u85.decode.operations import Operation, Resize, ResizeAxis
from compiler.npu.u85.decode.output_stage import finish, reordered
from compiler.npu.u85.registers import AccumulatorStart, ResizeMode
from compiler.simulator.execution.arithmetic import (
    average,
    bands,
    check_accumulators,
    convolve,
    operand_rows,
    windows,
)
from compiler.simulator.execution.feature_maps import Span
from compiler.simulator.execution.launches import MOST_UNCLAMPED_ELEMENTS, Executed, Kind
from compiler.simulator.execution.scaling import scale
from compiler.simulator.faults import CommandError, FaultKind
from compiler.simulator.memory import Array, Memory
from compiler.support.arithmetic import IntArray

_EXTREMES: dict[Kind, np.ufunc] = {Kind.MAX_POOL: np.maximum, Kind.MIN_POOL: np.minimum}
_BEYOND_EVERY_ELEMENT = 1 << 40
_FRACTION_BITS = 16  # below the result of a resize or an arg-max


def execute(
    operation: Operation, inputs: Sequence[Array], filters: Array | None, kept: IntArray | None, memory: Memory
) -> Executed:
    """Stores nothing. The OFM comes as it is to be stored; without output, the accumulators come in its place."""
    records = read_scale_records(operation, memory) if operation.scale_records else None
    has_output = operation.accumulators.has_output
    result = np.empty(operation.shape, operation.ofm.dtype if has_output else np.int64)
    is_kept = filters is not None and has_output and result.size <= MOST_UNCLAMPED_ELEMENTS
    unclamped = np.empty(result.shape, np.int64) if is_kept else None
    start = inputs[-1] if operation.accumulators.start is AccumulatorStart.IFM2 else kept
    for rows in bands(operation):
        band = slice(*rows)
        if operation.elementwise is not None:
            operands = zip(inputs, operation.operands, strict=True)
            values = combine(operation, [operand_rows(each, own.map.zero_point, rows) for each, own in operands])
        elif operation.resize is not None:
            values = scale(_resized(operation, operation.resize, inputs[0], rows), *operation.output.scale)
        else:
            values = _accumulated(operation, inputs, filters, rows, None if start is None else start[band])
            _check_defined(operation, values)
            if has_output:
                values = _scaled(operation, values, records)
        if unclamped is not None:
            unclamped[band] = values
        result[band] = finish(values, operation, memory) if has_output else values
    if not has_output:
        return Executed(inputs[0], result, None)
    return Executed(
        inputs[0], reordered(result, operation), None if unclamped is None else reordered(unclamped, operation)
    )


def _accumulated(
    operation: Operation, inputs: Sequence[Array], filters: Array | None, rows: Span, start: Array | None
) -> IntArray:
    kind, ifm = operation.kind, inputs[0]
    if filters is not None:
        values = convolve(operation, ifm, rows, filters)
    elif kind is Kind.MATMUL:
        # Sums of 2^16 products of 16-bit numbers stay below 2^53.
        left, right = (
            each[0].astype(np.float64) - own.map.zero_point
            for each, own in zip(inputs, operation.operands, strict=True)
        )
        values = (left @ right.T).astype(np.int64)[None]
    elif kind is Kind.IDLE_POOL:
        values = np.zeros((rows[1] - rows[0], *operation.shape[1:]), np.int64)
    else:
        values = _pooled(operation, ifm, rows)
    if start is None:
        return values
    return np.asarray(_EXTREMES.get(kind, np.add)(values, start.astype(np.int64)))


def _check_defined(operation: Operation, values: IntArray) -> None:
    if operation.kind not in _EXTREMES:
        check_accumulators(values, operation.accumulators.bits)
    # Without output, a later operation may still bring real elements to such a window.
    elif operation.accumulators.has_output and np.abs(values).max() == _BEYOND_EVERY_ELEMENT:
        raise CommandError(FaultKind.UNDEFINED_RESULT, f"a window of this {operation.kind.value} holds only padding")


def _pooled(operation: Operation, ifm: Array, rows: Span) -> IntArray:
    kind = operation.kind
    finds_largest = kind in (Kind.MAX_POOL, Kind.ARGMAX_X, Kind.ARGMAX_Y)
    fill = _BEYOND_EVERY_ELEMENT * (-1 if finds_largest else kind is Kind.MIN_POOL)
    taps = windows(operation, ifm, rows, np.int64, operation.ifm.zero_point, fill)
    match kind:
        case Kind.MAX_POOL:
            return np.asarray(taps.max(axis=(2, 3)))
        case Kind.MIN_POOL:
            return np.asarray(taps.min(axis=(2, 3)))
        case Kind.ARGMAX_X:
            return np.asarray(taps[:, :, 0].argmax(axis=2) << _FRACTION_BITS)
        case Kind.ARGMAX_Y:
            return np.asarray(taps[:, :, :, 0].argmax(axis=2) << _FRACTION_BITS)
        case Kind.REDUCE_SUM:
            return np.asarray(taps.sum(axis=(2, 3, 4))[..., None])
        case Kind.AVERAGE_POOL:
            return average(operation, taps.sum(axis=(2, 3)), rows)
        case _:
            return np.asarray(taps.sum(axis=(2, 3)))


def _scaled(operation: Operation, sums: IntArray, records: IntArray | None) -> IntArray:
    own = operation.output.scale
    if records is None:
        return scale(sums, *own)
    biases, multipliers, shifts = records
    return scale(sums + biases, multipliers, shifts, own.rounding, own.early_bits)


def _resized(operation: Operation, resize: Resize, ifm: Array, rows: Span) -> IntArray:
    zero_point = operation.ifm.zero_point
    lines = _sampled(ifm, resize.mode, resize.y, np.arange(*rows), zero_point)
    pixels = _sampled(lines.swapaxes(0, 1), resize.mode, resize.x, np.arange(operation.shape[1]), 0)
    return pixels.swapaxes(0, 1) << _FRACTION_BITS


def _sampled(values: Array, mode: ResizeMode, axis: ResizeAxis, outputs: IntArray, zero_point: int) -> IntArray:
    """Along the first axis. A bilinear result is `axis.units` times too large."""
    before, fraction = np.divmod(outputs * axis.step + axis.offset, axis.units)
    lower, upper = (values.take(at, axis=0, mode="clip").astype(np.int64) - zero_point for at in (before, before + 1))
    fraction = fraction[:, None, None]
    if mode is ResizeMode.NEAREST:
        return np.where(2 * fraction >= axis.units, upper, lower)
    return np.asarray(lower * (axis.units - fraction) + upper * fraction)
