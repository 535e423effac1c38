"""Shares out a run's cycles and traffic among the source operators."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from compiler.formats.command_stream import Action
from compiler.simulator.measurement import LayerTiming, Limiter, Timing, Traffic
from compiler.simulator.timing.streams import Operand, StreamTimes, StreamWork
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.batches import split
from compiler.target.hardware import COMMAND_STREAM, EXTERNAL_PORT, REGIONS, TABLE_REGION, Hardware, Memory, MemoryKind

# A ledger has a row for each action: its cycles by limiter, in the order of `LaunchCosts.limiter` with waiting last,
# then its bytes by memory and kind, then its bytes per cycle in each memory.
_FIRST_PORT, _WAITING, _LIMITERS = 3, 5, 6
_MAP_READ, _MAP_WRITE, _WEIGHT_READ, _WEIGHT_WRITE, _COMMAND_READ = range(5)
_KINDS = 5
_KIND_OF = {
    Operand.IFM: _MAP_READ,
    Operand.IFM2: _MAP_READ,
    Operand.OFM: _MAP_WRITE,
    Operand.WEIGHTS: _WEIGHT_READ,
    Operand.SCALES: _WEIGHT_READ,
    Operand.IFM3: _MAP_READ,
}


def ledger_of(work: StreamWork, times: StreamTimes, hardware: Hardware) -> FloatArray:
    count = len(hardware.memories)
    ledger = np.zeros((len(work.actions), _LIMITERS + (_KINDS + 1) * count))
    first_column = _LIMITERS + _KINDS * np.array([hardware.memory_index(region) for region in range(REGIONS)])
    _enter_cycles(ledger, work, times, hardware.port_index(COMMAND_STREAM))
    _enter_work_bytes(ledger, work, times, first_column, hardware)
    moved = ledger[:, _LIMITERS:-count].reshape(-1, count, _KINDS) @ np.ones(_KINDS)
    ledger[:, -count:] = moved / np.maximum(times.events["cycles"], 1)[:, None]
    ledger[:, _LIMITERS + _KINDS * hardware.memory_index(COMMAND_STREAM) + _COMMAND_READ] = 4 * work.words
    return ledger


def _enter_cycles(ledger: FloatArray, work: StreamWork, times: StreamTimes, command_port: int) -> None:
    """A wait for a transfer or for commands counts against their memory. Fill and drain are plain waiting."""
    events, launches = times.events, work.launch_rows
    rows = np.arange(len(events))
    elapsed = np.ceil(times.finished)
    elapsed[1:] -= (elapsed * (work.actions != Action.STOP))[:-1]
    limiters = np.full(len(events), _WAITING)
    is_transfer = work.actions == Action.DMA_START
    latest_transfer = np.maximum.accumulate(rows * (is_transfer | (work.actions == Action.STOP)))
    waits = is_transfer | (work.actions == Action.DMA_WAIT)
    limiters[waits] = _FIRST_PORT + events["port_cycles"][latest_transfer[waits]].argmax(axis=1)
    limiters[launches] = times.costs.limiter
    working = elapsed.copy()
    working[launches] = np.minimum(elapsed[launches], np.floor(times.costs.cycles))
    fetching = np.floor(np.minimum(elapsed - working, np.minimum(events["late_cycles"], events["command_port_cycles"])))
    ledger[:, _WAITING] = elapsed - working - fetching
    ledger[:, _FIRST_PORT + command_port] = fetching
    ledger[rows, limiters] += working


def _enter_work_bytes(
    ledger: FloatArray, work: StreamWork, times: StreamTimes, first_column: IntArray, hardware: Hardware
) -> None:
    """`first_column` is that of each region's memory."""
    for operand in map(Operand, range(work.regions.shape[1])):
        columns = first_column[work.regions[:, operand]] + _KIND_OF[operand]
        ledger[work.launch_rows, columns] += np.floor(times.costs.bus_bytes[:, operand])
    for group in work.transfers:
        moves_weights = hardware.holds_constants(group.source)
        read, write = (_WEIGHT_READ, _WEIGHT_WRITE) if moves_weights else (_MAP_READ, _MAP_WRITE)
        ledger[group.rows, first_column[group.source] + read] += group.size_bytes
        if group.destination != TABLE_REGION:
            ledger[group.rows, first_column[group.destination] + write] += group.size_bytes


def timings_of(
    ledger: FloatArray, sources: IntArray, action_counts: IntArray, stream_counts: Sequence[int], hardware: Hardware
) -> list[Timing]:
    """One for each run, given the number of actions in each stream, and of streams in each run."""
    memories, runs = hardware.memories, np.arange(len(stream_counts))
    bandwidths = np.array([memory.bytes_per_cycle for memory in memories])
    stream_cycles = np.add.reduceat(ledger[:, :_LIMITERS], action_counts.cumsum() - action_counts).sum(axis=1)
    run_of = runs.repeat(stream_counts).repeat(action_counts)
    order = np.lexsort((sources, run_of))
    ledger, sources = ledger[order], sources[order]
    firsts = np.flatnonzero(np.diff(run_of, prepend=-1) | np.diff(sources, prepend=0))
    totals = np.add.reduceat(ledger, firsts).astype(np.int64)
    cycles = totals[:, :_LIMITERS].sum(axis=1)
    moved = totals[:, _LIMITERS : -len(memories)].reshape(-1, len(memories), _KINDS)
    # Operations and transfers overlap, so a layer as a whole may be busier than any of them.
    peaks = np.maximum(
        np.maximum.reduceat(ledger[:, -len(memories) :], firsts), moved.sum(axis=2) / np.maximum(cycles, 1)[:, None]
    )
    peaks = np.minimum(peaks, bandwidths)

    limiters = _limiters(totals[:, :_LIMITERS].argmax(axis=1), moved.sum(axis=2) / bandwidths, memories)
    layers = [
        LayerTiming(source=source, cycles=count, limiter=limiter, traffic=flows)
        for source, count, limiter, flows in zip(
            sources[firsts].tolist(), cycles.tolist(), limiters, _traffic(memories, moved, peaks), strict=True
        )
    ]
    in_run = run_of[firsts] == runs[:, None]
    whole = _traffic(memories, np.tensordot(in_run, moved, 1), (in_run[..., None] * peaks).max(axis=1, initial=0))
    by_run = split(layers, in_run.sum(axis=1)), split(stream_cycles.astype(np.int64).tolist(), stream_counts)
    return [
        Timing(cycles=sum(streams), traffic=flows, layers=tuple(own), stream_cycles=tuple(streams))
        for flows, own, streams in zip(whole, *by_run, strict=True)
    ]


def _limiters(columns: IntArray, busy_cycles: FloatArray, memories: Sequence[Memory]) -> list[Limiter]:
    """A layer that the second port limits is limited by the busiest memory behind it."""
    units = Limiter.MACS, Limiter.WEIGHT_DECODE, Limiter.OUTPUT_STAGE
    choices = (*units, *(Limiter(memory.kind) for memory in memories), Limiter.WAITING)
    chosen = np.where(columns == _WAITING, len(choices) - 1, columns)
    if len(memories) > 2:
        chosen += (columns == _FIRST_PORT + EXTERNAL_PORT) * busy_cycles[:, 1:].argmax(axis=1)
    return [choices[index] for index in chosen.tolist()]


def _traffic(memories: Sequence[Memory], moved: IntArray, peaks: FloatArray) -> Iterator[tuple[Traffic, ...]]:
    """For each row of `moved[row, memory, kind]` and `peaks[row, memory]`."""
    by_memory = (
        map(partial(_flow, memory.kind), *moved[:, at].T.tolist(), peaks[:, at].tolist())
        for at, memory in enumerate(memories)
    )
    return zip(*by_memory, strict=True)


@lru_cache(maxsize=4096)  # most layers move the same bytes in many steps
def _flow(
    kind: MemoryKind, map_read: int, map_write: int, weight_read: int, weight_write: int, command_read: int, peak: float
) -> Traffic:
    return Traffic(
        memory=kind,
        feature_map_read_bytes=map_read,
        feature_map_write_bytes=map_write,
        weight_read_bytes=weight_read,
        weight_write_bytes=weight_write,
        command_read_bytes=command_read,
        peak_bytes_per_cycle=peak,
    )
