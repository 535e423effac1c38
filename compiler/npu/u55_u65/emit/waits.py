"""Merges transfers with operations, and adds the waits that keep them apart. The hardware compares no addresses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compiler.formats.command_stream import Action
from compiler.npu.u55_u65.emit.operands import Operand
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import SHRAM_REGION
from compiler.schedule.columns import NONE, Load, Operation, Transfer
from compiler.schedule.memory.table_slots import SLOT_BYTES, SLOTS
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import BoolArray
from compiler.target.accelerator import Accelerator


class Insert(NamedTuple):
    """A command in front of an operation."""

    before: int
    action: Action
    parameter: int
    transfer: int  # that it starts or waits for


def transfer_commands(schedule: Schedule, operands: Sequence[Operand], accelerator: Accelerator) -> list[Insert]:
    """In the order of the stream."""
    before, needed_by = (schedule.transfers[:, column].tolist() for column in (Transfer.BEFORE, Transfer.NEEDED_BY))
    overwrites = [_overwrites(schedule, operands, accelerator, back).tolist() for back in (1, 2)]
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
            if started - arrived >= (in_flight := accelerator.transfers_in_flight):
                inserts.append(Insert(operation, Action.DMA_WAIT, in_flight - 1, started - in_flight))
                arrived = started - in_flight + 1
            inserts.append(Insert(operation, Action.DMA_START, 0, started))
            started += 1
        if (transfer := awaited.get(operation, NONE)) >= arrived:
            inserts.append(Insert(operation, Action.DMA_WAIT, started - 1 - transfer, transfer))
            arrived = transfer + 1
    return inserts


def _overwrites(schedule: Schedule, operands: Sequence[Operand], accelerator: Accelerator, back: int) -> BoolArray:
    """Whether each transfer writes to memory of the operation that was launched `back` places before it."""
    transfers, operations = schedule.transfers, schedule.operations
    user, earlier = transfers[:, Transfer.NEEDED_BY], np.maximum(transfers[:, Transfer.BEFORE] - back, 0)
    island = schedule.flow.island[operations[:, Operation.PASS]]
    areas = [(o.region[earlier], o.buffer_start[earlier], o.buffer_end[earlier]) for o in operands]

    load = operations[earlier, Operation.LOAD]
    if len(schedule.loads):
        region, address, size_bytes = schedule.loads[load][:, [Load.REGION, Load.ADDRESS, Load.SIZE_BYTES]].T
        areas.append((region, address, address + size_bytes * (load != NONE)))

    slot = operations[earlier, Operation.TABLE_SLOT]
    without_table = 0 if geometry_of(accelerator).lut_always_reserved else SLOTS * SLOT_BYTES
    table_bytes = np.array([len(table) if table else without_table for table in schedule.flow.tables])
    table_start = geometry_of(accelerator).lut_address + np.maximum(slot, 0) * SLOT_BYTES
    table_end = table_start + table_bytes[operations[earlier, Operation.PASS]]
    areas.append((np.full_like(slot, SHRAM_REGION), table_start, table_end))

    start = transfers[:, Transfer.ADDRESS]
    end, region = start + transfers[:, Transfer.SIZE_BYTES], transfers[:, Transfer.REGION]
    meets = np.any([(region == r) & (np.maximum(start, a) < np.minimum(end, b)) for r, a, b in areas], axis=0)
    overwrites: BoolArray = meets & (transfers[:, Transfer.BEFORE] >= back) & (island[earlier] == island[user])
    return overwrites
