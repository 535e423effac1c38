"""From scaled values to the OFM's elements: zero point, clamp, and a table or built-in function."""

from __future__ import annotations

import numpy as np

from compiler.npu.u55_u65.decode.operations import Function, Operation
from compiler.simulator.execution.arithmetic import clamp
from compiler.simulator.memory import Array, Memory
from compiler.simulator.sigmoid_table import SIGMOID_KNOTS
from compiler.support.arithmetic import IntArray


def finish(values: IntArray, operation: Operation, memory: Memory) -> Array:
    stage = operation.output
    bits = 8 * stage.clip_type.itemsize
    lowest = -(1 << (bits - 1)) if stage.clip_type.kind == "i" else 0
    highest = lowest + (1 << bits) - 1
    if bits == 32:
        return clamp(values, lowest, highest)
    if stage.function is Function.TANH:
        values = _swing(values, step_bits=8, shift=8)
    elif stage.function is Function.SIGMOID:
        values = 16384 + _swing(values, step_bits=9, shift=10)
    values = clamp(values + operation.ofm.zero_point, max(lowest, stage.minimum), min(highest, stage.maximum))
    if stage.table is None:
        return values
    entries = memory.data[stage.table.start : stage.table.end]
    index = values - lowest
    if bits == 8:
        return np.take(entries.view(operation.ofm.dtype), index, mode="clip")
    bases, slopes = entries.view("<i2").reshape(-1, 2).T.astype(np.int64)
    return clamp(bases[index >> 7] + ((slopes[index >> 7] * (index & 127) + 64) >> 7), -32768, 32767)


def _swing(values: IntArray, step_bits: int, shift: int) -> IntArray:
    """How far the logistic function is from its middle, by interpolation between knots."""
    magnitude = np.abs(values)
    knot = np.minimum(magnitude >> step_bits, 254)
    between = (magnitude & ((1 << step_bits) - 1)) * (SIGMOID_KNOTS[knot + 1] - SIGMOID_KNOTS[knot])
    swing = (((SIGMOID_KNOTS[knot] - 32768) << step_bits) + between + (1 << (shift - 1))) >> shift
    return np.sign(values) * np.where(magnitude >> step_bits >= 255, (32767 << step_bits) >> shift, swing)
