"""The traffic of an operation's tensors, and the time that it takes on the ports."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from compiler.npu.throughput.cuts import Cut, whole_units
from compiler.npu.throughput.tables import Record
from compiler.support.jit.kernels import jit_inlined


class Ported(Protocol):
    @property
    def beat_bytes(self) -> float: ...

    @property
    def ports(self) -> Record:
        """For each region, the fields of its memory's `Port`."""

    @property
    def external_regions(self) -> int:
        """A bit for each region behind the second port."""


class Flow(NamedTuple):
    """The traffic of one tensor."""

    bus_bytes: float
    data_cycles: float  # for which the memory moves data
    slot_cycles: float  # for which the transactions in flight are all taken
    latency_cycles: float
    external: float  # 1 or 0


@jit_inlined
def flow_in_bursts(
    runs: float, run_bytes: float, alignment: float, region: int, writing: bool, npu: Ported, burst_bytes: float
) -> Flow:
    """Contiguous runs that start at any multiple of `alignment`. Bursts end at multiples of their longest size."""
    external = npu.external_regions >> region & 1
    port = npu.ports[region]
    grain = min(alignment, npu.beat_bytes)
    bus_bytes = runs * (max(run_bytes, grain) + npu.beat_bytes - grain)
    transactions = runs * (1 + max(0.0, run_bytes - alignment) / min(port.longest_burst_bytes, burst_bytes))
    latency = port.write_latency_cycles if writing else port.read_latency_cycles
    in_flight = port.writes_in_flight if writing else port.reads_in_flight
    data_cycles = max(bus_bytes, runs * port.granule_bytes) * port.cycles_per_byte
    slot_cycles = (transactions * latency + bus_bytes / npu.beat_bytes) / in_flight
    return Flow(bus_bytes, data_cycles, slot_cycles, latency, float(external))


@jit_inlined
def flow_of(runs: float, run_bytes: float, alignment: float, region: int, writing: bool, npu: Ported) -> Flow:
    """In the longest bursts that the port allows."""
    return flow_in_bursts(runs, run_bytes, alignment, region, writing, npu, npu.ports[region].longest_burst_bytes)


@jit_inlined
def map_runs(
    lines: float, pixels: float, starts: int, channels: Cut, element_bytes: int, bricks: int, pixel_stride: int
) -> tuple[float, float, float]:
    """Runs, their mean length and their alignment, for `lines` rows of blocks that hold `pixels` in all.

    `starts` has the bits of every pixel at which a line may start or end. A base is a multiple of 16 bytes.
    """
    if bricks:
        return lines * whole_units(channels, 16.0), 16 * element_bytes * pixels / lines, 16.0
    pixel_bytes = int((channels.pieces - 1) * channels.size + channels.last) * element_bytes
    stride = pixel_stride or pixel_bytes
    if channels.pieces == 1 and stride == pixel_bytes:
        offsets = stride * starts | 16
        return lines, pixel_bytes * pixels / lines, float(offsets & -offsets)
    offsets = stride | 16 | (int(channels.size) * element_bytes if channels.pieces > 1 else 0)
    return pixels * channels.pieces, pixel_bytes / channels.pieces, float(offsets & -offsets)


@jit_inlined
def line_starts(op: Record, columns: Cut) -> int:
    return int(op.ofm_width | (op.block_width if columns.pieces > 1 else 0))


@jit_inlined
def busy_cycles(external: float, reads: tuple[Flow, ...], ofm: Flow) -> float:
    """Reads and writes share the memory's bandwidth, and have their own transactions in flight."""
    data = read_slots = 0.0
    for flow in reads:
        if flow.external == external:
            data += flow.data_cycles
            read_slots += flow.slot_cycles
    if ofm.external == external:
        return max(data + ofm.data_cycles, read_slots, ofm.slot_cycles)
    return max(data, read_slots)


@jit_inlined
def cycles_alone(flow: Flow) -> float:
    return max(flow.data_cycles, flow.slot_cycles)
