"""Schedules as command streams, one for each island."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import LAUNCHES, UNSET, encode_commands
from compiler.npu.emit.lineup import line_up
from compiler.npu.emit.operands import locate_operand
from compiler.npu.emit.streams import assemble_programs
from compiler.npu.emit.waits import transfer_commands
from compiler.npu.u85.blocks import TABLE_MEMORY
from compiler.npu.u85.commands import COLUMN, CommandTable
from compiler.npu.u85.emit.launches import Launches
from compiler.npu.u85.registers import LOST_AROUND_CHAINS, Reg, Storage
from compiler.schedule.graph.dataflow import IFM, IFM2, OFM, Dataflow
from compiler.schedule.program import Program
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import BoolArray
from compiler.target.accelerator import Accelerator

_LOST = [COLUMN[register] for register in LOST_AROUND_CHAINS]


class U85Emitter:
    def __init__(self, flow: Dataflow) -> None:
        self._launches = Launches(flow)

    def emit(self, schedules: Sequence[Schedule], accelerator: Accelerator) -> list[Program]:
        if not len(schedules[0].operations):
            return [Program((), ())] * len(schedules)
        lineup = line_up(schedules)
        operands = [locate_operand(lineup, operand) for operand in (IFM, IFM2, OFM)]
        inserts = transfer_commands(lineup, operands, TABLE_MEMORY, accelerator.transfers_queued)
        return assemble_programs(lineup, *self._launches.table(lineup, operands, accelerator), inserts, _encode)


def _encode(streams: CommandTable) -> NDArray[np.uint32]:
    launches = np.flatnonzero((streams.actions >= min(LAUNCHES)) & (streams.actions <= max(LAUNCHES)))
    hands_on = streams[Reg.OFM_PRECISION][launches] >> 14 == Storage.CHAINED
    # Registers are lost after each link of a chain, after the launch before its head, and with their stream.
    loses = hands_on | np.roll(hands_on, 1) | np.append(hands_on[1:], False)
    stops_before = streams.first_rows[1:].searchsorted(np.arange(len(streams)), side="right")
    losses_before = stops_before + np.searchsorted(launches[loses], np.arange(len(streams)))
    for name, since in (("IFM", losses_before), ("IFM2", losses_before), ("OFM", stops_before)):
        # Two bases are needed only where a rolling buffer wraps. They go with the first, which a chain asks for.
        bases = streams.named(f"{name}_BASE0")
        is_first = _first_uses(bases, since)
        for spare_bases in (streams.named(f"{name}_BASE1"), streams.named(f"{name}_BASE2")):
            spare_bases[bases == UNSET] = UNSET
            spare_bases[is_first & (spare_bases == UNSET)] = 0
    if not hands_on.any():
        return encode_commands(streams)
    forgotten = np.zeros(streams.registers.shape, bool)
    forgotten[:, _LOST] = _first_uses(streams.registers[:, _LOST], losses_before[:, None])
    # A resize sets IFM2's zero point alone, and a map's PRECISION must come before that register again.
    has_chain = np.bincount(stops_before[launches[hands_on]], minlength=stops_before[-1] + 1)[stops_before] > 0
    forgotten[:, COLUMN[Reg.IFM2_ZERO_POINT]] |= forgotten[:, COLUMN[Reg.IFM2_PRECISION]] & has_chain
    return encode_commands(streams, forgotten)


def _first_uses(values: NDArray[np.int64], losses_before: NDArray[np.int64]) -> BoolArray:
    """The rows that are the first to need a register since it was last lost."""
    last_use = np.maximum.accumulate(np.where(values == UNSET, -1, losses_before))
    return np.diff(last_use, axis=0, prepend=-1) > 0
