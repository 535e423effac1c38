"""What the timing replay finds."""

from __future__ import annotations

from enum import StrEnum

from compiler.support.quick_classes import dataclass
from compiler.target.hardware import MemoryKind

NO_SOURCE = -1  # for commands that belong to no operator


class Limiter(StrEnum):
    MACS = "macs"
    WEIGHT_DECODE = "weight_decode"
    OUTPUT_STAGE = "output_stage"
    SRAM = "sram"
    FLASH = "flash"
    DRAM = "dram"
    WAITING = "waiting"


@dataclass(frozen=True, slots=True, kw_only=True)
class Traffic:
    """The bytes that the NPU moves to and from one memory."""

    memory: MemoryKind
    feature_map_read_bytes: int
    feature_map_write_bytes: int
    weight_read_bytes: int  # with scale records and tables
    weight_write_bytes: int
    command_read_bytes: int
    peak_bytes_per_cycle: float  # during the busiest operation or transfer

    @property
    def read_bytes(self) -> int:
        return self.feature_map_read_bytes + self.weight_read_bytes + self.command_read_bytes

    @property
    def write_bytes(self) -> int:
        return self.feature_map_write_bytes + self.weight_write_bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class LayerTiming:
    source: int  # the source operator, or NO_SOURCE
    cycles: int
    limiter: Limiter
    traffic: tuple[Traffic, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Timing:
    """One inference. The layers' cycles and bytes sum to the totals."""

    cycles: int
    traffic: tuple[Traffic, ...]  # in the order of `Hardware.memories`
    layers: tuple[LayerTiming, ...]
    stream_cycles: tuple[int, ...] = ()
