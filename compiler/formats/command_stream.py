"""A command stream as a table of actions by registers, and the way there from its words.

All families encode commands alike and number their actions alike. Each has its own registers.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import accumulate
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.errors import StreamError
from compiler.support.jit.kernels import jit_entry
from compiler.support.quick_classes import dataclass

HAS_PAYLOAD = 0x4000  # in a command's first word: a 32-bit payload follows
UNSET = -1

_IS_ACTION, _UNKNOWN, _BROKEN_OFF = -1, -2, -3
_FIRST_REGISTER_CODE = 0x100


class Action(IntEnum):
    STOP = 0x000
    IRQ = 0x001
    CONV = 0x002
    DEPTHWISE = 0x003
    POOL = 0x005
    ELEMENTWISE = 0x006
    RESIZE = 0x007
    DMA_START = 0x010
    DMA_WAIT = 0x011
    KERNEL_WAIT = 0x012
    PMU_MASK = 0x013
    BRANCH = 0x4100


LAUNCHES = (Action.CONV, Action.DEPTHWISE, Action.POOL, Action.ELEMENTWISE, Action.RESIZE)
_STOP = Action.STOP.value


class CommandSet:
    """The registers and the actions that one family has."""

    def __init__(self, registers: Iterable[IntEnum], actions: Iterable[Action]) -> None:
        self.registers = tuple(registers)
        self.columns: dict[int, int] = {register: column for column, register in enumerate(self.registers)}
        self.named = {register.name: register for register in self.registers}
        self.codes = np.array(self.registers, dtype=np.int64)
        self.column_of_code = np.full(1 << 16, _UNKNOWN, dtype=np.int16)
        self.column_of_code[self.codes] = np.arange(len(self.codes))
        self.column_of_code[list(actions)] = _IS_ACTION


@dataclass(frozen=True, slots=True, eq=False)
class RegisterTable:
    """A row for each action, with the registers as they stand when it is issued.

    A register holds its 16-bit parameter, or `payload | parameter << 32` if it has a payload. `UNSET` means "never
    written" in a decoded table, and "any value will do" in one to be encoded. Several streams may follow each other
    in one table. Each ends with its STOP, which no register outlasts.
    """

    command_set: ClassVar[CommandSet]  # each family's subclass gives its own

    actions: IntArray
    parameters: IntArray
    registers: IntArray  # [row, command_set.columns[register]]

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, register: int) -> IntArray:
        return self.registers[:, self.command_set.columns[register]]

    def named(self, name: str) -> IntArray:
        """A register's column, for code that serves every family."""
        return self[self.command_set.named[name]]

    def select(self, rows: IntArray | BoolArray | slice) -> Self:
        return type(self)(self.actions[rows], self.parameters[rows], self.registers[rows])

    def addresses_region(self, region: int) -> bool:
        registers = (register for register in self.command_set.registers if register.name.endswith("_REGION"))
        return any(np.any(self._regions(register) & 0x1FF == region) for register in registers)

    def _regions(self, register: IntEnum) -> IntArray:
        return self[register]


_Table = TypeVar("_Table", bound=RegisterTable, covariant=True)


@dataclass(frozen=True, slots=True, eq=False)
class DecodedStream(Generic[_Table]):
    table: _Table
    word_offsets: IntArray  # of each row's action, from the start of its stream
    word_counts: IntArray  # of each action, with the registers set since the one before
    write_rows: IntArray  # for each write of a register, in the stream's order: the action that follows it
    write_columns: NDArray[np.int16]


def decode_stream(words: NDArray[np.uint32], table_type: type[_Table]) -> DecodedStream[_Table]:
    return decode_streams([words], table_type)


def decode_streams(streams: Sequence[NDArray[np.uint32]], table_type: type[_Table]) -> DecodedStream[_Table]:
    """Read each up to its first STOP. Raises `StreamError`, with the byte offset, for a damaged or unknown command."""
    command_set, words = table_type.command_set, np.concatenate([np.zeros(0, dtype=np.uint32), *streams])
    codes, ends = words.astype(np.uint16), np.array([0, *accumulate(map(len, streams))])
    most_rows = 1 + np.count_nonzero((codes < _FIRST_REGISTER_CODE) | (codes == Action.BRANCH.value))  # with payloads
    registers, rows = np.empty((most_rows, len(command_set.codes)), np.int64), np.empty((4, most_rows), np.int64)
    write_rows, write_columns, reached = (
        np.empty(len(words), np.int64),
        np.empty(len(words), np.int16),
        ends[:1].repeat(4),
    )
    outcome = _decode(words, ends, command_set.column_of_code, registers, rows, write_rows, write_columns, reached)
    stream, offset, row_count, write_count = reached.tolist()
    if outcome == _UNKNOWN:
        raise StreamError(f"unknown command {streams[stream][offset] & 0xFFFF:#06x} at byte {4 * offset} of the stream")
    if outcome == _BROKEN_OFF:
        raise StreamError(f"the command stream ends at byte {4 * len(streams[stream])} without a STOP")
    actions, parameters, word_offsets, word_counts = rows[:, :row_count]
    table = table_type(actions, parameters, registers[:row_count])
    return DecodedStream(table, word_offsets, word_counts, write_rows[:write_count], write_columns[:write_count])


@jit_entry
def _decode(
    words: NDArray[np.uint32],
    ends: IntArray,
    column_of_code: NDArray[np.int16],
    registers: IntArray,
    rows: IntArray,
    write_rows: IntArray,
    write_columns: NDArray[np.int16],
    reached: IntArray,
) -> int:
    """0, or what is wrong. `reached` gets the last stream and word read, and the counts of rows and writes."""
    row = writes = 0
    for stream in range(len(ends) - 1):
        first, end, reached[0] = ends[stream], ends[stream + 1], stream
        at, last_action = first, first - 1
        for column in range(registers.shape[1]):
            registers[row, column] = UNSET
        while True:
            if at >= end:
                return _BROKEN_OFF
            code, value, start = words[at] & 0xFFFF, np.int64(words[at] >> 16), at
            column = column_of_code[code]
            if column == _UNKNOWN:
                reached[1] = at - first
                return _UNKNOWN
            at += 1
            if code & HAS_PAYLOAD and at < end:
                value, at = value << 32 | words[at], at + 1
            if column != _IS_ACTION:
                registers[row, column], write_rows[writes], write_columns[writes] = value, row, column
                writes += 1
                continue
            rows[0, row], rows[1, row], rows[2, row], rows[3, row] = code, value, start - first, start - last_action
            row, last_action = row + 1, start
            if code == _STOP:
                break
            before, after = registers[row - 1], registers[row]
            for kept in range(len(before)):
                after[kept] = before[kept]
    reached[2], reached[3] = row, writes
    return 0


def require_registers(decoded: DecodedStream[_Table], rows: IntArray, registers: Iterable[IntEnum], noun: str) -> None:
    """Raises `StreamError` if one of them was never written by the time of one of these actions."""
    for register in registers:
        for row in rows[decoded.table[register][rows] == UNSET][:1]:
            raise StreamError(
                f"the {noun} at byte {4 * decoded.word_offsets[row]} of the stream has no {register.name}"
            )
