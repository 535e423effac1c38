"""Which slot holds each lookup table, and when it must be loaded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from compiler.schedule.family import TableMemory
from compiler.schedule.records import NONE


class TableLoad(NamedTuple):
    operation: int
    table: bytes
    slot: int


def assign_slots(
    tables: Sequence[bytes | None], islands: Sequence[int], memory: TableMemory
) -> tuple[list[int], list[TableLoad]]:
    """Each operation's slot, and the loads. A table stays until its slots are the least recently used."""
    slots, loads = [], []
    holds: list[bytes | None] = [None] * memory.slots
    last_used = [NONE] * memory.slots
    previous = NONE
    for operation, table in enumerate(tables):
        if table is None:
            slots.append(NONE)
            continue
        interrupted = operation != previous + 1 and not memory.survives_other_operations
        if interrupted or islands[operation] != islands[previous]:
            holds = [None] * memory.slots
        width = len(table) // memory.slot_bytes
        places = range(0, memory.slots, width)
        slot = next((place for place in places if holds[place : place + width] == [table] * width), NONE)
        if slot == NONE:
            slot = min(places, key=lambda place: max(last_used[place : place + width]))
            holds[slot : slot + width] = [table] * width
            loads.append(TableLoad(operation, table, slot))
        last_used[slot : slot + width] = [operation] * width
        slots.append(slot)
        previous = operation
    return slots, loads
