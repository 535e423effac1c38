"""Schedules as command streams, one for each island."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import Action, encode_commands
from compiler.npu.emit.lineup import line_up
from compiler.npu.emit.operands import locate_operand
from compiler.npu.emit.streams import assemble_programs
from compiler.npu.emit.waits import transfer_commands
from compiler.npu.u55_u65.blocks import table_memory
from compiler.npu.u55_u65.commands import CommandTable
from compiler.npu.u55_u65.emit.launches import Launches
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import Reg
from compiler.schedule.graph.dataflow import IFM, IFM2, OFM, Dataflow
from compiler.schedule.program import Program
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import IntArray
from compiler.target.accelerator import Accelerator, FamilyName


class U55Emitter:
    def __init__(self, flow: Dataflow) -> None:
        self._launches = Launches(flow)

    def emit(self, schedules: Sequence[Schedule], accelerator: Accelerator) -> list[Program]:
        if not len(schedules[0].operations):
            return [Program((), ())] * len(schedules)
        lineup = line_up(schedules)
        operands = [locate_operand(lineup, operand) for operand in (IFM, IFM2, OFM)]
        inserts = transfer_commands(lineup, operands, table_memory(accelerator), accelerator.transfers_queued)
        launches = self._launches.table(lineup, operands, accelerator)
        commands, operations = _with_waits(launches, self._launches.waits_for_weights(lineup))
        return assemble_programs(lineup, commands, operations, inserts, partial(_encode, accelerator))


def _with_waits(launches: CommandTable, waits: list[tuple[int, int]]) -> tuple[CommandTable, IntArray]:
    """The table with a KERNEL_WAIT in front of some operations, and the operation of each of its rows."""
    operations = np.arange(len(launches))
    if not waits:
        return launches, operations
    before, may_remain = np.array(waits).T
    operations, rows = np.insert(operations, before, before), before + np.arange(len(before))
    commands = launches.select(operations)
    commands.actions[rows], commands.parameters[rows] = Action.KERNEL_WAIT, may_remain
    return commands, operations


def _encode(accelerator: Accelerator, streams: CommandTable) -> NDArray[np.uint32]:
    if accelerator.family is FamilyName.U65:
        streams[Reg.PARALLEL_MODE][streams.first_rows] = geometry_of(accelerator).cores - 1
    return encode_commands(streams)
