"""Shares out a run's cycles and traffic among the source operators."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import Action
from compiler.simulator.measurement import LayerTiming, Limiter, Timing, Traffic
from compiler.simulator.timing.streams import Operand, StreamTimes, StreamWork
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.batches import from_columns, split
from compiler.support.jit.kernels import jit_entry
from compiler.support.quick_classes import replace
from compiler.target.hardware import COMMAND_STREAM, EXTERNAL_PORT, REGIONS, TABLE_REGION, Hardware, MemoryKind

# A layer's cycles are kept by limiter, in the order of `LaunchCosts.limiter` with waiting last.
_FIRST_PORT, _WAITING, _LIMITERS = 3, 5, 6
_UNITS = Limiter.MACS, Limiter.WEIGHT_DECODE, Limiter.OUTPUT_STAGE
# Its bytes are kept by memory and kind, in the order of `Traffic`.
_MAP_READ, _MAP_WRITE, _WEIGHT_READ, _WEIGHT_WRITE, _COMMAND_READ = range(5)
_KINDS = 5
_KIND_OF = {Operand.OFM: _MAP_WRITE, Operand.WEIGHTS: _WEIGHT_READ, Operand.SCALES: _WEIGHT_READ}
_OPERAND_KINDS = np.array([_KIND_OF.get(operand, _MAP_READ) for operand in Operand])
_STOP, _DMA_START, _DMA_WAIT = Action.STOP.value, Action.DMA_START.value, Action.DMA_WAIT.value
_NOWHERE = -1
_MOVE_FIELDS = ("size_bytes", "source", "destination", "kind")  # the kind is the read's; that of the write follows it
_MOVE = np.dtype([(name, np.int64) for name in _MOVE_FIELDS])


class _Layers(NamedTuple):
    """Of several runs: [run, layer] is the start of each shape."""

    sources: IntArray  # [layer]
    actions: IntArray  # how many it has; without any it is not in the run
    cycles: IntArray
    limiters: IntArray  # an index in `choices`
    moved: IntArray  # [..., memory, kind]
    peaks: FloatArray  # [..., memory]
    choices: tuple[Limiter, ...]
    memories: tuple[MemoryKind, ...]


class Account(NamedTuple):
    """The measurement of one run. Many are dropped for their totals alone, so the layers become records on request."""

    totals: Timing  # without layers
    layers: _Layers
    run: int

    def timing(self) -> Timing:
        totals, layers, run = self
        every = from_columns(
            LayerTiming,
            len(layers.sources),
            source=layers.sources.tolist(),
            cycles=layers.cycles[run].tolist(),
            limiter=map(layers.choices.__getitem__, layers.limiters[run].tolist()),
            traffic=_traffic(layers.memories, layers.moved[run], layers.peaks[run]),
        )
        return replace(totals, layers=tuple(compress(every, layers.actions[run].tolist())))


def accounts_of(
    work: StreamWork, times: StreamTimes, owners: IntArray, stream_counts: Sequence[int], hardware: Hardware
) -> list[Account]:
    """One for each run, given the source operator of each action, and the number of streams in each run."""
    memories, sources = hardware.memories, np.array(sorted(set(owners.tolist())), np.int64)
    shape, run_of = (len(stream_counts), len(sources)), np.arange(len(stream_counts)).repeat(stream_counts)
    actions, cycles = np.zeros(shape, np.int64), np.zeros((*shape, _LIMITERS), np.int64)
    moved, peaks = np.zeros((*shape, len(memories), _KINDS), np.int64), np.zeros((*shape, len(memories)))
    stream_cycles, places = np.zeros(len(run_of), np.int64), _memory_indices(hardware)
    launches = work.launch_rows, work.regions, times.costs.bus_bytes, np.ascontiguousarray(times.costs.limiter)
    by_action = times.events, times.finished, work.words, _moves(work, hardware), sources.searchsorted(owners)
    _enter(*by_action, *launches, run_of, places, actions, cycles, moved, peaks, stream_cycles)

    # Operations and transfers overlap, so a layer as a whole may be busier than any of them.
    bandwidths = np.array([memory.bytes_per_cycle for memory in memories])
    layer_cycles, layer_bytes = cycles.sum(axis=2), moved.sum(axis=3)
    peaks = np.minimum(np.maximum(peaks, layer_bytes / np.maximum(layer_cycles, 1)[..., None]), bandwidths)
    kinds = tuple(memory.kind for memory in memories)
    limiters, choices = _limiters(cycles.argmax(axis=2), layer_bytes / bandwidths, kinds)
    layers = _Layers(sources, actions, layer_cycles, limiters, moved, peaks, choices, kinds)
    whole = _traffic(kinds, moved.sum(axis=1), peaks.max(axis=1, initial=0))
    return [
        Account(Timing(cycles=sum(streams), traffic=flows, layers=(), stream_cycles=tuple(streams)), layers, run)
        for run, (flows, streams) in enumerate(zip(whole, split(stream_cycles.tolist(), stream_counts), strict=True))
    ]


def _memory_indices(hardware: Hardware) -> IntArray:
    """Of each region, and last of the command stream."""
    return np.array([hardware.memory_index(region) for region in (*range(REGIONS), COMMAND_STREAM)])


def _moves(work: StreamWork, hardware: Hardware) -> NDArray[np.void]:
    """A row for each action. Only those of transfers are filled."""
    moves = np.empty((len(work.actions), len(_MOVE_FIELDS)), np.int64)
    for group in work.transfers:
        destination = _NOWHERE if group.destination == TABLE_REGION else hardware.memory_index(group.destination)
        kind = _WEIGHT_READ if hardware.holds_constants(group.source) else _MAP_READ
        moves[group.rows] = 0, hardware.memory_index(group.source), destination, kind
        moves[group.rows, 0] = group.size_bytes
    return moves.view(_MOVE)[:, 0]


@jit_entry
def _enter(
    events: NDArray[Any],
    finished: FloatArray,
    words: FloatArray,
    moves: NDArray[Any],
    layer_of: IntArray,
    launch_rows: IntArray,
    regions: IntArray,
    bus_bytes: FloatArray,
    limiters: FloatArray,
    run_of: IntArray,
    memory_of: IntArray,
    actions: IntArray,
    cycles: IntArray,
    moved: IntArray,
    peaks: FloatArray,
    stream_cycles: IntArray,
) -> None:
    """A wait for a transfer or for commands counts against their memory. Fill and drain are plain waiting."""
    command_memory = memory_of[REGIONS]
    stream = launch = clock = transfer_port = 0
    for row in range(len(events)):
        event, run, layer = events[row], run_of[stream], layer_of[row]
        own_cycles, own_bytes, move = cycles[run, layer], moved[run, layer], moves[row]
        working = elapsed = int(np.ceil(finished[row])) - clock
        is_launch = launch < len(launch_rows) and launch_rows[launch] == row
        limiter = _FIRST_PORT + transfer_port if event.action == _DMA_WAIT else _WAITING
        if is_launch:
            working, limiter = min(elapsed, int(event.cycles)), int(limiters[launch])
        elif event.action == _DMA_START:
            transfer_port = int(event.port_cycles[1] > event.port_cycles[0])
            limiter = _FIRST_PORT + transfer_port
        fetching = min(elapsed - working, int(min(event.late_cycles, event.command_port_cycles)))
        own_cycles[limiter] += working
        own_cycles[_FIRST_PORT + min(command_memory, EXTERNAL_PORT)] += fetching
        own_cycles[_WAITING] += elapsed - working - fetching

        for memory in range(len(own_bytes) if is_launch or event.action == _DMA_START else 0):
            total = 0
            if is_launch:
                for operand in range(regions.shape[1]):
                    size_bytes = int(bus_bytes[launch, operand]) * (memory_of[regions[launch, operand]] == memory)
                    own_bytes[memory, _OPERAND_KINDS[operand]] += size_bytes
                    total += size_bytes
            else:
                read, written = (
                    move.size_bytes * (move.source == memory),
                    move.size_bytes * (move.destination == memory),
                )
                own_bytes[memory, move.kind] += read
                own_bytes[memory, move.kind + 1] += written
                total = read + written
            peaks[run, layer, memory] = max(peaks[run, layer, memory], total / max(event.cycles, 1.0))
        own_bytes[command_memory, _COMMAND_READ] += 4 * int(words[row])

        actions[run, layer] += 1
        launch, clock = launch + is_launch, clock + elapsed
        if event.action == _STOP:
            stream_cycles[stream] = clock
            stream, clock, transfer_port = stream + 1, 0, 0


def _limiters(
    columns: IntArray, busy_cycles: FloatArray, memories: Sequence[MemoryKind]
) -> tuple[IntArray, tuple[Limiter, ...]]:
    """A layer that the second port limits is limited by the busiest memory behind it."""
    choices = (*_UNITS, *map(Limiter, memories), Limiter.WAITING)
    chosen = np.where(columns == _WAITING, len(choices) - 1, columns)
    if len(memories) > 2:
        chosen += (columns == _FIRST_PORT + EXTERNAL_PORT) * busy_cycles[..., 1:].argmax(axis=-1)
    return chosen, choices


def _traffic(memories: Sequence[MemoryKind], moved: IntArray, peaks: FloatArray) -> Iterator[tuple[Traffic, ...]]:
    """For each row of `moved[row, memory, kind]` and `peaks[row, memory]`."""
    by_memory = zip(memories, moved.transpose(1, 2, 0).tolist(), peaks.T.tolist(), strict=True)
    return zip(*(map(_flow, repeat(kind), *counts, own_peaks) for kind, counts, own_peaks in by_memory), strict=True)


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
