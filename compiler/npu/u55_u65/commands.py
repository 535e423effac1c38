"""The command table with the registers of the Ethos-U55 and U65."""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import Action, CommandSet, DecodedStream, RegisterTable, decode_stream
from compiler.npu.u55_u65.registers import ElementwiseMode, PoolMode, Reg


class CommandTable(RegisterTable):
    __slots__ = ()
    command_set = CommandSet(Reg, set(Action) - {Action.RESIZE, Action.BRANCH})


COLUMN = CommandTable.command_set.columns
MODES: dict[Action, type[IntEnum]] = {Action.POOL: PoolMode, Action.ELEMENTWISE: ElementwiseMode}


def decode_commands(words: NDArray[np.uint32]) -> DecodedStream[CommandTable]:
    return decode_stream(words, CommandTable)
