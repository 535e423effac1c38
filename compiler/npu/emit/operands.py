"""Where each operation finds its feature maps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.npu.emit.lineup import Lineup
from compiler.schedule.graph.dataflow import NO_STORAGE, OFM
from compiler.schedule.graph.geometry import Views, input_extent
from compiler.schedule.graph.views import BRICK_DEPTH
from compiler.schedule.records import CHANNELS, COLUMNS, NONE, ROWS
from compiler.support.arithmetic import BoolArray, IntArray, ceil_div
from compiler.target.hardware import Region

_NEVER = 1 << 31  # rows after which a whole buffer wraps


class Operand(NamedTuple):
    """The IFM, IFM2 or OFM of every operation."""

    present: BoolArray
    region: IntArray
    buffer_start: IntArray
    buffer_end: IntArray
    bricks: BoolArray
    base: IntArray
    wrapped_base: IntArray  # where a rolling buffer goes on, after the part before the wrap
    plane: IntArray  # [operation, rows | columns] that it touches
    plane_before_wrap: IntArray
    stride_y: IntArray
    stride_x: IntArray
    stride_c: IntArray


def locate_operand(lineup: Lineup, operand: int) -> Operand:
    geometry, passes = lineup.geometry, lineup.operations.passes
    views, start, end = geometry.views(operand, passes), lineup.operations.tiles.start, lineup.operations.tiles.end
    if operand != OFM:
        start, end = input_extent(geometry.windows(operand, passes), views, start, end)
    region, address, size_bytes, bricks, rolling_rows = _buffers(lineup, operand)

    views, start, end = _within_slices(lineup, operand, views, start, end)
    rolls, brick_bytes = rolling_rows > 0, BRICK_DEPTH * views.element_bytes
    stride_c = brick_bytes * np.where(rolls & (views.in_line > 0), rolling_rows, views.storage_width)
    row, pitch_bytes, in_row_bytes = np.where(bricks, _in_bricks(views, start, stride_c), _in_pixels(views, start))
    period = np.where(rolls, rolling_rows, _NEVER)
    slot, plane = row % period, (end - start)[:, :CHANNELS]
    steps, before_wrap = ceil_div(period - slot, np.maximum(views.step_rows, 1)), plane.copy()
    stepping = np.arange(len(plane)), views.step_axis
    before_wrap[stepping] = np.minimum(plane[stepping], steps)
    stride_y = views.brick_pitch_bytes * np.where(views.in_line, views.storage_width, 1)
    return Operand(
        present=views.present > 0,
        region=region,
        buffer_start=address,
        buffer_end=address + size_bytes,
        bricks=bricks,
        base=address + slot * pitch_bytes + in_row_bytes,
        wrapped_base=address + (slot + steps * views.step_rows - period) * pitch_bytes + in_row_bytes,
        plane=plane,
        plane_before_wrap=before_wrap,
        stride_y=np.where(bricks, stride_y, views.strides_bytes[:, ROWS]),
        stride_x=np.where(bricks, brick_bytes, views.strides_bytes[:, COLUMNS]),
        stride_c=np.where(bricks, stride_c, views.strides_bytes[:, CHANNELS]),
    )


def _within_slices(
    lineup: Lineup, operand: int, views: Views, start: IntArray, end: IntArray
) -> tuple[Views, IntArray, IntArray]:
    """A storage that holds one slice of channels at a time is a map of only so many."""
    storage = lineup.storages[:, operand]
    held = lineup.placement.held_channels[storage] * (storage != NO_STORAGE)
    if not held.any():
        return views, start, end
    pixel_bytes = held * views.element_bytes
    pitch_bytes = pixel_bytes * np.where(views.in_line, 1, views.storage_width)
    strides_bytes = np.stack([pixel_bytes * views.storage_width, pixel_bytes, views.element_bytes], axis=1)
    narrowed = views._replace(
        linear_pitch_bytes=np.where(held, pitch_bytes, views.linear_pitch_bytes),
        brick_pitch_bytes=np.where(held, pitch_bytes, views.brick_pitch_bytes),
        strides_bytes=np.where(held[:, None], strides_bytes, views.strides_bytes),
    )
    shift = np.outer(start[:, CHANNELS] * (held > 0), np.arange(3) == CHANNELS)
    return narrowed, start - shift, end - shift


def _in_pixels(views: Views, start: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    """The storage's row that holds an element, the bytes from row to row, and the element's place in the row."""
    pitch_bytes = np.maximum(views.linear_pitch_bytes, 1)  # 0 for an operand that is not there
    row, in_row_bytes = np.divmod(views.offset_bytes + (start * views.strides_bytes).sum(axis=1), pitch_bytes)
    return row, pitch_bytes, in_row_bytes


def _in_bricks(views: Views, start: IntArray, stride_c: IntArray) -> tuple[IntArray, IntArray, IntArray]:
    (row, column, channel), in_line = (views.origin + start).T, views.in_line > 0
    brick_bytes = BRICK_DEPTH * views.element_bytes
    in_row_bytes = channel // BRICK_DEPTH * stride_c + column * brick_bytes * ~in_line
    return np.where(in_line, column, row), np.where(in_line, brick_bytes, views.brick_pitch_bytes), in_row_bytes


def _buffers(lineup: Lineup, operand: int) -> tuple[IntArray, IntArray, IntArray, BoolArray, IntArray]:
    """Region, address, size, layout and rolling rows. A constant lies among the constants unless it was buffered."""
    placement, storage = lineup.placement, lineup.storages[:, operand]
    stored = storage != NO_STORAGE
    region = np.where(stored, placement.region[storage], Region.CONSTANTS)
    address, size_bytes = placement.address[storage], placement.size_bytes[storage] * stored
    if operand != OFM:
        source = lineup.constant_addresses[:, operand]
        address = np.where(stored, address, source)
        loads, load = lineup.loads, lineup.operations.loads
        users = np.flatnonzero((source != NONE) & (load != NONE))
        users = users[loads.source_address[load[users]] == source[users]]
        region[users], address[users] = loads.region[load[users]], loads.address[load[users]]
    return region, address, size_bytes, placement.bricks[storage] & stored, placement.rolling_rows[storage] * stored
