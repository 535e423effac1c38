"""A command stream as text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import HAS_PAYLOAD, Action, RegisterTable, decode_stream
from compiler.support.arithmetic import IntArray

_WORD_BYTES = 4


def list_commands(
    table_type: type[RegisterTable], modes: Mapping[Action, type[IntEnum]], words: NDArray[np.uint32], sources: IntArray
) -> Iterator[str]:
    """Each action at its byte offset, after the registers sent for it. `sources` has each action's operator."""
    stream = decode_stream(words, table_type)
    table = stream.table
    writes = np.split(stream.write_columns, np.searchsorted(stream.write_rows, np.arange(1, len(table))))
    columns = (table.actions, table.parameters, table.registers, stream.word_offsets, sources)
    for sent, action, parameter, values, offset, source in zip(
        writes, *(each.tolist() for each in columns), strict=True
    ):
        for column in sent.tolist():
            register = table.command_set.registers[column]
            yield f"{'':10}{register.name} = {_value_text(register, values[column])}"
        mode = modes[action](parameter).name if action in modes else parameter
        yield f"{offset * _WORD_BYTES:#08x}  {Action(action).name} {mode}" + f"  # operator {source}" * (source >= 0)


def _value_text(register: IntEnum, value: int) -> str:
    if not register & HAS_PAYLOAD:
        return str(value)
    parameter, payload = divmod(value, 1 << 32)
    return f"{payload:#x}" + f", parameter {parameter}" * (parameter != 0)
