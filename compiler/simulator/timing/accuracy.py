"""How far the replay is from published measurements, for each kind of system, for reports to quote.

`benchmarks/accuracy.py` measures these on rows that were left out of the fit, and a test holds them to it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from compiler.target.accelerator import Accelerator, FamilyName
from compiler.target.hardware import Memory, MemoryKind
from compiler.target.platform import Platform
from compiler.target.resolve import resolve_target


class MeasuredError(NamedTuple):
    rows: int
    median_percent: float
    worst_percent: float

    def __str__(self) -> str:
        return f"{self.median_percent:.0f}% (worst {self.worst_percent:.0f}%, {self.rows} measurements)"


class Accuracy(NamedTuple):
    """What is known of the estimates on one kind of system."""

    kind: str
    is_checked: bool  # whether a board has measured this very system
    error: MeasuredError
    boards: str  # those that the error was measured on
    remark: str = ""

    @property
    def note(self) -> str:
        if self.is_checked:
            claim = f"A board has checked this system: on {self.boards} they are typically within {self.error}"
        else:
            claim = (
                f"No board has checked this system. On {self.boards}, with the vendors' settings and no driver time,"
                f" they were typically off by {self.error}, mostly too low"
            )
        return f"Times are estimates. {claim}. {self.remark}That is for Vela's schedules."


FVP_ERROR = MeasuredError(70, 1.8, 27.4)
U85_FVP_ERROR = MeasuredError(110, 3.0, 18.6)  # on whole networks, from `benchmarks/accuracy_u85.py`
SILICON_ERROR = MeasuredError(15, 5.4, 28.1)  # all the checked systems together

ON_DIE = Accuracy("weights_on_die", True, MeasuredError(10, 6.1, 28.1), "microcontrollers with weights on the die")
HYPERRAM = Accuracy("weights_in_hyperram", True, MeasuredError(2, 3.1, 3.9), "a microcontroller with HyperRAM")
LINUX = Accuracy("linux_with_dram", True, MeasuredError(3, 8.0, 9.9), "Linux boards with DRAM")
UNCHECKED = Accuracy("unchecked", False, MeasuredError(12, 8.3, 28.1), "microcontrollers")
UNCHECKED_DRAM = Accuracy("unchecked_with_dram", False, MeasuredError(3, 44.4, 50.7), "Linux boards with DRAM")
_ON_U85 = f"None of those had an Ethos-U85, which is within {U85_FVP_ERROR} of Arm's simulator. "

# By built-in system: the NPU and the memory mode that were measured.
CHECKED_SYSTEMS = {
    "Alif_HE_MRAM": ("ethos-u55-128", "Shared_Sram", ON_DIE),
    "Nuvoton_M55M1": ("ethos-u55-256", "Shared_Sram", ON_DIE),
    "Renesas_RA8P1": ("ethos-u55-256", "Shared_Sram", ON_DIE),
    "Nuvoton_M55M1_HyperRAM": ("ethos-u55-256", "Shared_Sram", HYPERRAM),
    "Renesas_RZG3E": ("ethos-u55-256", "Dedicated_Sram", LINUX),
    "NXP_iMX93_U65": ("ethos-u65-256", "Dedicated_Sram", LINUX),
}


def accuracy_of(accelerator: Accelerator, platform: Platform, in_use: Sequence[Memory] | None = None) -> Accuracy:
    """`in_use` are the memories behind the second port that the programs touch; by default, all.

    A system is known by its figures and not by its name, so a checked one with another clock or bandwidth is unchecked.
    """
    memories = platform.memories[1:] if in_use is None else in_use
    found = [_checked(accelerator.name).get(_figures(accelerator, platform, memory)) for memory in memories]
    if found and all(found):
        return max(filter(None, found), key=lambda accuracy: accuracy.error.worst_percent)
    unchecked = UNCHECKED_DRAM if any(memory.kind is MemoryKind.DRAM for memory in memories) else UNCHECKED
    return unchecked._replace(remark=_ON_U85) if accelerator.family is FamilyName.U85 else unchecked


@cache
def _checked(accelerator: str) -> dict[tuple[object, ...], Accuracy]:
    checked = {}
    for system, (measured, mode, accuracy) in CHECKED_SYSTEMS.items():
        if measured == accelerator:
            target = resolve_target(accelerator, system, mode)
            checked[_figures(target.accelerator, target.platform, target.platform.memories[1])] = accuracy
    return checked


def _figures(accelerator: Accelerator, platform: Platform, memory: Memory) -> tuple[object, ...]:
    reads = round(memory.bytes_per_cycle, 6), round(memory.read_latency_cycles, 3), memory.max_reads
    chip = platform.clock_hz, platform.sram, platform.mode, round(platform.overhead_cycles)
    return accelerator, *chip, *reads, memory.burst_bytes, memory.longest_burst_bytes
