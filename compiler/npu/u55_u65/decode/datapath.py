"""Computes an operation's OFM."""

from __future__ import annotations

import numpy as np

from compiler.npu.u55_u65.decode.elementwise import combine
from compiler.npu.u55_u65.decode.filters import read_scale_records
from compiler.npu.u55_u65.decode.operations import Operation
from compiler.npu.u55_u65.decode.output_stage import finish
from compiler.simulator.execution.arithmetic import average, bands, check_accumulators, convolve, operand_rows, windows
from compiler.simulator.execution.feature_maps import Span
from compiler.simulator.execution.launches import MOST_UNCLAMPED_ELEMENTS, Executed, Kind
from compiler.simulator.execution.scaling import scale
from compiler.simulator.memory import Array, Memory
from compiler.support.arithmetic import IntArray

_BELOW_EVERY_ELEMENT = -(1 << 30)


def execute(operation: Operation, memory: Memory, filters: Array | None) -> Executed:
    inputs = [feature_map.load(memory) for feature_map in operation.inputs]
    records = read_scale_records(operation, memory) if operation.scale_records else None
    result = np.empty(operation.ofm.shape, dtype=operation.ofm.dtype)
    is_kept = filters is not None and result.size <= MOST_UNCLAMPED_ELEMENTS
    unclamped = np.empty(result.shape, np.int64) if is_kept else None
    for rows in bands(operation):
        if operation.elementwise is not None:
            values = combine(operation, operation.elementwise, *_operands(operation, inputs, rows))
        elif filters is not None:
            values = _scaled(operation, convolve(operation, inputs[0], rows, filters), records)
        else:
            values = _pool(operation, inputs[0], rows, records)
        if unclamped is not None:
            unclamped[slice(*rows)] = values
        result[slice(*rows)] = finish(values, operation, memory)
    return Executed(inputs[0], result, unclamped)


def _operands(operation: Operation, inputs: list[Array], rows: Span) -> list[IntArray]:
    operands = [
        operand_rows(values, feature_map.zero_point, rows)
        for feature_map, values in zip(operation.inputs, inputs, strict=True)
    ]
    scalar = operation.elementwise.scalar if operation.elementwise else None
    return operands if len(operands) == 2 else [*operands, np.full((1, 1, 1), scalar or 0)]


def _pool(operation: Operation, ifm: Array, rows: Span, records: IntArray | None) -> IntArray:
    zero_point = operation.ifm.zero_point
    if operation.kind is Kind.MAX_POOL:
        taps = windows(operation, ifm, rows, np.int64, zero_point, fill=_BELOW_EVERY_ELEMENT)
        return np.asarray(taps.max(axis=(2, 3)))
    sums: IntArray = windows(operation, ifm, rows, np.int64, zero_point, fill=0).sum(axis=(2, 3))
    if operation.kind is Kind.REDUCE_SUM:
        return _scaled(operation, sums.sum(axis=2, keepdims=True), records)
    if not operation.kernel.padded:
        return _scaled(operation, sums, records)
    return average(operation, sums, rows)


def _scaled(operation: Operation, sums: IntArray, records: IntArray | None) -> IntArray:
    check_accumulators(sums, operation.buffers.accumulator_bits)
    if records is None:
        multiplier, shift = operation.output.scale or (1, 0)
        return scale(sums, multiplier, shift, operation.output.rounding)
    biases, multipliers, shifts = records
    sums += biases
    return scale(sums, multipliers, shifts, operation.output.rounding)
