"""Where each operation finds its feature maps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.schedule.graph.dataflow import NO_STORAGE, OFM
from compiler.schedule.graph.geometry import Views, input_extent
from compiler.schedule.graph.views import BRICK_DEPTH
from compiler.schedule.records import NONE
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.target.hardware import Region


class Operand(NamedTuple):
    """The IFM, IFM2 or OFM of every operation."""

    present: BoolArray
    region: IntArray
    buffer_start: IntArray
    buffer_end: IntArray
    bricks: BoolArray
    base: IntArray
    wrapped_base: IntArray  # where a rolling buffer goes on, after `rows_before_wrap`
    rows: IntArray
    rows_before_wrap: IntArray
    width: IntArray
    stride_y: IntArray
    stride_x: IntArray
    stride_c: IntArray


def locate_operand(schedule: Schedule, operand: int) -> Operand:
    geometry, passes = schedule.geometry, schedule.operations.passes
    views, start, end = geometry.views(operand, passes), schedule.operations.tiles.start, schedule.operations.tiles.end
    if operand != OFM:
        start, end = input_extent(geometry.windows(operand, passes), views, start, end)
    region, address, size_bytes, bricks, rolling_rows = _buffers(schedule, operand)

    element_bytes, rolls = views.element_bytes, rolling_rows > 0
    brick_bytes = BRICK_DEPTH * element_bytes
    stride_c = np.where(bricks, brick_bytes * views.storage_width, views.strides_bytes[:, 2])
    pitch_bytes = np.where(bricks, views.brick_pitch_bytes, views.linear_pitch_bytes)
    stride_y = np.where(bricks | rolls, pitch_bytes, views.strides_bytes[:, 0])
    stride_x = np.where(bricks, brick_bytes, views.strides_bytes[:, 1])
    row_zero = address + _offset_in_row(views, start[:, 2], bricks, stride_c) + start[:, 1] * stride_x
    row = views.origin[:, 0] + start[:, 0]
    slot = row % np.where(rolls, rolling_rows, row + 1)
    rows = end[:, 0] - start[:, 0]
    return Operand(
        present=views.present > 0,
        region=region,
        buffer_start=address,
        buffer_end=address + size_bytes,
        bricks=bricks,
        base=row_zero + np.where(rolls, slot * pitch_bytes, views.origin[:, 0] * pitch_bytes + start[:, 0] * stride_y),
        wrapped_base=row_zero,
        rows=rows,
        rows_before_wrap=np.where(rolls, np.minimum(rows, rolling_rows - slot), rows),
        width=end[:, 1] - start[:, 1],
        stride_y=stride_y,
        stride_x=stride_x,
        stride_c=stride_c,
    )


def _offset_in_row(views: Views, first_channel: IntArray, bricks: BoolArray, stride_c: IntArray) -> IntArray:
    linear = views.offset_bytes - views.origin[:, 0] * views.linear_pitch_bytes + first_channel * stride_c
    brick = (views.origin[:, 2] + first_channel) // BRICK_DEPTH
    return np.where(bricks, brick * stride_c + views.origin[:, 1] * BRICK_DEPTH * views.element_bytes, linear)


def _buffers(schedule: Schedule, operand: int) -> tuple[IntArray, IntArray, IntArray, BoolArray, IntArray]:
    """Region, address, size, layout and rolling rows. A constant lies among the constants unless it was buffered."""
    passes, placement = schedule.operations.passes, schedule.placement
    storage = schedule.flow.operands[passes, operand]
    stored = storage != NO_STORAGE
    region = np.where(stored, placement.region[storage], Region.CONSTANTS)
    address, size_bytes = placement.address[storage], placement.size_bytes[storage] * stored
    if operand != OFM:
        source = schedule.constant_addresses[passes, operand]
        address = np.where(stored, address, source)
        loads, load = schedule.loads, schedule.operations.loads
        users = np.flatnonzero((source != NONE) & (load != NONE))
        users = users[loads.source_address[load[users]] == source[users]]
        region[users], address[users] = loads.region[load[users]], loads.address[load[users]]
    return region, address, size_bytes, placement.bricks[storage] & stored, placement.rolling_rows[storage] * stored
