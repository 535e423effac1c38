"""All the DMA of a schedule: weights into SRAM, and lookup tables into the NPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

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
from compiler.schedule.operations import Linked
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Loads, Operations, Transfers
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.target.hardware import COMMAND_STREAM, TABLE_REGION, Hardware
from compiler.target.ports import command_cycles, command_port_cycles, dma_cycles, dma_port_cycles

_MERGED_BYTES = 256  # a transfer this short takes less time than its own commands and latency


class _Transfer(NamedTuple):
    """A row of `Transfers`."""

    before: int
    needed_by: int
    source_region: int
    source_address: int
    region: int
    address: int
    size_bytes: int


class TransferPlanner:
    """Estimates the times of some operations and of the transfers that they need, to plan those in any room."""

    def __init__(
        self, problem: Problem, linked: Linked, contexts: IntArray, blocks: IntArray, layout: ConstantLayout
    ) -> None:
        hardware, loads, memory = problem.hardware, layout.loads, problem.npu.table_memory
        self.operations = operations = linked.operations
        self._work = _work(problem, contexts, blocks, operations)
        self._tables = {
            user: _Transfer(
                before=user,
                needed_by=user,
                source_region=problem.sources.table_region,
                source_address=layout.table_addresses[table],
                region=TABLE_REGION,
                address=memory.address + slot * memory.slot_bytes,
                size_bytes=len(table),
            )
            for user, table, slot in linked.table_loads
        }
        tables, buffered = _as_table([*self._tables.values()]), loads.buffered
        self._table_requests = _requests(
            hardware, tables.needed_by, tables.source_region, TABLE_REGION, tables.size_bytes
        )
        used, first_users = np.unique(np.append(loads.holder, NONE)[operations.loads], return_index=True)
        users, sram = first_users[np.searchsorted(used, buffered)], problem.forms.sram_region
        self._weight_requests = _requests(
            hardware, users, loads.source_region[buffered], sram, loads.size_bytes[buffered]
        )
        start_cycles = command_cycles(float(problem.npu.command_words.transfer), hardware)
        self._dma = Dma(hardware.accelerator.transfers_queued, start_cycles)
        islands = int(self._work["island"].max(initial=-1)) + 1
        self._start_up_cycles = islands * hardware.memory_of(COMMAND_STREAM).read_latency_cycles

    def operation_cycles(self) -> FloatArray:
        """Roughly, with each operation's own transfer. That hides behind the work unless the operation stands alone."""
        work, requests = self._work, self._weight_requests
        moving = np.bincount(requests["needed_by"], requests["cycles"] + requests["latency_cycles"], len(work))
        working, passes = work["cycles"] + work["delay_cycles"], self.operations.passes
        is_slice = (passes == np.roll(passes, 1)) & (work["tick"] != np.roll(work["tick"], 1))
        cycles: FloatArray = np.where(is_slice, np.maximum(working, moving), working + moving)
        return cycles

    def plan(self, room: Room) -> Prefetch:
        prefetch = plan_transfers(self._work, self._weight_requests, self._table_requests, room, self._dma)
        return prefetch._replace(cycles=prefetch.cycles + self._start_up_cycles)

    def transfers(self, prefetch: Prefetch, loads: Loads) -> Transfers:
        """The planned transfers, given the loads with their addresses."""
        columns = (loads.source_region, loads.source_address, loads.region, loads.address, loads.size_bytes)
        buffers = np.stack(columns, axis=1)[loads.buffered].tolist()
        started = zip(prefetch.before.tolist(), prefetch.needed_by.tolist(), prefetch.buffer.tolist(), strict=True)
        rows = [
            self._tables[user] if buffer == NONE else _Transfer(before, user, *buffers[buffer])
            for before, user, buffer in started
        ]
        return _as_table(_merged(rows))


def _as_table(transfers: Sequence[_Transfer]) -> Transfers:
    columns = np.array(transfers, dtype=np.int64).reshape(-1, len(_Transfer._fields)).T
    return Transfers(**dict(zip(_Transfer._fields, columns, strict=True)))


def _merged(transfers: Sequence[_Transfer]) -> list[_Transfer]:
    """A short transfer joins the one before, if that starts with it and ends where it begins on both sides."""
    merged: list[_Transfer] = []
    for each in transfers:
        if merged and each.size_bytes <= _MERGED_BYTES and _continues(merged[-1], each):
            merged[-1] = merged[-1]._replace(size_bytes=merged[-1].size_bytes + each.size_bytes)
        else:
            merged.append(each)
    return merged


def _continues(first: _Transfer, second: _Transfer) -> bool:
    return (
        (first.before, first.source_region, first.region) == (second.before, second.source_region, second.region)
        and first.source_address + first.size_bytes == second.source_address
        and first.address + first.size_bytes == second.address
    )


def _requests(
    hardware: Hardware, users: IntArray, source_regions: IntArray, region: int, sizes_bytes: IntArray
) -> NDArray[np.void]:
    """A REQUEST for each transfer into one region, in the order of their users."""
    requests = np.empty(len(users), REQUEST)
    for source in set(source_regions.tolist()):
        rows = source_regions == source
        sizes = sizes_bytes[rows].astype(float)
        sram_cycles, external_cycles = dma_port_cycles(sizes, source, region, hardware)
        cycles = np.maximum(sram_cycles, external_cycles)
        requests["cycles"][rows], requests["sram_cycles"][rows] = cycles, sram_cycles
        requests["latency_cycles"][rows] = dma_cycles(sizes, source, region, hardware) - cycles
    requests["needed_by"], requests["buffer"] = users, NONE if region == TABLE_REGION else np.arange(len(users))
    return requests[users.argsort()]


def _work(problem: Problem, contexts: IntArray, blocks: IntArray, operations: Operations) -> NDArray[np.void]:
    """A WORK record for each operation."""
    hardware, passes, typical = problem.hardware, operations.passes, problem.npu.command_words
    descriptions = problem.costs.descriptions[passes, contexts[passes]]
    alike = problem.npu.shares_registers(descriptions)
    figures = operation_figures(descriptions, blocks[passes], operations.tiles.shapes, problem.npu)
    words = np.where(alike, (typical.new_pass + typical.next_stripe) / 2, typical.new_pass)
    words[passes == np.roll(passes, 1)] = typical.next_stripe
    starts = np.diff(operations.streams, prepend=NONE) != 0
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
