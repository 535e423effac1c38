"""Shares out a run's cycles and traffic among the source operators."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.npu.u55_u65.registers import SHRAM_REGION, Action
from compiler.npu.u55_u65.throughput.columns import Cost, Op
from compiler.simulator.measurement import LayerTiming, Limiter, Timing, Traffic
from compiler.simulator.timing.program import Program, Run
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.target.hardware import Hardware, Memory, MemoryKind, Region

# A ledger has a row for each action: its cycles by limiter, in the order of `Cost.LIMITER` with waiting last,
# then its bytes by port and kind, then its bytes per cycle on each port.
_FIRST_PORT, _WAITING, _LIMITERS = 3, 5, 6
_MAP_READ, _MAP_WRITE, _WEIGHT_READ, _WEIGHT_WRITE, _COMMAND_READ = range(5)
_KINDS = 5
_CYCLES, _BYTES, _RATES = slice(_LIMITERS), slice(_LIMITERS, -2), slice(-2, None)
_COLUMNS = _LIMITERS + 2 * _KINDS + 2
_FLOWS = (
    (Cost.IFM_READ_BYTES, Op.IFM_REGION, _MAP_READ),
    (Cost.IFM2_READ_BYTES, Op.IFM2_REGION, _MAP_READ),
    (Cost.OFM_WRITE_BYTES, Op.OFM_REGION, _MAP_WRITE),
    (Cost.WEIGHT_READ_BYTES, Op.WEIGHT_REGION, _WEIGHT_READ),
    (Cost.SCALE_READ_BYTES, Op.SCALE_REGION, _WEIGHT_READ),
)


def ledger_of(program: Program, run: Run, hardware: Hardware) -> FloatArray:
    ledger = np.zeros((len(program.actions), _COLUMNS))
    ports = np.array([hardware.port_index(region) for region in range(8)])
    _enter_cycles(ledger, program, run, ports[Region.CONSTANTS])
    _enter_work_bytes(ledger, program, run, _LIMITERS + _KINDS * ports)
    moved = ledger[:, _BYTES].reshape(-1, 2, _KINDS) @ np.ones(_KINDS)
    ledger[:, _RATES] = moved / np.maximum(run.events["cycles"], 1)[:, None]
    ledger[:, _LIMITERS + _KINDS * ports[Region.CONSTANTS] + _COMMAND_READ] = 4 * program.words
    return ledger


def _enter_cycles(ledger: FloatArray, program: Program, run: Run, command_port: int) -> None:
    """A wait for a transfer or for commands counts against their memory. Fill and drain are plain waiting."""
    events, launches = run.events, program.launch_rows
    rows = np.arange(len(events))
    elapsed = np.diff(np.ceil(run.finished), prepend=0)
    limiters = np.full(len(events), _WAITING)
    is_transfer = program.actions == Action.DMA_START
    latest_transfer = np.maximum.accumulate(rows * is_transfer)
    waits = is_transfer | (program.actions == Action.DMA_WAIT)
    limiters[waits] = _FIRST_PORT + events["port_cycles"][latest_transfer[waits]].argmax(axis=1)
    limiters[launches] = run.costs[:, Cost.LIMITER]
    working = elapsed.copy()
    working[launches] = np.minimum(elapsed[launches], np.floor(run.costs[:, Cost.CYCLES]))
    fetching = np.floor(np.minimum(elapsed - working, np.minimum(events["late_cycles"], events["command_port_cycles"])))
    ledger[:, _WAITING] = elapsed - working - fetching
    ledger[:, _FIRST_PORT + command_port] = fetching
    ledger[rows, limiters] += working


def _enter_work_bytes(ledger: FloatArray, program: Program, run: Run, first_column: IntArray) -> None:
    """`first_column` is that of each region's port."""
    for amount, region, kind in _FLOWS:
        columns = first_column[program.operations[:, region]] + kind
        ledger[program.launch_rows, columns] += np.floor(run.costs[:, amount])
    for group in program.transfers:
        read, write = (_WEIGHT_READ, _WEIGHT_WRITE) if group.source == Region.CONSTANTS else (_MAP_READ, _MAP_WRITE)
        ledger[group.rows, first_column[group.source] + read] += group.size_bytes
        if group.destination != SHRAM_REGION:
            ledger[group.rows, first_column[group.destination] + write] += group.size_bytes


def timing_of(ledgers: Sequence[FloatArray], sources: Sequence[IntArray], hardware: Hardware) -> Timing:
    memories = [memory for memory in (hardware.sram, hardware.external) if memory is not None]
    owners = np.concatenate([np.zeros(0, dtype=np.int64), *sources])
    order = np.argsort(owners, kind="stable")
    ledger = np.concatenate([np.zeros((0, _COLUMNS)), *ledgers])[order]
    layer_sources, firsts = np.unique(owners[order], return_index=True)
    totals = np.add.reduceat(ledger, firsts).astype(np.int64)
    cycles = totals[:, _CYCLES].sum(axis=1)
    moved = totals[:, _BYTES].reshape(-1, 2, _KINDS)
    # Operations and transfers overlap, so a layer as a whole may be busier than any of them.
    peaks = np.maximum(
        np.maximum.reduceat(ledger[:, _RATES], firsts), moved.sum(axis=2) / np.maximum(cycles, 1)[:, None]
    )
    peaks = np.minimum(peaks, [memories[0].bytes_per_cycle, memories[-1].bytes_per_cycle])

    limiters = _limiters(memories)
    traffic = [_traffic(memory.kind, moved[:, port], peaks[:, port]) for port, memory in enumerate(memories)]
    rows = (
        layer_sources.tolist(),
        cycles.tolist(),
        totals[:, _CYCLES].argmax(axis=1).tolist(),
        zip(*traffic, strict=True),
    )
    layers = tuple(
        LayerTiming(source=source, cycles=count, limiter=limiters[limiter], traffic=flows)
        for source, count, limiter, flows in zip(*rows, strict=True)
    )
    whole, peak = moved.sum(axis=0, keepdims=True), peaks.max(axis=0, keepdims=True, initial=0)
    total = tuple(_traffic(memory.kind, whole[:, port], peak[:, port])[0] for port, memory in enumerate(memories))
    return Timing(cycles=int(cycles.sum()), traffic=total, layers=layers)


def _limiters(memories: Sequence[Memory]) -> tuple[Limiter, ...]:
    ports = Limiter(memories[0].kind), Limiter(memories[-1].kind)
    return Limiter.MACS, Limiter.WEIGHT_DECODE, Limiter.OUTPUT_STAGE, *ports, Limiter.WAITING


def _traffic(kind: MemoryKind, moved: IntArray, peaks: FloatArray) -> list[Traffic]:
    return [
        Traffic(
            memory=kind,
            feature_map_read_bytes=amounts[_MAP_READ],
            feature_map_write_bytes=amounts[_MAP_WRITE],
            weight_read_bytes=amounts[_WEIGHT_READ],
            weight_write_bytes=amounts[_WEIGHT_WRITE],
            command_read_bytes=amounts[_COMMAND_READ],
            peak_bytes_per_cycle=peak,
        )
        for amounts, peak in zip(moved.tolist(), peaks.tolist(), strict=True)
    ]
