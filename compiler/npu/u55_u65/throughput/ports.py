"""The time that DMA transfers and command words take on the two ports."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

import numpy as np

from compiler.npu.u55_u65.registers import SHRAM_REGION
from compiler.npu.u55_u65.throughput.constants import FITTED, Constants
from compiler.support.arithmetic import FloatArray
from compiler.target.hardware import Hardware, Memory, Region

DEFAULT_BURST_BEATS = 8
SRAM_PORT, EXTERNAL_PORT = 0, 1

Amount = TypeVar("Amount", float, FloatArray)


class Port(NamedTuple):
    """A memory as the NPU meets it."""

    cycles_per_byte: float
    granule_bytes: float
    longest_burst_bytes: float
    read_latency_cycles: float
    write_latency_cycles: float
    reads_in_flight: float
    writes_in_flight: float


def port_of(memory: Memory, hardware: Hardware, constants: Constants) -> Port:
    return Port(
        1 / min(memory.bytes_per_cycle, hardware.accelerator.beat_bytes),
        float(memory.burst_bytes),
        float(memory.longest_burst_bytes or DEFAULT_BURST_BEATS * hardware.accelerator.beat_bytes),
        memory.read_latency_cycles + constants.turnaround_cycles,
        memory.write_latency_cycles + constants.turnaround_cycles,
        float(memory.max_reads),
        float(memory.max_writes),
    )


def port_index(region: int, hardware: Hardware) -> int:
    return SRAM_PORT if hardware.memory_of(region) is hardware.sram else EXTERNAL_PORT


def dma_port_cycles(
    size_bytes: Amount, source: int, destination: int, hardware: Hardware, constants: Constants = FITTED
) -> tuple[Amount, Amount]:
    """How long a transfer between two regions keeps the SRAM busy, and how long the external memory."""
    busy = [0.0 * size_bytes, 0.0 * size_bytes]
    for region, writing in ((source, False), (destination, True)):
        if region != SHRAM_REGION:
            port = port_of(hardware.memory_of(region), hardware, constants)
            charged_bytes = np.maximum(size_bytes, port.granule_bytes)
            busy[port_index(region, hardware)] += charged_bytes * _cycles_per_byte(port, writing, hardware)
    return busy[SRAM_PORT], busy[EXTERNAL_PORT]


def dma_cycles(
    size_bytes: Amount, source: int, destination: int, hardware: Hardware, constants: Constants = FITTED
) -> Amount:
    """From the start of a transfer to its end, with the ports to itself."""
    latency = port_of(hardware.memory_of(source), hardware, constants).read_latency_cycles
    if destination != SHRAM_REGION:
        latency += port_of(hardware.memory_of(destination), hardware, constants).write_latency_cycles
    cycles: Amount = latency + np.maximum(*dma_port_cycles(size_bytes, source, destination, hardware, constants))
    return cycles


def command_port_cycles(words: Amount, hardware: Hardware, constants: Constants = FITTED) -> Amount:
    """How long these command words keep the memory of the constants busy."""
    port = port_of(hardware.memory_of(Region.CONSTANTS), hardware, constants)
    return 4 * words * _cycles_per_byte(port, False, hardware)


def command_cycles(words: Amount, hardware: Hardware, constants: Constants = FITTED) -> Amount:
    """To fetch and parse command words, which goes on beside the operations in flight."""
    port = port_of(hardware.memory_of(Region.CONSTANTS), hardware, constants)
    waiting = 4 * port.read_latency_cycles / constants.command_bytes_in_flight
    return words * max(constants.word_cycles, waiting, command_port_cycles(1.0, hardware, constants))


def _cycles_per_byte(port: Port, writing: bool, hardware: Hardware) -> float:
    """Of a long run: the bandwidth, or the round trips of the transactions in flight."""
    latency = port.write_latency_cycles if writing else port.read_latency_cycles
    in_flight = port.writes_in_flight if writing else port.reads_in_flight
    round_trip = latency + port.longest_burst_bytes / hardware.accelerator.beat_bytes
    return max(port.cycles_per_byte, round_trip / (in_flight * port.longest_burst_bytes))
