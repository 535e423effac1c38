"""Commands in their order, as a program for each schedule: a stream for each island, or piece of one."""

from __future__ import annotations

import numpy as np

from compiler.formats.command_encoding import Losses, encode_streams
from compiler.formats.command_stream import Action
from compiler.npu.emit.lineup import Lineup
from compiler.npu.emit.registers import Templates
from compiler.schedule.program import Program
from compiler.schedule.records import Records
from compiler.support.arithmetic import IntArray
from compiler.support.batches import split


def first_rows(commands: Records) -> IntArray:
    """The registers that each stream sends first."""
    after_stops = np.flatnonzero(commands["action"] == Action.STOP.value) + 1
    rows: IntArray = commands["row"][after_stops % len(commands)]
    return rows


def assemble_programs(
    lineup: Lineup, templates: Templates, commands: Records, registers: IntArray, losses: Losses | None = None
) -> list[Program]:
    streams, action_counts = encode_streams(templates.command_set, commands, registers, losses)
    sources = split(templates.sources[lineup.operations["passes"][commands["tag"]]], action_counts)
    return list(map(Program, *(split(tuple(parts), lineup.stream_counts) for parts in (streams, sources))))
