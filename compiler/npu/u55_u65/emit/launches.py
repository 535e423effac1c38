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
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import PoolMode, Reg
from compiler.schedule.columns import Load, Operation
from compiler.schedule.graph.dataflow import IFM, Dataflow
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Region

_BRICKS = 1 << 6
_PADS = [COLUMN[pad] for pad in (Reg.IFM_PAD_TOP, Reg.IFM_PAD_LEFT, Reg.IFM_PAD_RIGHT, Reg.IFM_PAD_BOTTOM)]
_BLOCK = [COLUMN[size] for size in (Reg.OFM_BLK_HEIGHT_M1, Reg.OFM_BLK_WIDTH_M1, Reg.OFM_BLK_DEPTH_M1)]
_BANKS = [COLUMN[bank] for bank in (Reg.IFM_IB_END, Reg.IFM2_IB_START, Reg.AB_START)]
_CORE_RANGES = (
    (Reg.SCALE_BASE, Reg.SCALE_LENGTH, Reg.WEIGHT_BASE, Reg.WEIGHT_LENGTH),
    (Reg.SCALE1_BASE, Reg.SCALE1_LENGTH, Reg.WEIGHT1_BASE, Reg.WEIGHT1_LENGTH),
)


class Launches:
    """Holds what all schedules of one order of passes have in common."""

    def __init__(self, flow: Dataflow) -> None:
        self._fixed = np.full((len(flow.passes), len(Reg)), UNSET)
        self._actions = np.zeros((len(flow.passes), 2), dtype=np.int64)
        self._needs: dict[int, BufferNeeds] = {}
        for index, each in enumerate(flow.passes):
            if isinstance(each, NpuPass):
                registers = fixed_registers(each)
                self._fixed[index, [COLUMN[register] for register in registers]] = [*registers.values()]
                self._actions[index], self._needs[index] = traits.launch_of(each), traits.buffer_needs(each)

    def table(self, schedule: Schedule, operands: Sequence[Operand], accelerator: Accelerator) -> CommandTable:
        passes, slots = schedule.operations[:, Operation.PASS], schedule.operations[:, Operation.TABLE_SLOT]
        actions, parameters = self._actions[passes].T
        table = CommandTable(actions, parameters, self._with_blocks(schedule, accelerator)[passes])
        for name, operand in zip(("IFM", "IFM2", "OFM"), operands, strict=True):
            _set_addresses(table, name, operand)
        _set_extents(table, schedule)
        _set_weights(table, schedule, accelerator)
        table[Reg.ACTIVATION][:] += np.maximum(slots, 0)
        table[Reg.BLOCKDEP][:] = schedule.operations[:, Operation.DEPENDENCY]
        return table

    def _with_blocks(self, schedule: Schedule, accelerator: Accelerator) -> IntArray:
        registers, blocks = self._fixed.copy(), schedule.blocks.tolist()
        registers[:, _BLOCK] = schedule.blocks - 1
        banks = [_banks(accelerator, needs, *blocks[index]) for index, needs in self._needs.items()]
        registers[np.ix_([*self._needs], _BANKS)] = banks
        return registers


def _set_extents(table: CommandTable, schedule: Schedule) -> None:
    passes, first_row, end_row, first_channel, end_channel = schedule.operations[:, :5].T
    ifm, windows = schedule.geometry.views(IFM, passes).shape, schedule.geometry.windows(IFM, passes)
    table[Reg.OFM_HEIGHT_M1][:] = end_row - first_row - 1
    table[Reg.OFM_DEPTH_M1][:] = end_channel - first_channel - 1
    sums = schedule.geometry.job_depth[passes] > 0
    table[Reg.IFM_DEPTH_M1][:] = np.where(sums, ifm[:, 2], end_channel - first_channel) - 1

    stride, pad, span, upshift = (column[:, 0] for column in windows)
    has_window = table.actions != Action.ELEMENTWISE
    overhang = (end_row - 1) * stride + span - pad - (ifm[:, 0] << upshift)
    _set(table, Reg.IFM_PAD_TOP, np.maximum(pad - first_row * stride, 0), has_window)
    _set(table, Reg.IFM_PAD_BOTTOM, np.maximum(overhang, 0), has_window)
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


def _set_weights(table: CommandTable, schedule: Schedule, accelerator: Accelerator) -> None:
    users = np.flatnonzero((table.actions == Action.CONV) | (table.actions == Action.DEPTHWISE))
    loads = schedule.loads[schedule.operations[users, Operation.LOAD]]
    apart, address = loads[:, Load.RECORDS_APART] > 0, loads[:, Load.ADDRESS]
    table[Reg.WEIGHT_REGION][users] = loads[:, Load.REGION]
    table[Reg.SCALE_REGION][users] = np.where(apart, Region.CONSTANTS, loads[:, Load.REGION])
    for core, registers in enumerate(_CORE_RANGES[: geometry_of(accelerator).cores]):
        ranges = loads[:, Load.CORES + 4 * core :]
        for register, values, origin in zip(registers, ranges.T, (address * ~apart, 0, address, 0), strict=False):
            table[register][users] = origin + values
