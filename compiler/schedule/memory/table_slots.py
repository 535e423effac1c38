"""Which slot of SHRAM holds each lookup table, and when it must be loaded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from compiler.schedule.columns import NONE

SLOTS = 8
SLOT_BYTES = 256


class TableLoad(NamedTuple):
    operation: int
    table: bytes
    slot: int


def assign_slots(
    tables: Sequence[bytes | None], islands: Sequence[int], survives_other_operations: bool
) -> tuple[list[int], list[TableLoad]]:
    """Takes each operation's table and island. A table stays until its slots are the least recently used."""
    slots, loads = [], []
    holds: list[bytes | None] = [None] * SLOTS
    last_used = [NONE] * SLOTS
    previous = NONE
    for operation, table in enumerate(tables):
        if table is None:
            slots.append(NONE)
            continue
        interrupted = operation != previous + 1 and not survives_other_operations
        if interrupted or islands[operation] != islands[previous]:
            holds = [None] * SLOTS
        width = len(table) // SLOT_BYTES
        places = range(0, SLOTS, width)
        slot = next((place for place in places if holds[place : place + width] == [table] * width), NONE)
        if slot == NONE:
            slot = min(places, key=lambda place: max(last_used[place : place + width]))
            holds[slot : slot + width] = [table] * width
            loads.append(TableLoad(operation, table, slot))
        last_used[slot : slot + width] = [operation] * width
        slots.append(slot)
        previous = operation
    return slots, loads
