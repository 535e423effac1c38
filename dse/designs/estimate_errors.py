"""How many times as long as its estimate each kind of time may really be. docs/accuracy.md gives the basis."""

from __future__ import annotations

from typing import NamedTuple

from compiler.simulator.timing.accuracy import SILICON_ERROR, MeasuredError

VELA_U85_ERROR = MeasuredError(218, 28, 454)


class Allowance(NamedTuple):
    """How far one kind of time may exceed its estimate."""

    name: str
    factor: float  # infinite if nothing bounds it


# The largest factor by which each estimate has been off, in either direction. The replay's worst was too low, and a
# time that is estimated 28% too low is 39% longer than its estimate. Vela's worst was too high.
NPU_REPLAY = Allowance("npu_replay", 1 / (1 - SILICON_ERROR.worst_percent / 100))
NPU_VELA = Allowance("npu_vela_estimate", 1 + VELA_U85_ERROR.worst_percent / 100)
# On the RZ/G3E, whose vendor gives no latencies, the replay has been 51% too low.
NPU_ASSUMED_MEMORY = Allowance("npu_replay_assumed_memory", 1 / (1 - 0.51))
CPU_PROFILED = Allowance("cpu_profiled_rate", 2.0)
CPU_ASSUMED = Allowance("cpu_assumed_rate", 4.0)
CPU_UNKNOWN = Allowance("cpu_unknown", float("inf"))
GIVEN = Allowance("given", 1.0)  # the user's own cpu.cycles and inference_overhead
