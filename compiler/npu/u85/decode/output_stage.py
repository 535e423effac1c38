"""From scaled values to the OFM's elements: zero point, clamp, table, and the order of the axes."""

from __future__ import annotations

import numpy as np

from compiler.npu.u85.decode.operations import Operation
from compiler.npu.u85.registers import TableFunction
from compiler.simulator.execution.arithmetic import clamp
from compiler.simulator.faults import CommandError, FaultKind
from compiler.simulator.memory import Array, Memory
from compiler.support.arithmetic import IntArray


def finish(values: IntArray, operation: Operation, memory: Memory) -> Array:
    """A result that does not fit the OFM's type keeps its low bits when it is stored."""
    stage, table = operation.output, operation.table
    values = values + operation.ofm.zero_point
    if stage.limits is not None and stage.function not in (TableFunction.TANH, TableFunction.SIGMOID):
        values = clamp(values, *stage.limits)
    if table is None or stage.index_type is None:
        return values
    entries = memory.data[table.start : table.end]
    if stage.function is TableFunction.TANH:
        return np.minimum(_halved(_interpolated(entries, clamp(values, -65535, 65535), 8), 8), 32767)
    if stage.function is TableFunction.SIGMOID:
        return np.minimum(16384 + _halved(_interpolated(entries, clamp(values, -131071, 131071), 9), 10), 32767)
    limits = np.iinfo(stage.index_type)
    for extreme in (int(values.min()), int(values.max())):
        if not limits.min <= extreme <= limits.max:
            raise CommandError(FaultKind.UNDEFINED_RESULT, f"{extreme} is looked up in a table for {stage.index_type}")
    if limits.bits == 8:
        return np.take(entries.view(operation.ofm.dtype), values - limits.min)
    fine = _interpolated(entries, values, 7)
    return clamp((fine + 64) >> 7, -32768, 32767) if stage.function is TableFunction.INT16 else fine


def reordered(values: Array, operation: Operation) -> Array:
    """The OFM as it is stored."""
    stage = operation.output
    return (values if stage.reversed_axis is None else np.flip(values, stage.reversed_axis)).transpose(stage.axes)


def _interpolated(entries: Array, values: IntArray, step_bits: int) -> IntArray:
    """In 512 pairs of a base and a slope. The result has `step_bits` bits of fraction."""
    bases, slopes = entries.view("<i2").reshape(-1, 2).T.astype(np.int64)
    entry = (values >> step_bits) + 256
    return np.asarray((bases[entry] << step_bits) + slopes[entry] * (values & ((1 << step_bits) - 1)))


def _halved(values: IntArray, times: int) -> IntArray:
    """With halves away from zero."""
    return np.asarray(np.sign(values) * ((np.abs(values) + (1 << (times - 1))) >> times))
