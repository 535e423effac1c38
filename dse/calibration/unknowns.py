"""The values of a memory system that are fitted, and their scale for the least-squares solver."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from enum import StrEnum

import numpy as np

from compiler.support.arithmetic import FloatArray
from compiler.support.quick_classes import dataclass, replace
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Memory, MemoryKind
from compiler.target.platform import Platform

_DRIVER_CYCLES = 5000  # the order of a driver's time


class Quantity(StrEnum):
    BANDWIDTH = "bandwidth"  # bytes per cycle
    LATENCY = "latency"  # cycles, of reads; that of writes changes in proportion
    OVERHEAD = "overhead"  # cycles per inference


@dataclass(frozen=True, slots=True, kw_only=True)
class Unknown:
    """Its value plus `offset` changes by a factor of e for each unit of the solver's coordinate."""

    memory: MemoryKind | None
    quantity: Quantity
    start: float
    offset: float
    least: float
    most: float

    @property
    def name(self) -> str:
        return f"{self.memory or 'inference'}_{self.quantity}"

    def value_at(self, coordinate: float) -> float:
        return max(self.least, (self.start + self.offset) * math.exp(coordinate) - self.offset)

    def coordinate_of(self, value: float) -> float:
        return math.log((value + self.offset) / (self.start + self.offset))


def unknowns_of(platform: Platform, accelerators: Collection[Accelerator], fewest_cycles: float) -> tuple[Unknown, ...]:
    unknowns = []
    for side, memory in enumerate(platform.memories):
        bus_bytes = max(each.port_groups[side].ports * each.beat_bytes for each in accelerators)
        rate, latency = min(memory.bytes_per_cycle, bus_bytes), memory.read_latency_cycles
        unknowns += [
            Unknown(
                memory=memory.kind, quantity=Quantity.BANDWIDTH, start=rate, offset=0, least=rate / 1e3, most=bus_bytes
            ),
            Unknown(
                memory=memory.kind, quantity=Quantity.LATENCY, start=latency, offset=8, least=0, most=latency + 1e4
            ),
        ]
    overhead = platform.overhead_cycles
    most, offset = max(overhead, fewest_cycles), min(_DRIVER_CYCLES, fewest_cycles)
    return (
        *unknowns,
        Unknown(memory=None, quantity=Quantity.OVERHEAD, start=overhead, offset=offset, least=0, most=most),
    )


def ways_to_change(memories: int) -> list[FloatArray]:
    """Sets of directions in the order of `unknowns_of`, from the simplest to the freest.

    Few rows cannot tell five values apart. So the simpler ways change only the bandwidths, or only each memory's
    pace, which is its bandwidth and its latency together.
    """
    each = np.eye(2 * memories + 1)
    bandwidths, latencies, overhead = each[:-1:2], each[1::2], each[-1:]
    paces = bandwidths - latencies
    with_overhead = [np.vstack([directions, overhead]) for directions in (bandwidths, paces)]
    return [paces.sum(axis=0, keepdims=True), bandwidths, paces, *with_overhead, each]


def with_values(platform: Platform, unknowns: Sequence[Unknown], values: Sequence[float]) -> Platform:
    given = {(unknown.memory, unknown.quantity): value for unknown, value in zip(unknowns, values, strict=True)}

    def fitted(memory: Memory) -> Memory:
        latency = given[memory.kind, Quantity.LATENCY]
        return replace(
            memory,
            bytes_per_cycle=given[memory.kind, Quantity.BANDWIDTH],
            read_latency_cycles=latency,
            write_latency_cycles=latency * memory.write_to_read_latency,
        )

    return replace(
        platform,
        sram=fitted(platform.sram),
        external=platform.external and fitted(platform.external),
        overhead_cycles=given[None, Quantity.OVERHEAD],
    )
