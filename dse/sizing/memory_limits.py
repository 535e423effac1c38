"""What holds back the reads from each memory: its own bandwidth, the NPU's port, or the reads in flight."""

from __future__ import annotations

from enum import StrEnum
from functools import lru_cache
from typing import Any

from compiler.support.quick_classes import dataclass, replace
from compiler.target.accelerator import ACCELERATORS
from compiler.target.hardware import TABLE_REGION, Hardware, Region
from compiler.target.ports import Port, dma_port_cycles, port_of
from compiler.target.resolve import hardware_of
from dse.spec.variants import Variant

_LONG_READ_BYTES = float(1 << 20)
_NOTICEABLE = 0.9  # of a rate. Less than that is a limit; a DRAM's pauses are not


class Cause(StrEnum):
    BANDWIDTH = "its bandwidth"
    PORT = "the NPU's port"
    READS_IN_FLIGHT = "reads in flight"


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadLimit:
    """Of a long read, with the port to itself."""

    cause: Cause
    bytes_per_s: float
    port: Port
    has_room_to_double: bool  # the reads in flight would let twice the bandwidth through
    can_have_more_reads: bool  # the NPU could ask for them


@lru_cache(maxsize=64)
def read_limits(variant: Variant) -> list[ReadLimit]:
    """In the order of `Platform.memories`."""
    assert variant.platform is not None
    hardware = hardware_of(ACCELERATORS[variant.accelerator], variant.platform)
    return [_limit(hardware, index, variant.platform.clock_hz) for index in range(len(hardware.memories))]


def _limit(hardware: Hardware, index: int, clock_hz: float) -> ReadLimit:
    memory = hardware.memories[index]
    port = port_of(memory, hardware)

    def bytes_per_cycle(**figures: Any) -> float:
        changed = replace(memory, **figures)
        alone = replace(hardware, external=changed, further=()) if index else replace(hardware, sram=changed)
        alone = replace(alone, placements=((Region.CONSTANTS, min(index, 1)),))
        return _LONG_READ_BYTES / float(max(dma_port_cycles(_LONG_READ_BYTES, Region.CONSTANTS, TABLE_REGION, alone)))

    rate, doubled = bytes_per_cycle(), 2 * memory.bytes_per_cycle
    if rate * port.cycles_per_byte < 1 - 1e-9:
        cause = Cause.READS_IN_FLIGHT
    else:
        cause = Cause.PORT if rate < _NOTICEABLE * memory.bytes_per_cycle else Cause.BANDWIDTH
    unhindered = bytes_per_cycle(bytes_per_cycle=doubled, read_latency_cycles=0, max_reads=1 << 10)
    return ReadLimit(
        cause=cause,
        bytes_per_s=rate * clock_hz,
        port=port,
        has_room_to_double=bytes_per_cycle(bytes_per_cycle=doubled) >= _NOTICEABLE * unhindered,
        can_have_more_reads=port_of(replace(memory, max_reads=2 * memory.max_reads), hardware) != port,
    )
