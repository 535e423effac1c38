"""All the DMA of a schedule: weights into SRAM, and tables into SHRAM."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import SHRAM_REGION
from compiler.npu.u55_u65.throughput.columns import Op
from compiler.schedule.columns import NONE, Load, Operation, Transfer
from compiler.schedule.cost.tables import (
    BLOCK_CYCLES,
    CYCLES,
    EXTERNAL_CYCLES,
    FILL_CYCLES,
    SRAM_CYCLES,
    operation_figures,
)
from compiler.schedule.memory.constants import ConstantPool
from compiler.schedule.memory.loads import Loads
from compiler.schedule.memory.prefetch import REQUEST, WORK, Dma, plan_transfers
from compiler.schedule.memory.room import Room
from compiler.schedule.memory.table_slots import SLOT_BYTES, assign_slots
from compiler.schedule.problem import Problem
from compiler.schedule.search.plans import WORDS_FOR_NEW_LAYER, WORDS_FOR_NEXT_STRIPE
from compiler.support.arithmetic import IntArray
from compiler.target.hardware import Hardware, Region
from compiler.target.ports import command_cycles, command_port_cycles, dma_cycles, dma_port_cycles

_WORDS_FOR_FIRST_LAYER = 65
_WORDS_FOR_TRANSFER = 8.0
_MERGED_BYTES = 256  # a transfer this short takes less time than its own commands and latency


class Transfers:
    """What some operations need moved. Making one fills in their table slots."""

    def __init__(
        self,
        problem: Problem,
        contexts: IntArray,
        blocks: IntArray,
        operations: IntArray,
        loads: Loads,
        pool: ConstantPool,
    ) -> None:
        self._hardware = hardware = problem.hardware
        self._loads = loads
        self._tables = tables = _table_transfers(problem, operations, pool)
        self._work = _work(problem, contexts, blocks, operations)
        table_bytes = np.array([row[-1] for row in tables.values()], dtype=np.int64)
        self._table_requests = _requests(hardware, SHRAM_REGION, np.array([*tables], dtype=np.int64), table_bytes)
        used, first_users = np.unique(operations[:, Operation.LOAD], return_index=True)
        users = first_users[np.searchsorted(used, loads.buffered)]
        sizes_bytes = loads.table[loads.buffered, Load.SIZE_BYTES]
        self._weight_requests = _requests(hardware, problem.forms.sram_region, users, sizes_bytes)
        self._dma = Dma(hardware.accelerator.transfers_in_flight, command_cycles(_WORDS_FOR_TRANSFER, hardware))
        self._islands = int(self._work["island"].max(initial=-1)) + 1

    def plan(self, room: Room) -> tuple[IntArray, float]:
        """Where each transfer starts, and the schedule's estimated cycles."""
        started, cycles = plan_transfers(self._work, self._weight_requests, self._table_requests, room, self._dma)
        return started, cycles + self._islands * self._hardware.memory_of(Region.CONSTANTS).read_latency_cycles

    def table(self, started: IntArray) -> IntArray:
        """[transfer, Transfer], once the loads have their addresses."""
        buffered = self._loads.table[self._loads.buffered]
        weights = buffered[:, [Load.SOURCE, Load.REGION, Load.ADDRESS, Load.SIZE_BYTES]].tolist()
        rows = [
            (before, user, *(self._tables[user] if buffer == NONE else weights[buffer]))
            for before, user, buffer in started.tolist()
        ]
        return np.array(_merged(rows), dtype=np.int64).reshape(-1, len(Transfer))


def _merged(transfers: list[tuple[int, ...]]) -> list[list[int]]:
    """A short transfer joins the one before, if that starts with it and ends where it begins on both sides."""
    merged: list[list[int]] = []
    for before, needed_by, source, region, address, size_bytes in transfers:
        if merged and size_bytes <= _MERGED_BYTES:
            last, length = merged[-1], merged[-1][Transfer.SIZE_BYTES]
            goes_on = (last[Transfer.SOURCE] + length, last[Transfer.REGION], last[Transfer.ADDRESS] + length)
            if last[Transfer.BEFORE] == before and goes_on == (source, region, address):
                last[Transfer.SIZE_BYTES] += size_bytes
                continue
        merged.append([before, needed_by, source, region, address, size_bytes])
    return merged


def _requests(hardware: Hardware, region: int, users: IntArray, sizes_bytes: IntArray) -> NDArray[np.void]:
    requests, sizes = np.empty(len(users), REQUEST), sizes_bytes.astype(float)
    sram_cycles, external_cycles = dma_port_cycles(sizes, Region.CONSTANTS, region, hardware)
    requests["cycles"], requests["sram_cycles"] = np.maximum(sram_cycles, external_cycles), sram_cycles
    requests["latency_cycles"] = dma_cycles(sizes, Region.CONSTANTS, region, hardware) - requests["cycles"]
    requests["needed_by"], requests["buffer"] = users, NONE if region == SHRAM_REGION else np.arange(len(users))
    return requests[users.argsort()]


def _table_transfers(
    problem: Problem, operations: IntArray, pool: ConstantPool
) -> dict[int, tuple[int, int, int, int]]:
    """By the operation that needs it: source, region, address and size."""
    accelerator = problem.hardware.accelerator
    tables = [problem.stages.flow.tables[index] for index in operations[:, Operation.PASS].tolist()]
    islands = problem.stages.flow.island[operations[:, Operation.PASS]].tolist()
    operations[:, Operation.TABLE_SLOT], loads = assign_slots(
        tables, islands, geometry_of(accelerator).lut_always_reserved
    )
    if not geometry_of(accelerator).lut_always_reserved:
        # Its accumulators take the banks of the table that the operation before may still be reading.
        has_table = operations[:, Operation.TABLE_SLOT] != NONE
        operations[1:, Operation.DEPENDENCY][has_table[:-1] & ~has_table[1:]] = 0
    return {
        user: (
            pool.add(table, len(table)),
            SHRAM_REGION,
            geometry_of(accelerator).lut_address + slot * SLOT_BYTES,
            len(table),
        )
        for user, table, slot in loads
    }


def _work(problem: Problem, contexts: IntArray, blocks: IntArray, operations: IntArray) -> NDArray[np.void]:
    flow, hardware, passes = problem.stages.flow, problem.hardware, operations[:, Operation.PASS]
    rows = operations[:, Operation.END_ROW] - operations[:, Operation.FIRST_ROW]
    channels = operations[:, Operation.END_CHANNEL] - operations[:, Operation.FIRST_CHANNEL]
    table = problem.costs.descriptions[passes, contexts[passes]]
    for size in (Op.WEIGHT_BYTES, Op.SCALE_BYTES, Op.OFM_DEPTH):
        table[:, size] = table[:, size] * channels // table[:, Op.OFM_DEPTH]
    figures = operation_figures(table, blocks[passes], rows, hardware)
    # Operations of one kind and size have most of their registers in common.
    alike = ~np.diff(table[:, [Op.ACTION, Op.OFM_WIDTH]], axis=0, prepend=NONE).any(axis=1)
    words = np.where(alike, (WORDS_FOR_NEW_LAYER + WORDS_FOR_NEXT_STRIPE) / 2, WORDS_FOR_NEW_LAYER)
    words[passes == np.roll(passes, 1)] = WORDS_FOR_NEXT_STRIPE
    starts = np.diff(flow.island[passes], prepend=NONE) != 0
    words[starts] = _WORDS_FOR_FIRST_LAYER
    figures[:, EXTERNAL_CYCLES if hardware.external else SRAM_CYCLES] += command_port_cycles(words, hardware)

    before, fill, fetch = np.roll(figures, 1, axis=0), figures[:, FILL_CYCLES], command_cycles(words, hardware)
    overlap = np.minimum(operations[:, Operation.DEPENDENCY] * before[:, BLOCK_CYCLES], before[:, CYCLES])
    exposed = np.where(starts, fill + fetch, np.maximum(fill - overlap, 0))
    slowest_port = np.maximum(figures[:, SRAM_CYCLES], figures[:, EXTERNAL_CYCLES])
    work = np.empty(len(operations), WORK)
    work["tick"], work["island"] = operations[:, Operation.TICK], flow.island[passes]
    work["cycles"], work["fill_cycles"] = figures[:, CYCLES], fill
    work["delay_cycles"] = np.maximum(exposed, np.maximum(slowest_port, fetch) - figures[:, CYCLES])
    work["sram_cycles"], work["external_cycles"] = figures[:, SRAM_CYCLES], figures[:, EXTERNAL_CYCLES]
    return work
