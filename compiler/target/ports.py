"""The time that DMA transfers and command words take on the two ports, in every family."""

from __future__ import annotations

from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from compiler.support.arithmetic import FloatArray
from compiler.target.hardware import COMMAND_STREAM, EXTERNAL_PORT, SRAM_PORT, TABLE_REGION, Hardware, Memory

DEFAULT_BURST_BEATS = 8

Amount = TypeVar("Amount", float, FloatArray)


class PortConstants(Protocol):
    """What a family's timing model says of its ports."""

    @property
    def turnaround_cycles(self) -> float:
        """From a transaction's last beat to the request that takes its place."""

    @property
    def word_cycles(self) -> float:
        """To parse one command word."""

    @property
    def command_bytes_in_flight(self) -> float: ...


class _FittedPorts(NamedTuple):
    turnaround_cycles: float = 8.55
    word_cycles: float = 1.96
    command_bytes_in_flight: float = 253.0


# Fitted with the other constants of the Ethos-U55 and U65. They also serve a family that has no fit of its own.
FITTED_PORTS = _FittedPorts()


class Port(NamedTuple):
    """A memory as the NPU meets it."""

    cycles_per_byte: float
    granule_bytes: float
    longest_burst_bytes: float
    read_latency_cycles: float
    write_latency_cycles: float
    reads_in_flight: float
    writes_in_flight: float


def port_of(memory: Memory, hardware: Hardware, constants: PortConstants) -> Port:
    return Port(
        1 / min(memory.bytes_per_cycle, hardware.accelerator.beat_bytes),
        float(memory.burst_bytes),
        float(memory.longest_burst_bytes or DEFAULT_BURST_BEATS * hardware.accelerator.beat_bytes),
        memory.read_latency_cycles + constants.turnaround_cycles,
        memory.write_latency_cycles + constants.turnaround_cycles,
        float(memory.max_reads),
        float(memory.max_writes),
    )


def dma_port_cycles(
    size_bytes: Amount, source: int, destination: int, hardware: Hardware, constants: PortConstants = FITTED_PORTS
) -> tuple[Amount, Amount]:
    """How long a transfer between two regions keeps the SRAM busy, and how long the second port."""
    busy = [0.0 * size_bytes, 0.0 * size_bytes]
    for region, writing in ((source, False), (destination, True)):
        if region != TABLE_REGION:
            port = port_of(hardware.memory_of(region), hardware, constants)
            charged_bytes = np.maximum(size_bytes, port.granule_bytes)
            busy[hardware.port_index(region)] += charged_bytes * _cycles_per_byte(port, writing, hardware)
    return busy[SRAM_PORT], busy[EXTERNAL_PORT]


def dma_cycles(
    size_bytes: Amount, source: int, destination: int, hardware: Hardware, constants: PortConstants = FITTED_PORTS
) -> Amount:
    """From the start of a transfer to its end, with the ports to itself."""
    latency = port_of(hardware.memory_of(source), hardware, constants).read_latency_cycles
    if destination != TABLE_REGION:
        latency += port_of(hardware.memory_of(destination), hardware, constants).write_latency_cycles
    cycles: Amount = latency + np.maximum(*dma_port_cycles(size_bytes, source, destination, hardware, constants))
    return cycles


def command_port_cycles(words: Amount, hardware: Hardware, constants: PortConstants = FITTED_PORTS) -> Amount:
    """How long these command words keep their memory busy."""
    port = port_of(hardware.memory_of(COMMAND_STREAM), hardware, constants)
    return 4 * words * _cycles_per_byte(port, False, hardware)


def command_cycles(words: Amount, hardware: Hardware, constants: PortConstants = FITTED_PORTS) -> Amount:
    """To fetch and parse command words, which goes on beside the operations in flight."""
    port = port_of(hardware.memory_of(COMMAND_STREAM), hardware, constants)
    waiting = 4 * port.read_latency_cycles / constants.command_bytes_in_flight
    return words * max(constants.word_cycles, waiting, command_port_cycles(1.0, hardware, constants))


def _cycles_per_byte(port: Port, writing: bool, hardware: Hardware) -> float:
    """Of a long run: the bandwidth, or the round trips of the transactions in flight."""
    latency = port.write_latency_cycles if writing else port.read_latency_cycles
    in_flight = port.writes_in_flight if writing else port.reads_in_flight
    round_trip = latency + port.longest_burst_bytes / hardware.accelerator.beat_bytes
    return max(port.cycles_per_byte, round_trip / (in_flight * port.longest_burst_bytes))
