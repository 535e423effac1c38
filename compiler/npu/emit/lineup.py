"""Several schedules of one order of passes as one long one, so that they are emitted together."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from compiler.schedule.graph.geometry import Geometry
from compiler.schedule.records import NONE, Records, integer_records
from compiler.schedule.schedule import Schedule
from compiler.support.arithmetic import IntArray
from compiler.support.batches import offsets

# Apart from `schedule`, the fields are those of the schedule's own tables.
_OPERATION = integer_records("schedule passes loads table_slots streams dependencies", "start end")
_LOAD = integer_records("source_region source_address size_bytes region address scales_apart")
_TRANSFER = integer_records("before needed_by source_region source_address region address size_bytes")
_PLACE = integer_records("region address size_bytes bricks rolling_rows held_channels")


class Lineup(NamedTuple):
    """Operations, streams and loads are numbered through."""

    geometry: Geometry
    operations: Records
    loads: Records
    scale_ranges: IntArray  # as in `Loads`, and so is the next
    weight_ranges: IntArray
    transfers: Records
    places: Records  # [schedule, storage]
    blocks: IntArray  # [schedule, pass, column]
    constant_addresses: IntArray  # [schedule, pass, IFM | IFM2]
    stream_counts: list[int]  # of each schedule


def line_up(schedules: Sequence[Schedule]) -> Lineup:
    own_operations, own_loads, own_transfers, placements = (
        [*map(attrgetter(name), schedules)] for name in ("operations", "loads", "transfers", "placement")
    )
    counts, load_counts, transfer_counts = ([*map(len, own)] for own in (own_operations, own_loads, own_transfers))
    stream_counts = [int(each.streams[-1]) + 1 for each in own_operations]

    operations = np.empty(sum(counts), _OPERATION)
    _join(operations, [each.tiles for each in own_operations], ("passes", "start", "end"))
    _join(operations, own_operations, ("loads", "table_slots", "streams", "dependencies"))
    operations["schedule"] = np.arange(len(schedules)).repeat(counts)
    operations["loads"] += offsets(load_counts, counts) * (operations["loads"] != NONE)
    operations["streams"] += offsets(stream_counts, counts)
    transfers = _join(np.empty(sum(transfer_counts), _TRANSFER), own_transfers)
    first_operations = offsets(counts, transfer_counts)
    transfers["before"] += first_operations
    transfers["needed_by"] += first_operations
    places = np.empty((len(schedules), len(schedules[0].flow.storages)), _PLACE)
    _join(places.reshape(-1), placements)
    return Lineup(
        geometry=schedules[0].geometry,
        operations=operations,
        loads=_join(np.empty(sum(load_counts), _LOAD), own_loads),
        scale_ranges=np.ascontiguousarray(np.concatenate([each.scale_ranges for each in own_loads])),
        weight_ranges=np.ascontiguousarray(np.concatenate([each.weight_ranges for each in own_loads])),
        transfers=transfers,
        places=places,
        blocks=np.array([each.blocks for each in schedules]),
        constant_addresses=np.array([each.constant_addresses for each in schedules]),
        stream_counts=stream_counts,
    )


def _join(records: Records, tables: Sequence[Any], names: Sequence[str] = ()) -> Records:
    """Fills these fields, or all, from the columns of the same names."""
    for name in (names or records.dtype.names or ()) if len(records) else ():
        records[name] = np.concatenate([*map(attrgetter(name), tables)])
    return records
