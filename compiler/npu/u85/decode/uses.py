"""The uses that a system may lack, and that show in the settings of one operation."""

from __future__ import annotations

from collections.abc import Iterator

from compiler.npu.u85.decode.operations import Operation
from compiler.npu.u85.registers import Storage
from compiler.simulator.execution.launches import Launch
from compiler.simulator.execution.scaling import Rounding
from compiler.target.uses import HardwareUse


def own_uses(operation: Launch) -> Iterator[HardwareUse]:
    assert isinstance(operation, Operation)
    if operation.result.storage is Storage.CHAINED:
        yield HardwareUse.CHAINING
    if operation.weights and operation.ifm.dtype.itemsize == 2 and operation.accumulators.bits == 32:
        yield HardwareUse.NARROW_ACCUMULATORS
    if operation.weights and operation.has_fast_weights:
        yield HardwareUse.FAST_DECODER
    if operation.weights and operation.ifm.dtype.itemsize == 1 and operation.output.scale.rounding is Rounding.NATURAL:
        yield HardwareUse.SINGLE_ROUNDING
