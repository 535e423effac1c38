"""The model of one operation, compiled by Numba.

Fetch, MAC array, output stage and write-back work on different blocks at once. So an operation streams at the pace of
its busiest unit, and pays for one block's way through all the units when it starts in an empty pipeline.
Everything is a float, since dividing integers is several times slower.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.throughput.cuts import Cut, Walk, cut_axis, fetched_along, kernel_rounds, plane_cycles, whole_units
from compiler.npu.throughput.flows import Flow, busy_cycles, cycles_alone, flow_of, line_starts, map_runs
from compiler.npu.throughput.tables import Record
from compiler.npu.u55_u65.registers import ElementwiseMode, PoolMode
from compiler.npu.u55_u65.throughput.constants import Constants
from compiler.support.jit.kernels import jit_entry, jit_inlined


class Npu(NamedTuple):
    macs: float
    cores: float
    microblock_height: float
    microblock_width: float
    microblock_depth: float
    beat_bytes: float
    ports: Record  # for each region, the fields of its memory's `Port`
    external_regions: int  # a bit for each region behind the second port


@jit_inlined
def _sums_channels(op: Record) -> bool:
    return bool(op.action == Action.CONV or (op.action == Action.POOL and op.mode == PoolMode.REDUCE_SUM))


@jit_inlined
def _slice_channels(op: Record) -> float:
    if op.ifm_element_bytes == 4:
        return 8.0
    return 16.0 if op.part_kernel or op.ifm_element_bytes == 2 else 32.0


@jit_inlined
def _walk(op: Record) -> Walk:
    rows = cut_axis(float(op.ofm_height), float(op.block_height))
    columns = cut_axis(float(op.ofm_width), float(op.block_width))
    depths = cut_axis(float(op.ofm_depth), float(op.block_depth))
    down = cut_axis(float(op.kernel_height), 8.0 if op.dilation_y == 1 else 4.0)
    across = cut_axis(float(op.kernel_width), 8.0 if op.dilation_x == 1 else 4.0)
    blocks = rows.pieces * columns.pieces * depths.pieces
    slices = np.ceil(op.ifm_depth / _slice_channels(op)) if _sums_channels(op) else 1.0
    jobs = blocks * slices * down.pieces * across.pieces
    # The bus counters show that an input block stays for the next depth block, if that needs no other.
    fetches = rows.pieces * columns.pieces if _sums_channels(op) and jobs == blocks else jobs
    return Walk(rows, columns, depths, down, across, blocks, jobs, fetches)


@jit_inlined
def _array_cycles(op: Record, walk: Walk, groups: float, npu: Npu, constants: Constants) -> tuple[float, float, float]:
    """The cycles of the MAC array, of the weight decoder, and of the two together."""
    if op.action == Action.ELEMENTWISE:
        return 0.0, 0.0, 0.0
    height, width = npu.microblock_height, npu.microblock_width
    one_even_row = op.ofm_height == 1 and op.kernel_height == 1 and op.ofm_width % 2 == 0
    if op.action == Action.CONV and height == 2 and one_even_row:
        height, width = 1.0, 4.0
    taps = float(op.kernel_height * op.kernel_width)
    each, load = 4.0, 32 * npu.microblock_depth / constants.decode_weights_per_cycle
    if op.action == Action.DEPTHWISE:
        rounds = kernel_rounds(walk.down, walk.across, 4.0)
        each *= op.ifm_element_bytes
    elif not _sums_channels(op):
        rounds = max(4.0, taps) * (2 if op.ifm_element_bytes == 2 and npu.macs > 32 else 1)
        each, load = 1.0, 0.0
    elif op.part_kernel:
        rounds = kernel_rounds(walk.down, walk.across, 4.0 / op.ifm_element_bytes) * np.ceil(op.ifm_depth / 8)
    else:
        rounds = taps * np.ceil(op.ifm_depth / _slice_channels(op))
    rounds *= groups
    return (
        rounds * whole_units(walk.rows, height) * whole_units(walk.columns, width) * each,
        rounds * walk.rows.pieces * walk.columns.pieces * load,
        rounds * plane_cycles(walk.rows, walk.columns, height, width, each, load),
    )


@jit_inlined
def _output_cycles_per_element(op: Record, npu: Npu) -> float:
    lanes = npu.macs / 32
    cycles = 2 / lanes
    if op.action == Action.ELEMENTWISE:
        if op.ifm_element_bytes == 4:
            operands = 2 if _reads_ifm2(op) else 1
            cycles = max((1 + operands) / lanes, 0.5 * operands / npu.cores + 1 / lanes)
        elif op.mode == ElementwiseMode.MUL:
            cycles = max(3 / lanes, 0.5 / npu.cores if op.ofm_element_bytes == 4 else 0.0)
        elif op.mode == ElementwiseMode.ADD or op.mode == ElementwiseMode.SUB:
            cycles = (6 if op.operand_scaling else 4) / lanes
    elif op.action == Action.POOL and op.mode == PoolMode.MAX:
        cycles = 1 / lanes
    elif op.ifm_element_bytes == 2 and (op.action != Action.POOL or _sums_channels(op)):
        cycles = 3 / lanes
    return max(cycles, 1 / npu.cores) if op.activation else cycles


@jit_inlined
def _reads_ifm2(op: Record) -> bool:
    unary = op.mode == ElementwiseMode.LRELU or op.mode == ElementwiseMode.ABS or op.mode == ElementwiseMode.CLZ
    return bool(op.action == Action.ELEMENTWISE and not unary and not op.ifm2_broadcast & 128)


@jit_inlined
def _ifm_flow(op: Record, walk: Walk, npu: Npu) -> Flow:
    _, lines = fetched_along(walk.rows, op.stride_y, op.dilation_y, walk.down, op.pad_top + op.pad_bottom, op.upscale)
    fetches, width = fetched_along(
        walk.columns, op.stride_x, op.dilation_x, walk.across, op.pad_left + op.pad_right, op.upscale
    )
    channels = walk.depths
    if _sums_channels(op):
        channels = cut_axis(float(op.ifm_depth), _slice_channels(op))
        lines *= walk.depths.pieces if walk.jobs > walk.blocks else 1.0
    starts = line_starts(op, walk.columns) if op.kernel_width * op.stride_x == 1 and not op.upscale else 1
    runs, run_bytes, alignment = map_runs(
        lines * fetches, lines * width, starts, channels, op.ifm_element_bytes, op.ifm_bricks, op.ifm_pixel_stride
    )
    return flow_of(runs, run_bytes, alignment, op.ifm_region, False, npu)


@jit_inlined
def _ifm2_flow(op: Record, walk: Walk, npu: Npu) -> Flow:
    if not _reads_ifm2(op):
        return Flow(0.0, 0.0, 0.0, 0.0, 0.0)
    lines = walk.rows.pieces if op.ifm2_broadcast & 1 else float(op.ofm_height)
    width, starts = float(op.ofm_width), line_starts(op, walk.columns)
    channels = walk.depths
    if op.ifm2_broadcast & 2:
        width, starts = walk.columns.pieces, 1
    if op.ifm2_broadcast & 4:
        channels = Cut(1.0, 1.0, 1.0)
        lines *= walk.depths.pieces
    pixels, lines = lines * width, lines * walk.columns.pieces
    runs, run_bytes, alignment = map_runs(
        lines, pixels, starts, channels, op.ifm_element_bytes, op.ifm2_bricks, op.ifm2_pixel_stride
    )
    return flow_of(runs, run_bytes, alignment, op.ifm2_region, False, npu)


@jit_inlined
def _ofm_flow(op: Record, walk: Walk, npu: Npu) -> Flow:
    channels = walk.depths if op.ofm_bricks else cut_axis(float(op.ofm_depth), min(walk.depths.size, 16 * npu.cores))
    lines, pixels = op.ofm_height * walk.columns.pieces, float(op.ofm_height * op.ofm_width)
    runs, run_bytes, alignment = map_runs(
        lines,
        pixels,
        line_starts(op, walk.columns),
        channels,
        op.ofm_element_bytes,
        op.ofm_bricks,
        op.ofm_pixel_stride,
    )
    return flow_of(runs, run_bytes, alignment, op.ofm_region, True, npu)


@jit_inlined
def _stream_flow(size_bytes: int, region: int, reads: float, npu: Npu) -> Flow:
    if size_bytes == 0:
        return Flow(0.0, 0.0, 0.0, 0.0, 0.0)
    return flow_of(reads * npu.cores, size_bytes / npu.cores, 16.0, region, False, npu)


@jit_inlined
def _cost(op: Record, npu: Npu, constants: Constants, cost: Record) -> None:
    walk = _walk(op)
    ifm, ifm2, ofm = _ifm_flow(op, walk, npu), _ifm2_flow(op, walk, npu), _ofm_flow(op, walk, npu)
    weights = _stream_flow(op.weight_bytes, op.weight_region, walk.rows.pieces * walk.columns.pieces, npu)
    scales = _stream_flow(op.scale_bytes, op.scale_region, walk.rows.pieces * walk.columns.pieces, npu)
    cost.ifm_read_bytes, cost.ifm2_read_bytes, cost.ofm_write_bytes = ifm.bus_bytes, ifm2.bus_bytes, ofm.bus_bytes
    cost.weight_read_bytes, cost.scale_read_bytes = weights.bus_bytes, scales.bus_bytes
    cost.sram_cycles = busy_cycles(0.0, (ifm, ifm2, weights, scales), ofm)
    cost.external_cycles = busy_cycles(1.0, (ifm, ifm2, weights, scales), ofm)

    lanes = npu.microblock_depth * npu.cores
    groups = whole_units(walk.depths, lanes)
    cost.mac_cycles, cost.decode_cycles, array = _array_cycles(op, walk, groups, npu, constants)
    output = cost.output_cycles = op.ofm_height * op.ofm_width * groups * lanes * _output_cycles_per_element(op, npu)
    compute = max(array, output) + constants.unit_contention * min(array, output) + walk.jobs * constants.job_cycles

    # Each core needs every channel of a sum, and otherwise only its own.
    input_rate = constants.input_bytes_per_cycle * (1.0 if _sums_channels(op) else npu.cores)
    fetch = max(cycles_alone(ifm) + cycles_alone(ifm2), (ifm.bus_bytes + ifm2.bus_bytes) / input_rate)
    read_latency = max(ifm.latency_cycles, ifm2.latency_cycles)
    # With two input buffers, a job's fetch can start only when the job before the last is done.
    inputs = max(fetch, (fetch + walk.fetches * read_latency + (array or output)) / 2)
    weight_trips = weights.bus_bytes * weights.latency_cycles / (constants.weight_bytes_in_flight * npu.cores)
    sram = max(cost.sram_cycles, inputs * (1 - ifm.external), weight_trips * (1 - weights.external))
    memory = max(sram, cost.external_cycles, inputs, weight_trips)
    cycles = max(compute, memory)
    cost.cycles, cost.blocks = cycles + constants.launch_cycles, walk.blocks
    unit = 2 if output > array else int(cost.decode_cycles > cost.mac_cycles)
    cost.limiter = unit if compute >= memory else 3 + (memory > sram)

    accumulate = max(fetch, array, cycles_alone(weights)) / walk.blocks + min(fetch, array) / walk.jobs
    one_block = accumulate + max(output, cycles_alone(ofm)) / walk.blocks
    latency = max(read_latency, weights.latency_cycles, scales.latency_cycles) + ofm.latency_cycles
    cost.fill_cycles = max(0.0, one_block - cycles / walk.blocks) + latency + constants.pipeline_cycles


@jit_entry
def fill_costs(operations: Record, npu: Npu, constants: Constants, costs: Record) -> None:
    for row in range(len(operations)):
        _cost(operations[row], npu, constants, costs[row])
