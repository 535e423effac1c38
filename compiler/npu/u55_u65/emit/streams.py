"""Schedules as command streams, one for each island."""

from __future__ import annotations

from collections.abc import Sequence

from compiler.formats.command_encoding import ONCE
from compiler.formats.command_stream import UNSET
from compiler.npu.emit.lineup import line_up
from compiler.npu.emit.operands import locate_operands
from compiler.npu.emit.streams import assemble_programs, first_rows
from compiler.npu.emit.waits import order_commands
from compiler.npu.u55_u65.blocks import table_memory
from compiler.npu.u55_u65.commands import COLUMN
from compiler.npu.u55_u65.emit.launches import Launches
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import Reg
from compiler.schedule.graph.dataflow import Dataflow
from compiler.schedule.program import Program
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import IntArray
from compiler.target.accelerator import Accelerator, FamilyName

_LOWER_BASES = [COLUMN[base] for base in (Reg.IFM_BASE2, Reg.IFM2_BASE2, Reg.OFM_BASE2)]


class U55Emitter:
    def __init__(self, flow: Dataflow) -> None:
        self._launches = Launches(flow)

    def emit(self, schedules: Sequence[Schedule], accelerator: Accelerator) -> list[Program]:
        if not len(schedules[0].operations):
            return [Program((), ())] * len(schedules)
        lineup, templates = line_up(schedules), self._launches.templates
        operands = locate_operands(lineup)
        rows, waits = self._launches.rows(lineup, operands, accelerator), self._launches.waits_for_weights(lineup)
        memory, in_flight = table_memory(accelerator), accelerator.transfers_queued
        commands = order_commands(lineup, operands, rows, templates.links, memory, in_flight, waits)
        _open_streams(rows.registers, first_rows(commands), accelerator)
        return assemble_programs(lineup, templates, commands, rows.registers)


def _open_streams(registers: IntArray, firsts: IntArray, accelerator: Accelerator) -> None:
    """The NPU is reset between streams, so each sets all that it relies on."""
    bases = registers[firsts[:, None], _LOWER_BASES]
    bases[bases == UNSET] = ONCE
    registers[firsts[:, None], _LOWER_BASES] = bases
    if accelerator.family is FamilyName.U65:
        registers[firsts, COLUMN[Reg.PARALLEL_MODE]] = geometry_of(accelerator).cores - 1
