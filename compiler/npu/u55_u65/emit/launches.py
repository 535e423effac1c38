"""The registers of every operation of a schedule, as one table."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from compiler.formats.command_stream import UNSET, Action
from compiler.ir.passes import NpuPass
from compiler.npu.u55_u65 import pass_traits as traits
from compiler.npu.u55_u65.blocks import BufferNeeds, shram_layout
from compiler.npu.u55_u65.commands import COLUMN, CommandTable
from compiler.npu.u55_u65.emit.fixed_registers import fixed_registers
from compiler.npu.u55_u65.emit.operands import Operand
from compiler.npu.u55_u65.registers import PoolMode, Reg
from compiler.schedule.graph.dataflow import IFM, Dataflow, sums_channels
from compiler.schedule.records import CHANNELS, COLUMNS, ROWS
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.target.accelerator import Accelerator

_BRICKS = 1 << 6
_PADS = [COLUMN[pad] for pad in (Reg.IFM_PAD_TOP, Reg.IFM_PAD_LEFT, Reg.IFM_PAD_RIGHT, Reg.IFM_PAD_BOTTOM)]
_BLOCK = [COLUMN[size] for size in (Reg.OFM_BLK_HEIGHT_M1, Reg.OFM_BLK_WIDTH_M1, Reg.OFM_BLK_DEPTH_M1)]
_BANKS = [COLUMN[bank] for bank in (Reg.IFM_IB_END, Reg.IFM2_IB_START, Reg.AB_START)]
_SCALE_RANGES = ((Reg.SCALE_BASE, Reg.SCALE_LENGTH), (Reg.SCALE1_BASE, Reg.SCALE1_LENGTH))  # of each core
_WEIGHT_RANGES = ((Reg.WEIGHT_BASE, Reg.WEIGHT_LENGTH), (Reg.WEIGHT1_BASE, Reg.WEIGHT1_LENGTH))
_PADDED_AXES = ((ROWS, Reg.IFM_PAD_TOP, Reg.IFM_PAD_BOTTOM), (COLUMNS, Reg.IFM_PAD_LEFT, Reg.IFM_PAD_RIGHT))


class Launches:
    """Holds what all schedules of one order of passes have in common."""

    def __init__(self, flow: Dataflow) -> None:
        self._fixed = np.full((len(flow.passes), len(Reg)), UNSET)
        self._actions = np.zeros((len(flow.passes), 2), dtype=np.int64)
        self._sums_channels = np.array([isinstance(each, NpuPass) and sums_channels(each) for each in flow.passes])
        self._needs: dict[int, BufferNeeds] = {}
        for index, each in enumerate(flow.passes):
            if isinstance(each, NpuPass):
                registers = fixed_registers(each)
                self._fixed[index, [COLUMN[register] for register in registers]] = [*registers.values()]
                self._actions[index], self._needs[index] = traits.launch_of(each), traits.buffer_needs(each)

    def table(self, schedule: Schedule, operands: Sequence[Operand], accelerator: Accelerator) -> CommandTable:
        passes, slots = schedule.operations.passes, schedule.operations.table_slots
        actions, parameters = self._actions[passes].T
        table = CommandTable(actions, parameters, self._with_blocks(schedule, accelerator)[passes])
        for name, operand in zip(("IFM", "IFM2", "OFM"), operands, strict=True):
            _set_addresses(table, name, operand)
        _set_extents(table, schedule, self._sums_channels[passes])
        _set_weights(table, schedule)
        table[Reg.ACTIVATION][:] += np.maximum(slots, 0)
        table[Reg.BLOCKDEP][:] = schedule.operations.dependencies
        return table

    def _with_blocks(self, schedule: Schedule, accelerator: Accelerator) -> IntArray:
        registers, blocks = self._fixed.copy(), schedule.blocks.tolist()
        registers[:, _BLOCK] = schedule.blocks - 1
        banks = [_banks(accelerator, needs, *blocks[index]) for index, needs in self._needs.items()]
        registers[np.ix_([*self._needs], _BANKS)] = banks
        return registers


def _set_extents(table: CommandTable, schedule: Schedule, reads_all_channels: BoolArray) -> None:
    tiles = schedule.operations.tiles
    ifm, windows = schedule.geometry.views(IFM, tiles.passes).shape, schedule.geometry.windows(IFM, tiles.passes)
    height, width, depth = tiles.shapes.T
    table[Reg.OFM_HEIGHT_M1][:], table[Reg.OFM_WIDTH_M1][:] = height - 1, width - 1
    table[Reg.OFM_DEPTH_M1][:] = depth - 1
    table[Reg.IFM_DEPTH_M1][:] = np.where(reads_all_channels, ifm[:, CHANNELS], depth) - 1

    has_window = table.actions != Action.ELEMENTWISE
    for axis, before, after in _PADDED_AXES:
        stride, pad, span, upshift = (column[:, axis] for column in windows)
        overhang = (tiles.end[:, axis] - 1) * stride + span - pad - (ifm[:, axis] << upshift)
        _set(table, before, np.maximum(pad - tiles.start[:, axis] * stride, 0), has_window)
        _set(table, after, np.maximum(overhang, 0), has_window)
    # With padding the hardware divides by the number of real elements; without, it scales the sum.
    averages = (table.actions == Action.POOL) & (table.parameters == PoolMode.AVERAGE)
    _set(table, Reg.OFM_SCALE, 1, averages & table.registers[:, _PADS].any(axis=1))


@lru_cache(maxsize=4096)
def _banks(accelerator: Accelerator, needs: BufferNeeds, *block: int) -> tuple[int, int, int]:
    layout = shram_layout(accelerator, needs, np.array([block]))
    return (
        layout.input_end[0],
        layout.second_input_start[0] if needs.inputs == 2 else UNSET,
        layout.accumulator_start[0],
    )


def _set(table: CommandTable, register: Reg, values: IntArray | int, where: BoolArray) -> None:
    np.copyto(table[register], values, where=where)


def _set_addresses(table: CommandTable, name: str, operand: Operand) -> None:
    """The first tile is exactly what the operation touches, up to the row at which a rolling buffer wraps."""
    wraps = operand.rows_before_wrap < operand.rows
    for register, values in (
        ("REGION", operand.region),
        ("BASE0", operand.base),
        ("BASE1", 0),
        ("BASE2", np.where(wraps, operand.wrapped_base, UNSET)),
        ("BASE3", 0),
        ("STRIDE_X", operand.stride_x),
        ("STRIDE_Y", operand.stride_y),
        ("STRIDE_C", operand.stride_c),
        ("WIDTH0_M1", operand.width - 1),
        ("HEIGHT0_M1", operand.rows_before_wrap - 1),
        ("HEIGHT1_M1", operand.rows_before_wrap - 1),
    ):
        _set(table, Reg[f"{name}_{register}"], values, operand.present)
    table[Reg[f"{name}_PRECISION"]][operand.bricks] |= _BRICKS


def _set_weights(table: CommandTable, schedule: Schedule) -> None:
    users = np.flatnonzero((table.actions == Action.CONV) | (table.actions == Action.DEPTHWISE))
    loads, rows = schedule.loads, schedule.operations.loads[users]
    apart, region, address = loads.scales_apart[rows], loads.region[rows], loads.address[rows]
    table[Reg.WEIGHT_REGION][users] = region
    table[Reg.SCALE_REGION][users] = np.where(apart, loads.source_region[rows], region)
    for registers, ranges, origin in (
        (_SCALE_RANGES, loads.scale_ranges[rows], address * ~apart),
        (_WEIGHT_RANGES, loads.weight_ranges[rows], address),
    ):
        for core, (base, length) in enumerate(registers[: ranges.shape[1]]):
            offsets, lengths = ranges[:, core].T
            table[base][users], table[length][users] = origin + offsets, lengths
