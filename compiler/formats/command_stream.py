"""A command stream as a table of actions by registers, and the way to and from its words.

All families encode commands alike and number their actions alike. Each has its own registers.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.errors import StreamError
from compiler.support.jit.kernels import jit_entry
from compiler.support.quick_classes import dataclass

HAS_PAYLOAD = 0x4000  # in a command's first word: a 32-bit payload follows
UNSET = -1

_IS_ACTION, _UNKNOWN = -1, -2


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
    written" in a decoded table, and "any value will do" in a table to be encoded. Several streams may follow each other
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

    @property
    def first_rows(self) -> IntArray:
        """Of each stream."""
        return np.flatnonzero(np.append(True, self.actions == Action.STOP)[:-1])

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
    write_rows: IntArray  # for each write of a register, in the stream's order: the action that follows it
    write_columns: NDArray[np.int16]

    @property
    def word_counts(self) -> IntArray:
        """Of each action, with the registers set since the one before."""
        counts, firsts = np.diff(self.word_offsets, prepend=0), self.table.first_rows
        counts[firsts] = self.word_offsets[firsts] + 1
        return counts


def encode_commands(table: RegisterTable, forgotten: BoolArray | None = None) -> NDArray[np.uint32]:
    """Send each row's registers that differ from the row before, then its action.

    `forgotten` marks, by row and column, registers that are sent even if they are unchanged, unless they are `UNSET`.
    """
    register_codes = table.command_set.codes
    held, firsts = table.registers.copy(), table.first_rows
    _carry_down(held, table.actions.copy())
    sent = np.ones((len(table), len(register_codes) + 1), dtype=bool)
    np.not_equal(held[1:], held[:-1], out=sent[1:, :-1])
    sent[firsts, :-1] = held[firsts] != UNSET
    if forgotten is not None:
        sent[:, :-1] |= forgotten & (table.registers != UNSET)
    rows, columns = np.divmod(np.flatnonzero(sent), sent.shape[1])
    is_action = columns == len(register_codes)
    columns[is_action] = 0
    codes = np.where(is_action, table.actions[rows], register_codes[columns])
    values = np.where(is_action, table.parameters[rows], held[rows, columns])
    long = (codes & HAS_PAYLOAD) != 0
    parameters = np.where(long, values >> 32, values)
    if np.any(parameters >> 16):
        culprit = np.flatnonzero(parameters >> 16)[0]
        raise OverflowError(f"command {codes[culprit]:#06x} of row {rows[culprit]} cannot hold {values[culprit]}")
    starts = np.cumsum(1 + long) - 1 - long
    words = np.empty(len(codes) + int(long.sum()), dtype=np.uint32)
    words[starts] = codes | parameters << 16
    words[starts[long] + 1] = values[long] & 0xFFFFFFFF
    return words


def split_streams(words: NDArray[np.uint32]) -> list[NDArray[np.uint32]]:
    """After each STOP."""
    starts = _command_starts(words, [])
    return np.split(words, starts[words[starts] & 0xFFFF == Action.STOP] + 1)[:-1]


def decode_stream(words: NDArray[np.uint32], table_type: type[_Table]) -> DecodedStream[_Table]:
    return decode_streams([words], table_type)


def decode_streams(streams: Sequence[NDArray[np.uint32]], table_type: type[_Table]) -> DecodedStream[_Table]:
    """Read each up to its first STOP. Raises `StreamError`, with the byte offset, for a damaged or unknown command."""
    words = np.concatenate([np.zeros(0, dtype=np.uint32), *streams])
    bounds = np.cumsum([0, *map(len, streams)])
    starts = _command_starts(words, bounds[bounds > 0] - 1)
    stops = np.append(starts[words[starts] & 0xFFFF == Action.STOP], len(words))
    first_stops, stream = stops[stops.searchsorted(bounds[:-1])], bounds.searchsorted(starts, side="right") - 1
    is_read = starts <= first_stops[stream]
    starts, offsets = starts[is_read], (starts - bounds[stream])[is_read]
    heads = words[starts].astype(np.int64)
    columns = table_type.command_set.column_of_code[heads & 0xFFFF]
    for culprit in np.flatnonzero(columns == _UNKNOWN)[:1]:
        code, offset = heads[culprit] & 0xFFFF, 4 * offsets[culprit]
        raise StreamError(f"unknown command {code:#06x} at byte {offset} of the stream")
    for culprit in np.flatnonzero(first_stops >= bounds[1:])[:1]:
        raise StreamError(f"the command stream ends at byte {4 * len(streams[culprit])} without a STOP")

    values = heads >> 16
    long = (heads & HAS_PAYLOAD) != 0
    values[long] = values[long] << 32 | words[starts[long] + 1]
    is_action = columns == _IS_ACTION
    rows = np.cumsum(is_action)[~is_action]
    written = np.full((int(is_action.sum()), len(table_type.command_set.codes)), UNSET, dtype=np.int64)
    columns = columns[~is_action]
    written[rows, columns] = values[~is_action]
    table = table_type(heads[is_action] & 0xFFFF, values[is_action], written)
    _carry_down(table.registers, table.actions)
    return DecodedStream(table, offsets[is_action], rows, columns)


def require_registers(decoded: DecodedStream[_Table], rows: IntArray, registers: Iterable[IntEnum], noun: str) -> None:
    """Raises `StreamError` if one of them was never written by the time of one of these actions."""
    for register in registers:
        for row in rows[decoded.table[register][rows] == UNSET][:1]:
            raise StreamError(
                f"the {noun} at byte {4 * decoded.word_offsets[row]} of the stream has no {register.name}"
            )


def _command_starts(words: NDArray[np.uint32], last_words: IntArray | list[int]) -> IntArray:
    """In a run of words that all look like long commands, the first is one, and then every other.

    The last word of a stream takes no payload from the next stream.
    """
    index = np.arange(len(words))
    looks_long = (words & 0xC000) == HAS_PAYLOAD
    looks_long[last_words] = False
    run_start = np.maximum.accumulate((index + 1) * ~looks_long)
    is_payload = np.zeros(len(words), dtype=bool)
    is_payload[1:] = (looks_long & ((index - run_start) & 1 == 0))[:-1]
    return np.flatnonzero(~is_payload)


@jit_entry
def _carry_down(registers: IntArray, actions: IntArray) -> None:
    """Registers keep their value until they are written again."""
    for row in range(1, len(registers)):
        if actions[row - 1] != Action.STOP:
            for column in range(registers.shape[1]):
                value, before = registers[row, column], registers[row - 1, column]
                registers[row, column] = before if value == UNSET else value
