"""Fields of the registers, as the columns of a table with a row for each of some actions."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from compiler.formats.command_stream import UNSET, CommandSet, DecodedStream, RegisterTable, require_registers
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry


class Field(NamedTuple):
    """Several that have the same column are summed."""

    column: int
    register: IntEnum
    lowest_bit: int
    mask: int


class Fields:
    def __init__(
        self, command_set: CommandSet, fields: Iterable[Field], start: IntArray, needed: Collection[IntEnum] = ()
    ) -> None:
        """The fields are added to `start`. A register that was never written counts as 0, unless it is `needed`."""
        self._start, self._needed = start, needed
        self._fields = np.array(
            [
                (column, command_set.columns[register], bit, mask, register in needed)
                for column, register, bit, mask in fields
            ]
        )

    def read(self, decoded: DecodedStream[RegisterTable], rows: IntArray, noun: str) -> IntArray:
        values = np.empty((len(rows), len(self._start)), np.int64)
        if _read(decoded.table.registers, rows, self._fields, self._start, values):
            require_registers(decoded, rows, self._needed, noun)
        return values


@jit_entry
def _read(registers: IntArray, rows: IntArray, fields: IntArray, start: IntArray, values: IntArray) -> int:
    """Gives how often a needed register was missing."""
    missing = 0
    for at in range(len(rows)):
        held, own = registers[rows[at]], values[at]
        for column in range(len(start)):
            own[column] = start[column]
        for field in range(len(fields)):
            value = held[np.uint64(fields[field, 1])]
            if value == UNSET:
                missing += fields[field, 4]
            else:
                own[np.uint64(fields[field, 0])] += value >> fields[field, 2] & fields[field, 3]
    return missing
