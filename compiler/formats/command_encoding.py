"""From actions, and the registers that each needs, to the words of command streams."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import HAS_PAYLOAD, UNSET, Action, CommandSet
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inlined

# `row` is that of its registers. `tag` is the caller's own.
COMMAND = np.dtype([(name, np.int64) for name in ("action", "parameter", "row", "tag")])
NO_ROW = -1
ONCE = 1 << 62  # for a register that must hold something: it gets 0 if it does not yet

_STOP = Action.STOP.value


class Losses(NamedTuple):
    """Registers that no longer hold their values by the time of a row."""

    kinds: IntArray  # of each row; 0 if nothing is lost
    columns: BoolArray  # [kind, column]


def encode_streams(
    command_set: CommandSet, commands: NDArray[Any], registers: IntArray, losses: Losses | None = None
) -> tuple[list[NDArray[np.uint32]], list[int]]:
    """Each action follows those of its registers that hold other values. Gives streams, and their counts of actions.

    `registers` are as in a `RegisterTable`. A stream ends with each STOP, which no register outlasts.
    """
    width = len(command_set.codes)
    losses = losses or Losses(np.zeros(len(registers), np.int64), np.zeros((1, width), bool))
    words = np.empty(2 * (width + 1) * len(commands), np.uint32)  # few of its pages are touched
    held, ends = np.full(width, UNSET), np.zeros((len(commands) + 1, 2), np.int64)
    count = _encode(commands, registers, command_set.codes, *losses, held, words, ends)
    if count < 0:
        number, column = divmod(~count, width + 1)
        action, parameter, row, _ = commands[number].tolist()
        code, value = (command_set.codes[column], registers[row, column]) if column < width else (action, parameter)
        raise OverflowError(f"command {code:#06x} of action {number} cannot hold {value}")
    word_ends, action_ends = ends[: count + 1].T.tolist()
    streams = [words[first:end].copy() for first, end in pairwise(word_ends)]
    return streams, [end - first for first, end in pairwise(action_ends)]


@jit_entry
def _encode(
    commands: NDArray[Any],
    registers: IntArray,
    codes: IntArray,
    losses: IntArray,
    lost: BoolArray,
    held: IntArray,
    words: NDArray[np.uint32],
    ends: IntArray,
) -> int:
    """The number of streams; or, inverted, the place of a value that is too wide."""
    width = len(codes)
    count, streams, last_row = 0, 0, NO_ROW
    for number in range(len(commands)):
        command = commands[number]
        row = command.row
        if row != NO_ROW and row != last_row:
            if losses[row]:
                for column in range(width):
                    if lost[losses[row], column]:
                        held[column] = UNSET
            for column in range(width):
                value, old = registers[row, column], held[column]
                if (value != old) & (value != UNSET) & ((value != ONCE) | (old == UNSET)):
                    held[column] = value = 0 if value == ONCE else value
                    size = _put(words, count, codes[column], value)
                    if not size:
                        return ~(number * (width + 1) + column)
                    count += size
        last_row = row
        size = _put(words, count, command.action, command.parameter)
        if not size:
            return ~(number * (width + 1) + width)
        count += size
        if command.action == _STOP:
            streams += 1
            ends[streams, 0], ends[streams, 1] = count, number + 1
            for column in range(width):
                held[column] = UNSET
    return streams


@jit_inlined
def _put(words: NDArray[np.uint32], at: int, code: int, value: int) -> int:
    """The words that one command takes; 0 if it cannot hold its value."""
    has_payload = 1 if code & HAS_PAYLOAD else 0
    parameter = value >> 32 * has_payload
    words[at], words[at + 1] = code | parameter << 16, value
    return 0 if parameter >> 16 else 1 + has_payload
