"""When each action of a stream starts and ends. A serial loop, compiled by Numba.

Every time is a sum, a maximum or a minimum of durations, so no duration that grows can make the stream finish sooner.
A port is a queue of work: it ends no sooner than its backlog, but it gives each of two users at least half its time.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from compiler.formats.command_stream import Action
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner

EVENT = np.dtype(
    [
        ("action", np.int64),
        ("allowed", np.int64),  # what may still be unfinished: the next launch's BLOCKDEP, or the parameter of a wait
        ("command_cycles", np.float64),  # of the words since the action before
        ("command_port_cycles", np.float64),
        ("cycles", np.float64),
        ("fill_cycles", np.float64),
        ("lead_cycles", np.float64),
        ("buffer_cycles", np.float64),  # of a transfer: the round trips that its buffer allows
        ("blocks", np.float64),
        ("port_cycles", np.float64, 2),
        ("late_cycles", np.float64),  # a result: for how long the pipeline had room before the launch came
    ]
)


@jit_inner
def _queue(backlogs: FloatArray, port: int, start: float, work: float) -> None:
    for view in range(len(backlogs)):
        backlogs[view, port] = max(backlogs[view, port], start) + work


@jit_inner
def _served(backlog: FloatArray, start: float, event: Any, share_left: float) -> float:
    """When the ports have done all but a share of an event's work."""
    time = start
    for port in range(2):
        work = event.port_cycles[port]
        time = max(time, min(backlog[port], start + 2 * work) - share_left * work)
    return float(time)


@jit_inner
def _done(backlog: FloatArray, start: float, last_end: float, event: Any, blocks_left: int) -> float:
    """When all but some blocks of an operation are written."""
    share_left = blocks_left / event.blocks
    streamed = max(last_end, start + event.fill_cycles) + (1 - share_left) * event.cycles
    return float(max(streamed, _served(backlog, max(start, last_end), event, share_left)))


@jit_inner
def _transfers_allowed(event: Any, in_flight: int) -> int:
    if event.action == Action.DMA_START:
        return in_flight - 1
    if event.action == Action.DMA_WAIT:
        return int(event.allowed)
    return 0 if event.action == Action.STOP else in_flight


def finish_times(events: Any, command_port: int, transfers_in_flight: int, start_cycles: float) -> FloatArray:
    """The time by which each action is done, as far as the stream waits for it: a transfer is done at its wait."""
    finished, transfer_starts = np.zeros((2, len(events)))
    # The ports' backlogs, and then the same as each transfer in flight sees them: without later transfers.
    backlogs = np.zeros((1 + transfers_in_flight, 2))
    transfer_rows = (events["action"] == Action.DMA_START.value).nonzero()[0]
    _play(events, command_port, transfers_in_flight, start_cycles, transfer_rows, transfer_starts, backlogs, finished)
    return finished


@jit_entry
def _play(
    events: Any,
    command_port: int,
    transfers_in_flight: int,
    start_cycles: float,
    transfer_rows: IntArray,
    transfer_starts: FloatArray,
    backlogs: FloatArray,
    finished: FloatArray,
) -> None:
    backlog = backlogs[0]
    started = retired = 0
    now = last_end = earlier_end = released = channel_free = start_cycles
    for row in range(len(events)):
        event = events[row]
        _queue(backlogs, command_port, now, event.command_port_cycles)
        now = max(now + event.command_cycles, min(backlog[command_port], now + 2 * event.command_port_cycles))

        while started - retired > _transfers_allowed(event, transfers_in_flight):
            transfer = events[transfer_rows[retired]]
            moving, busy = (
                max(transfer_starts[retired], channel_free),
                max(transfer.port_cycles[0], transfer.port_cycles[1], transfer.buffer_cycles),
            )
            channel_free = max(
                moving + busy, _served(backlogs[1 + retired % transfers_in_flight], moving, transfer, 0.0)
            )
            now = max(now, channel_free + transfer.cycles - busy)
            retired += 1

        if event.action == Action.DMA_START:
            transfer_starts[started] = now
            for port in range(2):
                backlog[port] = max(backlog[port], now) + event.port_cycles[port]
                backlogs[1 + started % transfers_in_flight, port] = backlog[port]
            started += 1
        elif event.action == Action.KERNEL_WAIT and event.allowed < 2:
            now = max(now, earlier_end if event.allowed else last_end)
        elif event.action == Action.STOP:
            now = max(now, last_end, backlog[0], backlog[1])
        elif event.blocks:
            event.late_cycles = max(0.0, now - max(earlier_end, released))
            now = max(now, earlier_end)  # two operations may be in flight
            start = max(now, released)
            event.fill_cycles += max(0.0, now + event.lead_cycles - start)
            for port in range(2):
                _queue(backlogs, port, start, event.port_cycles[port])
            if event.allowed < event.blocks:
                released = _done(backlog, start, last_end, event, event.allowed)
            earlier_end, last_end = last_end, _done(backlog, start, last_end, event, 0)
        finished[row] = max(now, last_end)
        if event.action == Action.STOP:  # the next stream has a clock of its own
            now = last_end = earlier_end = released = channel_free = start_cycles
            for view in range(len(backlogs)):
                backlogs[view, 0] = backlogs[view, 1] = 0.0
