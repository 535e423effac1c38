"""The registers that are alike in every family. A table has a row for each operation of a schedule."""

from __future__ import annotations

import numpy as np

from compiler.formats.command_stream import UNSET, Action, RegisterTable
from compiler.ir.passes import Window
from compiler.npu.emit.lineup import Lineup
from compiler.npu.emit.operands import Operand
from compiler.schedule.graph.dataflow import IFM
from compiler.schedule.records import CHANNELS, COLUMNS, NONE, ROWS
from compiler.support.arithmetic import BoolArray, IntArray

MAP_NAMES = ("IFM", "IFM2", "OFM")
PART_KERNEL = 1 << 2  # in KERNEL_STRIDE
_BRICKS = 1 << 6
_PADDED_AXES = ((ROWS, "IFM_PAD_TOP", "IFM_PAD_BOTTOM"), (COLUMNS, "IFM_PAD_LEFT", "IFM_PAD_RIGHT"))


def kernel_registers(window: Window) -> dict[str, int]:
    y, x = window.y, window.x
    step_x, step_y = x.stride - 1, y.stride - 1
    strides = (step_x & 1) | (step_y & 1) << 1 | (step_x >> 1) << 6 | (step_y >> 1) << 9
    return {
        "KERNEL_HEIGHT_M1": y.span - 1,
        "KERNEL_WIDTH_M1": x.span - 1,
        "KERNEL_STRIDE": strides | (x.dilation - 1) << 3 | (y.dilation - 1) << 4,
    }


def set_addresses(table: RegisterTable, name: str, operand: Operand) -> None:
    """The first tile is exactly what the operation touches, up to where a rolling buffer wraps."""
    wraps, (rows, columns) = operand.plane_before_wrap < operand.plane, operand.plane_before_wrap.T
    for register, values in (
        ("REGION", operand.region),
        ("BASE0", operand.base),
        ("BASE1", np.where(wraps[:, COLUMNS], operand.wrapped_base, UNSET)),
        ("BASE2", np.where(wraps[:, ROWS], operand.wrapped_base, UNSET)),
        ("BASE3", 0),
        ("STRIDE_X", operand.stride_x),
        ("STRIDE_Y", operand.stride_y),
        ("STRIDE_C", operand.stride_c),
        ("WIDTH0_M1", columns - 1),
        ("HEIGHT0_M1", rows - 1),
        ("HEIGHT1_M1", rows - 1),
    ):
        _set(table, f"{name}_{register}", values, operand.present)
    table.named(f"{name}_PRECISION")[operand.bricks] |= _BRICKS


def set_extents(table: RegisterTable, lineup: Lineup, reads_all_channels: BoolArray) -> None:
    """The sizes of the maps, and the padding that is left to each tile."""
    tiles = lineup.operations.tiles
    ifm, windows = lineup.geometry.views(IFM, tiles.passes).shape, lineup.geometry.windows(IFM, tiles.passes)
    for register, sizes in zip(("OFM_HEIGHT_M1", "OFM_WIDTH_M1", "OFM_DEPTH_M1"), tiles.shapes.T, strict=True):
        table.named(register)[:] = sizes - 1
    table.named("IFM_DEPTH_M1")[:] = np.where(reads_all_channels, ifm[:, CHANNELS], tiles.shapes[:, CHANNELS]) - 1

    has_window = table.actions != Action.ELEMENTWISE
    for axis, before, after in _PADDED_AXES:
        stride, pad, span, upshift = (column[:, axis] for column in windows)
        overhang = (tiles.end[:, axis] - 1) * stride + span - pad - (ifm[:, axis] << upshift)
        _set(table, before, np.maximum(pad - tiles.start[:, axis] * stride, 0), has_window)
        _set(table, after, np.maximum(overhang, 0), has_window)


def set_weights(table: RegisterTable, lineup: Lineup) -> None:
    """The places of the weights and the scale records. Streams after the first have a number in their names."""
    loads, rows = lineup.loads, lineup.operations.loads
    users = np.flatnonzero(rows != NONE)
    users = users[loads.weight_ranges[rows[users]].any(axis=(1, 2))]  # a constant operand has no streams
    rows = rows[users]
    apart, region, address = loads.scales_apart[rows], loads.region[rows], loads.address[rows]
    table.named("WEIGHT_REGION")[users] = region
    table.named("SCALE_REGION")[users] = np.where(apart, loads.source_region[rows], region)
    for name, ranges, origin in (
        ("SCALE", loads.scale_ranges[rows], address * ~apart),
        ("WEIGHT", loads.weight_ranges[rows], address),
    ):
        for stream in range(ranges.shape[1]):
            offsets, lengths = ranges[:, stream].T
            table.named(f"{name}{stream or ''}_BASE")[users] = origin + offsets
            table.named(f"{name}{stream or ''}_LENGTH")[users] = lengths


def _set(table: RegisterTable, register: str, values: IntArray | int, where: BoolArray) -> None:
    np.copyto(table.named(register), values, where=where)
