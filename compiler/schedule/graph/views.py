"""How a feature map sits in its storage, which decides what the storage may become."""

from __future__ import annotations

from compiler.ir.passes import FeatureMap, Storage
from compiler.support.arithmetic import round_up

BRICK_DEPTH = 16
ALIGNMENT_BYTES = 16


def row_bytes(storage: Storage, bricks: bool) -> int:
    depth = round_up(storage.shape.depth, BRICK_DEPTH) if bricks else storage.shape.depth
    return storage.shape.width * depth * storage.element_bytes


def first_row(view: FeatureMap) -> int | None:
    """The storage's row that holds the view's first, if the view's rows lie in consecutive rows of the storage."""
    pitch_bytes, element_bytes = row_bytes(view.storage, False), view.element.size_bytes
    row, within_bytes = divmod(view.offset * element_bytes, pitch_bytes)
    _, width, depth = view.shape
    extent_bytes = ((width - 1) * view.column_stride + (depth - 1) * view.channel_stride + 1) * element_bytes
    inside_one_row = view.column_stride >= 0 and within_bytes + extent_bytes <= pitch_bytes
    keeps_pitch = view.shape.height == 1 or view.row_stride * element_bytes == pitch_bytes
    return row if inside_one_row and keeps_pitch else None


def box_origin(view: FeatureMap) -> tuple[int, int, int] | None:
    """The view's corner, if it is a plain box of the storage's own rows, columns and channels."""
    shape, row = view.storage.shape, first_row(view)
    if row is None or view.element.size_bytes != view.storage.element_bytes or view.channel_stride != 1:
        return None
    column, channel = divmod(view.offset - row * shape.width * shape.depth, shape.depth)
    keeps_columns = view.shape.width == 1 or view.column_stride == shape.depth
    return (row, column, channel) if keeps_columns and channel + view.shape.depth <= shape.depth else None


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
