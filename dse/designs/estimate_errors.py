"""How many times as long as its estimate each kind of time may really be. docs/accuracy.md gives the basis."""

from __future__ import annotations

from typing import NamedTuple

from compiler.simulator.timing.accuracy import SILICON_ERROR, UNCHECKED_DRAM, Accuracy, MeasuredError, accuracy_of
from compiler.target.accelerator import ACCELERATORS
from dse.designs.design import Design

VELA_U85_ERROR = MeasuredError(218, 28, 454)  # for stored runs whose cycles are Vela's estimates


class Allowance(NamedTuple):
    """How far one kind of time may exceed its estimate."""

    name: str
    factor: float  # infinite if nothing bounds it


# The largest factor by which each estimate has been off, in either direction. The replay's worst was too low, and a
# time that is estimated 28% too low is 39% longer than its estimate. Vela's worst was too high.
NPU_REPLAY = Allowance("npu_replay", 1 / (1 - SILICON_ERROR.worst_percent / 100))
NPU_VELA = Allowance("npu_vela_estimate", 1 + VELA_U85_ERROR.worst_percent / 100)
# A DRAM's latency and a driver's time are seldom known until a board is measured.
NPU_ASSUMED_MEMORY = Allowance("npu_replay_assumed_memory", 1 / (1 - UNCHECKED_DRAM.error.worst_percent / 100))
CPU_PROFILED = Allowance("cpu_profiled_rate", 2.0)
CPU_ASSUMED = Allowance("cpu_assumed_rate", 4.0)
CPU_UNKNOWN = Allowance("cpu_unknown", float("inf"))
GIVEN = Allowance("given", 1.0)  # the user's own cpu.cycles and inference_overhead


def design_accuracy(design: Design) -> Accuracy | None:
    """What boards say of the replay on the memories that this design uses. None if the cycles are Vela's."""
    platform = design.variant.platform
    if platform is None or design.variant.estimator == "vela":
        return None
    in_use = [
        memory
        for program in design.programs
        for memory, traffic in zip(platform.memories[1:], program.step.timing.traffic[1:], strict=False)
        if traffic.read_bytes
    ]
    return accuracy_of(ACCELERATORS[design.variant.accelerator], platform, in_use or None)
