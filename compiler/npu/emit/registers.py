"""The registers that are alike in every family. An operation takes a launch for each link of its chain, or one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from compiler.formats.command_encoding import ONCE
from compiler.formats.command_stream import UNSET, Action, CommandSet
from compiler.ir.passes import NpuPass, Window
from compiler.npu.emit.lineup import Lineup
from compiler.schedule.graph.dataflow import IFM, OFM, Dataflow, sums_channels
from compiler.schedule.records import CHANNELS, COLUMNS, NONE, ROWS, Records, integer_records
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry, jit_inlined

MAP_NAMES = ("IFM", "IFM2", "OFM")
PART_KERNEL = 1 << 2  # in KERNEL_STRIDE
_BRICKS = 1 << 6
_MOST_STREAMS = 4

# The registers that `_fill` sets together, in the order of its values.
_OF_A_MAP = (
    *("PRECISION", "REGION", "BASE0", "BASE1", "BASE2", "BASE3"),
    *("STRIDE_X", "STRIDE_Y", "STRIDE_C", "WIDTH0_M1", "HEIGHT0_M1", "HEIGHT1_M1"),
)
_GROUPS = (
    *([f"{name}_{register}" for register in _OF_A_MAP] for name in MAP_NAMES),
    ("ACTIVATION", "BLOCKDEP", "OFM_HEIGHT_M1", "OFM_WIDTH_M1", "OFM_DEPTH_M1", "IFM_DEPTH_M1"),
    ("IFM_PAD_TOP", "IFM_PAD_BOTTOM", "IFM_PAD_LEFT", "IFM_PAD_RIGHT"),
    *(
        [f"{name}_REGION", *(f"{name}{at or ''}_{part}" for at in range(_MOST_STREAMS) for part in ("BASE", "LENGTH"))]
        for name in ("WEIGHT", "SCALE")
    ),
)
_TILE, _PADS, _WEIGHTS, _SCALES = range(OFM + 1, len(_GROUPS))
_TRANSFER_FIELDS = {
    "DMA0_SRC_REGION": "source_region",
    "DMA0_SRC": "source_address",
    "DMA0_DST_REGION": "region",
    "DMA0_DST": "address",
    "DMA0_LEN": "size_bytes",
}
_PASS = integer_records("first_link link_count has_window sums_channels")
_LINK = integer_records("action parameter table_slots table_shift", "slots")


class Link(NamedTuple):
    """One launch of a pass, whatever the schedule."""

    action: int
    parameter: int
    table_slots: int  # by which the place of its lookup table is counted; 0 without one
    table_shift: int  # of that place, in ACTIVATION
    slots: Sequence[int]  # for its IFM, IFM2 and OFM: the pass's map that it is, or NONE if it is not in memory
    registers: Mapping[Any, int]


def kernel_registers(window: Window) -> dict[str, int]:
    y, x = window.y, window.x
    step_x, step_y = x.stride - 1, y.stride - 1
    strides = (step_x & 1) | (step_y & 1) << 1 | (step_x >> 1) << 6 | (step_y >> 1) << 9
    return {
        "KERNEL_HEIGHT_M1": y.span - 1,
        "KERNEL_WIDTH_M1": x.span - 1,
        "KERNEL_STRIDE": strides | (x.dilation - 1) << 3 | (y.dilation - 1) << 4,
    }


class Rows(NamedTuple):
    """What the registers must hold: a row for each launch, and then for each transfer."""

    registers: IntArray
    operations: IntArray  # of each launch, and so is the next
    links: IntArray


class Templates:
    """The links of every pass, which each schedule completes."""

    def __init__(self, flow: Dataflow, command_set: CommandSet, chains: Mapping[int, Sequence[Link]]) -> None:
        links = [link for chain in chains.values() for link in chain]
        self.command_set, self.links = command_set, np.array([link[:-1] for link in links], _LINK)
        self.registers = np.full((len(links), len(command_set.registers)), UNSET)
        for row, link in zip(self.registers, links, strict=True):
            row[[command_set.columns[register] for register in link.registers]] = [*link.registers.values()]
        self.passes, first = np.zeros(len(flow.passes), _PASS), 0
        self.sources = np.full(len(flow.passes), NONE)
        for index, chain in chains.items():
            each = flow.passes[index]
            assert isinstance(each, NpuPass)
            self.passes[index] = first, len(chain), chain[0].action != Action.ELEMENTWISE, sums_channels(each)
            self.sources[index], first = each.source, first + len(chain)

        column_of = {register.name: column for column, register in enumerate(command_set.registers)}
        self._groups = np.full((len(_GROUPS), len(_OF_A_MAP)), NONE)
        for row, names in zip(self._groups, _GROUPS, strict=True):
            row[: len(names)] = [column_of.get(name, NONE) for name in names]  # a family may have fewer streams
        self._transfer_columns = {field: column_of[name] for name, field in _TRANSFER_FIELDS.items()}

    def rows(self, lineup: Lineup, operands: Records, columns: IntArray, chosen: IntArray) -> Rows:
        """`chosen[schedule, pass]` holds what follows from the blocks, for these `columns`: a value, or UNSET."""
        count = int(self.passes["link_count"][lineup.operations["passes"]].sum())
        registers = np.empty((count + len(lineup.transfers), self.registers.shape[1]), np.int64)
        rows, geometry = Rows(registers, np.empty(count, np.int64), np.empty(count, np.int64)), lineup.geometry
        views, windows = geometry.view_records[IFM], geometry.window_records[IFM]
        fixed: tuple[Records, Records, IntArray] = self.passes, self.links, self.registers
        loads = lineup.loads, lineup.weight_ranges, lineup.scale_ranges
        _fill(lineup.operations, operands, *loads, *fixed, views, windows, self._groups, columns, chosen, *rows)
        registers[count:] = UNSET
        for field, column in self._transfer_columns.items():
            registers[count:, column] = lineup.transfers[field]
        return rows


@jit_entry
def _fill(
    operations: Records,
    operands: Records,
    loads: Records,
    weight_ranges: IntArray,
    scale_ranges: IntArray,
    passes: Records,
    links: Records,
    fixed: IntArray,
    views: Records,
    windows: Records,
    groups: IntArray,
    chosen_columns: IntArray,
    chosen: IntArray,
    registers: IntArray,
    operation_of: IntArray,
    link_of: IntArray,
) -> None:
    launch = 0
    for index in range(len(operations)):
        operation = operations[index]
        own = passes[operation.passes]
        for number in range(own.first_link, own.first_link + own.link_count):
            row, link, operation_of[launch], link_of[launch] = registers[launch], links[number], index, number
            launch += 1
            for column in range(len(row)):
                row[column] = fixed[number, column]
            for at in range(len(chosen_columns)):
                value = chosen[operation.schedule, operation.passes, at]
                if value != UNSET:
                    row[chosen_columns[at]] = value
            for slot in range(OFM + 1):
                if link.slots[slot] != NONE:
                    _set_map(row, groups[slot], operands[index, link.slots[slot]])

            ifm, tile = views[operation.passes].shape, operands[index, OFM].shape
            activation = row[groups[_TILE, 0]]
            if link.table_slots:
                activation |= operation.table_slots // link.table_slots << link.table_shift
            height, width = (
                operation.end[ROWS] - operation.start[ROWS],
                operation.end[COLUMNS] - operation.start[COLUMNS],
            )
            depth = ifm[CHANNELS] if own.sums_channels else tile[CHANNELS]
            values = activation, operation.dependencies, height - 1, width - 1, tile[CHANNELS] - 1, depth - 1
            for at, value in enumerate(values):
                row[groups[_TILE, at]] = value
            if own.has_window:
                _set_pads(row, groups[_PADS], operation, windows[operation.passes], ifm)

            at = operation.loads
            if at != NONE and _has_streams(weight_ranges[at]):  # a constant operand has none
                load = loads[at]
                _set_streams(row, groups[_WEIGHTS], load.region, load.address, weight_ranges[at])
                region, origin = (load.source_region, 0) if load.scales_apart else (load.region, load.address)
                _set_streams(row, groups[_SCALES], region, origin, scale_ranges[at])


@jit_inlined
def _set_map(row: IntArray, columns: IntArray, operand: Any) -> None:
    """The first tile is exactly what the operation touches, up to where a rolling buffer wraps."""
    height, width = operand.before_wrap[ROWS], operand.before_wrap[COLUMNS]
    right = operand.wrapped_base if width < operand.shape[COLUMNS] else ONCE
    below = operand.wrapped_base if height < operand.shape[ROWS] else ONCE
    values = (
        row[columns[0]] | _BRICKS * operand.bricks,
        operand.region,
        operand.base,
        right,
        below,
        0,
        operand.stride_x,
        operand.stride_y,
        operand.stride_c,
        width - 1,
        height - 1,
        height - 1,
    )
    for at, value in enumerate(values):
        row[columns[at]] = value


@jit_inlined
def _set_pads(row: IntArray, columns: IntArray, operation: Any, window: Any, ifm: IntArray) -> None:
    """What is left of the padding to one tile."""
    for axis in range(CHANNELS):
        stride, pad = window.stride[axis], window.pad[axis]
        overhang = (operation.end[axis] - 1) * stride + window.span[axis] - pad - (ifm[axis] << window.upshift[axis])
        row[columns[2 * axis]] = max(pad - operation.start[axis] * stride, 0)
        row[columns[2 * axis + 1]] = max(overhang, 0)


@jit_inlined
def _has_streams(ranges: IntArray) -> bool:
    found = 0
    for stream in range(len(ranges)):
        found |= ranges[stream, 0] | ranges[stream, 1]
    return found != 0


@jit_inlined
def _set_streams(row: IntArray, columns: IntArray, region: int, origin: int, ranges: IntArray) -> None:
    row[columns[0]] = region
    for stream in range(len(ranges)):
        row[columns[2 * stream + 1]], row[columns[2 * stream + 2]] = origin + ranges[stream, 0], ranges[stream, 1]
