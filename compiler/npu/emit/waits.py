"""Merges transfers with operations, and adds the waits that keep them apart. The hardware compares no addresses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from compiler.formats.command_encoding import COMMAND, NO_ROW
from compiler.formats.command_stream import Action
from compiler.npu.emit.lineup import Lineup
from compiler.npu.emit.registers import Rows
from compiler.schedule.family import TableMemory
from compiler.schedule.records import NONE, Records
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner
from compiler.target.hardware import TABLE_REGION

OPERATIONS_IN_FLIGHT = 2
_STOP_MASK = 0xFFFF
_MOST_COMMANDS_PER_TRANSFER = 4  # two waits, its start, and the wait for it
_STOP, _DMA_START, _DMA_WAIT, _KERNEL_WAIT = map(
    int, (Action.STOP, Action.DMA_START, Action.DMA_WAIT, Action.KERNEL_WAIT)
)


def order_commands(
    lineup: Lineup,
    operands: Records,
    rows: Rows,
    links: Records,
    memory: TableMemory,
    in_flight: int,
    kernel_waits: Sequence[tuple[int, int]],
) -> Records:
    """Every action, tagged with the operation that it serves.

    `kernel_waits` are the family's own: an operation, and how many others may still run when it is launched.
    """
    operations, transfers = lineup.operations, lineup.transfers
    without_table = 0 if memory.survives_other_operations else memory.slots * memory.slot_bytes
    table_bytes = np.array([len(table) if table else without_table for table in lineup.geometry.flow.tables])
    overwritten = np.empty(len(transfers), np.int64)
    tables = table_bytes, memory.address, memory.slot_bytes
    awaited, may_run = np.full((2, len(operations)), NONE)
    for operation, count in kernel_waits:
        may_run[operation] = count
    most = (
        len(rows.links) + len(kernel_waits) + _MOST_COMMANDS_PER_TRANSFER * len(transfers) + sum(lineup.stream_counts)
    )
    commands = np.empty(most, COMMAND)
    _find_overwrites(operations, operands, lineup.loads, transfers, *tables, overwritten, awaited)
    launches = rows.operations, rows.links, links
    return commands[: _order(operations, transfers, *launches, overwritten, awaited, may_run, in_flight, commands)]


@jit_entry
def _find_overwrites(
    operations: Records,
    operands: Records,
    loads: Records,
    transfers: Records,
    table_bytes: IntArray,
    first_slot_address: int,
    slot_bytes: int,
    overwritten: IntArray,
    awaited: IntArray,
) -> None:
    """For each transfer: the last operation that may still run, and whose memory it writes to. Else NONE."""
    for number in range(len(transfers)):
        transfer, overwritten[number] = transfers[number], NONE
        awaited[transfer.needed_by] = number  # the last one covers those before it
        for index in range(max(transfer.before - OPERATIONS_IN_FLIGHT, 0), transfer.before):
            operation = operations[index]
            table = first_slot_address + max(operation.table_slots, 0) * slot_bytes
            meets = _meets(transfer, TABLE_REGION, table, table + table_bytes[operation.passes])
            for slot in range(operands.shape[1]):
                operand = operands[index, slot]
                meets |= _meets(transfer, operand.region, operand.buffer_start, operand.buffer_end)
            if operation.loads != NONE:
                load = loads[operation.loads]
                meets |= _meets(transfer, load.region, load.address, load.address + load.size_bytes)
            if meets and operation.streams == operations[transfer.needed_by].streams:
                overwritten[number] = index


@jit_inner
def _meets(transfer: Any, region: int, start: int, end: int) -> bool:
    shared_bytes = min(transfer.address + transfer.size_bytes, end) - max(transfer.address, start)
    return bool(transfer.region == region and shared_bytes > 0)


@jit_entry
def _order(
    operations: Records,
    transfers: Records,
    operation_of: IntArray,
    link_of: IntArray,
    links: Records,
    overwritten: IntArray,
    awaited: IntArray,
    may_run: IntArray,
    in_flight: int,
    commands: Records,
) -> int:
    """A wait takes on the registers of the command after it, so that they are fetched while it would idle."""
    count = launch = started = arrived = finished = 0  # of commands, launches, transfers, transfers and operations
    for index in range(len(operations)):
        while started < len(transfers) and transfers[started].before == index:
            row, user = len(link_of) + started, transfers[started].needed_by
            if overwritten[started] >= finished:
                finished = overwritten[started] + 1
                count = _add(commands, count, _KERNEL_WAIT, index - finished, row, user)
            # A start would wait for room by itself, but no operation is left to depend on that.
            if started - arrived >= in_flight:
                arrived = started - in_flight + 1
                count = _add(commands, count, _DMA_WAIT, in_flight - 1, row, transfers[arrived - 1].needed_by)
            count = _add(commands, count, _DMA_START, 0, row, user)
            started += 1
        if awaited[index] >= arrived:
            arrived = awaited[index] + 1
            count = _add(commands, count, _DMA_WAIT, started - arrived, launch, index)
        if may_run[index] != NONE:
            count = _add(commands, count, _KERNEL_WAIT, may_run[index], launch, index)
        while launch < len(link_of) and operation_of[launch] == index:
            link = links[link_of[launch]]
            count = _add(commands, count, link.action, link.parameter, launch, index)
            launch += 1
        if index + 1 == len(operations) or operations[index + 1].streams != operations[index].streams:
            count = _add(commands, count, _STOP, _STOP_MASK, NO_ROW, index)
    return count


@jit_inner
def _add(commands: Records, count: int, action: int, parameter: int, row: int, operation: int) -> int:
    command = commands[count]
    command.action, command.parameter, command.row, command.tag = action, parameter, row, operation
    return count + 1
