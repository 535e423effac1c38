"""The time that an operation takes in the MAC array, the weight decoders and the output stage of an Ethos-U85."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.throughput.cuts import Cut, Walk, cut_axis, plane_cycles, whole_units
from compiler.npu.throughput.tables import Record
from compiler.npu.u85.registers import MICROBLOCK_PLANES, ConvMode, PoolMode
from compiler.npu.u85.throughput.constants import Constants
from compiler.support.jit.kernels import jit_inlined

FAST_DECODER, SPARSE = 1, 16  # bits of WEIGHT_FORMAT
INPUT_JOBS = 4.0  # the most that the input buffer holds, as the bus counters show

_PLANES = np.array([*MICROBLOCK_PLANES, (1, 1), (1, 1)], dtype=np.float64)  # for every value of the field
_LEAST_SLICE_CYCLES = 4.0  # for one micro-block, however few channels the slice has
_DIVISION_CYCLES = 33.0
_FILLER_PER_CYCLE = 32.0  # for each standard decoder
_FAST_BYTES_PER_CYCLE, _FAST_WEIGHTS_PER_CYCLE = 32.0, 64.0


class Npu(NamedTuple):
    macs: float
    decoders: float
    input_buffer_bytes: float
    accumulator_buffer_bytes: float
    write_bytes_per_cycle: float  # out of the output stage
    ifm_bytes_in_flight: float
    operand_bytes_in_flight: float  # of elementwise operations, resize, and a matrix product's IFM2
    weight_bytes_in_flight: float
    fast_weight_bytes_in_flight: float
    beat_bytes: float
    ports: Record
    external_regions: int


@jit_inlined
def uses_array(op: Record) -> bool:
    return bool(op.action != Action.ELEMENTWISE and op.action != Action.RESIZE)


@jit_inlined
def sums_channels(op: Record) -> bool:
    return bool(op.action == Action.CONV or (op.action == Action.POOL and op.mode == PoolMode.REDUCE_SUM))


@jit_inlined
def is_matmul(op: Record) -> bool:
    return bool(op.action == Action.CONV and op.mode == ConvMode.MATMUL)


@jit_inlined
def microblock(op: Record, npu: Npu) -> tuple[float, float, float]:
    """Its height, width and depth. The array works on as many elements, eight products each, in one cycle."""
    height, width = _PLANES[op.microblock & 7, 0], _PLANES[op.microblock & 7, 1]
    return height, width, max(8.0, npu.macs / (8 * height * width))


@jit_inlined
def slice_channels(op: Record) -> float:
    if op.part_kernel:
        return 16.0
    if op.ifm_element_bytes == 4:
        return 32.0
    return 128.0 if op.weight_format & SPARSE and op.ifm_element_bytes == 1 else 64.0


@jit_inlined
def walk_of(op: Record, npu: Npu) -> Walk:
    rows = cut_axis(float(op.ofm_height), float(op.block_height))
    columns = cut_axis(float(op.ofm_width), float(op.block_width))
    depths = cut_axis(float(op.ofm_depth), float(op.block_depth))
    down = across = Cut(1.0, 1.0, 1.0)
    if uses_array(op):
        down = cut_axis(float(op.kernel_height), 8.0 if op.dilation_y == 1 else 4.0)
        across = cut_axis(float(op.kernel_width), 8.0 if op.dilation_x == 1 else 4.0)
    planes = rows.pieces * columns.pieces
    blocks, sub_kernels = planes * depths.pieces, down.pieces * across.pieces
    if not sums_channels(op):
        return Walk(rows, columns, depths, down, across, blocks, blocks * sub_kernels, blocks * sub_kernels)
    # Depth blocks take the slices upwards and downwards in turn, so the last few of one are the first of the next.
    slices = np.ceil(op.ifm_depth / slice_channels(op))
    height, width = (rows.size - 1) * op.stride_y + 1, (columns.size - 1) * op.stride_x + 1
    slice_bytes = height * width * min(slice_channels(op), 16 * np.ceil(op.ifm_depth / 16)) * op.ifm_element_bytes
    room = max(1.0, np.floor(npu.input_buffer_bytes / slice_bytes))
    kept = min(slices, INPUT_JOBS, room) if sub_kernels == 1 else 0.0
    jobs = blocks * slices * sub_kernels
    return Walk(rows, columns, depths, down, across, blocks, jobs, jobs - (blocks - planes) * kept)


@jit_inlined
def _batch_taps(taps: float, batch: float) -> tuple[float, float]:
    whole = np.floor((taps - 1) / batch) * batch
    return whole + max(2.0, taps - whole), whole + batch


@jit_inlined
def _taps(down: Cut, across: Cut, batch: float) -> tuple[float, float]:
    """The steps of the array, and the taps in the weight stream. A batch is filled up, and takes at least two steps."""
    steps, stored = _batch_taps(down.last * across.last, batch)
    if down.pieces * across.pieces > 1:
        for count, taps in (
            ((down.pieces - 1) * (across.pieces - 1), down.size * across.size),
            (down.pieces - 1, down.size * across.last),
            (across.pieces - 1, down.last * across.size),
        ):
            more_steps, more_stored = _batch_taps(taps, batch)
            steps, stored = steps + count * more_steps, stored + count * more_stored
    return steps, stored


@jit_inlined
def _steps(op: Record, walk: Walk) -> tuple[float, float]:
    """The array's cycles for one micro-block, and the weights in the stream for one channel, filler included."""
    taps, element_bytes = float(op.kernel_height * op.kernel_width), float(min(op.ifm_element_bytes, 2))
    if op.action == Action.DEPTHWISE:
        steps, stored = _taps(walk.down, walk.across, 10.0)
        return steps * element_bytes, stored
    if not sums_channels(op):
        return taps * element_bytes, 0.0
    sparse = op.weight_format & SPARSE
    slices = np.ceil(op.ifm_depth / slice_channels(op))
    channel_steps = np.ceil(op.ifm_depth / (16 if sparse else 8))
    if not op.part_kernel:
        full_slices = (slices - 1) * slice_channels(op) / (16 if sparse else 8)
        last_slice = max(_LEAST_SLICE_CYCLES, (channel_steps - full_slices) * element_bytes)
        return taps * (full_slices * element_bytes + last_slice), taps * slices * slice_channels(op)
    narrow_and_dense = element_bytes == 1 and not sparse
    steps, stored = _taps(walk.down, walk.across, 5.0 if narrow_and_dense else 10.0)
    return steps * (2 * slices if narrow_and_dense else channel_steps * element_bytes), stored * slices * 16


@jit_inlined
def _decode_cycles(op: Record, weights: float, npu: Npu, constants: Constants) -> float:
    """Of the whole stream, which holds `weights` with the filler. Runs of zeros decode faster, and code shorter."""
    if op.weight_bytes == 0:
        return 0.0
    if op.weight_format & FAST_DECODER:
        return float(max(op.weight_bytes / _FAST_BYTES_PER_CYCLE, weights / _FAST_WEIGHTS_PER_CYCLE))
    real = op.kernel_height * op.kernel_width * op.ofm_depth * (op.ifm_depth if op.action == Action.CONV else 1)
    coded = min(real, 2 * op.weight_bytes)
    return float(max(coded / constants.decode_weights_per_cycle, weights / _FILLER_PER_CYCLE) / npu.decoders)


@jit_inlined
def array_cycles(op: Record, walk: Walk, npu: Npu, constants: Constants) -> tuple[float, float, float]:
    """The cycles of the MAC array, of the weight decoders, and of the two together."""
    if not uses_array(op) or (op.action == Action.POOL and op.mode == PoolMode.NONE):
        return 0.0, 0.0, 0.0
    height, width, depth = microblock(op, npu)
    steps, stored = _steps(op, walk)
    groups = whole_units(walk.depths, depth)
    each, decode = steps * groups, _decode_cycles(op, stored * groups * depth, npu, constants)
    return (
        each * whole_units(walk.rows, height) * whole_units(walk.columns, width),
        decode * walk.rows.pieces * walk.columns.pieces,
        plane_cycles(walk.rows, walk.columns, height, width, each, decode),
    )


@jit_inlined
def output_cycles(op: Record, walk: Walk, npu: Npu) -> float:
    """The members of a chain take turns in the one output stage."""
    if op.ofm_element_bytes == 0:
        return 0.0
    turned = op.transpose & 1 or op.reverse == 2
    slow = turned or op.ofm_element_bytes == 8 or (op.action == Action.RESIZE and op.ifm_element_bytes == 2)
    turns = 1 + op.chained_operations + max(op.wide_operations, 1 if slow else 0)
    each = max(turns * 64 / npu.macs, op.ofm_element_bytes / npu.write_bytes_per_cycle)
    group = min(16.0, microblock(op, npu)[2])
    lanes = whole_units(walk.depths, group) * group
    return float(op.ofm_height * op.ofm_width * (lanes * each + op.ofm_depth * op.divisions * _DIVISION_CYCLES))
