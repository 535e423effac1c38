"""How a feature map sits in its storage, which decides what the storage may become.

A storage rolls, and is overwritten, a row at a time. One that is a single row of pixels is a line, and there each pixel
counts as a row.
"""

from __future__ import annotations

from typing import NamedTuple

from compiler.ir.passes import BRICK_DEPTH as BRICK_DEPTH
from compiler.ir.passes import FeatureMap, Storage
from compiler.schedule.records import COLUMNS, ROWS
from compiler.support.arithmetic import round_up

ALIGNMENT_BYTES = 16


class Steps(NamedTuple):
    """How a view goes down its storage: each step along one of its axes has the next few rows to itself."""

    axis: int
    first_row: int  # a multiple of `rows`
    rows: int


def is_line(storage: Storage) -> bool:
    return storage.shape.height == 1 < storage.shape.width


def row_count(storage: Storage) -> int:
    return storage.shape.width if is_line(storage) else storage.shape.height


def row_bytes(storage: Storage, bricks: bool) -> int:
    depth = round_up(storage.shape.depth, BRICK_DEPTH) if bricks else storage.shape.depth
    return (1 if is_line(storage) else storage.shape.width) * depth * storage.element_bytes


def steps_of(view: FeatureMap) -> Steps | None:
    """None if the view's rows and columns both cut across the storage's rows."""
    pitch_bytes, element_bytes = row_bytes(view.storage, False), view.element.size_bytes
    strides = (view.row_stride, view.column_stride)
    for axis, other in ((ROWS, COLUMNS), (COLUMNS, ROWS)):
        step_bytes = strides[axis] * element_bytes if view.shape[axis] > 1 else pitch_bytes
        if step_bytes <= 0 or step_bytes % pitch_bytes or (axis == COLUMNS and view.channel_stride != 1):
            continue
        step, within_bytes = divmod(view.offset * element_bytes, step_bytes)
        extent = (view.shape[other] - 1) * strides[other] + (view.shape.depth - 1) * view.channel_stride + 1
        rows = step_bytes // pitch_bytes
        fits = (step + view.shape[axis]) * rows <= row_count(view.storage)
        if fits and within_bytes + extent * element_bytes <= step_bytes:
            return Steps(axis, step * rows, rows)
    return None


def stripe_axis(ofm: FeatureMap) -> int:
    """A pass is cut between rows. Columns serve instead if they go down a line or a turned storage."""
    steps = steps_of(ofm) if ofm.shape.height == 1 or ofm.storage.is_turned else None
    return steps.axis if steps else ROWS


def box_origin(view: FeatureMap) -> tuple[int, int, int] | None:
    """The view's corner, if it is a plain box of the storage's own rows, columns and channels."""
    (_, width, depth), shape = view.storage.shape, view.shape
    if view.element.size_bytes != view.storage.element_bytes or view.channel_stride != 1:
        return None
    pixel, channel = divmod(view.offset, depth)
    row, column = divmod(pixel, width)
    keeps_rows = shape.height == 1 or view.row_stride == width * depth
    keeps_columns = shape.width == 1 or view.column_stride == depth
    is_inside = column + shape.width <= width and channel + shape.depth <= depth
    return (row, column, channel) if keeps_rows and keeps_columns and is_inside else None


def suits_bricks(view: FeatureMap, is_written: bool) -> bool:
    """A view must start on a brick. A write may spoil the rest of its last brick, so nothing may live there."""
    origin = box_origin(view)
    if origin is None or origin[2] % BRICK_DEPTH:
        return False
    end = origin[2] + view.shape.depth
    return not is_written or end % BRICK_DEPTH == 0 or end == view.storage.shape.depth


def is_whole(view: FeatureMap) -> bool:
    """Whether the view is every byte of its storage, in order."""
    height, width, depth = view.shape
    dense = (width == 1 or view.column_stride == depth) and (height == 1 or view.row_stride == width * depth)
    dense &= view.channel_stride == 1
    return dense and view.offset == 0 and view.shape.elements * view.element.size_bytes == view.storage.size_bytes
