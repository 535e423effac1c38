"""A system and a memory mode taken together: the clock, and the memories in use."""

from __future__ import annotations

from typing import Any

from compiler.support.errors import InvalidTargetError
from compiler.support.quick_classes import dataclass
from compiler.support.units import MOST_DELAY_CYCLES, Delay, tidy
from compiler.target.accelerator import Bus
from compiler.target.hardware import Memory, MemoryKind, MemoryMode
from compiler.target.named_memory import DeviceKind
from compiler.target.uses import HardwareUses
from compiler.target.vela_ini.settings import (
    AREA_KEYS,
    BUS_WIDTH_KEY,
    DEVICE_KEY,
    LACKS_KEY,
    MEMORY_KINDS,
    PORT_KEYS,
    Section,
)

_FEWEST_BYTES_PER_CYCLE, _MOST_BYTES_PER_CYCLE = 1e-6, 80_000  # within what a written ini can give as a clock_scale


@dataclass(frozen=True, slots=True, kw_only=True)
class Platform:
    clock_hz: float
    sram: Memory
    external: Memory | None
    mode: MemoryMode
    further: tuple[Memory, ...] = ()  # also behind the second port
    overhead_cycles: float = 0.0  # what the driver adds to each inference
    ports_used: tuple[int, int] = (1, 1)  # by the two memories; their bytes per cycle already count them
    device: DeviceKind | None = None  # what the system's second memory is, if it says; no cycle depends on it
    lacks: HardwareUses = ()

    def __post_init__(self) -> None:
        """Settings that are each in range may not be so together."""
        for memory in self.memories:
            latency_cycles = max(memory.read_latency_cycles, memory.write_latency_cycles)
            if not _FEWEST_BYTES_PER_CYCLE <= memory.bytes_per_cycle <= _MOST_BYTES_PER_CYCLE:
                raise InvalidTargetError(f"{memory.kind} of {memory.bytes_per_cycle:g} bytes a cycle is out of range")
            if latency_cycles > MOST_DELAY_CYCLES:
                raise InvalidTargetError(f"{memory.kind} with a latency of {latency_cycles:g} cycles is out of range")

    @property
    def memories(self) -> tuple[Memory, ...]:
        return (self.sram,) if self.external is None else (self.sram, self.external, *self.further)

    def memory(self, kind: MemoryKind) -> Memory | None:
        return next((memory for memory in self.memories if memory.kind is kind), None)


class _Reader:
    """Reads a section's keys, and remembers what it had to assume or to cut down."""

    def __init__(self, section: Section) -> None:
        self.section = section
        self.assumed: list[str] = []
        self.lowered: list[str] = []

    @property
    def notes(self) -> tuple[str, ...]:
        assumed = self.assumed and f"assumed {', '.join(self.assumed)}"
        lowered = self.lowered and f"the driver's limits give {', '.join(self.lowered)}"
        return tuple(f"{self.section.name}: {text}" for text in (self.section.caveat, assumed, lowered) if text)

    def get(self, key: str, default: Any) -> Any:
        if key not in self.section.settings:
            self.assumed.append(f"{key}={default:.12g}" if isinstance(default, float) else f"{key}={default}")
        return self.section.settings.get(key, default)

    def at_most(self, key: str, limit: int) -> int:
        count: int = self.get(key, limit)
        if count > limit:
            self.lowered.append(f"{key}={limit}")
        return min(count, limit)

    def require(self, key: str) -> Any:
        if key not in self.section.settings:
            raise InvalidTargetError(f"{self.section.name} ({self.section.origin}) sets no {key}")
        return self.section.settings[key]


def build_platform(bus: Bus, system: Section, mode: Section) -> tuple[Platform, tuple[str, ...]]:
    """Also gives notes on what was assumed. The ports tell the mode, whatever its name."""
    reader = _Reader(system)
    clock_hz = reader.get("core_clock", 500e6)
    constants, arena, cache = (reader.require(PORT_KEYS[_Reader(mode).require(key)]) for key in AREA_KEYS)
    pairing = f"{mode.name} on {system.name} puts"
    if MEMORY_KINDS[arena] is MemoryKind.FLASH:
        raise InvalidTargetError(f"{pairing} the arena in flash, which cannot hold activations")
    if cache != "Sram":
        raise InvalidTargetError(f"{pairing} the cache in {cache}; it must be in Sram")
    if arena != "Sram" and constants != arena:
        raise InvalidTargetError(f"{pairing} the arena in {arena}, so the constants must be there too")
    in_sram = MemoryMode.SRAM_ONLY if constants == "Sram" else MemoryMode.SHARED_SRAM
    platform = Platform(
        clock_hz=clock_hz,
        sram=_memory("Sram", reader, bus, clock_hz),
        external=None if constants == "Sram" else _memory(constants, reader, bus, clock_hz),
        mode=in_sram if arena == "Sram" else MemoryMode.DEDICATED_SRAM,
        overhead_cycles=system.settings.get("inference_overhead", Delay()).in_cycles(clock_hz),
        lacks=system.settings.get(LACKS_KEY, ()),
        ports_used=(system.settings.get("Sram_ports_used", 1), system.settings.get(f"{constants}_ports_used", 1)),
        device=None if constants == "Sram" else system.settings.get(DEVICE_KEY),
    )
    return platform, reader.notes


def _memory(name: str, reader: _Reader, bus: Bus, clock_hz: float) -> Memory:
    settings = reader.section.settings
    if not any(key.startswith(f"{name}_") for key in settings):
        reader.require(f"{name}_clock_scale")
    read_latency = reader.get(f"{name}_read_latency", Delay(1.0))
    # Flash is never written, so systems that differ only in how it would be are the same system.
    writable = MEMORY_KINDS[name] is not MemoryKind.FLASH
    write_latency = reader.get(f"{name}_write_latency", read_latency) if writable else Delay()
    ports, width_bytes = settings.get(f"{name}_ports_used", 1), settings.get(BUS_WIDTH_KEY, bus.beat_bytes)
    # The published measurements on MRAM need the longer burst; those on off-chip flash show the default.
    burst_key = f"{name}_max_burst"
    longest_burst_bytes = reader.get(burst_key, 128) if name == "OnChipFlash" else settings.get(burst_key)
    return Memory(
        kind=MEMORY_KINDS[name],
        bytes_per_cycle=tidy(width_bytes * reader.get(f"{name}_clock_scale", 1.0) * ports),
        burst_bytes=reader.get(f"{name}_burst_length", 64),
        read_latency_cycles=read_latency.in_cycles(clock_hz),
        write_latency_cycles=write_latency.in_cycles(clock_hz),
        max_reads=reader.at_most(f"{name}_max_reads", bus.max_reads),
        max_writes=reader.at_most(f"{name}_max_writes", bus.max_writes) if writable else 1,
        longest_burst_bytes=longest_burst_bytes,
    )
