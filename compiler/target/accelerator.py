"""The Ethos-U configurations, by what identifies one of any family. Its inner geometry is in `compiler.npu`."""

from __future__ import annotations

import re
from enum import StrEnum
from math import inf
from typing import NamedTuple

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass


class FamilyName(StrEnum):
    U55 = "u55"
    U65 = "u65"
    U85 = "u85"


@dataclass(frozen=True, slots=True, kw_only=True)
class Bus:
    """A family's ports and DMA, with the driver's limits on transactions in flight."""

    beat_bytes: int
    max_reads: int
    max_writes: int
    address_bits: int
    transfers_in_flight: int
    joins_ports: bool = False  # one memory may lie behind several ports
    writes_externally: bool = True  # through the second port


BUSES: dict[str, Bus] = {
    FamilyName.U55: Bus(
        beat_bytes=8, max_reads=32, max_writes=16, address_bits=32, transfers_in_flight=1, writes_externally=False
    ),
    FamilyName.U65: Bus(beat_bytes=16, max_reads=64, max_writes=32, address_bits=40, transfers_in_flight=2),
    FamilyName.U85: Bus(
        beat_bytes=16, max_reads=64, max_writes=32, address_bits=40, transfers_in_flight=4, joins_ports=True
    ),
}


class PortGroup(NamedTuple):
    """The ports of one kind. Accesses to a memory are spread over all that lead to it."""

    ports: int
    max_reads: int  # in flight on each
    max_writes: int


class _U85Ports(NamedTuple):
    sram: PortGroup
    external: PortGroup
    dma_buffer_bytes: int


# By MACs.
_U85_PORTS = {
    128: _U85Ports(PortGroup(2, 12, 16), PortGroup(1, 32, 32), 1024),
    256: _U85Ports(PortGroup(2, 12, 16), PortGroup(1, 32, 32), 1664),
    512: _U85Ports(PortGroup(2, 12, 16), PortGroup(1, 64, 32), 2048),
    1024: _U85Ports(PortGroup(2, 12, 16), PortGroup(2, 64, 32), 4096),
    2048: _U85Ports(PortGroup(4, 12, 16), PortGroup(2, 64, 32), 4096),
}


@dataclass(frozen=True, slots=True)
class Accelerator:
    family: FamilyName
    macs: int  # per cycle, all cores together
    config_word: int  # what the driver compares with the hardware

    @property
    def name(self) -> str:
        return f"ethos-{self.family}-{self.macs}"

    @property
    def bus(self) -> Bus:
        return BUSES[self.family]

    @property
    def port_groups(self) -> tuple[PortGroup, PortGroup]:
        """For the SRAM, and for the external memories."""
        if self.family is FamilyName.U85:
            return _U85_PORTS[self.macs][:2]
        single = PortGroup(1, self.bus.max_reads, self.bus.max_writes)
        return single, single

    @property
    def dma_buffer_bytes(self) -> float:
        """The most that a transfer can have asked for and not yet written."""
        return _U85_PORTS[self.macs].dma_buffer_bytes if self.family is FamilyName.U85 else inf

    @property
    def transfers_in_flight(self) -> int:
        return self.bus.transfers_in_flight

    @property
    def transfers_queued(self) -> int:
        """By our programs. No wait that leaves more than one transfer unfinished is known to have run."""
        return min(self.transfers_in_flight, 2)

    @property
    def beat_bytes(self) -> int:
        return self.bus.beat_bytes

    @property
    def address_bits(self) -> int:
        return self.bus.address_bits


ACCELERATORS = {
    accelerator.name: accelerator
    for accelerator in (
        Accelerator(FamilyName.U55, 32, 0x00001005),
        Accelerator(FamilyName.U55, 64, 0x00001006),
        Accelerator(FamilyName.U55, 128, 0x00001807),
        Accelerator(FamilyName.U55, 256, 0x00003008),
        Accelerator(FamilyName.U65, 256, 0x10003008),
        Accelerator(FamilyName.U65, 512, 0x10006009),
        Accelerator(FamilyName.U85, 128, 0x20000117),
        Accelerator(FamilyName.U85, 256, 0x20000118),
        Accelerator(FamilyName.U85, 512, 0x20001119),
        Accelerator(FamilyName.U85, 1024, 0x2000251A),
        Accelerator(FamilyName.U85, 2048, 0x2000261B),
    )
}


def accelerator_named(name: str) -> Accelerator:
    """In any letter case, with `-` or `_`, with or without the `ethos` prefix."""
    spelling = "ethos-" + re.sub(r"[-_\s]+", "-", name.strip().lower()).removeprefix("ethos-")
    if spelling in ACCELERATORS:
        return ACCELERATORS[spelling]
    raise InputError(f"unknown accelerator {name!r}; choose from {', '.join(ACCELERATORS)}")
