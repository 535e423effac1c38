"""Merges transfers with operations, and adds the waits that keep them apart. The hardware compares no addresses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.emit.operands import Operand
from compiler.schedule.family import TableMemory
from compiler.schedule.records import NONE
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import BoolArray
from compiler.target.hardware import TABLE_REGION


class Insert(NamedTuple):
    """A command in front of an operation."""

    before: int
    action: Action
    parameter: int
    transfer: int  # that it starts or waits for


def transfer_commands(
    schedule: Schedule, operands: Sequence[Operand], memory: TableMemory, in_flight: int
) -> list[Insert]:
    """The starts of transfers and the waits, in the order of the stream."""
    before, needed_by = schedule.transfers.before.tolist(), schedule.transfers.needed_by.tolist()
    overwrites = [_overwrites(schedule, operands, memory, back).tolist() for back in (1, 2)]
    awaited = {user: transfer for transfer, user in enumerate(needed_by)}  # the last one covers those before it
    inserts = []
    started = arrived = finished = 0  # counts of transfers, transfers and operations
    for operation in sorted({*before, *needed_by}):
        while started < len(before) and before[started] == operation:
            may_remain = next((back for back in (0, 1) if overwrites[back][started]), None)
            if may_remain is not None and finished < operation - may_remain:
                inserts.append(Insert(operation, Action.KERNEL_WAIT, may_remain, started))
                finished = operation - may_remain
            # A start would wait for room by itself, but no operation is left to depend on that.
            if started - arrived >= in_flight:
                inserts.append(Insert(operation, Action.DMA_WAIT, in_flight - 1, started - in_flight))
                arrived = started - in_flight + 1
            inserts.append(Insert(operation, Action.DMA_START, 0, started))
            started += 1
        if (transfer := awaited.get(operation, NONE)) >= arrived:
            inserts.append(Insert(operation, Action.DMA_WAIT, started - 1 - transfer, transfer))
            arrived = transfer + 1
    return inserts


def _overwrites(schedule: Schedule, operands: Sequence[Operand], memory: TableMemory, back: int) -> BoolArray:
    """Whether each transfer writes to memory of the operation that was launched `back` places before it."""
    transfers, operations = schedule.transfers, schedule.operations
    user, earlier = transfers.needed_by, np.maximum(transfers.before - back, 0)
    areas = [(o.region[earlier], o.buffer_start[earlier], o.buffer_end[earlier]) for o in operands]

    load, loads = operations.loads[earlier], schedule.loads
    if len(loads):
        address = loads.address[load]
        areas.append((loads.region[load], address, address + loads.size_bytes[load] * (load != NONE)))

    slot = operations.table_slots[earlier]
    without_table = 0 if memory.survives_other_operations else memory.slots * memory.slot_bytes
    table_bytes = np.array([len(table) if table else without_table for table in schedule.flow.tables])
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
