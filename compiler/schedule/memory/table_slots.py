"""Which slot holds each lookup table, and when it must be loaded."""

from __future__ import annotations

import numpy as np

from compiler.schedule.family import TableMemory
from compiler.schedule.records import NONE
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner

_HOLDS, _LAST_USED = range(2)


def assign_slots(
    tables: IntArray, table_bytes: IntArray, streams: IntArray, bounds: IntArray, memory: TableMemory
) -> tuple[IntArray, BoolArray]:
    """Each operation's slot, and whether it must load its table. That stays until it is the least recently used.

    `tables` are numbers, or NONE. `bounds` part the operations into schedules.
    """
    slots, is_loaded = np.full(len(tables), NONE), np.zeros(len(tables), dtype=bool)
    state, survives = np.empty((2, memory.slots), dtype=np.int64), bool(memory.survives_other_operations)
    _assign(tables, table_bytes // memory.slot_bytes, streams, bounds, survives, state, slots, is_loaded)
    return slots, is_loaded


@jit_entry
def _assign(
    tables: IntArray,
    widths: IntArray,
    streams: IntArray,
    bounds: IntArray,
    survives: bool,
    state: IntArray,
    slots: IntArray,
    is_loaded: BoolArray,
) -> None:
    for schedule in range(len(bounds) - 1):
        previous = NONE
        for operation in range(bounds[schedule], bounds[schedule + 1]):
            table, width = tables[operation], widths[operation]
            if table == NONE:
                continue
            is_lost = previous == NONE or streams[operation] != streams[previous]
            for slot in range(state.shape[1] if is_lost or (operation != previous + 1 and not survives) else 0):
                state[_HOLDS, slot] = NONE
                state[_LAST_USED, slot] = NONE if previous == NONE else state[_LAST_USED, slot]
            slots[operation], is_loaded[operation] = _find_slot(state, table, width)
            for slot in range(slots[operation], slots[operation] + width):
                state[_HOLDS, slot], state[_LAST_USED, slot] = table, operation
            previous = operation


@jit_inner
def _find_slot(state: IntArray, table: int, width: int) -> tuple[int, bool]:
    """The first that holds the table, or else the one to load it into."""
    oldest, oldest_use = 0, 1 << 62
    for place in range(state.shape[1] // width):
        is_there, last_use = True, NONE
        for slot in range(place * width, (place + 1) * width):
            is_there &= state[_HOLDS, slot] == table
            last_use = max(last_use, state[_LAST_USED, slot])
        if is_there:
            return place * width, False
        if last_use < oldest_use:
            oldest, oldest_use = place * width, last_use
    return oldest, True
