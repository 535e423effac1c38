"""An accelerator and its memories, as the compiler's phases see them: in bytes and cycles, without names."""

from __future__ import annotations

from enum import IntEnum, StrEnum

from compiler.support.quick_classes import dataclass
from compiler.target.accelerator import Accelerator
from compiler.target.uses import HardwareUses

REGIONS = 8  # that a command can name
TABLE_REGION = 0x103  # as the destination of a transfer: the NPU's own memory for tables, which is behind no port
COMMAND_STREAM = -1  # is placed like a region, and has this index in the driver's hooks
SRAM_PORT, EXTERNAL_PORT = 0, 1


class MemoryKind(StrEnum):
    SRAM = "sram"
    FLASH = "flash"
    DRAM = "dram"


class MemoryMode(StrEnum):
    SRAM_ONLY = "sram_only"
    SHARED_SRAM = "shared_sram"
    DEDICATED_SRAM = "dedicated_sram"


class Region(IntEnum):
    """The address spaces of a compiled model. The driver gives each its base."""

    CONSTANTS = 0
    ARENA = 1
    CACHE = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory:
    kind: MemoryKind
    bytes_per_cycle: float
    burst_bytes: int  # the memory's granule: a shorter transfer costs a whole one
    read_latency_cycles: float
    write_latency_cycles: float
    max_reads: int  # transactions in flight, at least 1
    max_writes: int
    longest_burst_bytes: int | None = None  # of one transaction, as the driver sets it; None for 8 beats

    @property
    def write_to_read_latency(self) -> float:
        """The proportion that writes keep when reads are given another latency. Flash is never written."""
        if self.kind is MemoryKind.FLASH:
            return 0.0
        return self.write_latency_cycles / self.read_latency_cycles if self.read_latency_cycles else 1.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Hardware:
    """Holds only the memories in use, so that systems which agree on those compare equal and share their work."""

    accelerator: Accelerator
    sram: Memory
    external: Memory | None  # behind the second port; None when everything is in SRAM
    mode: MemoryMode
    further: tuple[Memory, ...] = ()  # also behind the second port
    placements: tuple[tuple[int, int], ...] = ()  # a region and its index in `memories`, where the mode does not decide
    ports_used: tuple[int, int] = (1, 1)  # that the system wires to the SRAM, and to the external memories
    lacks: HardwareUses = ()  # programs must do without these

    def __post_init__(self) -> None:
        if self.further and self.external is None:
            raise ValueError("further memories need a first external one")
        for region, index in self.placements:
            if not (COMMAND_STREAM <= region < REGIONS and 0 <= index < len(self.memories)):
                raise ValueError(f"region {region} cannot lie in memory {index} of {len(self.memories)}")

    @property
    def memories(self) -> tuple[Memory, ...]:
        """The SRAM first."""
        return (self.sram,) if self.external is None else (self.sram, self.external, *self.further)

    def memory_index(self, region: int) -> int:
        """Unless placed, the commands lie with the constants, and later regions with the arena."""
        for placed, index in self.placements:
            if placed == region:
                return index
        if region == COMMAND_STREAM:
            return self.memory_index(Region.CONSTANTS)
        in_sram = region == Region.CACHE or (region != Region.CONSTANTS and self.mode is not MemoryMode.DEDICATED_SRAM)
        return 0 if in_sram or self.external is None else 1

    def memory_of(self, region: int) -> Memory:
        return self.memories[self.memory_index(region)]

    def holds_constants(self, region: int) -> bool:
        """A later region is given a place only to hold some of the constants."""
        return region == Region.CONSTANTS or (region > Region.CACHE and region in dict(self.placements))

    def port_index(self, region: int) -> int:
        return EXTERNAL_PORT if self.memory_index(region) else SRAM_PORT
