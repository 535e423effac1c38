"""The time that DMA transfers and command words take on the two ports, in every family."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache
from math import ceil
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from compiler.support.arithmetic import FloatArray
from compiler.target.accelerator import FamilyName
from compiler.target.hardware import (
    COMMAND_STREAM,
    EXTERNAL_PORT,
    REGIONS,
    SRAM_PORT,
    TABLE_REGION,
    Hardware,
    Memory,
    MemoryKind,
)

Amount = TypeVar("Amount", float, FloatArray)


class PortConstants(Hashable, Protocol):
    """What a family's timing model says of its ports."""

    @property
    def turnaround_cycles(self) -> float:
        """From a transaction's last beat to the request that takes its place."""

    @property
    def word_cycles(self) -> float:
        """To parse one command word."""

    @property
    def command_bytes_in_flight(self) -> float: ...

    @property
    def dram_paused_share(self) -> float:
        """Of the time, in which DRAM takes no request."""

    @property
    def dma_buffer_share(self) -> float:
        """Of the DMA's buffer, that is free for reads in flight. The rest waits to be written."""


class _FittedPorts(NamedTuple):
    turnaround_cycles: float
    word_cycles: float
    command_bytes_in_flight: float
    dram_paused_share: float = 0.0
    dma_buffer_share: float = 1.0


# Each set is fitted with the other constants of its family.
U55_U65_PORTS = _FittedPorts(turnaround_cycles=8.55, word_cycles=1.96, command_bytes_in_flight=253.0)
U85_PORTS = _FittedPorts(
    turnaround_cycles=8.15,
    word_cycles=1.87,
    command_bytes_in_flight=687.0,
    dram_paused_share=0.198,
    dma_buffer_share=0.679,
)


class _Bursts(NamedTuple):
    longest_bytes: tuple[int, int]  # to the SRAM and to external memories, unless the system says otherwise
    command_bytes: int  # the longest in which commands are fetched
    are_filled: bool  # a short access to SRAM or DRAM costs the memory's `burst_length`; to flash it always does


_BURSTS = {
    FamilyName.U55: _Bursts((64, 64), 256, True),
    FamilyName.U65: _Bursts((128, 128), 256, True),
    FamilyName.U85: _Bursts((64, 256), 64, False),
}


class Port(NamedTuple):
    """A memory as the NPU meets it, through all the ports that lead to it."""

    cycles_per_byte: float
    granule_bytes: float
    longest_burst_bytes: float
    read_latency_cycles: float
    write_latency_cycles: float
    reads_in_flight: float
    writes_in_flight: float
    paused_share: float


def _fitted_for(hardware: Hardware) -> PortConstants:
    return U85_PORTS if hardware.accelerator.family is FamilyName.U85 else U55_U65_PORTS


def port_of(memory: Memory, hardware: Hardware, constants: PortConstants | None = None) -> Port:
    constants = constants or _fitted_for(hardware)
    accelerator, side = hardware.accelerator, SRAM_PORT if memory.kind is MemoryKind.SRAM else EXTERNAL_PORT
    group, beat_bytes = accelerator.port_groups[side], accelerator.beat_bytes
    # A memory that is faster than its ports is taken to lie behind more of them.
    ports = min(group.ports, max(hardware.ports_used[side], ceil(memory.bytes_per_cycle / beat_bytes)))
    paused_share = constants.dram_paused_share if memory.kind is MemoryKind.DRAM else 0.0
    bursts = _BURSTS[accelerator.family]
    return Port(
        1 / min(memory.bytes_per_cycle, ports * beat_bytes * (1 - paused_share)),
        float(memory.burst_bytes if bursts.are_filled or memory.kind is MemoryKind.FLASH else beat_bytes),
        float(memory.longest_burst_bytes or bursts.longest_bytes[side]),
        (memory.read_latency_cycles + constants.turnaround_cycles) / (1 - paused_share),
        (memory.write_latency_cycles + constants.turnaround_cycles) / (1 - paused_share),
        float(ports * min(memory.max_reads, group.max_reads)),
        float(ports * min(memory.max_writes, group.max_writes)),
        paused_share,
    )


class _Way(NamedTuple):
    """To one region."""

    port: Port
    side: int
    read_cycles_per_byte: float
    write_cycles_per_byte: float


class _Rates(NamedTuple):
    ways: dict[int, _Way]  # by region
    dma_bytes_in_flight: float
    command_port_cycles_per_byte: float
    command_cycles_per_word: float


@lru_cache(maxsize=64)
def _rates_of(hardware: Hardware, constants: PortConstants | None) -> _Rates:
    constants, accelerator = constants or _fitted_for(hardware), hardware.accelerator
    ports = [port_of(memory, hardware, constants) for memory in hardware.memories]
    rates = [(_cycles_per_byte(port, False, hardware), _cycles_per_byte(port, True, hardware)) for port in ports]
    indices = {region: hardware.memory_index(region) for region in range(COMMAND_STREAM, REGIONS)}
    ways = {region: _Way(ports[at], EXTERNAL_PORT if at else SRAM_PORT, *rates[at]) for region, at in indices.items()}

    commands = ways[COMMAND_STREAM].port
    burst_bytes = min(commands.longest_burst_bytes, _BURSTS[accelerator.family].command_bytes)
    cycles_per_byte = _cycles_per_byte(commands._replace(longest_burst_bytes=burst_bytes), False, hardware)
    waiting = 4 * commands.read_latency_cycles / constants.command_bytes_in_flight
    return _Rates(
        ways=ways,
        dma_bytes_in_flight=accelerator.dma_buffer_bytes * constants.dma_buffer_share,
        command_port_cycles_per_byte=cycles_per_byte,
        command_cycles_per_word=max(constants.word_cycles, waiting, 4 * cycles_per_byte),
    )


def dma_port_cycles(
    size_bytes: Amount, source: int, destination: int, hardware: Hardware, constants: PortConstants | None = None
) -> tuple[Amount, Amount]:
    """How long a transfer between two regions keeps the SRAM busy, and how long the second port."""
    return _port_cycles(size_bytes, source, destination, _rates_of(hardware, constants))


def dma_buffer_cycles(
    size_bytes: Amount, source: int, hardware: Hardware, constants: PortConstants | None = None
) -> Amount:
    """A transfer gets one buffer's worth for each round trip to its source. The port is free for others meanwhile."""
    return _buffer_cycles(size_bytes, source, _rates_of(hardware, constants))


def dma_cycles(
    size_bytes: Amount, source: int, destination: int, hardware: Hardware, constants: PortConstants | None = None
) -> Amount:
    """From the start of a transfer to its end, with the ports to itself."""
    rates = _rates_of(hardware, constants)
    latency = rates.ways[source].port.read_latency_cycles
    if destination != TABLE_REGION:
        latency += rates.ways[destination].port.write_latency_cycles
    busy = np.maximum(*_port_cycles(size_bytes, source, destination, rates))
    cycles: Amount = latency + np.maximum(busy, _buffer_cycles(size_bytes, source, rates))
    return cycles


def command_port_cycles(words: Amount, hardware: Hardware, constants: PortConstants | None = None) -> Amount:
    """How long these command words keep their memory busy."""
    rates: _Rates = _rates_of(hardware, constants)
    return words * (4 * rates.command_port_cycles_per_byte)


def command_cycles(words: Amount, hardware: Hardware, constants: PortConstants | None = None) -> Amount:
    """To fetch and parse command words, which goes on beside the operations in flight."""
    rates: _Rates = _rates_of(hardware, constants)
    return words * rates.command_cycles_per_word


def _port_cycles(size_bytes: Amount, source: int, destination: int, rates: _Rates) -> tuple[Amount, Amount]:
    way = rates.ways[source]
    reading: Amount = np.maximum(size_bytes, way.port.granule_bytes) * way.read_cycles_per_byte
    if destination == TABLE_REGION:
        other = 0.0 * size_bytes
    else:
        onward = rates.ways[destination]
        other = np.maximum(size_bytes, onward.port.granule_bytes) * onward.write_cycles_per_byte
        if onward.side == way.side:
            reading, other = reading + other, 0.0 * size_bytes
    return (reading, other) if way.side == SRAM_PORT else (other, reading)


def _buffer_cycles(size_bytes: Amount, source: int, rates: _Rates) -> Amount:
    round_trips: Amount = np.maximum(size_bytes / rates.dma_bytes_in_flight - 1, 0)
    return round_trips * rates.ways[source].port.read_latency_cycles


def _cycles_per_byte(port: Port, writing: bool, hardware: Hardware) -> float:
    """Of a long run: the bandwidth, or the round trips of the transactions in flight."""
    latency = port.write_latency_cycles if writing else port.read_latency_cycles
    in_flight = port.writes_in_flight if writing else port.reads_in_flight
    round_trip = latency + port.longest_burst_bytes / hardware.accelerator.beat_bytes
    return max(port.cycles_per_byte, round_trip / (in_flight * port.longest_burst_bytes))
