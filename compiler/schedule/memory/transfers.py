"""All the DMA of a schedule: weights into SRAM, and lookup tables into the NPU."""

from __future__ import annotations

import numpy as np

from compiler.schedule.cost.tables import (
    BLOCK_CYCLES,
    CYCLES,
    EXTERNAL_CYCLES,
    FILL_CYCLES,
    SRAM_CYCLES,
    command_port_figure,
    operation_figures,
)
from compiler.schedule.memory.loads import ConstantLayouts
from compiler.schedule.memory.prefetch import REQUEST, WORK, Demand, Dma, Prefetch, plan_transfers
from compiler.schedule.memory.room import START, Room
from compiler.schedule.operations import Linked
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Records, Transfers
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray
from compiler.target.hardware import COMMAND_STREAM, TABLE_REGION, Hardware
from compiler.target.ports import command_cycles, command_port_cycles, dma_cycles, dma_port_cycles

_MERGED_BYTES = 256  # a transfer this short takes less time than its own commands and latency
# The rows of a table of transfers: the fields of `Transfers`, and then its schedule.
_BEFORE, _NEEDED_BY, _SOURCE_REGION, _SOURCE_ADDRESS, _REGION, _ADDRESS, _SIZE_BYTES, _SCHEDULE, _FIELDS = range(9)


class TransferPlanner:
    """Has the estimated times of the operations of several schedules, and of the transfers that they need.

    It plans those in any rooms.
    """

    def __init__(
        self, problem: Problem, linked: Linked, choices: Records, blocks: IntArray, layouts: ConstantLayouts
    ) -> None:
        hardware, tiling = problem.hardware, linked.tiling
        self.linked = linked
        weight_users, self._buffers, weights = _weight_transfers(linked, layouts)
        table_users, tables = _table_transfers(problem, linked, layouts)
        users, self._transfers = np.concatenate([weight_users, table_users]), np.concatenate([weights, tables], axis=1)
        self._transfers[_SCHEDULE] = schedules = tiling.rows[users]
        self._transfers[_NEEDED_BY] = users - tiling.bounds[schedules]
        requests = _requests(hardware, self._transfers, self._buffers)
        self._demand = Demand(
            _work(problem, linked, choices, blocks),
            requests[: len(weight_users)],
            requests[len(weight_users) :],
            np.array(
                [tiling.bounds, weight_users.searchsorted(tiling.bounds), table_users.searchsorted(tiling.bounds)]
            ),
        )
        start_cycles = command_cycles(float(problem.npu.command_words.transfer), hardware)
        self._dma = Dma(hardware.accelerator.transfers_queued, float(start_cycles))
        stream_counts = np.bincount(tiling.rows, linked.starts_stream, len(tiling.drafts))
        self._start_up_cycles = stream_counts * hardware.memory_of(COMMAND_STREAM).read_latency_cycles

    def operation_cycles(self, schedule: int) -> FloatArray:
        """Roughly, with each operation's own transfer. That hides behind the work unless the operation stands alone."""
        own, own_weights, _ = (slice(*bounds) for bounds in self._demand.bounds[:, schedule : schedule + 2])
        work, requests = self._demand.work[own], self._demand.weights[own_weights]
        moving = np.bincount(requests["needed_by"], requests["cycles"] + requests["latency_cycles"], len(work))
        working, passes = work["cycles"] + work["delay_cycles"], self.linked.operations.passes[own]
        is_slice = (passes == np.roll(passes, 1)) & (work["tick"] != np.roll(work["tick"], 1))
        cycles: FloatArray = np.where(is_slice, np.maximum(working, moving), working + moving)
        return cycles

    def plan(self, rooms: Room, is_chosen: BoolArray) -> Prefetch:
        prefetch = plan_transfers(self._demand, rooms, is_chosen, self._dma)
        return prefetch._replace(cycles=prefetch.cycles + self._start_up_cycles)

    def transfers(self, prefetch: Prefetch, occupied: IntArray, is_chosen: BoolArray) -> list[Transfers]:
        """Of each chosen schedule, given the blocks of its room."""
        table, count = self._transfers.copy(), len(self._buffers)
        table[_ADDRESS, :count] = occupied[table[_SCHEDULE, :count], self._buffers, START]
        bounds = self._demand.bounds[1] + self._demand.bounds[2]
        is_planned = is_chosen.repeat(bounds[1:] - bounds[:-1])
        table = table.take(prefetch.requests[is_planned], axis=1)
        table[_BEFORE] = prefetch.before[is_planned]
        table = _merged(table)
        chosen = is_chosen.nonzero()[0]
        firsts, ends = (table[_SCHEDULE].searchsorted(chosen, side).tolist() for side in ("left", "right"))
        return [
            Transfers(**dict(zip(Transfers.__slots__, table[:_SCHEDULE, first:end], strict=True)))
            for first, end in zip(firsts, ends, strict=True)
        ]


def _weight_transfers(linked: Linked, layouts: ConstantLayouts) -> tuple[IntArray, IntArray, IntArray]:
    """The first operation to read each buffer, in order; that buffer's number; and the transfer that fills it."""
    tiling, numbers, (_, most_loads) = linked.tiling, linked.operations.loads, layouts.loads.shape
    users = (numbers != NONE).nonzero()[0] if layouts.buffers.size else numbers[:0]
    rows = tiling.rows[users]
    places = tiling.drafts[rows] * most_loads + numbers[users]
    # A holder is read before any load that shares its buffer.
    holds = (layouts.loads["buffer"].take(places) != NONE) & (layouts.loads["holder"].take(places) == numbers[users])
    first_users = np.full(len(tiling.drafts) * most_loads, len(numbers))
    np.minimum.at(first_users, own := rows * most_loads + numbers[users], users)
    is_first = holds & (first_users[own] == users)
    loads, table = layouts.loads.take(places[is_first]), np.zeros((_FIELDS, is_first.sum()), dtype=np.int64)
    table[_SOURCE_REGION], table[_SOURCE_ADDRESS] = loads["source_region"], loads["source_address"]
    table[_REGION], table[_SIZE_BYTES] = loads["region"], loads["size_bytes"]
    return users[is_first], loads["buffer"], table


def _table_transfers(problem: Problem, linked: Linked, layouts: ConstantLayouts) -> tuple[IntArray, IntArray]:
    memory, users = problem.npu.table_memory, linked.loads_table.nonzero()[0]
    table = np.zeros((_FIELDS, len(users)), dtype=np.int64)
    table[_SOURCE_REGION], table[_REGION] = problem.sources.table_region, TABLE_REGION
    table[_SOURCE_ADDRESS] = layouts.passes["table_address"].take(linked.places[users])
    table[_ADDRESS] = memory.address + linked.operations.table_slots[users] * memory.slot_bytes
    table[_SIZE_BYTES] = layouts.tables[1, linked.operations.passes[users]]
    return users, table


def _merged(table: IntArray) -> IntArray:
    """A short transfer joins the one before, if that starts with it and ends where it begins on both sides."""
    is_first = table[_SIZE_BYTES] > _MERGED_BYTES
    if is_first[1:].all():
        return table
    steps = table[:, 1:] - table[:, :-1]
    steps[[_SOURCE_ADDRESS, _ADDRESS]] -= table[_SIZE_BYTES, :-1]
    is_first[0] = True
    is_first[1:] |= steps[[_BEFORE, _SOURCE_REGION, _SOURCE_ADDRESS, _REGION, _ADDRESS, _SCHEDULE]].any(axis=0)
    firsts = is_first.nonzero()[0]
    merged: IntArray = table.take(firsts, axis=1)
    merged[_SIZE_BYTES] = np.add.reduceat(table[_SIZE_BYTES], firsts)
    return merged


def _requests(hardware: Hardware, table: IntArray, buffers: IntArray) -> Records:
    """A REQUEST for each transfer, with its times. The first ones fill these buffers."""
    requests, routes = np.empty(table.shape[1], REQUEST), table[_SOURCE_REGION] << 16 | table[_REGION]
    requests["number"], requests["needed_by"], requests["buffer"] = np.arange(len(routes)), table[_NEEDED_BY], NONE
    requests["buffer"][: len(buffers)] = buffers
    for route in set(routes.tolist()):
        rows = (routes == route).nonzero()[0]
        transfer = (table[_SIZE_BYTES, rows].astype(float), route >> 16, route & 0xFFFF, hardware)
        sram_cycles, external_cycles = dma_port_cycles(*transfer)
        cycles = np.maximum(sram_cycles, external_cycles)
        requests["cycles"][rows], requests["sram_cycles"][rows] = cycles, sram_cycles
        requests["latency_cycles"][rows] = dma_cycles(*transfer) - cycles
    return requests


def _work(problem: Problem, linked: Linked, choices: Records, blocks: IntArray) -> Records:
    """A WORK record for each operation."""
    hardware, operations, starts = problem.hardware, linked.operations, linked.starts_stream
    passes, typical, table = operations.passes, problem.npu.command_words, problem.costs.descriptions
    entries = passes * table.shape[1] + choices["context"].take(linked.places)
    descriptions = table.reshape(-1, table.shape[2]).take(entries, axis=0)
    alike = problem.npu.shares_registers(descriptions)
    figures = operation_figures(
        descriptions,
        blocks.reshape(-1, blocks.shape[2]).take(linked.places, axis=0),
        operations.tiles.shapes,
        problem.npu,
    )
    words = np.where(alike, (typical.new_pass + typical.next_stripe) / 2, typical.new_pass)
    words[1:][passes[1:] == passes[:-1]] = typical.next_stripe
    words[starts] = typical.first_operation
    figures[:, command_port_figure(hardware)] += command_port_cycles(words, hardware)

    before, fill, fetch = figures[:-1], figures[:, FILL_CYCLES], command_cycles(words, hardware)
    overlap = np.zeros(len(fill))
    overlap[1:] = np.minimum(operations.dependencies[1:] * before[:, BLOCK_CYCLES], before[:, CYCLES])
    exposed = np.where(starts, fill + fetch, np.maximum(fill - overlap, 0))
    slowest_port = np.maximum(figures[:, SRAM_CYCLES], figures[:, EXTERNAL_CYCLES])
    work = np.empty(len(operations), WORK)
    work["tick"], work["island"] = operations.tiles.ticks, operations.streams
    work["cycles"], work["fill_cycles"] = figures[:, CYCLES], fill
    work["delay_cycles"] = np.maximum(exposed, np.maximum(slowest_port, fetch) - figures[:, CYCLES])
    work["sram_cycles"], work["external_cycles"] = figures[:, SRAM_CYCLES], figures[:, EXTERNAL_CYCLES]
    return work
