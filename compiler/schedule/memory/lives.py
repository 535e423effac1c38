"""When storages are alive, and how many bytes are at each time."""

from __future__ import annotations

import numpy as np

from compiler.schedule.graph.dataflow import Dataflow
from compiler.schedule.records import Records
from compiler.support.arithmetic import IntArray


def live_bytes(sizes_bytes: IntArray, first_ticks: IntArray, last_ticks: IntArray, tick_count: int) -> IntArray:
    """[schedule, tick], given [schedule, buffer]."""
    change = np.zeros((len(sizes_bytes), tick_count + 1), dtype=np.int64)
    starts, flat = np.arange(0, change.size, tick_count + 1)[:, None], change.ravel()
    np.add.at(flat, (starts + first_ticks).ravel(), sizes_bytes.ravel())
    np.subtract.at(flat, (starts + last_ticks + 1).ravel(), sizes_bytes.ravel())
    return change[:, :-1].cumsum(axis=1)


def live_with_stages(stages: Records, sizes_bytes: IntArray, first_ticks: IntArray, last_ticks: IntArray) -> IntArray:
    """The same, with the feature maps that `stages[schedule, stage]` have in SRAM."""
    pairs = (("feature_map_bytes", sizes_bytes), ("first_tick", first_ticks), ("last_tick", last_ticks))
    sizes, first, last = (np.concatenate([stages[name], column], axis=1) for name, column in pairs)
    return live_bytes(sizes, first, last, int(last.max()) + 1)


def stage_spans(flow: Dataflow, stages: Records) -> tuple[IntArray, IntArray]:
    """The first and the last stage in which each storage is alive."""
    of_pass = stage_of_each_pass(stages)
    return of_pass[flow.born], of_pass[np.minimum(flow.dies, len(flow.passes) - 1)]


def stage_of_each_pass(stages: Records) -> IntArray:
    return np.arange(len(stages)).repeat(stages["last_pass"] - stages["first_pass"] + 1)
