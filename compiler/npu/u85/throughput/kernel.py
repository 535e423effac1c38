"""The model of one operation of an Ethos-U85, compiled by Numba.

Two stages work on different blocks at once. The front reads the IFM and the weights, and accumulates. The back reads
scale records and elementwise operands, scales, and writes. An operation streams at the pace of the slower stage, and
pays for one block's way through the other when it starts in an empty pipeline.
"""

from __future__ import annotations

from compiler.npu.throughput.flows import Flow, busy_cycles, cycles_alone
from compiler.npu.throughput.tables import Record
from compiler.npu.u85.throughput.constants import Constants
from compiler.npu.u85.throughput.traffic import ifm2_flow, ifm3_flow, ifm_flow, ofm_flow, stream_flow
from compiler.npu.u85.throughput.units import (
    FAST_DECODER,
    Npu,
    array_cycles,
    is_matmul,
    output_cycles,
    sums_channels,
    uses_array,
    walk_of,
)
from compiler.support.jit.kernels import jit_entry, jit_inlined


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
def _pause_cycles(work: float, flow: Flow, buffer_bytes: float, region: int, npu: Npu, constants: Constants) -> float:
    """What a unit loses to DRAM's pauses: the part of each that the rest of its read buffer does not bridge."""
    share = npu.ports[region].paused_share
    if share == 0 or flow.bus_bytes <= buffer_bytes:
        return 0.0
    bridged = max(0.0, work * buffer_bytes / flow.bus_bytes - flow.latency_cycles * (1 - share))
    lost = share * max(0.0, 1 - bridged / constants.dram_pause_cycles)
    return float(work * lost / (1 - lost))


@jit_inlined
def _cost(op: Record, npu: Npu, constants: Constants, cost: Record) -> None:
    walk = walk_of(op, npu)
    fast = op.weight_format & FAST_DECODER
    ifm, ifm2, ifm3 = ifm_flow(op, walk, npu), ifm2_flow(op, walk, npu), ifm3_flow(op, walk, npu)
    ofm = ofm_flow(op, walk, npu)
    weights = stream_flow(op.weight_bytes, 1.0 if fast else npu.decoders, op.weight_region, walk, npu)
    scales = stream_flow(op.scale_bytes, 1.0, op.scale_region, walk, npu)
    cost.ifm_read_bytes, cost.ifm2_read_bytes, cost.ifm3_read_bytes = ifm.bus_bytes, ifm2.bus_bytes, ifm3.bus_bytes
    cost.weight_read_bytes, cost.scale_read_bytes = weights.bus_bytes, scales.bus_bytes
    cost.ofm_write_bytes = ofm.bus_bytes
    cost.sram_cycles = busy_cycles(0.0, (ifm, ifm2, ifm3, weights, scales), ofm)
    cost.external_cycles = busy_cycles(1.0, (ifm, ifm2, ifm3, weights, scales), ofm)
    cost.mac_cycles, cost.decode_cycles, array = array_cycles(op, walk, npu, constants)
    output = cost.output_cycles = output_cycles(op, walk, npu)

    weight_buffer = npu.fast_weight_bytes_in_flight if fast else npu.weight_bytes_in_flight
    ifm_buffer = npu.ifm_bytes_in_flight if uses_array(op) else npu.operand_bytes_in_flight
    ifm_cycles, weight_cycles = _channel_cycles(ifm, ifm_buffer), _channel_cycles(weights, weight_buffer)
    ifm2_cycles = _channel_cycles(ifm2, npu.operand_bytes_in_flight)
    operand_cycles = _channel_cycles(ifm3, npu.operand_bytes_in_flight)
    if is_matmul(op):
        weight_cycles = ifm2_cycles
    else:
        operand_cycles += ifm2_cycles
    scale_cycles = _channel_cycles(scales, constants.scale_bytes_in_flight)

    front = 0.0
    if uses_array(op):
        array += walk.jobs * constants.job_cycles
        paused = array + _pause_cycles(array, weights, weight_buffer, op.weight_region, npu, constants)
        front = _together(paused, max(ifm_cycles, weight_cycles), constants)
    else:
        operand_cycles += ifm_cycles
    back = _together(output, max(scale_cycles, operand_cycles, cycles_alone(ofm)), constants)
    cycles = max(_together(front, back, constants), cost.sram_cycles, cost.external_cycles)
    cost.cycles, cost.blocks = cycles + constants.launch_cycles, walk.blocks

    # The memory of the slowest channel, or the busiest memory, or a unit.
    memory, external = max(cost.sram_cycles, cost.external_cycles), 1.0 * (cost.external_cycles > cost.sram_cycles)
    for flow, time in ((ifm, ifm_cycles), (ifm2, ifm2_cycles), (weights, weight_cycles), (scales, scale_cycles)):
        if time > memory:
            memory, external = time, flow.external
    unit = 2 if output > array else int(cost.decode_cycles > cost.mac_cycles)
    cost.limiter = unit if max(array, output) >= memory else 3 + external

    first_fetch = min(ifm_cycles / walk.fetches, array / walk.jobs) if sums_channels(op) else 0.0
    one_block = max(0.0, front + back - cycles) / walk.blocks + first_fetch
    read_latency = max(ifm.latency_cycles, ifm2.latency_cycles, ifm3.latency_cycles)
    cost.fill_cycles = one_block + read_latency + ofm.latency_cycles + constants.pipeline_cycles
    cost.lead_cycles = max(0.0, max(weights.latency_cycles, scales.latency_cycles) - read_latency)


@jit_entry
def fill_costs(operations: Record, npu: Npu, constants: Constants, costs: Record) -> None:
    for row in range(len(operations)):
        _cost(operations[row], npu, constants, costs[row])
