"""A schedule as command streams, one for each island."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import UNSET, Action, encode_commands
from compiler.ir.passes import NpuPass
from compiler.npu.u55_u65.commands import COLUMN, CommandTable
from compiler.npu.u55_u65.emit.launches import Launches
from compiler.npu.u55_u65.emit.operands import locate_operand
from compiler.npu.u55_u65.emit.waits import Insert, transfer_commands
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import Reg
from compiler.schedule.columns import Operation, Transfer
from compiler.schedule.graph.dataflow import IFM, IFM2, OFM
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import IntArray
from compiler.target.accelerator import Accelerator, FamilyName
from compiler.target.hardware import Region

_STOP_MASK = 0xFFFF
_SPARE_BASES = [COLUMN[base] for base in (Reg.IFM_BASE2, Reg.IFM2_BASE2, Reg.OFM_BASE2)]
_TRANSFER_REGISTERS = {
    Reg.DMA0_SRC: Transfer.SOURCE,
    Reg.DMA0_DST_REGION: Transfer.REGION,
    Reg.DMA0_DST: Transfer.ADDRESS,
    Reg.DMA0_LEN: Transfer.SIZE_BYTES,
}


@dataclass(frozen=True, slots=True, eq=False)
class Program:
    streams: tuple[NDArray[np.uint32], ...]
    sources: tuple[IntArray, ...]  # the source operator of each action of each stream


def emit_program(schedule: Schedule, launches: Launches, accelerator: Accelerator) -> Program:
    if not len(schedule.operations):
        return Program((), ())
    operands = [locate_operand(schedule, operand) for operand in (IFM, IFM2, OFM)]
    inserts = transfer_commands(schedule, operands, accelerator)
    table, position, served = _merge(launches.table(schedule, operands, accelerator), schedule, inserts)

    passes = schedule.operations[:, Operation.PASS]
    source_of = np.array([each.source if isinstance(each, NpuPass) else -1 for each in schedule.flow.passes])
    island, sources = schedule.flow.island[passes[position]], source_of[passes[served]]
    bounds = np.searchsorted(island, np.arange(island[-1] + 2)).tolist()
    rows = [slice(start, end) for start, end in pairwise(bounds)]
    return Program(
        tuple(_encode_island(table.select(part), accelerator) for part in rows),
        tuple(np.append(sources[part], sources[part][-1]) for part in rows),
    )


def _merge(
    launches: CommandTable, schedule: Schedule, inserts: list[Insert]
) -> tuple[CommandTable, IntArray, IntArray]:
    """The table with the inserts in place; for each row the operation that it stands at, and the one that it serves."""
    before, actions, parameters, numbers = np.array(inserts, dtype=np.int64).reshape(-1, 4).T
    transfers, starts = schedule.transfers[numbers], actions == Action.DMA_START
    extra = CommandTable(actions, parameters, np.full((len(inserts), len(Reg)), UNSET))
    extra[Reg.DMA0_SRC_REGION][starts] = Region.CONSTANTS
    for register, column in _TRANSFER_REGISTERS.items():
        extra[register][starts] = transfers[starts, column]

    operations = np.arange(len(launches))
    position = np.append(before, operations)
    order = np.argsort(position, kind="stable")
    table = CommandTable(
        np.append(extra.actions, launches.actions),
        np.append(extra.parameters, launches.parameters),
        np.concatenate([extra.registers, launches.registers]),
    ).select(order)
    _send_registers_before_waits(table)
    return table, position[order], np.append(transfers[:, Transfer.NEEDED_BY], operations)[order]


def _send_registers_before_waits(table: CommandTable) -> None:
    """A wait takes on the registers of the command after it, so that they are fetched while it would idle."""
    is_wait = (table.actions == Action.DMA_WAIT) | (table.actions == Action.KERNEL_WAIT)
    waits, others = np.flatnonzero(is_wait), np.flatnonzero(~is_wait)
    table.registers[waits] = table.registers[others[np.searchsorted(others, waits)]]


def _encode_island(table: CommandTable, accelerator: Accelerator) -> NDArray[np.uint32]:
    """The NPU is reset between islands, so each stream sets all that it relies on."""
    registers = np.concatenate([table.registers, np.full((1, len(Reg)), UNSET)])
    registers[0, _SPARE_BASES] = np.maximum(registers[0, _SPARE_BASES], 0)
    if accelerator.family is FamilyName.U65:
        registers[0, COLUMN[Reg.PARALLEL_MODE]] = geometry_of(accelerator).cores - 1
    actions, parameters = np.append(table.actions, Action.STOP), np.append(table.parameters, _STOP_MASK)
    return encode_commands(CommandTable(actions, parameters, registers))
