"""Merges transfers with operations, and adds the waits that keep them apart. The hardware compares no addresses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.emit.lineup import Lineup
from compiler.npu.emit.operands import Operand
from compiler.schedule.family import TableMemory
from compiler.schedule.records import NONE
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.target.hardware import TABLE_REGION


class Inserts(NamedTuple):
    """Commands in front of operations."""

    before: IntArray
    actions: IntArray
    parameters: IntArray
    transfers: IntArray  # that each starts or waits for


def transfer_commands(lineup: Lineup, operands: Sequence[Operand], memory: TableMemory, in_flight: int) -> Inserts:
    """The starts of transfers and the waits, in the order of the stream."""
    before, needed_by = lineup.transfers.before.tolist(), lineup.transfers.needed_by.tolist()
    last, earlier = (_overwrites(lineup, operands, memory, back) for back in (1, 2))
    may_remain = np.where(last, 0, np.where(earlier, 1, NONE)).tolist()  # of the operations that run
    awaited = {user: transfer for transfer, user in enumerate(needed_by)}  # the last one covers those before it
    inserts: list[int] = []
    started = arrived = finished = 0  # counts of transfers, transfers and operations
    for operation in sorted({*before, *needed_by}):
        while started < len(before) and before[started] == operation:
            if may_remain[started] != NONE and finished < operation - may_remain[started]:
                inserts += operation, Action.KERNEL_WAIT, may_remain[started], started
                finished = operation - may_remain[started]
            # A start would wait for room by itself, but no operation is left to depend on that.
            if started - arrived >= in_flight:
                inserts += operation, Action.DMA_WAIT, in_flight - 1, started - in_flight
                arrived = started - in_flight + 1
            inserts += operation, Action.DMA_START, 0, started
            started += 1
        if (transfer := awaited.get(operation, NONE)) >= arrived:
            inserts += operation, Action.DMA_WAIT, started - 1 - transfer, transfer
            arrived = transfer + 1
    return Inserts._make(np.fromiter(inserts, np.int64).reshape(-1, len(Inserts._fields)).T)


def _overwrites(lineup: Lineup, operands: Sequence[Operand], memory: TableMemory, back: int) -> BoolArray:
    """Whether each transfer writes to memory of the operation that was launched `back` places before it."""
    transfers, operations = lineup.transfers, lineup.operations
    user, earlier = transfers.needed_by, np.maximum(transfers.before - back, 0)
    areas = [(o.region[earlier], o.buffer_start[earlier], o.buffer_end[earlier]) for o in operands]

    load, loads = operations.loads[earlier], lineup.loads
    if len(loads):
        address = loads.address[load]
        areas.append((loads.region[load], address, address + loads.size_bytes[load] * (load != NONE)))

    slot = operations.table_slots[earlier]
    without_table = 0 if memory.survives_other_operations else memory.slots * memory.slot_bytes
    table_bytes = np.array([len(table) if table else without_table for table in lineup.flow.tables])
    table_start = memory.address + np.maximum(slot, 0) * memory.slot_bytes
    table_end = table_start + table_bytes[operations.passes[earlier]]
    areas.append((np.full_like(slot, TABLE_REGION), table_start, table_end))

    start = transfers.address
    end, region = start + transfers.size_bytes, transfers.region
    meets = np.any([(region == r) & (np.maximum(start, a) < np.minimum(end, b)) for r, a, b in areas], axis=0)
    overwrites: BoolArray = (
        meets & (transfers.before >= back) & (operations.streams[earlier] == operations.streams[user])
    )
    return overwrites
