"""The model of one operation, compiled by Numba.

Fetch, MAC array, output stage and write-back work on different blocks at once. So an operation streams at the pace of
its busiest unit, and pays for one block's way through all the units when it starts in an empty pipeline.
Everything is a float, since dividing integers is several times slower.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.u55_u65.registers import ElementwiseMode, PoolMode
from compiler.npu.u55_u65.throughput.constants import Constants
from compiler.support.jit.kernels import jit_entry, jit_inlined

Record: TypeAlias = Any  # a row, with the columns of `Op` or `Cost` as lower-case attributes


class Npu(NamedTuple):
    macs: float
    cores: float
    microblock_height: float
    microblock_width: float
    microblock_depth: float
    beat_bytes: float
    ports: Record  # for each region, the fields of its memory's `Port`
    external_regions: int  # a bit for each region behind the second port


class Cut(NamedTuple):
    """An axis in pieces: all of one size but the last."""

    pieces: float
    size: float
    last: float


class Walk(NamedTuple):
    """How an operation is cut up: the OFM into blocks, and the kernel into sub-kernels."""

    rows: Cut
    columns: Cut
    depths: Cut
    down: Cut
    across: Cut
    blocks: float
    jobs: float  # a job is one block, IFM slice and sub-kernel
    fetches: float  # of an input block


class Flow(NamedTuple):
    """The traffic of one tensor."""

    bus_bytes: float
    data_cycles: float  # for which the memory moves data
    slot_cycles: float  # for which the transactions in flight are all taken
    latency_cycles: float
    external: float  # 1 or 0


@jit_inlined
def _cut(extent: float, size: float) -> Cut:
    pieces = np.ceil(extent / size)
    return Cut(pieces, float(min(size, extent)), extent - (pieces - 1) * size)


@jit_inlined
def _units(cut: Cut, unit: float) -> float:
    """Whole units in all the pieces."""
    return float((cut.pieces - 1) * np.ceil(cut.size / unit) + np.ceil(cut.last / unit))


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
    rows = _cut(float(op.ofm_height), float(op.block_height))
    columns = _cut(float(op.ofm_width), float(op.block_width))
    depths = _cut(float(op.ofm_depth), float(op.block_depth))
    down = _cut(float(op.kernel_height), 8.0 if op.dilation_y == 1 else 4.0)
    across = _cut(float(op.kernel_width), 8.0 if op.dilation_x == 1 else 4.0)
    blocks = rows.pieces * columns.pieces * depths.pieces
    slices = np.ceil(op.ifm_depth / _slice_channels(op)) if _sums_channels(op) else 1.0
    jobs = blocks * slices * down.pieces * across.pieces
    # The bus counters show that an input block stays for the next depth block, if that needs no other.
    fetches = rows.pieces * columns.pieces if _sums_channels(op) and jobs == blocks else jobs
    return Walk(rows, columns, depths, down, across, blocks, jobs, fetches)


@jit_inlined
def _kernel_rounds(down: Cut, across: Cut, taps_per_round: float) -> float:
    """Each sub-kernel is rounded up to whole rounds of the MAC array."""
    full_rows = Cut(across.pieces, down.size * across.size, down.size * across.last)
    last_row = Cut(across.pieces, down.last * across.size, down.last * across.last)
    return (down.pieces - 1) * _units(full_rows, taps_per_round) + _units(last_row, taps_per_round)


@jit_inlined
def _plane_cycles(rows: Cut, columns: Cut, height: float, width: float, each: float, least: float) -> float:
    """One round over all spatial blocks: `each` cycles a micro-block, but no block in less than `least`."""
    tall, short = np.ceil(rows.size / height) * each, np.ceil(rows.last / height) * each
    wide, narrow = np.ceil(columns.size / width), np.ceil(columns.last / width)
    full_row = (columns.pieces - 1) * max(least, tall * wide) + max(least, tall * narrow)
    last_row = (columns.pieces - 1) * max(least, short * wide) + max(least, short * narrow)
    return float((rows.pieces - 1) * full_row + last_row)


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
        rounds = _kernel_rounds(walk.down, walk.across, 4.0)
        each *= op.ifm_element_bytes
    elif not _sums_channels(op):
        rounds = max(4.0, taps) * (2 if op.ifm_element_bytes == 2 and npu.macs > 32 else 1)
        each, load = 1.0, 0.0
    elif op.part_kernel:
        rounds = _kernel_rounds(walk.down, walk.across, 4.0 / op.ifm_element_bytes) * np.ceil(op.ifm_depth / 8)
    else:
        rounds = taps * np.ceil(op.ifm_depth / _slice_channels(op))
    rounds *= groups
    return (
        rounds * _units(walk.rows, height) * _units(walk.columns, width) * each,
        rounds * walk.rows.pieces * walk.columns.pieces * load,
        rounds * _plane_cycles(walk.rows, walk.columns, height, width, each, load),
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
def _fetched(blocks: Cut, stride: int, dilation: int, taps: Cut, padding: int, upscale: int) -> tuple[float, float]:
    """Along one axis: the number of fetches and the elements in them all. Each sub-kernel fetches its own halo."""
    outputs = (blocks.pieces - 1) * blocks.size + blocks.last
    window = ((taps.pieces - 1) * (taps.size - 1) + taps.last - 1) * dilation + taps.pieces
    elements = taps.pieces * (outputs - blocks.pieces) * stride + blocks.pieces * window - padding
    fetches = blocks.pieces * taps.pieces
    return fetches, max(fetches, elements / 2 if upscale else elements)


@jit_inlined
def _flow(runs: float, run_bytes: float, alignment: float, region: int, writing: bool, npu: Npu) -> Flow:
    """Contiguous runs that start at any multiple of `alignment`. Bursts end at multiples of their longest size."""
    external = npu.external_regions >> region & 1
    port = npu.ports[region]
    grain = min(alignment, npu.beat_bytes)
    bus_bytes = runs * (max(run_bytes, grain) + npu.beat_bytes - grain)
    transactions = runs * (1 + max(0.0, run_bytes - alignment) / port.longest_burst_bytes)
    latency = port.write_latency_cycles if writing else port.read_latency_cycles
    in_flight = port.writes_in_flight if writing else port.reads_in_flight
    data_cycles = max(bus_bytes, runs * port.granule_bytes) * port.cycles_per_byte
    slot_cycles = (transactions * latency + bus_bytes / npu.beat_bytes) / in_flight
    return Flow(bus_bytes, data_cycles, slot_cycles, latency, float(external))


@jit_inlined
def _map_runs(
    lines: float, pixels: float, starts: int, channels: Cut, element_bytes: int, bricks: int, pixel_stride: int
) -> tuple[float, float, float]:
    """Runs, their mean length and their alignment, for `lines` rows of blocks that hold `pixels` in all.

    `starts` has the bits of every pixel at which a line may start or end. A base is a multiple of 16 bytes.
    """
    if bricks:
        return lines * _units(channels, 16.0), 16 * element_bytes * pixels / lines, 16.0
    pixel_bytes = int((channels.pieces - 1) * channels.size + channels.last) * element_bytes
    stride = pixel_stride or pixel_bytes
    if channels.pieces == 1 and stride == pixel_bytes:
        offsets = stride * starts | 16
        return lines, pixel_bytes * pixels / lines, float(offsets & -offsets)
    offsets = stride | 16 | (int(channels.size) * element_bytes if channels.pieces > 1 else 0)
    return pixels * channels.pieces, pixel_bytes / channels.pieces, float(offsets & -offsets)


@jit_inlined
def _line_starts(op: Record, columns: Cut) -> int:
    return int(op.ofm_width | (op.block_width if columns.pieces > 1 else 0))


@jit_inlined
def _ifm_flow(op: Record, walk: Walk, npu: Npu) -> Flow:
    _, lines = _fetched(walk.rows, op.stride_y, op.dilation_y, walk.down, op.pad_top + op.pad_bottom, op.upscale)
    fetches, width = _fetched(
        walk.columns, op.stride_x, op.dilation_x, walk.across, op.pad_left + op.pad_right, op.upscale
    )
    channels = walk.depths
    if _sums_channels(op):
        channels = _cut(float(op.ifm_depth), _slice_channels(op))
        lines *= walk.depths.pieces if walk.jobs > walk.blocks else 1.0
    starts = _line_starts(op, walk.columns) if op.kernel_width * op.stride_x == 1 and not op.upscale else 1
    runs, run_bytes, alignment = _map_runs(
        lines * fetches, lines * width, starts, channels, op.ifm_element_bytes, op.ifm_bricks, op.ifm_pixel_stride
    )
    return _flow(runs, run_bytes, alignment, op.ifm_region, False, npu)


@jit_inlined
def _ifm2_flow(op: Record, walk: Walk, npu: Npu) -> Flow:
    if not _reads_ifm2(op):
        return Flow(0.0, 0.0, 0.0, 0.0, 0.0)
    lines = walk.rows.pieces if op.ifm2_broadcast & 1 else float(op.ofm_height)
    width, starts = float(op.ofm_width), _line_starts(op, walk.columns)
    channels = walk.depths
    if op.ifm2_broadcast & 2:
        width, starts = walk.columns.pieces, 1
    if op.ifm2_broadcast & 4:
        channels = Cut(1.0, 1.0, 1.0)
        lines *= walk.depths.pieces
    pixels, lines = lines * width, lines * walk.columns.pieces
    runs, run_bytes, alignment = _map_runs(
        lines, pixels, starts, channels, op.ifm_element_bytes, op.ifm2_bricks, op.ifm2_pixel_stride
    )
    return _flow(runs, run_bytes, alignment, op.ifm2_region, False, npu)


@jit_inlined
def _ofm_flow(op: Record, walk: Walk, npu: Npu) -> Flow:
    channels = walk.depths if op.ofm_bricks else _cut(float(op.ofm_depth), min(walk.depths.size, 16 * npu.cores))
    lines, pixels = op.ofm_height * walk.columns.pieces, float(op.ofm_height * op.ofm_width)
    runs, run_bytes, alignment = _map_runs(
        lines,
        pixels,
        _line_starts(op, walk.columns),
        channels,
        op.ofm_element_bytes,
        op.ofm_bricks,
        op.ofm_pixel_stride,
    )
    return _flow(runs, run_bytes, alignment, op.ofm_region, True, npu)


@jit_inlined
def _stream_flow(size_bytes: int, region: int, reads: float, npu: Npu) -> Flow:
    if size_bytes == 0:
        return Flow(0.0, 0.0, 0.0, 0.0, 0.0)
    return _flow(reads * npu.cores, size_bytes / npu.cores, 16.0, region, False, npu)


@jit_inlined
def _port_cycles(external: float, ifm: Flow, ifm2: Flow, weights: Flow, scales: Flow, ofm: Flow) -> float:
    """Reads and writes share the memory's bandwidth, and have their own transactions in flight."""
    data = read_slots = 0.0
    for flow in (ifm, ifm2, weights, scales):
        if flow.external == external:
            data += flow.data_cycles
            read_slots += flow.slot_cycles
    if ofm.external == external:
        return max(data + ofm.data_cycles, read_slots, ofm.slot_cycles)
    return max(data, read_slots)


@jit_inlined
def _alone(flow: Flow) -> float:
    return max(flow.data_cycles, flow.slot_cycles)


@jit_inlined
def _cost(op: Record, npu: Npu, constants: Constants, cost: Record) -> None:
    walk = _walk(op)
    ifm, ifm2, ofm = _ifm_flow(op, walk, npu), _ifm2_flow(op, walk, npu), _ofm_flow(op, walk, npu)
    weights = _stream_flow(op.weight_bytes, op.weight_region, walk.rows.pieces * walk.columns.pieces, npu)
    scales = _stream_flow(op.scale_bytes, op.scale_region, walk.rows.pieces * walk.columns.pieces, npu)
    cost.ifm_read_bytes, cost.ifm2_read_bytes, cost.ofm_write_bytes = ifm.bus_bytes, ifm2.bus_bytes, ofm.bus_bytes
    cost.weight_read_bytes, cost.scale_read_bytes = weights.bus_bytes, scales.bus_bytes
    cost.sram_cycles = _port_cycles(0.0, ifm, ifm2, weights, scales, ofm)
    cost.external_cycles = _port_cycles(1.0, ifm, ifm2, weights, scales, ofm)

    lanes = npu.microblock_depth * npu.cores
    groups = _units(walk.depths, lanes)
    cost.mac_cycles, cost.decode_cycles, array = _array_cycles(op, walk, groups, npu, constants)
    output = cost.output_cycles = op.ofm_height * op.ofm_width * groups * lanes * _output_cycles_per_element(op, npu)
    compute = max(array, output) + constants.unit_contention * min(array, output) + walk.jobs * constants.job_cycles

    # Each core needs every channel of a sum, and otherwise only its own.
    input_rate = constants.input_bytes_per_cycle * (1.0 if _sums_channels(op) else npu.cores)
    fetch = max(_alone(ifm) + _alone(ifm2), (ifm.bus_bytes + ifm2.bus_bytes) / input_rate)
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

    accumulate = max(fetch, array, _alone(weights)) / walk.blocks + min(fetch, array) / walk.jobs
    one_block = accumulate + max(output, _alone(ofm)) / walk.blocks
    latency = max(read_latency, weights.latency_cycles, scales.latency_cycles) + ofm.latency_cycles
    cost.fill_cycles = max(0.0, one_block - cycles / walk.blocks) + latency + constants.pipeline_cycles


@jit_entry
def fill_costs(operations: Record, npu: Npu, constants: Constants, costs: Record) -> None:
    for row in range(len(operations)):
        _cost(operations[row], npu, constants, costs[row])
