"""Between the scheduler's tables and a family's throughput model. The families name their common columns alike."""

from __future__ import annotations

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.npu.throughput.tables import Column
from compiler.schedule.family import OperationCosts
from compiler.schedule.records import CHANNELS, COLUMNS, NONE, ROWS
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray

_CUT_AXES = ((ROWS, "OFM_HEIGHT", "PAD_TOP", "PAD_BOTTOM"), (COLUMNS, "OFM_WIDTH", "PAD_LEFT", "PAD_RIGHT"))
_WINDOW = (
    *("OFM_HEIGHT", "OFM_WIDTH", "OFM_DEPTH", "IFM_DEPTH"),
    *("KERNEL_HEIGHT", "STRIDE_Y", "DILATION_Y", "PAD_TOP"),
    *("KERNEL_WIDTH", "STRIDE_X", "DILATION_X", "PAD_LEFT"),
)


def describe_window(row: IntArray, columns: type[Column], each: NpuPass) -> None:
    """The sizes of the maps and of the kernel, and the padding in front."""
    row[[columns[name] for name in _WINDOW]] = (*each.ofm.shape, each.ifm.shape.depth, *each.window.y, *each.window.x)


def cut_to_tiles(table: IntArray, columns: type[Column], tile_shapes: IntArray) -> None:
    """From rows of whole passes to rows of tiles. A tile that is cut along an axis is an inner one, unpadded there."""
    for axis, size, pad_before, pad_after in _CUT_AXES:
        sizes = table[:, columns[size]]
        if (inner := tile_shapes[:, axis] < sizes).any():
            table[:, columns[pad_before]] *= ~inner
            table[:, columns[pad_after]] *= ~inner
            np.minimum(sizes, tile_shapes[:, axis], out=sizes)
    sliced = np.flatnonzero(tile_shapes[:, CHANNELS] < table[:, columns["OFM_DEPTH"]])
    if len(sliced):
        channels, depth = tile_shapes[sliced, CHANNELS], table[sliced, columns["OFM_DEPTH"]]
        for name in ("WEIGHT_BYTES", "SCALE_BYTES", "OFM_DEPTH"):
            table[sliced, columns[name]] = table[sliced, columns[name]] * channels // depth


def scheduler_costs(costs: FloatArray, columns: type[Column]) -> OperationCosts:
    names = ("CYCLES", "SRAM_CYCLES", "EXTERNAL_CYCLES", "FILL_CYCLES", "BLOCKS")
    return OperationCosts._make(costs[:, columns[name]] for name in names)


def follows_alike(table: IntArray, columns: type[Column]) -> BoolArray:
    """Operations of one kind and width have most of their registers in common."""
    changes = np.diff(table[:, [columns["ACTION"], columns["OFM_WIDTH"]]], axis=0, prepend=NONE)
    return np.asarray(~changes.any(axis=1))
