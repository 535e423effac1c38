"""Launches, transfers and waits in their order, cut into a command stream for each island, or piece of one."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import UNSET, Action, RegisterTable
from compiler.ir.passes import NpuPass
from compiler.npu.emit.registers import MAP_NAMES
from compiler.npu.emit.waits import Insert
from compiler.schedule.program import Program
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import IntArray

_STOP_MASK = 0xFFFF
_Table = TypeVar("_Table", bound=RegisterTable)


def assemble_program(
    schedule: Schedule,
    launches: _Table,
    operations: IntArray,
    inserts: list[Insert],
    encode: Callable[[_Table], NDArray[np.uint32]],
) -> Program:
    """`operations` gives the operation of each launch; a chain takes several. `encode` is given one whole stream."""
    table, position, served = _merge(launches, operations, schedule, inserts)
    passes = schedule.operations.passes
    source_of = np.array([each.source if isinstance(each, NpuPass) else -1 for each in schedule.flow.passes])
    stream, sources = schedule.operations.streams[position], source_of[passes[served]]
    bounds = np.searchsorted(stream, np.arange(stream[-1] + 2)).tolist()
    rows = [slice(start, end) for start, end in pairwise(bounds)]
    return Program(
        tuple(encode(_as_stream(table.select(part))) for part in rows),
        tuple(np.append(sources[part], sources[part][-1]) for part in rows),
    )


def _merge(
    launches: _Table, operations: IntArray, schedule: Schedule, inserts: list[Insert]
) -> tuple[_Table, IntArray, IntArray]:
    """The table with the inserts in place; for each row the operation that it stands at, and the one that it serves."""
    before, actions, parameters, numbers = np.array(inserts, dtype=np.int64).reshape(-1, 4).T
    transfers, starts = schedule.transfers, actions == Action.DMA_START
    extra = type(launches)(actions, parameters, np.full((len(inserts), launches.registers.shape[1]), UNSET))
    for register, column in (
        ("DMA0_SRC_REGION", transfers.source_region),
        ("DMA0_SRC", transfers.source_address),
        ("DMA0_DST_REGION", transfers.region),
        ("DMA0_DST", transfers.address),
        ("DMA0_LEN", transfers.size_bytes),
    ):
        extra.named(register)[starts] = column[numbers[starts]]

    position = np.append(before, operations)
    order = np.argsort(position, kind="stable")
    table = type(launches)(
        np.append(extra.actions, launches.actions),
        np.append(extra.parameters, launches.parameters),
        np.concatenate([extra.registers, launches.registers]),
    ).select(order)
    _send_registers_before_waits(table)
    return table, position[order], np.append(transfers.needed_by[numbers], operations)[order]


def _send_registers_before_waits(table: RegisterTable) -> None:
    """A wait takes on the registers of the command after it, so that they are fetched while it would idle."""
    is_wait = (table.actions == Action.DMA_WAIT) | (table.actions == Action.KERNEL_WAIT)
    waits, others = np.flatnonzero(is_wait), np.flatnonzero(~is_wait)
    table.registers[waits] = table.registers[others[np.searchsorted(others, waits)]]


def _as_stream(table: _Table) -> _Table:
    """With a STOP. The NPU is reset between streams, so each sets all that it relies on."""
    registers = np.concatenate([table.registers, np.full((1, table.registers.shape[1]), UNSET)])
    stream = type(table)(np.append(table.actions, Action.STOP), np.append(table.parameters, _STOP_MASK), registers)
    for name in MAP_NAMES:
        right, below = stream.named(f"{name}_BASE1"), stream.named(f"{name}_BASE2")
        first_use = np.flatnonzero(stream.named(f"{name}_BASE0") != UNSET)[:1]
        right[first_use], below[0] = np.maximum(right[first_use], 0), max(below[0], 0)
    return stream
