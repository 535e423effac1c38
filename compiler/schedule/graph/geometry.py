"""The passes' views and windows as arrays, so that all operations of a stream are worked out together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.ir.passes import FeatureMap, NpuPass
from compiler.schedule.graph.dataflow import OFM, Dataflow
from compiler.schedule.graph.reach import reach_of
from compiler.schedule.graph.views import Steps, box_origin, is_line, row_bytes, steps_of
from compiler.schedule.records import ROWS
from compiler.support.arithmetic import IntArray
from compiler.support.quick_classes import dataclass


class Views(NamedTuple):
    """One operand of many passes. The last axis of `shape`, `origin` and `strides_bytes` is rows, columns, channels."""

    present: IntArray
    is_box: IntArray
    element_bytes: IntArray
    offset_bytes: IntArray
    linear_pitch_bytes: IntArray  # of a row of the storage
    brick_pitch_bytes: IntArray
    storage_width: IntArray
    in_line: IntArray  # whether the storage is a line
    step_axis: IntArray  # as in `Steps`, and so is the next
    step_rows: IntArray
    shape: IntArray
    origin: IntArray  # of a box
    strides_bytes: IntArray


class Windows(NamedTuple):
    """The `Reach` of one input of many passes, along rows, columns and channels."""

    stride: IntArray
    pad: IntArray
    span: IntArray
    upshift: IntArray


_PER_AXIS = ("shape", "origin", "strides_bytes")
_VIEW = np.dtype([(name, np.int64, (3,) * (name in _PER_AXIS)) for name in Views._fields])
_WINDOW = np.dtype([(name, np.int64, 3) for name in Windows._fields])


@dataclass(frozen=True, slots=True, eq=False)
class Geometry:
    flow: Dataflow
    view_records: NDArray[np.void]  # [operand, pass]
    window_records: NDArray[np.void]  # [input, pass]

    def views(self, operand: int, passes: IntArray) -> Views:
        rows = self.view_records[operand].take(passes)
        return Views._make(rows[name] for name in Views._fields)

    def windows(self, operand: int, passes: IntArray) -> Windows:
        rows = self.window_records[operand].take(passes)
        return Windows._make(rows[name] for name in Windows._fields)


def pass_geometry(flow: Dataflow) -> Geometry:
    views, windows = np.zeros((3, len(flow.passes)), _VIEW), np.zeros((2, len(flow.passes)), _WINDOW)
    for index, each in enumerate(flow.passes):
        if not isinstance(each, NpuPass):
            continue
        views[OFM, index] = _view_row(each.ofm)
        for operand, view in enumerate(each.operands):
            views[operand, index] = _view_row(view)
            windows[operand, index] = tuple(zip(*reach_of(each, operand), strict=True))
    return Geometry(flow, views, windows)


def input_extent(windows: Windows, views: Views, start: IntArray, end: IntArray) -> tuple[IntArray, IntArray]:
    """The part of an input, in its own coordinates, that the OFM from `start` to `end` reads."""
    low = np.maximum(start * windows.stride - windows.pad, 0) >> windows.upshift
    high = (((end - 1) * windows.stride - windows.pad + windows.span - 1) >> windows.upshift) + 1
    return low, np.minimum(high, views.shape)


def _view_row(view: FeatureMap) -> tuple[int | tuple[int, ...], ...]:
    box, element_bytes, storage = box_origin(view), view.element.size_bytes, view.storage
    steps = steps_of(view) or Steps(ROWS, 0, 1)
    return (
        True,
        box is not None,
        element_bytes,
        view.offset * element_bytes,
        row_bytes(storage, bricks=False),
        row_bytes(storage, bricks=True),
        storage.shape.width,
        is_line(storage),
        steps.axis,
        steps.rows,
        view.shape,
        box or (0, 0, 0),
        tuple(stride * element_bytes for stride in (view.row_stride, view.column_stride, view.channel_stride)),
    )
