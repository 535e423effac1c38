"""Several schedules of one order of passes as one long one, so that they are emitted together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.schedule.graph.dataflow import NO_STORAGE, Dataflow
from compiler.schedule.graph.geometry import Geometry
from compiler.schedule.records import NONE, Loads, Operations, Transfers
from compiler.schedule.schedule import Placement, Schedule
from compiler.support.arithmetic import IntArray
from compiler.support.batches import joined, offsets
from compiler.support.quick_classes import dataclass, replace


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Lineup:
    """Operations, streams, loads and storages are numbered through. Ticks, holders and buffers are not."""

    flow: Dataflow
    geometry: Geometry
    operations: Operations
    loads: Loads
    transfers: Transfers
    placement: Placement
    storages: IntArray  # [operation, IFM | IFM2 | OFM]: a row of `placement`, or NO_STORAGE
    blocks: IntArray  # of each operation
    constant_addresses: IntArray  # [operation, IFM | IFM2]
    stream_counts: list[int]  # of each schedule


def line_up(schedules: Sequence[Schedule]) -> Lineup:
    flow, counts = schedules[0].flow, [len(each.operations) for each in schedules]
    stream_counts = [int(each.operations.streams[-1]) + 1 for each in schedules]
    operations, transfers = (
        joined([each.operations for each in schedules]),
        joined([each.transfers for each in schedules]),
    )
    first_loads = offsets([len(each.loads) for each in schedules], counts)
    first_operations = offsets(counts, [len(each.transfers) for each in schedules])
    owners, storages = np.arange(len(schedules)).repeat(counts), flow.operands[operations.passes]
    return Lineup(
        flow=flow,
        geometry=schedules[0].geometry,
        operations=replace(
            operations,
            loads=operations.loads + first_loads * (operations.loads != NONE),
            streams=operations.streams + offsets(stream_counts, counts),
        ),
        loads=joined([each.loads for each in schedules]),
        transfers=replace(
            transfers, before=transfers.before + first_operations, needed_by=transfers.needed_by + first_operations
        ),
        placement=joined([each.placement for each in schedules]),
        storages=storages + len(flow.storages) * owners[:, None] * (storages != NO_STORAGE),
        blocks=np.array([each.blocks for each in schedules])[owners, operations.passes],
        constant_addresses=np.array([each.constant_addresses for each in schedules])[owners, operations.passes],
        stream_counts=stream_counts,
    )
