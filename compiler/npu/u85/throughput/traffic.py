"""What an operation of an Ethos-U85 reads and writes, in runs of bytes."""

from __future__ import annotations

from compiler.formats.command_stream import Action
from compiler.npu.throughput.cuts import Cut, Walk, cut_axis, fetched_along
from compiler.npu.throughput.flows import Flow, flow_in_bursts, flow_of, line_starts, map_runs
from compiler.npu.throughput.tables import Record
from compiler.npu.u85.throughput.columns import NOT_READ
from compiler.npu.u85.throughput.units import Npu, is_matmul, slice_channels, sums_channels
from compiler.support.jit.kernels import jit_inlined, jit_inner


@jit_inner
def _operand_flow(
    op: Record, walk: Walk, element_bytes: int, bricks: int, pixel_stride: int, region: int, broadcast: int, npu: Npu
) -> Flow:
    """Of an operand that has the OFM's shape, but for the axes that it broadcasts."""
    lines = walk.rows.pieces if broadcast & 1 else float(op.ofm_height)
    width, starts, channels = float(op.ofm_width), line_starts(op, walk.columns), walk.depths
    if broadcast & 2:
        width, starts = walk.columns.pieces, 1
    if broadcast & 4:
        channels = Cut(1.0, 1.0, 1.0)
        lines *= walk.depths.pieces
    runs, run_bytes, alignment = map_runs(
        lines * walk.columns.pieces, lines * width, starts, channels, element_bytes, bricks, pixel_stride
    )
    return flow_of(runs, run_bytes, alignment, region, False, npu)


@jit_inlined
def ifm_flow(op: Record, walk: Walk, npu: Npu) -> Flow:
    if op.ifm_broadcast & NOT_READ:
        return Flow(0.0, 0.0, 0.0, 0.0, 0.0)
    if op.action == Action.ELEMENTWISE:
        return _operand_flow(
            op, walk, op.ifm_element_bytes, op.ifm_bricks, op.ifm_pixel_stride, op.ifm_region, op.ifm_broadcast, npu
        )
    channels, starts = walk.depths, 1
    if op.action == Action.RESIZE:  # each row of the OFM reads its own one or two of the IFM
        lines = op.ofm_height * (1.0 if op.mode else 2.0)
        fetches, width = walk.columns.pieces, op.kernel_width + walk.columns.pieces - 1
    else:
        _, lines = fetched_along(
            walk.rows, op.stride_y, op.dilation_y, walk.down, op.pad_top + op.pad_bottom, op.upscale
        )
        fetches, width = fetched_along(
            walk.columns, op.stride_x, op.dilation_x, walk.across, op.pad_left + op.pad_right, op.upscale
        )
        if op.kernel_width * op.stride_x == 1 and not op.upscale:
            starts = line_starts(op, walk.columns)
    if sums_channels(op):
        channels = cut_axis(float(op.ifm_depth), slice_channels(op))
        lines *= walk.depths.pieces * walk.fetches / walk.jobs
    runs, run_bytes, alignment = map_runs(
        lines * fetches, lines * width, starts, channels, op.ifm_element_bytes, op.ifm_bricks, op.ifm_pixel_stride
    )
    return flow_of(runs, run_bytes, alignment, op.ifm_region, False, npu)


@jit_inlined
def ifm2_flow(op: Record, walk: Walk, npu: Npu) -> Flow:
    if op.ifm2_broadcast & NOT_READ:
        return Flow(0.0, 0.0, 0.0, 0.0, 0.0)
    if not is_matmul(op):
        return _operand_flow(
            op,
            walk,
            op.ifm2_element_bytes,
            op.ifm2_bricks,
            op.ifm2_pixel_stride,
            op.ifm2_region,
            op.ifm2_broadcast,
            npu,
        )
    # Like weights, the right operand is read again for each spatial block: a pixel for each channel of the OFM.
    planes, channels = walk.rows.pieces * walk.columns.pieces, cut_axis(float(op.ifm_depth), slice_channels(op))
    lines, pixels = planes * walk.depths.pieces, planes * op.ofm_depth
    runs, run_bytes, alignment = map_runs(
        lines, pixels, op.ofm_depth, channels, op.ifm2_element_bytes, op.ifm2_bricks, op.ifm2_pixel_stride
    )
    return flow_of(runs, run_bytes, alignment, op.ifm2_region, False, npu)


@jit_inlined
def ifm3_flow(op: Record, walk: Walk, npu: Npu) -> Flow:
    if op.ifm3_broadcast & NOT_READ:
        return Flow(0.0, 0.0, 0.0, 0.0, 0.0)
    return _operand_flow(
        op, walk, op.ifm3_element_bytes, op.ifm3_bricks, op.ifm3_pixel_stride, op.ifm3_region, op.ifm3_broadcast, npu
    )


@jit_inlined
def _extent(cut: Cut) -> float:
    return (cut.pieces - 1) * cut.size + cut.last


@jit_inlined
def ofm_flow(op: Record, walk: Walk, npu: Npu) -> Flow:
    if op.ofm_element_bytes == 0:
        return Flow(0.0, 0.0, 0.0, 0.0, 0.0)
    rows, columns, channels = walk.rows, walk.columns, walk.depths
    if op.transpose & 1:  # the bits of the code exchange pairs of axes, in this order
        rows, columns = columns, rows
    if op.transpose & 2:
        columns, channels = channels, columns
    if op.transpose & 4:
        rows, columns = columns, rows
    if not op.ofm_bricks:
        channels = cut_axis(_extent(channels), min(channels.size, 16.0))
    height, width = _extent(rows), _extent(columns)
    starts = int(width) | (int(columns.size) if columns.pieces > 1 else 0)
    runs, run_bytes, alignment = map_runs(
        height * columns.pieces,
        height * width,
        starts,
        channels,
        op.ofm_element_bytes,
        op.ofm_bricks,
        op.ofm_pixel_stride,
    )
    return flow_of(runs, run_bytes, alignment, op.ofm_region, True, npu)


@jit_inlined
def stream_flow(size_bytes: int, streams: float, region: int, burst_bytes: float, walk: Walk, npu: Npu) -> Flow:
    """Weights and scale records are read again for each spatial block."""
    if size_bytes == 0:
        return Flow(0.0, 0.0, 0.0, 0.0, 0.0)
    runs = walk.rows.pieces * walk.columns.pieces * streams
    return flow_in_bursts(runs, size_bytes / streams, 16.0, region, False, npu, burst_bytes)
