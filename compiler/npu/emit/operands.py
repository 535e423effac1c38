"""Where each operation finds its feature maps."""

from __future__ import annotations

from typing import Any

import numpy as np

from compiler.npu.emit.lineup import Lineup
from compiler.schedule.graph.dataflow import NO_STORAGE, OFM
from compiler.schedule.graph.views import BRICK_DEPTH
from compiler.schedule.records import CHANNELS, COLUMNS, NONE, ROWS, Records, integer_records
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner
from compiler.target.hardware import Region

_CONSTANTS = Region.CONSTANTS.value
# `wrapped_base` is where a rolling buffer goes on, after the part before the wrap. The triples are of the box that the
# operation touches, in the view's coordinates.
_OPERAND = integer_records(
    "region buffer_start buffer_end bricks base stride_y stride_x stride_c wrapped_base", "start shape before_wrap"
)


def locate_operands(lineup: Lineup) -> Records:
    """[operation, IFM | IFM2 | OFM]. One that is not there has an empty buffer."""
    geometry, operands = lineup.geometry, np.zeros((len(lineup.operations), OFM + 1), _OPERAND)
    passes = geometry.flow.operands, geometry.view_records, geometry.window_records
    _locate(lineup.operations, lineup.loads, lineup.places, lineup.constant_addresses, *passes, operands)
    return operands


@jit_entry
def _locate(
    operations: Records,
    loads: Records,
    places: Records,
    constant_addresses: IntArray,
    storages: IntArray,
    views: Records,
    windows: Records,
    operands: Records,
) -> None:
    for row in range(len(operations)):
        operation = operations[row]
        for slot in range(OFM + 1):
            operand, storage = operands[row, slot], storages[operation.passes, slot]
            rolling_rows = held_channels = 0
            if storage != NO_STORAGE:
                place = places[operation.schedule, storage]
                operand.region, operand.bricks = place.region, place.bricks
                operand.buffer_start, operand.buffer_end = place.address, place.address + place.size_bytes
                rolling_rows, held_channels = place.rolling_rows, place.held_channels
            else:  # a constant lies among the constants unless it was buffered
                region, address = _CONSTANTS, constant_addresses[operation.schedule, operation.passes, slot]
                if operation.loads != NONE and loads[operation.loads].source_address == address:
                    region, address = loads[operation.loads].region, loads[operation.loads].address
                operand.region, operand.buffer_start, operand.buffer_end = region, address, address

            view = views[slot, operation.passes]
            if not view.present:
                continue
            for axis in range(CHANNELS + 1):
                start, end = operation.start[axis], operation.end[axis]
                if slot != OFM:
                    window = windows[slot, operation.passes]
                    stride, pad, upshift = window.stride[axis], window.pad[axis], window.upshift[axis]
                    start = max(start * stride - pad, 0) >> upshift
                    end = min((((end - 1) * stride - pad + window.span[axis] - 1) >> upshift) + 1, view.shape[axis])
                operand.start[axis] = start
                operand.shape[axis] = operand.before_wrap[axis] = end - start
            _address(operand, view, rolling_rows, held_channels)


@jit_inner
def _address(operand: Any, view: Any, rolling_rows: int, held_channels: int) -> None:
    """From the storage's row that holds the first element, the bytes from row to row, and its place in the row."""
    y, x, channel = operand.start[ROWS], operand.start[COLUMNS], operand.start[CHANNELS]
    stride_y, stride_x, stride_c = view.strides_bytes[ROWS], view.strides_bytes[COLUMNS], view.strides_bytes[CHANNELS]
    pitch_bytes = view.brick_pitch_bytes if operand.bricks else view.linear_pitch_bytes
    if held_channels:  # a storage that holds one slice of channels at a time is a map of only so many
        channel, stride_x, stride_c = 0, held_channels * view.element_bytes, view.element_bytes
        stride_y = stride_x * view.storage_width
        pitch_bytes = stride_x if view.in_line else stride_y

    if operand.bricks:
        y, x, channel = y + view.origin[ROWS], x + view.origin[COLUMNS], channel + view.origin[CHANNELS]
        stride_x = BRICK_DEPTH * view.element_bytes
        stride_c = stride_x * (rolling_rows if rolling_rows and view.in_line else view.storage_width)
        if view.in_line:
            row, in_row_bytes, stride_y, pitch_bytes = x, 0, pitch_bytes * view.storage_width, stride_x
        else:
            row, in_row_bytes, stride_y = y, x * stride_x, pitch_bytes
        in_row_bytes += channel // BRICK_DEPTH * stride_c
    else:
        offset_bytes = view.offset_bytes + y * stride_y + x * stride_x + channel * stride_c
        row = offset_bytes // pitch_bytes if rolling_rows else 0
        in_row_bytes = offset_bytes - row * pitch_bytes
    operand.stride_y, operand.stride_x, operand.stride_c = stride_y, stride_x, stride_c

    operand.base = operand.buffer_start + (row % rolling_rows if rolling_rows else row) * pitch_bytes + in_row_bytes
    if rolling_rows:
        steps = -((row % rolling_rows - rolling_rows) // max(view.step_rows, 1))
        operand.before_wrap[view.step_axis] = min(operand.shape[view.step_axis], steps)
        operand.wrapped_base = operand.base + (steps * view.step_rows - rolling_rows) * pitch_bytes
