"""A command stream, decoded once to be timed on any memory system, and what a family supplies for that."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.formats.command_stream import Action, DecodedStream, RegisterTable
from compiler.simulator.timing.timeline import EVENT, finish_times
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.quick_classes import dataclass
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import COMMAND_STREAM, Hardware
from compiler.target.ports import (
    PortConstants,
    command_cycles,
    command_port_cycles,
    dma_buffer_cycles,
    dma_cycles,
    dma_port_cycles,
    port_of,
)


class Operand(IntEnum):
    IFM = 0
    IFM2 = 1
    OFM = 2
    WEIGHTS = 3
    SCALES = 4
    IFM3 = 5  # of a chain; a family without chains leaves the column out


@dataclass(frozen=True, slots=True, eq=False)
class Transfers:
    """All those between one pair of regions."""

    source: int
    destination: int
    rows: IntArray
    size_bytes: FloatArray


@dataclass(frozen=True, slots=True, eq=False)
class StreamWork:
    """The work in one stream, or in several that follow each other, whatever the memories."""

    actions: IntArray
    allowed: IntArray  # the next launch's BLOCKDEP, or the parameter of a wait
    words: FloatArray  # of each action, with the registers set since the one before
    launch_rows: IntArray
    operations: IntArray  # a row for each launch, in columns that only the family reads
    regions: IntArray  # [launch, Operand]
    transfers: tuple[Transfers, ...]
    head_rows: IntArray | None = None  # of the chain that each launch ends, if the family has chains


class LaunchCosts(NamedTuple):
    cycles: FloatArray  # what an operation adds when it streams behind its predecessor
    fill_cycles: FloatArray  # what it adds to those when it starts in an empty pipeline
    blocks: FloatArray
    port_cycles: FloatArray  # [launch, port]
    bus_bytes: FloatArray  # [launch, Operand]
    limiter: FloatArray  # 0 to 4: the MAC array, the weight decoder, the output stage, and the two ports
    lead_cycles: FloatArray | float = 0.0  # from its launch to its first weights; no block dependency delays those


@dataclass(frozen=True, slots=True, kw_only=True)
class TimingModel:
    """What a family supplies so that its streams can be timed."""

    decode_commands: Callable[[NDArray[np.uint32]], DecodedStream[RegisterTable]]
    stream_work: Callable[[Sequence[NDArray[np.uint32]], Accelerator], StreamWork]
    launch_costs: Callable[[IntArray, Hardware], LaunchCosts]  # of `StreamWork.operations`
    ports: PortConstants


@dataclass(frozen=True, slots=True, eq=False)
class StreamTimes:
    costs: LaunchCosts
    events: NDArray[np.void]  # an EVENT for each action
    finished: FloatArray  # the time by which each action is done, from the start of its stream


def time_stream(work: StreamWork, hardware: Hardware, model: TimingModel) -> StreamTimes:
    costs, constants = model.launch_costs(work.operations, hardware), model.ports
    events = np.zeros(len(work.actions), dtype=EVENT)
    events["action"], events["allowed"] = work.actions, work.allowed
    events["command_cycles"] = command_cycles(work.words, hardware, constants)
    events["command_port_cycles"] = command_port_cycles(work.words, hardware, constants)
    for field in ("cycles", "fill_cycles", "lead_cycles", "blocks", "port_cycles"):
        events[field][work.launch_rows] = getattr(costs, field)
    for group in work.transfers:
        transfer = (group.size_bytes, group.source, group.destination, hardware, constants)
        events["cycles"][group.rows] = dma_cycles(*transfer)
        events["buffer_cycles"][group.rows] = dma_buffer_cycles(group.size_bytes, group.source, hardware, constants)
        for port, cycles in enumerate(dma_port_cycles(*transfer)):
            events["port_cycles"][group.rows, port] = cycles
    first_word_cycles = port_of(hardware.memory_of(COMMAND_STREAM), hardware, constants).read_latency_cycles
    command_port = hardware.port_index(COMMAND_STREAM)
    finished = finish_times(events, command_port, hardware.accelerator.transfers_in_flight, first_word_cycles)
    return StreamTimes(costs, events, finished)


def total_cycles(streams: Iterable[StreamWork], hardware: Hardware, model: TimingModel) -> float:
    """Only the total, for fitting."""
    return sum(
        float(time_stream(work, hardware, model).finished[work.actions == Action.STOP].sum()) for work in streams
    )
