"""Starts each weight transfer as early as the room in SRAM and the one DMA channel allow."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.schedule.memory.room import FIRST_TICK, Room, hold_from
from compiler.schedule.records import NONE, Records
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner

HORIZON_TICKS = 128  # no transfer starts earlier; it keeps the number of buffers alive together in bounds

# A transfer that an operation needs.
REQUEST = np.dtype(
    [
        ("number", np.int64),  # among those of all schedules
        ("needed_by", np.int64),
        ("cycles", np.float64),
        ("latency_cycles", np.float64),  # on top, but another transfer may move meanwhile
        ("sram_cycles", np.float64),
        ("buffer", np.int64),  # NONE for a table, which goes to the NPU's own memory and is never early
    ]
)
# An operation.
WORK = np.dtype(
    [
        ("tick", np.int64),
        ("island", np.int64),
        ("cycles", np.float64),
        ("fill_cycles", np.float64),
        ("delay_cycles", np.float64),  # on top, if it need not wait for a transfer
        ("sram_cycles", np.float64),
        ("external_cycles", np.float64),
    ]
)
_STARTED = np.dtype(
    [
        ("before", np.int64),
        ("needed_by", np.int64),
        ("request", np.int64),
        ("cycles", np.float64),
        ("latency_cycles", np.float64),
        ("sram_cycles", np.float64),
        ("finish", np.float64),
    ]
)
_CLOCK = np.dtype(
    [
        ("transfers", np.int64),  # started so far
        ("begin", np.float64),  # of the latest operation
        ("end", np.float64),
        ("external_left", np.float64),  # of its use of the external memory, which no transfer has met yet
        ("external_end", np.float64),  # when that use is over, with the transfers that met it
        ("stream_at", np.float64),  # when the stream got past the latest DMA_START
    ]
)


class Dma(NamedTuple):
    in_flight: int
    start_cycles: float  # to fetch the commands of one transfer


class Demand(NamedTuple):
    """The operations of several schedules, and the transfers that they need, in the order of their users."""

    work: Records
    weights: Records
    tables: Records
    bounds: IntArray  # [operations | weights | tables, schedule]: where its rows begin; and one past the last


class Prefetch(NamedTuple):
    """The transfers of each schedule, in the order in which they start."""

    before: IntArray  # the operation in front of which it starts
    requests: IntArray
    cycles: FloatArray  # of each schedule


class _Timeline(NamedTuple):
    """A rough clock for the operations and the DMA channel, which share both memories."""

    work: Records
    clock: Records  # in the first row
    started: Records
    ready_at: FloatArray  # of each operation: when its transfers are done
    dma: Dma


def plan_transfers(demand: Demand, rooms: Room, is_chosen: BoolArray, dma: Dma) -> Prefetch:
    """Decide when each transfer of the chosen schedules starts.

    The rooms' buffers are given the longer lives, and the addresses, that their early transfers need.
    """
    started, clocks = np.zeros(len(demand.weights) + len(demand.tables), _STARTED), np.zeros(len(is_chosen), _CLOCK)
    _plan_each(demand, rooms, is_chosen, dma, clocks, started, np.zeros((3, len(demand.work))))
    return Prefetch(started["before"], started["request"], clocks["end"])


@jit_entry
def _plan_each(
    demand: Demand, rooms: Room, is_chosen: BoolArray, dma: Dma, clocks: Records, started: Records, times: FloatArray
) -> None:
    for at in range(len(is_chosen)):
        if is_chosen[at]:
            first, first_weight, first_table = demand.bounds[0, at], demand.bounds[1, at], demand.bounds[2, at]
            work, nominal_end, elapsed = demand.work[first : demand.bounds[0, at + 1]], times[0][first:], 0.0
            idle_by, idle = times[2][first:], 0.0
            for operation in range(len(work)):
                own = work[operation]
                nominal_end[operation] = elapsed = elapsed + own.cycles
                idle_by[operation] = idle = idle + max(own.cycles + own.delay_cycles - own.external_cycles, 0.0)
            _plan(
                _Timeline(work, clocks[at:], started[first_weight + first_table :], times[1][first:], dma),
                demand.weights[first_weight : demand.bounds[1, at + 1]],
                demand.tables[first_table : demand.bounds[2, at + 1]],
                Room(rooms.occupied[at], rooms.free_bytes[at], rooms.by_start[at], rooms.limit_bytes[at]),
                nominal_end,
                idle_by,
            )


@jit_inner
def _plan(
    timeline: _Timeline, weights: Records, tables: Records, room: Room, nominal_end: FloatArray, idle_by: FloatArray
) -> None:
    """`idle_by` is how long the operations up to each leave the external memory alone."""
    work, clock = timeline.work, timeline.clock[0]
    upcoming = next_table = 0
    refused = refused_tick = NONE
    for operation in range(len(work)):
        tick = work[operation].tick
        while upcoming < len(weights) and weights[upcoming].needed_by == operation:
            _start(timeline, weights[upcoming], operation, room.occupied[weights[upcoming].buffer, FIRST_TICK] == tick)
            upcoming += 1
        if next_table < len(tables) and tables[next_table].needed_by == operation:
            _start(timeline, tables[next_table], operation, np.bool_(False))
            next_table += 1
        _run(timeline, operation)

        while upcoming < len(weights) and (refused != upcoming or refused_tick != tick):
            request = weights[upcoming]
            user = work[request.needed_by]
            if user.island != work[operation].island or user.tick > tick + HORIZON_TICKS:
                break
            if _would_stall(timeline, operation + 1):
                break
            if _is_cheaper_later(timeline, request, idle_by[request.needed_by - 1] - idle_by[operation]):
                break
            # A table must not queue behind a long transfer that nobody is waiting for yet.
            if next_table < len(tables) and tables[next_table].needed_by < request.needed_by:
                until_table = nominal_end[tables[next_table].needed_by - 1] - nominal_end[operation]
                if _finish_of(timeline, request, clock.begin) > clock.end + until_table:
                    break
            if not hold_from(room, request.buffer, tick):
                refused, refused_tick = upcoming, tick
                break
            _start(timeline, request, operation + 1, np.bool_(False))
            upcoming += 1


@jit_inner
def _slot_free_at(timeline: _Timeline) -> float:
    oldest = timeline.clock[0].transfers - timeline.dma.in_flight
    return float(timeline.started[oldest].finish) if oldest >= 0 else 0.0


@jit_inner
def _would_stall(timeline: _Timeline, following: int) -> bool:
    """Whether one more DMA_START would hold the stream back when the following operation could start."""
    anyway = timeline.clock[0].end + timeline.work[following].delay_cycles - timeline.work[following].fill_cycles
    return bool(_slot_free_at(timeline) > max(anyway, timeline.ready_at[following]))


@jit_inner
def _is_cheaper_later(timeline: _Timeline, request: Records, idle_cycles: float) -> bool:
    """Whether the transfer would mostly take the external memory from the latest operation, and need not."""
    clock = timeline.clock[0]
    free_cycles = clock.end - clock.external_end
    taken_cycles = min(clock.external_left, request.cycles) - free_cycles
    return bool(taken_cycles > free_cycles and idle_cycles > request.cycles)


@jit_inner
def _finish_of(timeline: _Timeline, request: Records, issued: float) -> float:
    moving, count = max(issued, _slot_free_at(timeline)), timeline.clock[0].transfers
    if count:
        moving = max(moving, timeline.started[count - 1].finish - timeline.started[count - 1].latency_cycles)
    return float(moving + request.cycles + request.latency_cycles)


@jit_inner
def _start(timeline: _Timeline, request: Records, before: int, exposed: np.bool_) -> None:
    """An exposed transfer overwrites what the latest operation still uses, so it starts after that."""
    clock = timeline.clock[0]
    clock.stream_at = max(clock.stream_at + timeline.dma.start_cycles, _slot_free_at(timeline))
    contended = 0.0 if exposed else min(clock.external_left, request.cycles)
    clock.external_left -= contended
    clock.external_end += contended
    clock.end = max(clock.end, clock.external_end)
    new = timeline.started[clock.transfers]
    new.before, new.needed_by, new.request = before, request.needed_by, request.number
    new.cycles, new.latency_cycles, new.sram_cycles = request.cycles, request.latency_cycles, request.sram_cycles
    new.finish = _finish_of(timeline, request, clock.end if exposed else clock.begin) + contended
    timeline.ready_at[request.needed_by] = new.finish
    clock.transfers += 1


@jit_inner
def _run(timeline: _Timeline, operation: int) -> None:
    clock, work = timeline.clock[0], timeline.work[operation]
    ready_at = max(clock.stream_at, timeline.ready_at[operation])
    clock.begin = max(clock.end, ready_at)
    clock.end = max(clock.end + work.delay_cycles, ready_at + work.fill_cycles) + work.cycles
    clock.external_left = external_cycles = work.external_cycles
    clock.external_end = clock.begin + external_cycles
    if not clock.transfers:
        return
    latest = timeline.started[clock.transfers - 1]
    shared = min(latest.finish - latest.latency_cycles, clock.end) - clock.begin
    if shared > 0:
        contended = external_cycles * shared / (clock.end - clock.begin)
        latest.finish += contended
        clock.external_left -= contended
        timeline.ready_at[latest.needed_by] = latest.finish
        sram_cycles = work.sram_cycles + latest.sram_cycles * min(shared / latest.cycles, 1.0)
        clock.external_end += min(external_cycles, shared)
        clock.end = max(clock.end, clock.begin + sram_cycles, clock.external_end)
