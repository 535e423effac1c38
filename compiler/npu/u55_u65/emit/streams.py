"""A schedule as command streams, one for each island."""

from __future__ import annotations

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
from compiler.schedule.graph.dataflow import IFM, IFM2, OFM, Dataflow
from compiler.schedule.program import Program
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import IntArray
from compiler.target.accelerator import Accelerator, FamilyName

_STOP_MASK = 0xFFFF
_SPARE_BASES = [COLUMN[base] for base in (Reg.IFM_BASE2, Reg.IFM2_BASE2, Reg.OFM_BASE2)]


class U55Emitter:
    def __init__(self, flow: Dataflow) -> None:
        self._launches = Launches(flow)

    def emit(self, schedule: Schedule, accelerator: Accelerator) -> Program:
        return _emit(schedule, self._launches, accelerator)


def _emit(schedule: Schedule, launches: Launches, accelerator: Accelerator) -> Program:
    if not len(schedule.operations):
        return Program((), ())
    operands = [locate_operand(schedule, operand) for operand in (IFM, IFM2, OFM)]
    inserts = transfer_commands(schedule, operands, accelerator)
    table, position, served = _merge(launches.table(schedule, operands, accelerator), schedule, inserts)

    passes = schedule.operations.passes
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
    transfers, starts = schedule.transfers, actions == Action.DMA_START
    extra = CommandTable(actions, parameters, np.full((len(inserts), len(Reg)), UNSET))
    for register, column in (
        (Reg.DMA0_SRC_REGION, transfers.source_region),
        (Reg.DMA0_SRC, transfers.source_address),
        (Reg.DMA0_DST_REGION, transfers.region),
        (Reg.DMA0_DST, transfers.address),
        (Reg.DMA0_LEN, transfers.size_bytes),
    ):
        extra[register][starts] = column[numbers[starts]]

    operations = np.arange(len(launches))
    position = np.append(before, operations)
    order = np.argsort(position, kind="stable")
    table = CommandTable(
        np.append(extra.actions, launches.actions),
        np.append(extra.parameters, launches.parameters),
        np.concatenate([extra.registers, launches.registers]),
    ).select(order)
    _send_registers_before_waits(table)
    return table, position[order], np.append(transfers.needed_by[numbers], operations)[order]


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
