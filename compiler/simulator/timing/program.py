"""A command stream, decoded once, to be timed on any memory system."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from compiler.npu.u55_u65.commands import COLUMN, UNSET, decode_commands
from compiler.npu.u55_u65.decode.launches import describe_launches
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import LAUNCHES, SHRAM_REGION, Action, Reg
from compiler.npu.u55_u65.throughput.columns import Cost
from compiler.npu.u55_u65.throughput.constants import Constants
from compiler.npu.u55_u65.throughput.operations import operation_costs
from compiler.simulator.timing.timeline import EVENT, finish_times
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.errors import StreamError
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Hardware, Region
from compiler.target.ports import (
    command_cycles,
    command_port_cycles,
    dma_cycles,
    dma_port_cycles,
    port_of,
)


@dataclass(frozen=True, slots=True, eq=False)
class Transfers:
    """All those between one pair of regions."""

    source: int
    destination: int
    rows: IntArray
    size_bytes: FloatArray


@dataclass(frozen=True, slots=True, eq=False)
class Program:
    actions: IntArray
    allowed: IntArray  # the next launch's BLOCKDEP, or the parameter of a wait
    word_offsets: IntArray
    words: FloatArray  # of each action, with the registers set since the one before
    launch_rows: IntArray
    operations: IntArray  # [launch, Op]
    transfers: tuple[Transfers, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    costs: FloatArray  # [launch, Cost]
    events: NDArray[np.void]  # an EVENT for each action
    finished: FloatArray  # the time by which each action is done


def read_program(words: NDArray[np.uint32], accelerator: Accelerator) -> Program:
    decoded = decode_commands(words)
    table, offsets = decoded.table, decoded.word_offsets
    is_launch = (table.actions >= min(LAUNCHES)) & (table.actions <= max(LAUNCHES))
    launch_rows = np.flatnonzero(is_launch)
    allowed = table.parameters & 0xF
    allowed[launch_rows] = np.roll(np.clip(table[Reg.BLOCKDEP][launch_rows], 0, 3), -1)
    return Program(
        actions=table.actions,
        allowed=allowed,
        word_offsets=offsets,
        words=np.diff(offsets, prepend=-1).astype(np.float64),
        launch_rows=launch_rows,
        operations=describe_launches(table.select(launch_rows), offsets[launch_rows], geometry_of(accelerator).cores),
        transfers=_transfers(table.registers, np.flatnonzero(table.actions == Action.DMA_START), offsets),
    )


def run_program(program: Program, hardware: Hardware, constants: Constants) -> Run:
    costs = operation_costs(program.operations, hardware, constants)
    events = np.zeros(len(program.actions), dtype=EVENT)
    events["action"], events["allowed"] = program.actions, program.allowed
    events["command_cycles"] = command_cycles(program.words, hardware, constants)
    events["command_port_cycles"] = command_port_cycles(program.words, hardware, constants)
    for column in (Cost.CYCLES, Cost.FILL_CYCLES, Cost.BLOCKS):
        events[column.name.lower()][program.launch_rows] = costs[:, column]
    events["port_cycles"][program.launch_rows] = costs[:, [Cost.SRAM_CYCLES, Cost.EXTERNAL_CYCLES]]
    for group in program.transfers:
        transfer = (group.size_bytes, group.source, group.destination, hardware, constants)
        events["cycles"][group.rows] = dma_cycles(*transfer)
        events["port_cycles"][group.rows] = np.column_stack(dma_port_cycles(*transfer))
    first_word_cycles = port_of(hardware.memory_of(Region.CONSTANTS), hardware, constants).read_latency_cycles
    command_port = hardware.port_index(Region.CONSTANTS)
    finished = finish_times(events, command_port, hardware.accelerator.transfers_in_flight, first_word_cycles)
    return Run(costs, events, finished)


def program_cycles(programs: Iterable[Program], hardware: Hardware, constants: Constants) -> float:
    """Only the total, for fitting."""
    return sum(float(run_program(program, hardware, constants).finished[-1]) for program in programs)


def _transfers(registers: IntArray, rows: IntArray, word_offsets: IntArray) -> tuple[Transfers, ...]:
    def value(register: Reg) -> IntArray:
        return np.take(registers[:, COLUMN[register]], rows)

    for register in (Reg.DMA0_SRC_REGION, Reg.DMA0_DST_REGION, Reg.DMA0_LEN):
        if len(rows) and value(register)[0] == UNSET:
            raise StreamError(f"the transfer at byte {4 * word_offsets[rows[0]]} of the stream has no {register.name}")
    sources, destinations = value(Reg.DMA0_SRC_REGION), value(Reg.DMA0_DST_REGION)
    extra_dimensions = np.maximum(sources >> 9 & 3, destinations >> 9 & 3)
    size_bytes = value(Reg.DMA0_LEN).astype(np.float64)
    for dimension, register in enumerate((Reg.DMA0_SIZE0, Reg.DMA0_SIZE1)):
        size_bytes *= np.where(extra_dimensions > dimension, np.maximum(value(register), 1), 1)
    routes = (sources & 7) << 16 | np.where(destinations & 0x100, SHRAM_REGION, destinations & 7)
    return tuple(
        Transfers(route >> 16, route & 0xFFFF, rows[routes == route], size_bytes[routes == route])
        for route in sorted(set(routes.tolist()))
    )
