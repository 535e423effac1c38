"""The uses without precedent that show in the arithmetic of one operation."""

from __future__ import annotations

from collections.abc import Iterator

from compiler.npu.u55_u65.decode.operations import Operation
from compiler.simulator.execution.launches import Launch
from compiler.simulator.execution.scaling import Rounding
from compiler.target.uses import HardwareUse


def own_uses(operation: Launch) -> Iterator[HardwareUse]:
    assert isinstance(operation, Operation)
    settings, stage, input_bytes = operation.elementwise, operation.output, operation.ifm.dtype.itemsize
    if settings and not settings.scaled_operand and settings.scale_a.multiplier != settings.factor_b:
        yield HardwareUse.UNEQUAL_FACTORS
    if operation.weights and input_bytes == 1 and stage.rounding is Rounding.NATURAL:
        yield HardwareUse.SINGLE_ROUNDING
    gives_flag = operation.ofm.dtype.itemsize == 1 and (stage.minimum, stage.maximum) == (0, 1)
    if operation.subtracts and input_bytes == 4 and gives_flag:
        yield HardwareUse.CLAMPED_DIFFERENCE
