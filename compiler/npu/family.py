"""What each NPU family supplies to the shared rooms. A part is imported at its first use, to keep start-up short."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from compiler.target.accelerator import Accelerator, FamilyName

if TYPE_CHECKING:
    from compiler.simulator.execution.machine import Execution
    from compiler.simulator.timing.streams import TimingModel


class Family(Protocol):
    @property
    def execution(self) -> Execution: ...

    @property
    def timing(self) -> TimingModel: ...


class _U55U65:
    @cached_property
    def execution(self) -> Execution:
        from compiler.npu.u55_u65.decode.machine import EXECUTION

        return EXECUTION

    @cached_property
    def timing(self) -> TimingModel:
        from compiler.npu.u55_u65.decode.timing import timing_model

        return timing_model()


_FAMILIES: dict[FamilyName, Family] = dict.fromkeys((FamilyName.U55, FamilyName.U65), _U55U65())


def family_of(accelerator: Accelerator) -> Family:
    """Only for a native accelerator."""
    return _FAMILIES[accelerator.family]
