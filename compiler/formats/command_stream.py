"""A command stream as a table of actions by registers, and the way to and from its words.

All families encode commands alike and number their actions alike. Each has its own registers.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.errors import StreamError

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
    written" in a decoded table, and "any value will do" in a table to be encoded.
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
    word_offsets: IntArray  # of each row's action, from the start of the stream
    write_rows: IntArray  # for each write of a register, in the stream's order: the action that follows it
    write_columns: NDArray[np.int16]


def encode_commands(table: RegisterTable, forgotten: BoolArray | None = None) -> NDArray[np.uint32]:
    """Send each row's registers that differ from the row before, then its action.

    `forgotten` marks, by row and column, registers that are sent even if they are unchanged, unless they are `UNSET`.
    """
    register_codes = table.command_set.codes
    held = _carry_down(table.registers)
    sent = np.ones((len(table), len(register_codes) + 1), dtype=bool)
    sent[0, :-1] = held[0] != UNSET
    sent[1:, :-1] = held[1:] != held[:-1]
    if forgotten is not None:
        sent[:, :-1] |= forgotten & (table.registers != UNSET)
    rows, columns = np.nonzero(sent)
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


def decode_stream(words: NDArray[np.uint32], table_type: type[_Table]) -> DecodedStream[_Table]:
    """Read up to the first STOP. Raises `StreamError`, with the byte offset, for a damaged or unknown command."""
    starts = _command_starts(words)
    heads = words[starts].astype(np.int64)
    stops = np.flatnonzero((heads & 0xFFFF) == Action.STOP)
    if len(stops):
        starts, heads = starts[: stops[0] + 1], heads[: stops[0] + 1]
    columns = table_type.command_set.column_of_code[heads & 0xFFFF]
    if np.any(columns == _UNKNOWN):
        culprit = np.flatnonzero(columns == _UNKNOWN)[0]
        raise StreamError(f"unknown command {heads[culprit] & 0xFFFF:#06x} at byte {4 * starts[culprit]} of the stream")
    if not len(stops):
        raise StreamError(f"the command stream ends at byte {4 * len(words)} without a STOP")

    values = heads >> 16
    long = (heads & HAS_PAYLOAD) != 0
    values[long] = values[long] << 32 | words[starts[long] + 1]
    is_action = columns == _IS_ACTION
    rows = np.cumsum(is_action)[~is_action]
    written = np.full((int(is_action.sum()), len(table_type.command_set.codes)), UNSET, dtype=np.int64)
    columns = columns[~is_action]
    written[rows, columns] = values[~is_action]
    table = table_type(heads[is_action] & 0xFFFF, values[is_action], _carry_down(written))
    return DecodedStream(table, starts[is_action], rows, columns)


def _command_starts(words: NDArray[np.uint32]) -> IntArray:
    """In a run of words that all look like long commands, the first is one, and then every other."""
    index = np.arange(len(words))
    looks_long = (words & 0xC000) == HAS_PAYLOAD
    run_start = np.maximum.accumulate(np.where(looks_long, 0, index + 1))
    is_payload = np.zeros(len(words), dtype=bool)
    is_payload[1:] = (looks_long & ((index - run_start) % 2 == 0))[:-1]
    return index[~is_payload]


def _carry_down(registers: IntArray) -> IntArray:
    """Registers keep their value until they are written again."""
    by_register = registers.T.copy()
    written = by_register != UNSET
    written[:, 0] = True
    starts = np.flatnonzero(written)
    return np.repeat(by_register.ravel()[starts], np.diff(starts, append=by_register.size)).reshape(written.shape).T
