"""A command stream as text."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import HAS_PAYLOAD, UNSET, Action
from compiler.npu.u55_u65.commands import decode_commands
from compiler.npu.u55_u65.registers import ElementwiseMode, PoolMode, Reg
from compiler.support.arithmetic import IntArray

_WORD_BYTES = 4
_MODES = {Action.POOL: PoolMode, Action.ELEMENTWISE: ElementwiseMode}


def list_commands(words: NDArray[np.uint32], sources: IntArray) -> Iterator[str]:
    """Each action at its byte offset, after the registers that change for it. `sources` has each action's operator."""
    stream = decode_commands(words)
    table, held = stream.table, [UNSET] * len(Reg)
    columns = (table.actions, table.parameters, table.registers, stream.word_offsets, sources)
    for action, parameter, values, offset, source in zip(*(column.tolist() for column in columns), strict=True):
        for register, before, value in zip(Reg, held, values, strict=True):
            if value != before:
                yield f"{'':10}{register.name} = {_value_text(register, value)}"
        held = values
        mode = _MODES[action](parameter).name if action in _MODES else parameter
        yield f"{offset * _WORD_BYTES:#08x}  {Action(action).name} {mode}" + f"  # operator {source}" * (source >= 0)


def _value_text(register: Reg, value: int) -> str:
    if not register & HAS_PAYLOAD:
        return str(value)
    parameter, payload = divmod(value, 1 << 32)
    return f"{payload:#x}" + f", parameter {parameter}" * (parameter != 0)
