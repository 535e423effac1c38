"""Writes a platform as a vela.ini that both Vela and we read back as it was meant."""

from __future__ import annotations

import re

from compiler.target.accelerator import BUSES
from compiler.target.hardware import Memory, MemoryKind
from compiler.target.platform import Platform
from compiler.target.vela_ini.settings import AREA_KEYS, DEVICE_KEY, LACKS_KEY, SRAM_LIMIT_KEY, STANDARD_MODES

_MEMORY_NAMES = {MemoryKind.SRAM: "Sram", MemoryKind.FLASH: "OffChipFlash", MemoryKind.DRAM: "Dram"}


def section_names(platform: Platform, family: str, name: str) -> tuple[str, str]:
    """Of the system and the mode. Vela takes the width of the bus from the start of the system's name."""
    prefix = f"Ethos_{family.upper()}_"
    return prefix + re.sub(r"\W+", "_", name, flags=re.ASCII).removeprefix(prefix), STANDARD_MODES[platform.mode][0]


def ini_text(
    platform: Platform, family: str, name: str, *, whole_cycles: bool = True, sram_limit_bytes: int | None = None
) -> str:
    """Vela reads latencies only in whole cycles."""
    system, mode = section_names(platform, family, name)
    second = _MEMORY_NAMES[platform.external.kind] if platform.external else "OffChipFlash"
    lines = [f"[System_Config.{system}]", f"core_clock={platform.clock_hz:.12g}", "axi0_port=Sram"]
    lines.append(f"axi1_port={second}")
    lines += _memory_lines("Sram", platform.sram, platform.ports_used[0], family, whole_cycles)
    # Vela wants a memory behind each port, even where the mode leaves it unused.
    lines += _memory_lines(second, platform.external or platform.sram, platform.ports_used[1], family, whole_cycles)
    if platform.overhead_cycles:
        lines.append(f"inference_overhead={round(platform.overhead_cycles)}")
    if platform.lacks:
        lines.append(f"{LACKS_KEY}={','.join(platform.lacks)}")
    if platform.device:
        lines.append(f"{DEVICE_KEY}={platform.device}")
    if sram_limit_bytes is not None:
        lines.append(f"{SRAM_LIMIT_KEY}={sram_limit_bytes}")
    lines += ["", f"[Memory_Mode.{mode}]"]
    lines += [f"{key}={port}" for key, port in zip(AREA_KEYS, STANDARD_MODES[platform.mode][1], strict=True)]
    return "\n".join(lines) + "\n"


def _memory_lines(name: str, memory: Memory, ports: int, family: str, whole_cycles: bool) -> list[str]:
    digits = 0 if whole_cycles else 12
    values = {
        "clock_scale": f"{memory.bytes_per_cycle / BUSES[family].beat_bytes / ports:.15g}",
        "ports_used": ports,
        "burst_length": memory.burst_bytes,
        "read_latency": f"{round(memory.read_latency_cycles, digits):.12g}",
        "write_latency": f"{round(memory.write_latency_cycles, digits):.12g}",
        "max_reads": memory.max_reads,
        "max_writes": memory.max_writes,
        "max_burst": memory.longest_burst_bytes,
    }
    return [f"{name}_{key}={value}" for key, value in values.items() if value is not None]
