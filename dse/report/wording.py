"""Phrases that several reports share."""

from __future__ import annotations

from compiler.simulator.timing.accuracy import ACCURACY_NOTE
from compiler.support.units import format_rate
from compiler.target.hardware import MemoryKind
from compiler.target.platform import Platform
from dse.designs.estimate_errors import VELA_U85_ERROR

MEMORY_NAMES = {MemoryKind.SRAM: "SRAM", MemoryKind.FLASH: "flash", MemoryKind.DRAM: "DRAM"}
ACCURACY_NOTES = {  # by estimator
    "replay": ACCURACY_NOTE,
    "vela": f"Ethos-U85 cycles are Vela's estimates: typically {VELA_U85_ERROR.median_percent:g}% off published"
    f" measurements (worst {VELA_U85_ERROR.worst_percent:g}%).",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_platform(platform: Platform) -> str:
    parts = [format_rate(platform.clock_hz, "Hz")]
    for memory in platform.memories:
        name = MEMORY_NAMES[memory.kind]
        rate = format_rate(memory.bytes_per_cycle * platform.clock_hz, "B/s")
        parts.append(f"{name} {rate} ({memory.read_latency_cycles / platform.clock_hz * 1e9:.4g} ns)")
    return ", ".join(parts)
