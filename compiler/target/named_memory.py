"""Memories behind the second port as an architect names them: real parts, in bytes a second and nanoseconds."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from compiler.support.errors import InvalidTargetError
from compiler.support.quick_classes import dataclass, replace
from compiler.support.units import Delay, tidy
from compiler.target.accelerator import Bus
from compiler.target.hardware import Memory, MemoryKind, MemoryMode

if TYPE_CHECKING:
    from compiler.target.platform import Platform

MOST_NAMED_MEMORIES = 6  # placement tries every circle among them
_WRITE_TO_READ_LATENCY = 0.5  # as in Arm's example systems with DRAM


class DeviceKind(StrEnum):
    MRAM = "mram"
    EMBEDDED_FLASH = "embedded_flash"
    SERIAL_FLASH = "serial_flash"
    PSRAM = "psram"
    DRAM = "dram"

    @property
    def is_on_die(self) -> bool:
        return self in (DeviceKind.MRAM, DeviceKind.EMBEDDED_FLASH)

    @property
    def memory_kind(self) -> MemoryKind:
        """To the NPU, a memory that it never writes is flash, and any other is DRAM."""
        return MemoryKind.DRAM if self in (DeviceKind.PSRAM, DeviceKind.DRAM) else MemoryKind.FLASH


@dataclass(frozen=True, slots=True, kw_only=True)
class NamedMemory:
    name: str
    kind: DeviceKind
    size_bytes: int | None = None  # None for as large as is needed
    bytes_per_s: float
    latency: Delay  # of a read
    burst_bytes: int  # a shorter transfer costs a whole one
    reads_in_flight: int | None = None  # None for as many as the driver allows
    longest_burst_bytes: int | None = None  # of one transaction; None for 8 beats
    # None for those of its kind, in the spec's technology.
    pj_per_byte: float | None = None
    standby_mw: float | None = None
    area_mm2: float | None = None  # of the die: the memory itself, or its interface

    def as_memory(self, bus: Bus, clock_hz: float) -> Memory:
        kind, latency_cycles = self.kind.memory_kind, self.latency.in_cycles(clock_hz)
        is_written = kind is MemoryKind.DRAM
        return Memory(
            kind=kind,
            bytes_per_cycle=tidy(self.bytes_per_s / clock_hz),
            burst_bytes=self.burst_bytes,
            read_latency_cycles=latency_cycles,
            write_latency_cycles=tidy(latency_cycles * _WRITE_TO_READ_LATENCY * is_written),
            max_reads=min(self.reads_in_flight or bus.max_reads, bus.max_reads),
            max_writes=bus.max_writes if is_written else 1,
            longest_burst_bytes=self.longest_burst_bytes,
        )


# MB/s, ns and burst bytes. docs/memories.md gives the source of each row.
_TYPICAL = {
    DeviceKind.MRAM: (387.2, 150, 16),
    DeviceKind.EMBEDDED_FLASH: (200, 320, 128),
    DeviceKind.SERIAL_FLASH: (166.4, 270, 16),
    DeviceKind.PSRAM: (333, 270, 32),
    DeviceKind.DRAM: (3750, 500, 128),
}


def typical_memory(name: str, kind: DeviceKind) -> NamedMemory:
    """With the figures that hold where a spec gives none."""
    megabytes_per_s, nanoseconds, burst_bytes = _TYPICAL[kind]
    return NamedMemory(
        name=name,
        kind=kind,
        bytes_per_s=tidy(megabytes_per_s * 1e6),
        latency=Delay(seconds=tidy(nanoseconds * 1e-9)),
        burst_bytes=burst_bytes,
    )


def in_port_order(memories: Sequence[NamedMemory], mode: MemoryMode) -> tuple[NamedMemory, ...]:
    """The memories that a mode uses. With dedicated SRAM the first is the arena's: the fastest that can be written."""
    if mode is MemoryMode.SRAM_ONLY:
        return ()
    if mode is MemoryMode.SHARED_SRAM or not memories:
        return tuple(memories)
    writable = [memory for memory in memories if memory.kind.memory_kind is MemoryKind.DRAM]
    if not writable:
        raise InvalidTargetError("with dedicated SRAM the arena lies outside it, so one memory must be psram or dram")
    arena = max(writable, key=lambda memory: memory.bytes_per_s)
    return (arena, *(memory for memory in memories if memory is not arena))


def with_memories(platform: Platform, memories: Sequence[NamedMemory], bus: Bus) -> Platform:
    """With these, in their order, in place of the system's own memory behind the second port."""
    if not memories:
        return platform
    external, *further = (memory.as_memory(bus, platform.clock_hz) for memory in memories)
    return replace(
        platform, external=external, further=tuple(further), ports_used=(platform.ports_used[0], 1), device=None
    )
