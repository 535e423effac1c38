"""The command table with the registers of the Ethos-U85."""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import LAUNCHES, Action, CommandSet, DecodedStream, RegisterTable, decode_stream
from compiler.npu.u85.registers import ConvMode, ElementwiseMode, PoolMode, Reg, ResizeMode, Storage
from compiler.support.arithmetic import IntArray


class CommandTable(RegisterTable):
    __slots__ = ()
    command_set = CommandSet(Reg, Action)

    def _regions(self, register: IntEnum) -> IntArray:
        """The region register of a chained map holds a buffer's number, which stays there while it is not used."""
        regions, name = self[register], register.name.removesuffix("_REGION")
        if name not in ("IFM", "IFM2", "OFM"):
            return regions
        is_read = np.isin(self.actions, LAUNCHES) & (self[Reg[f"{name}_PRECISION"]] >> 14 < Storage.CHAINED)
        if name == "IFM":
            is_read &= (self.actions != Action.POOL) | (self.parameters != PoolMode.NONE)
        return regions[is_read]


COLUMN = CommandTable.command_set.columns
MODES: dict[Action, type[IntEnum]] = {
    Action.CONV: ConvMode,
    Action.RESIZE: ResizeMode,
    Action.POOL: PoolMode,
    Action.ELEMENTWISE: ElementwiseMode,
}


def decode_commands(words: NDArray[np.uint32]) -> DecodedStream[CommandTable]:
    return decode_stream(words, CommandTable)
