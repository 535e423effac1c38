"""Between the scheduler's tables and a family's throughput model. The families name their common columns alike."""

from __future__ import annotations

from operator import itemgetter

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.npu.throughput.tables import Column, Record
from compiler.schedule.family import CostColumns, OperandPlaces, Trials
from compiler.schedule.records import CHANNELS, COLUMNS, NONE, ROWS
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.jit.kernels import jit_inlined

_MAPS = ("IFM", "IFM2", "OFM")
_WINDOW = itemgetter(
    *("OFM_HEIGHT", "OFM_WIDTH", "OFM_DEPTH", "IFM_DEPTH"),
    *("KERNEL_HEIGHT", "STRIDE_Y", "DILATION_Y", "PAD_TOP"),
    *("KERNEL_WIDTH", "STRIDE_X", "DILATION_X", "PAD_LEFT"),
)


def describe_window(row: list[int], columns: type[Column], each: NpuPass) -> None:
    """The sizes of the maps and of the kernel, and the padding in front."""
    values = (*each.ofm.shape, each.ifm.shape.depth, *each.window.y, *each.window.x)
    for column, value in zip(_WINDOW(columns.__members__), values, strict=True):
        row[column] = value


def place_operands(table: IntArray, columns: type[Column], places: OperandPlaces) -> None:
    table[:, [columns[f"{name}_BRICKS"] for name in _MAPS]] = places.bricks
    table[:, [columns[f"{name}_REGION"] for name in _MAPS]] = places.regions
    table[:, columns["WEIGHT_REGION"]], table[:, columns["SCALE_REGION"]] = places.weight_regions, places.scale_regions


@jit_inlined
def copy_description(trials: Trials, trial: int, row: IntArray) -> None:
    for column in range(len(row)):
        row[column] = trials.descriptions[trial, column]


@jit_inlined
def cut_to_tile(op: Record, shape: IntArray, block: IntArray) -> None:
    """From a whole pass to one operation. A tile that is cut along an axis is an inner one, unpadded there."""
    if shape[ROWS] < op.ofm_height:
        op.ofm_height, op.pad_top, op.pad_bottom = shape[ROWS], 0, 0
    if shape[COLUMNS] < op.ofm_width:
        op.ofm_width, op.pad_left, op.pad_right = shape[COLUMNS], 0, 0
    if shape[CHANNELS] < op.ofm_depth:
        op.weight_bytes = op.weight_bytes * shape[CHANNELS] // op.ofm_depth
        op.scale_bytes = op.scale_bytes * shape[CHANNELS] // op.ofm_depth
        op.ofm_depth = shape[CHANNELS]
    op.block_height, op.block_width, op.block_depth = block[ROWS], block[COLUMNS], block[CHANNELS]


def cost_columns(columns: type[Column]) -> CostColumns:
    names = ("CYCLES", "SRAM_CYCLES", "EXTERNAL_CYCLES", "FILL_CYCLES", "BLOCKS")
    lead = columns.__members__.get("LEAD_CYCLES")
    return CostColumns._make([*(columns[name].value for name in names), lead.value if lead else -1])


def follows_alike(table: IntArray, columns: type[Column]) -> BoolArray:
    """Operations of one kind and width have most of their registers in common."""
    changes = np.diff(table[:, [columns["ACTION"], columns["OFM_WIDTH"]]], axis=0, prepend=NONE)
    return np.asarray(~changes.any(axis=1))
