"""Whether a weight buffer can be held from an earlier tick on: by counting bytes, or by finding it an address."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from compiler.schedule.memory.allocator.buffers import FIRST, LAST, SIZE
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_inner

START, END, FIRST_TICK, LAST_TICK = range(4)


class Room(NamedTuple):
    """Of one schedule; or of several, and then each field has one more axis in front."""

    occupied: IntArray  # a row for each block of SRAM, the weight buffers first. It is edited as they are held
    free_bytes: IntArray  # in each tick, if only those count
    by_start: IntArray  # else the blocks in the order of their addresses, and
    limit_bytes: Any  # where they must end


def blocks_at(addresses: IntArray, buffers: IntArray) -> IntArray:
    """The allocator's buffers, as a room takes them."""
    occupied = np.empty(buffers.shape, dtype=np.int64)
    occupied[..., START], occupied[..., END] = addresses, addresses + buffers[..., SIZE]
    occupied[..., FIRST_TICK], occupied[..., LAST_TICK] = buffers[..., FIRST], buffers[..., LAST]
    return occupied


def counted_rooms(buffers: IntArray, free_bytes: IntArray) -> Room:
    """Room before allocation, when only the number of free bytes in each tick is known."""
    zeros = np.zeros(len(buffers), dtype=np.int64)
    return Room(blocks_at(zeros[:, None], buffers), free_bytes, np.empty((len(buffers), 0), dtype=np.int64), zeros)


def addressed_rooms(occupied: IntArray, limits_bytes: IntArray) -> Room:
    """Room after allocation, when a longer life needs a free range of addresses."""
    by_start = np.ascontiguousarray(occupied[..., START].argsort(axis=1, kind="stable"))
    return Room(occupied, np.empty((len(occupied), 0), dtype=np.int64), by_start, limits_bytes)


@jit_inner
def hold_from(room: Room, buffer: int, tick: int) -> bool:
    """Lengthens the buffer's life if there is room."""
    if room.occupied[buffer, FIRST_TICK] <= tick:
        return True
    held = _take_bytes(room, buffer, tick) if len(room.free_bytes) else _move(room, buffer, tick)
    if held:
        room.occupied[buffer, FIRST_TICK] = tick
    return held


@jit_inner
def _take_bytes(room: Room, buffer: int, tick: int) -> bool:
    size_bytes, first_tick = room.occupied[buffer, END], room.occupied[buffer, FIRST_TICK]
    for earlier in range(tick, first_tick):
        if room.free_bytes[earlier] < size_bytes:
            return False
    for earlier in range(tick, first_tick):
        room.free_bytes[earlier] -= size_bytes
    return True


@jit_inner
def _move(room: Room, buffer: int, tick: int) -> bool:
    """Move the buffer to the smallest gap that is free for all of its longer life."""
    occupied, last_tick = room.occupied, room.occupied[buffer, LAST_TICK]
    size_bytes = occupied[buffer, END] - occupied[buffer, START]
    address, least_gap_bytes, free_from = -1, room.limit_bytes + 1, 0
    for other in room.by_start:
        if other != buffer and occupied[other, FIRST_TICK] <= last_tick and occupied[other, LAST_TICK] >= tick:
            if size_bytes <= occupied[other, START] - free_from < least_gap_bytes:
                address, least_gap_bytes = free_from, occupied[other, START] - free_from
            free_from = max(free_from, occupied[other, END])
    if size_bytes <= room.limit_bytes - free_from < least_gap_bytes:
        address = free_from
    if address >= 0:
        occupied[buffer, START], occupied[buffer, END] = address, address + size_bytes
        _sort_again(room.by_start, occupied)
    return address >= 0


@jit_inner
def _sort_again(by_start: IntArray, occupied: IntArray) -> None:
    """An insertion sort, since only one block is out of place."""
    for end in range(1, len(by_start)):
        block, place = by_start[end], end
        while place and occupied[by_start[place - 1], START] > occupied[block, START]:
            by_start[place] = by_start[place - 1]
            place -= 1
        by_start[place] = block
