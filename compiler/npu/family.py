"""What each NPU family supplies to the shared rooms. A part is imported at its first use, to keep start-up short."""

from __future__ import annotations

from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from compiler.target.accelerator import Accelerator, FamilyName
from compiler.target.uses import HardwareUse

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    import numpy as np
    from numpy.typing import NDArray

    from compiler.lowering.family import LoweringFamily
    from compiler.schedule.family import Npu
    from compiler.schedule.graph.dataflow import Dataflow
    from compiler.schedule.program import Emitter
    from compiler.simulator.execution.machine import Execution
    from compiler.simulator.timing.streams import TimingModel
    from compiler.support.arithmetic import IntArray
    from compiler.target.hardware import Hardware
    from compiler.target.uses import HardwareUses

    # A stream's words and the source operator of each action, to lines of text.
    Listing = Callable[[NDArray[np.uint32], IntArray], Iterator[str]]


class Family(Protocol):
    larger_weights: HardwareUses  # that may spend bytes of weights to save cycles

    @property
    def lowering(self) -> LoweringFamily: ...

    @property
    def execution(self) -> Execution: ...

    @property
    def timing(self) -> TimingModel: ...

    @property
    def listing(self) -> Listing: ...

    def product_lowering(self, accelerator: Accelerator, lacks: HardwareUses) -> LoweringFamily:
        """For a model with products of matrices. Any other is lowered alike for the whole family."""

    def npu(self, hardware: Hardware) -> Npu: ...

    def weight_format(self, block: Sequence[int]) -> str:
        """For reports. Empty for the usual one."""

    def emitter(self, flow: Dataflow) -> Emitter: ...


class _U55U65:
    larger_weights: HardwareUses = ()

    @cached_property
    def lowering(self) -> LoweringFamily:
        from compiler.npu.u55_u65.rules.family import LOWERING

        return LOWERING

    @cached_property
    def execution(self) -> Execution:
        from compiler.npu.u55_u65.decode.machine import EXECUTION

        return EXECUTION

    @cached_property
    def timing(self) -> TimingModel:
        from compiler.npu.u55_u65.decode.timing import timing_model

        return timing_model()

    @cached_property
    def listing(self) -> Listing:
        from compiler.npu.listing import list_commands
        from compiler.npu.u55_u65.commands import MODES, CommandTable

        return partial(list_commands, CommandTable, MODES)

    def product_lowering(self, accelerator: Accelerator, lacks: HardwareUses) -> LoweringFamily:
        from compiler.npu.u55_u65.rules.family import product_lowering

        return product_lowering(accelerator, lacks)

    def npu(self, hardware: Hardware) -> Npu:
        from compiler.npu.u55_u65.scheduling import U55Npu

        return U55Npu(hardware)

    def weight_format(self, block: Sequence[int]) -> str:
        return ""

    def emitter(self, flow: Dataflow) -> Emitter:
        from compiler.npu.u55_u65.emit.streams import U55Emitter

        return U55Emitter(flow)


class _U85:
    larger_weights: HardwareUses = (HardwareUse.FAST_DECODER,)

    @cached_property
    def lowering(self) -> LoweringFamily:
        from compiler.npu.u85.rules.family import LOWERING

        return LOWERING

    @cached_property
    def execution(self) -> Execution:
        from compiler.npu.u85.decode.machine import EXECUTION

        return EXECUTION

    @cached_property
    def timing(self) -> TimingModel:
        from compiler.npu.u85.decode.timing import timing_model

        return timing_model()

    @cached_property
    def listing(self) -> Listing:
        from compiler.npu.listing import list_commands
        from compiler.npu.u85.commands import MODES, CommandTable

        return partial(list_commands, CommandTable, MODES)

    def product_lowering(self, accelerator: Accelerator, lacks: HardwareUses) -> LoweringFamily:
        return self.lowering

    def npu(self, hardware: Hardware) -> Npu:
        from compiler.npu.u85.scheduling import U85Npu

        return U85Npu(hardware)

    def weight_format(self, block: Sequence[int]) -> str:
        from compiler.npu.u85.blocks import weight_format

        return weight_format(block)

    def emitter(self, flow: Dataflow) -> Emitter:
        from compiler.npu.u85.emit.streams import U85Emitter

        return U85Emitter(flow)


_FAMILIES: dict[FamilyName, Family] = dict.fromkeys((FamilyName.U55, FamilyName.U65), _U55U65())
_FAMILIES[FamilyName.U85] = _U85()


def family_of(accelerator: Accelerator) -> Family:
    return _FAMILIES[accelerator.family]


def kernel_listing(accelerator: Accelerator) -> Path:
    """The kernels that a staircase for this family calls."""
    return Path(__file__).with_name("u85" if accelerator.family is FamilyName.U85 else "u55_u65") / "kernels.json"
