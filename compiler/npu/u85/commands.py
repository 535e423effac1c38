"""The command table with the registers of the Ethos-U85."""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import Action, CommandSet, DecodedStream, RegisterTable, decode_stream
from compiler.npu.u85.registers import ConvMode, ElementwiseMode, PoolMode, Reg, ResizeMode


class CommandTable(RegisterTable):
    __slots__ = ()
    command_set = CommandSet(Reg, Action)


COLUMN = CommandTable.command_set.columns
MODES: dict[Action, type[IntEnum]] = {
    Action.CONV: ConvMode,
    Action.RESIZE: ResizeMode,
    Action.POOL: PoolMode,
    Action.ELEMENTWISE: ElementwiseMode,
}


def decode_commands(words: NDArray[np.uint32]) -> DecodedStream[CommandTable]:
    return decode_stream(words, CommandTable)
