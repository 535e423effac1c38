"""All the DMA of a schedule: weights into SRAM, and lookup tables into the NPU."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from compiler.schedule.cost.tables import (
    BLOCK_CYCLES,
    CYCLES,
    EXTERNAL_CYCLES,
    FILL_CYCLES,
    SRAM_CYCLES,
    command_port_figure,
    operation_figures,
)
from compiler.schedule.memory.loads import ConstantLayout
from compiler.schedule.memory.prefetch import REQUEST, WORK, Dma, Prefetch, plan_transfers
from compiler.schedule.memory.room import Room
from compiler.schedule.memory.table_slots import TableLoad
from compiler.schedule.operations import Linked, Unlinked, link_operations
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Loads, Operations, Transfers
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.batches import joined, offsets, split
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import COMMAND_STREAM, TABLE_REGION, Hardware
from compiler.target.ports import command_cycles, command_port_cycles, dma_cycles, dma_port_cycles

_MERGED_BYTES = 256  # a transfer this short takes less time than its own commands and latency
# The columns of a table of transfers, in the order of `Transfers`.
_BEFORE, _NEEDED_BY, _SOURCE_REGION, _SOURCE_ADDRESS, _REGION, _ADDRESS, _SIZE_BYTES, _COLUMNS = range(8)


@dataclass(frozen=True, slots=True, eq=False)
class TransferPlanner:
    """Has the estimated times of some operations and of the transfers that they need, to plan those in any room."""

    operations: Operations
    work: NDArray[np.void]
    weight_requests: NDArray[np.void]
    table_requests: NDArray[np.void]
    table_transfers: IntArray  # a row for each of those
    dma: Dma
    start_up_cycles: float

    def operation_cycles(self) -> FloatArray:
        """Roughly, with each operation's own transfer. That hides behind the work unless the operation stands alone."""
        work, requests = self.work, self.weight_requests
        moving = np.bincount(requests["needed_by"], requests["cycles"] + requests["latency_cycles"], len(work))
        working, passes = work["cycles"] + work["delay_cycles"], self.operations.passes
        is_slice = (passes == np.roll(passes, 1)) & (work["tick"] != np.roll(work["tick"], 1))
        cycles: FloatArray = np.where(is_slice, np.maximum(working, moving), working + moving)
        return cycles

    def plan(self, room: Room) -> Prefetch:
        prefetch = plan_transfers(self.work, self.weight_requests, self.table_requests, room, self.dma)
        return prefetch._replace(cycles=prefetch.cycles + self.start_up_cycles)

    def transfers(self, prefetch: Prefetch, loads: Loads) -> Transfers:
        """The planned transfers, given the loads with their addresses."""
        rows, is_table = np.empty((len(prefetch.buffer), _COLUMNS), dtype=np.int64), prefetch.buffer == NONE
        columns = np.array([loads.source_region, loads.source_address, loads.region, loads.address, loads.size_bytes])
        rows[:, _BEFORE], rows[:, _NEEDED_BY] = prefetch.before, prefetch.needed_by
        rows[~is_table, _SOURCE_REGION:] = columns.T[loads.buffered[prefetch.buffer[~is_table]]]
        rows[is_table] = self.table_transfers
        return Transfers(**dict(zip(Transfers.__slots__, _merged(rows).T, strict=True)))


def transfer_planners(problem: Problem, schedules: Sequence[Unlinked]) -> list[TransferPlanner]:
    """One for each, from estimates that are made for all together."""
    hardware, linked = problem.hardware, link_operations(problem, schedules)
    counts = [len(each.tiles) for each in schedules]
    operations = split(linked.operations, counts)
    tables = [
        _table_transfers(problem, own, each.layout) for own, each in zip(linked.table_loads, schedules, strict=True)
    ]
    rows = joined(tables)
    table_requests = _requests(hardware, rows[:, _SOURCE_REGION], TABLE_REGION, rows[:, _SIZE_BYTES])
    table_requests["needed_by"], table_requests["buffer"] = rows[:, _NEEDED_BY], NONE
    parts = (
        split(_work(problem, linked), counts),
        _weight_requests(problem, linked.operations, schedules),
        split(table_requests, map(len, tables)),
        tables,
    )
    dma = Dma(
        hardware.accelerator.transfers_queued, command_cycles(float(problem.npu.command_words.transfer), hardware)
    )
    latency_cycles = hardware.memory_of(COMMAND_STREAM).read_latency_cycles
    start_ups = ((int(each.streams.max(initial=-1)) + 1) * latency_cycles for each in schedules)
    return list(map(TransferPlanner, operations, *parts, repeat(dma), start_ups))


def _table_transfers(problem: Problem, table_loads: Sequence[TableLoad], layout: ConstantLayout) -> IntArray:
    memory, region, addresses = problem.npu.table_memory, problem.sources.table_region, layout.table_addresses
    rows = [
        (user, user, region, addresses[table], TABLE_REGION, memory.address + slot * memory.slot_bytes, len(table))
        for user, table, slot in table_loads
    ]
    return np.array(rows, dtype=np.int64).reshape(-1, _COLUMNS)


def _merged(rows: IntArray) -> IntArray:
    """A short transfer joins the one before, if that starts with it and ends where it begins on both sides."""
    is_first = rows[:, _SIZE_BYTES] > _MERGED_BYTES
    if is_first[1:].all():
        return rows
    steps = rows[1:] - rows[:-1]
    steps[:, [_SOURCE_ADDRESS, _ADDRESS]] -= rows[:-1, _SIZE_BYTES, None]
    is_first[0] = True
    is_first[1:] |= steps[:, [_BEFORE, _SOURCE_REGION, _SOURCE_ADDRESS, _REGION, _ADDRESS]].any(axis=1)
    merged: IntArray = rows[is_first]
    merged[:, _SIZE_BYTES] = np.add.reduceat(rows[:, _SIZE_BYTES], is_first.nonzero()[0])
    return merged


def _weight_requests(problem: Problem, operations: Operations, schedules: Sequence[Unlinked]) -> list[NDArray[np.void]]:
    """Of each schedule, in the order of their users."""
    each_loads = [each.layout.loads for each in schedules]
    loads, counts = joined(each_loads), [len(each.tiles) for each in schedules]
    load_counts, buffer_counts = [len(own) for own in each_loads], [len(own.buffered) for own in each_loads]
    first_loads, readers = offsets(load_counts, counts), np.flatnonzero(operations.loads != NONE)
    holders = loads.holder[(operations.loads + first_loads)[readers]] + first_loads[readers]
    first_readers = np.full(len(loads), len(operations))
    np.minimum.at(first_readers, holders, readers)
    buffered = loads.buffered + offsets(load_counts, buffer_counts)
    sram, users = problem.forms.sram_region, first_readers[buffered]
    requests = _requests(problem.hardware, loads.source_region[buffered], sram, loads.size_bytes[buffered])
    requests["needed_by"] = users - offsets(counts, buffer_counts)
    requests["buffer"] = np.arange(len(users)) - offsets(buffer_counts, buffer_counts)
    return split(requests.take(users.argsort()), buffer_counts)


def _requests(hardware: Hardware, source_regions: IntArray, region: int, sizes_bytes: IntArray) -> NDArray[np.void]:
    """A REQUEST for each transfer into one region, with its times."""
    requests = np.empty(len(sizes_bytes), REQUEST)
    for source in set(source_regions.tolist()):
        rows = source_regions == source
        sizes = sizes_bytes[rows].astype(float)
        sram_cycles, external_cycles = dma_port_cycles(sizes, source, region, hardware)
        cycles = np.maximum(sram_cycles, external_cycles)
        requests["cycles"][rows], requests["sram_cycles"][rows] = cycles, sram_cycles
        requests["latency_cycles"][rows] = dma_cycles(sizes, source, region, hardware) - cycles
    return requests


def _work(problem: Problem, linked: Linked) -> NDArray[np.void]:
    """A WORK record for each operation."""
    hardware, operations, starts = problem.hardware, linked.operations, linked.starts_stream
    passes, typical = operations.passes, problem.npu.command_words
    descriptions = problem.costs.descriptions[passes, linked.contexts]
    alike = problem.npu.shares_registers(descriptions)
    figures = operation_figures(descriptions, linked.blocks, operations.tiles.shapes, problem.npu)
    words = np.where(alike, (typical.new_pass + typical.next_stripe) / 2, typical.new_pass)
    words[passes == np.roll(passes, 1)] = typical.next_stripe
    words[starts] = typical.first_operation
    figures[:, command_port_figure(hardware)] += command_port_cycles(words, hardware)

    before, fill, fetch = np.roll(figures, 1, axis=0), figures[:, FILL_CYCLES], command_cycles(words, hardware)
    overlap = np.minimum(operations.dependencies * before[:, BLOCK_CYCLES], before[:, CYCLES])
    exposed = np.where(starts, fill + fetch, np.maximum(fill - overlap, 0))
    slowest_port = np.maximum(figures[:, SRAM_CYCLES], figures[:, EXTERNAL_CYCLES])
    work = np.empty(len(operations), WORK)
    work["tick"], work["island"] = operations.tiles.ticks, operations.streams
    work["cycles"], work["fill_cycles"] = figures[:, CYCLES], fill
    work["delay_cycles"] = np.maximum(exposed, np.maximum(slowest_port, fetch) - figures[:, CYCLES])
    work["sram_cycles"], work["external_cycles"] = figures[:, SRAM_CYCLES], figures[:, EXTERNAL_CYCLES]
    return work
