"""The model of one operation of an Ethos-U85, compiled by Numba.

Two stages work on different blocks at once. The front reads the IFM and the weights, and accumulates. The back reads
scale records and elementwise operands, scales, and writes. An operation streams at the pace of the slower stage, and
pays for one block's way through the other when it starts in an empty pipeline.
"""

from __future__ import annotations

import numpy as np

from compiler.npu.throughput.cuts import Walk
from compiler.npu.throughput.flows import Flow, busy_cycles, cycles_alone
from compiler.npu.throughput.tables import Record
from compiler.npu.u85.throughput.constants import Constants
from compiler.npu.u85.throughput.traffic import ifm2_flow, ifm3_flow, ifm_flow, ofm_flow, stream_flow
from compiler.npu.u85.throughput.units import (
    FAST_DECODER,
    INPUT_JOBS,
    Npu,
    array_cycles,
    is_matmul,
    output_cycles,
    sums_channels,
    uses_array,
    walk_of,
)
from compiler.support.jit.kernels import jit_entry, jit_inlined

_SCALE_BUFFER_BYTES, _SCALE_BURST_BYTES, _WEIGHT_BURST_BYTES = 256.0, 64.0, 256.0
_PAUSE_CYCLES = 1000.0  # of DRAM, as in the timing adapters of the measured systems


@jit_inlined
def _channel_cycles(flow: Flow, buffer_bytes: float) -> float:
    """A read channel gets one buffer's worth for each round trip. The first is part of the pipeline's fill."""
    return max(cycles_alone(flow), (flow.bus_bytes / buffer_bytes - 1) * flow.latency_cycles)


@jit_inlined
def _together(first: float, second: float, constants: Constants) -> float:
    """The closer the paces of two stages, the more often one waits for the other."""
    slower, faster = max(first, second), min(first, second)
    return slower + constants.unit_contention * faster * faster / max(slower, 1.0)


@jit_inlined
def _pause_cycles(work: float, flow: Flow, buffer_bytes: float, region: int, npu: Npu) -> float:
    """What a unit loses to DRAM's pauses: the part of each that the rest of its read buffer does not bridge."""
    share = npu.ports[region].paused_share
    if share == 0 or flow.bus_bytes <= buffer_bytes:
        return 0.0
    bridged = max(0.0, work * buffer_bytes / flow.bus_bytes - flow.latency_cycles * (1 - share))
    lost = share * max(0.0, 1 - bridged / _PAUSE_CYCLES)
    return float(work * lost / (1 - lost))


@jit_inlined
def _input_cycles(op: Record, walk: Walk, ifm: Flow, array: float, npu: Npu, constants: Constants) -> float:
    """A job's fetch can start only when the input buffer has room, so small blocks cannot hide a long latency."""
    fetch = max(_channel_cycles(ifm, npu.ifm_bytes_in_flight), ifm.bus_bytes / constants.input_bytes_per_cycle)
    if walk.fetches == 1 or ifm.bus_bytes == 0:
        return fetch
    # Depthwise and pooling blocks free their input row by row, so one that fills the buffer still overlaps the next.
    least = 1.0 if sums_channels(op) else 2.0
    held = min(INPUT_JOBS, max(least, npu.input_buffer_bytes * walk.fetches / ifm.bus_bytes))
    return max(fetch, (fetch + walk.fetches * (ifm.latency_cycles + array / walk.jobs)) / held)


@jit_inlined
def _serial_share(op: Record, walk: Walk, npu: Npu) -> float:
    """Of a block that sums channels: the part that finds no accumulators free until the block before has left."""
    if walk.blocks == 1 or not sums_channels(op):
        return 0.0
    accumulators = walk.rows.size * walk.columns.size * 16 * np.ceil(walk.depths.size / 16)
    need_bytes = accumulators * (8 if op.ifm_element_bytes == 2 else 4)
    return float(min(1.0, max(0.0, 2 - npu.accumulator_buffer_bytes / need_bytes)) * (1 - 1 / walk.blocks))


@jit_inlined
def _cost(op: Record, npu: Npu, constants: Constants, cost: Record) -> None:
    walk = walk_of(op, npu)
    fast = op.weight_format & FAST_DECODER
    ifm, ifm2, ifm3 = ifm_flow(op, walk, npu), ifm2_flow(op, walk, npu), ifm3_flow(op, walk, npu)
    ofm = ofm_flow(op, walk, npu)
    streams = 1.0 if fast else npu.decoders
    weights = stream_flow(op.weight_bytes, streams, op.weight_region, _WEIGHT_BURST_BYTES, walk, npu)
    scales = stream_flow(op.scale_bytes, 1.0, op.scale_region, _SCALE_BURST_BYTES, walk, npu)
    cost.ifm_read_bytes, cost.ifm2_read_bytes, cost.ifm3_read_bytes = ifm.bus_bytes, ifm2.bus_bytes, ifm3.bus_bytes
    cost.weight_read_bytes, cost.scale_read_bytes = weights.bus_bytes, scales.bus_bytes
    cost.ofm_write_bytes = ofm.bus_bytes
    cost.sram_cycles = busy_cycles(0.0, (ifm, ifm2, ifm3, weights, scales), ofm)
    cost.external_cycles = busy_cycles(1.0, (ifm, ifm2, ifm3, weights, scales), ofm)
    cost.mac_cycles, cost.decode_cycles, array = array_cycles(op, walk, npu, constants)
    output = cost.output_cycles = output_cycles(op, walk, npu)

    weight_buffer = npu.fast_weight_bytes_in_flight if fast else npu.weight_bytes_in_flight
    weight_cycles = _channel_cycles(weights, weight_buffer + constants.decoder_queue_bytes)
    scale_cycles = _channel_cycles(scales, _SCALE_BUFFER_BYTES)
    ifm2_cycles = _channel_cycles(ifm2, npu.operand_bytes_in_flight)
    operand_cycles = _channel_cycles(ifm3, npu.operand_bytes_in_flight) + (0.0 if is_matmul(op) else ifm2_cycles)
    if uses_array(op):
        array += walk.jobs * constants.job_cycles
        ifm_cycles = _input_cycles(op, walk, ifm, array, npu, constants)
        paused = max(
            _pause_cycles(array, ifm, npu.ifm_bytes_in_flight, op.ifm_region, npu),
            _pause_cycles(array, weights, weight_buffer, op.weight_region, npu),
            _pause_cycles(array, scales, _SCALE_BUFFER_BYTES, op.scale_region, npu),
        )
        front = _together(array + paused, max(ifm_cycles, ifm2_cycles if is_matmul(op) else weight_cycles), constants)
    else:
        front, ifm_cycles = 0.0, _channel_cycles(ifm, npu.operand_bytes_in_flight)
        operand_cycles += ifm_cycles
    back = _together(output, max(scale_cycles, operand_cycles, cycles_alone(ofm)), constants)
    stages = _together(front, back, constants) + _serial_share(op, walk, npu) * min(front, back)
    cycles = max(stages, cost.sram_cycles, cost.external_cycles)
    cost.cycles, cost.blocks = cycles + constants.launch_cycles, walk.blocks

    # The busiest memory, or that of the slowest read channel, or else a unit.
    memory, external = max(cost.sram_cycles, cost.external_cycles), 1.0 * (cost.external_cycles > cost.sram_cycles)
    for flow, time in ((ifm, ifm_cycles), (ifm2, ifm2_cycles), (weights, weight_cycles), (scales, scale_cycles)):
        if time > memory:
            memory, external = time, flow.external
    unit = 2 if output > array else int(cost.decode_cycles > cost.mac_cycles)
    cost.limiter = unit if max(array, output) >= memory else 3 + external

    one_block = max(0.0, front + back - cycles) / walk.blocks
    if sums_channels(op):
        if walk.jobs == walk.blocks:  # with a single slice, the first channels are done before the last are begun
            one_block /= np.ceil(walk.depths.size / 16)
        one_block += min(ifm_cycles / walk.fetches, array / walk.jobs)
    read_latency = max(ifm.latency_cycles, ifm2.latency_cycles, ifm3.latency_cycles)
    cost.fill_cycles = one_block + read_latency + ofm.latency_cycles + constants.pipeline_cycles
    cost.lead_cycles = max(0.0, max(weights.latency_cycles, scales.latency_cycles) - read_latency)


@jit_entry
def fill_costs(operations: Record, npu: Npu, constants: Constants, costs: Record) -> None:
    for row in range(len(operations)):
        _cost(operations[row], npu, constants, costs[row])
