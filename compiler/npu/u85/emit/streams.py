"""Schedules as command streams, one for each island."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.formats.command_encoding import Losses
from compiler.formats.command_stream import UNSET, Action
from compiler.npu.emit.lineup import Lineup, line_up
from compiler.npu.emit.operands import locate_operands
from compiler.npu.emit.registers import Rows
from compiler.npu.emit.streams import assemble_programs
from compiler.npu.emit.waits import order_commands
from compiler.npu.u85.blocks import TABLE_MEMORY
from compiler.npu.u85.commands import COLUMN
from compiler.npu.u85.emit.launches import Launches
from compiler.npu.u85.registers import LOST_AROUND_CHAINS, Reg, Storage
from compiler.schedule.graph.dataflow import Dataflow
from compiler.schedule.program import Program
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import IntArray
from compiler.target.accelerator import Accelerator

_AROUND_CHAINS, _ZERO_POINT = 1, 2  # the kinds of `Losses`
_LOST = np.array([[each in lost for each in Reg] for lost in ((), LOST_AROUND_CHAINS, [Reg.IFM2_ZERO_POINT])])


class U85Emitter:
    def __init__(self, flow: Dataflow) -> None:
        self._launches = Launches(flow)
        templates = self._launches.templates
        self._hands_on = templates.registers[:, COLUMN[Reg.OFM_PRECISION]] >> 14 == Storage.CHAINED
        self._has_resize = Action.RESIZE in templates.links["action"]

    def emit(self, schedules: Sequence[Schedule], accelerator: Accelerator) -> list[Program]:
        if not len(schedules[0].operations):
            return [Program((), ())] * len(schedules)
        lineup, templates = line_up(schedules), self._launches.templates
        operands = locate_operands(lineup)
        rows, in_flight = self._launches.rows(lineup, operands, accelerator), accelerator.transfers_queued
        commands = order_commands(lineup, operands, rows, templates.links, TABLE_MEMORY, in_flight, ())
        losses = self._losses(lineup, rows) if self._hands_on.any() else None
        return assemble_programs(lineup, templates, commands, rows.registers, losses)

    def _losses(self, lineup: Lineup, rows: Rows) -> Losses:
        """Registers are lost before each link of a chain, and after its last."""
        hands_on, kinds = self._hands_on[rows.links], np.zeros(len(rows.registers), np.int64)
        for distance in range(3):
            kinds[distance : len(hands_on)][hands_on[: len(hands_on) - distance]] = _AROUND_CHAINS
        if self._has_resize:
            # A resize sets IFM2's zero point alone, and a map's PRECISION must come before that register again.
            streams = lineup.operations["streams"][rows.operations]
            firsts = _first_to_read_ifm2(rows, streams + kinds[: len(streams)].cumsum())
            kinds[firsts[np.isin(streams[firsts], streams[hands_on]) & (kinds[firsts] == 0)]] = _ZERO_POINT
        return Losses(kinds, _LOST)


def _first_to_read_ifm2(rows: Rows, losses_before: IntArray) -> IntArray:
    """The launches that are the first to need IFM2's PRECISION since it was last lost."""
    readers = np.flatnonzero(rows.registers[: len(rows.links), COLUMN[Reg.IFM2_PRECISION]] != UNSET)
    return readers[np.diff(losses_before[readers], prepend=-1) > 0]
