"""Launches, transfers and waits in their order, cut into a command stream for each island, or piece of one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import UNSET, Action, RegisterTable, split_streams
from compiler.ir.passes import NpuPass
from compiler.npu.emit.lineup import Lineup
from compiler.npu.emit.registers import MAP_NAMES
from compiler.npu.emit.waits import Inserts
from compiler.schedule.program import Program
from compiler.schedule.records import NONE
from compiler.support.arithmetic import IntArray
from compiler.support.batches import split

_STOP_MASK = 0xFFFF
_Table = TypeVar("_Table", bound=RegisterTable)


def assemble_programs(
    lineup: Lineup,
    launches: _Table,
    operations: IntArray,
    inserts: Inserts,
    encode: Callable[[_Table], NDArray[np.uint32]],
) -> list[Program]:
    """`operations` gives the operation of each launch; a chain takes several. `encode` is given whole streams."""
    table, served = _merge(launches, operations, lineup, inserts)
    _send_registers_before_waits(table)
    firsts = table.first_rows
    _set_spare_bases(table, firsts)
    source_of = np.array([each.source if isinstance(each, NpuPass) else -1 for each in lineup.flow.passes])
    sources = np.split(source_of[lineup.operations.passes[served]], firsts[1:])
    by_schedule = (split(tuple(parts), lineup.stream_counts) for parts in (split_streams(encode(table)), sources))
    return list(map(Program, *by_schedule))


def _merge(launches: _Table, operations: IntArray, lineup: Lineup, inserts: Inserts) -> tuple[_Table, IntArray]:
    """The table with the inserts and each stream's STOP in place, and the operation that each row serves."""
    transfers, lasts = lineup.transfers, np.flatnonzero(np.diff(lineup.operations.streams, append=NONE))
    order = np.argsort(np.concatenate([inserts.before, operations, lasts]), kind="stable")
    insert_rows, launch_rows, _ = split(order.argsort(), (len(inserts.before), len(operations), len(lasts)))
    table = type(launches)(
        np.concatenate([inserts.actions, launches.actions, np.full_like(lasts, Action.STOP)])[order],
        np.concatenate([inserts.parameters, launches.parameters, np.full_like(lasts, _STOP_MASK)])[order],
        np.full((len(order), launches.registers.shape[1]), UNSET),
    )
    table.registers[launch_rows] = launches.registers
    starts = inserts.actions == Action.DMA_START
    for register, column in (
        ("DMA0_SRC_REGION", transfers.source_region),
        ("DMA0_SRC", transfers.source_address),
        ("DMA0_DST_REGION", transfers.region),
        ("DMA0_DST", transfers.address),
        ("DMA0_LEN", transfers.size_bytes),
    ):
        table.named(register)[insert_rows[starts]] = column[inserts.transfers[starts]]
    return table, np.concatenate([transfers.needed_by[inserts.transfers], operations, lasts])[order]


def _set_spare_bases(table: RegisterTable, firsts: IntArray) -> None:
    """The NPU is reset between streams, so each sets all that it relies on."""
    for name in MAP_NAMES:
        right, below = table.named(f"{name}_BASE1"), table.named(f"{name}_BASE2")
        uses = np.flatnonzero(table.named(f"{name}_BASE0") != UNSET)
        first_uses = uses[np.diff(firsts.searchsorted(uses, side="right"), prepend=0) > 0]
        right[first_uses], below[firsts] = np.maximum(right[first_uses], 0), np.maximum(below[firsts], 0)


def _send_registers_before_waits(table: RegisterTable) -> None:
    """A wait takes on the registers of the command after it, so that they are fetched while it would idle."""
    is_wait = (table.actions == Action.DMA_WAIT) | (table.actions == Action.KERNEL_WAIT)
    waits, others = np.flatnonzero(is_wait), np.flatnonzero(~is_wait)
    table.registers[waits] = table.registers[others[np.searchsorted(others, waits)]]
