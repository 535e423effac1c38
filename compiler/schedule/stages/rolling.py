"""The rolling buffers of a cascade, and whether it is worth having beside its two halves."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.graph.dataflow import OFM, Dataflow
from compiler.schedule.graph.views import steps_of
from compiler.support.arithmetic import BoolArray, IntArray, round_up
from compiler.support.jit.kernels import jit_entry


class Outputs(NamedTuple):
    """The output of each pass. A storage with several writers has its bytes, and can roll, only at the first."""

    storage: IntArray
    born: IntArray
    dies: IntArray
    rolls_until: IntArray  # it rolls in a cascade that goes on to this pass; beyond the last pass if it never does
    wrap_rows: IntArray  # a buffer must not wrap inside a step of any of its views, so it holds a multiple of these
    pitch_bytes: IntArray
    size_bytes: IntArray


def pass_outputs(flow: Dataflow, can_roll: BoolArray, pitch_bytes: list[int], size_bytes: list[int]) -> Outputs:
    storage = flow.operands[:, OFM].copy()
    born, dies = flow.born[storage], flow.dies[storage]
    is_first = born == np.arange(len(storage))
    wrap_rows = np.ones(len(flow.storages), dtype=np.int64)
    for each in flow.passes:
        for view in (*each.operands, each.ofm) if isinstance(each, NpuPass) else ():
            if (number := flow.number_of.get(view.storage)) is not None and (steps := steps_of(view)):
                wrap_rows[number] = math.lcm(int(wrap_rows[number]), steps.rows)
    rolls_until = np.where(can_roll[storage] & is_first, dies, len(storage))
    sizes = (np.array(each, dtype=np.int64)[storage] * is_first for each in (pitch_bytes, size_bytes))
    return Outputs(storage, born, dies, rolls_until, wrap_rows[storage], *sizes)


def rolling_buffers(outputs: Outputs, first: int, held_rows: IntArray) -> tuple[IntArray, BoolArray]:
    """Given `held_rows[height, member]`: the rows of each member's buffer; and at which heights a cut is cheaper.

    If each half could hold what crosses a cut in the other's buffers, this cascade and longer ones lose.
    """
    rolling_rows, loses = np.zeros(held_rows.shape, dtype=np.int64), np.zeros(len(held_rows), dtype=bool)
    _size_and_judge(outputs, first, held_rows, rolling_rows, loses)
    return rolling_rows, loses


@jit_entry
def _size_and_judge(
    outputs: Outputs, first: int, held_rows: IntArray, rolling_rows: IntArray, loses: BoolArray
) -> None:
    last = first + held_rows.shape[1] - 1
    for height in range(len(held_rows)):
        for index in range(first, last + 1):
            if outputs.rolls_until[index] <= last:
                rows = 0
                for writer in range(index, outputs.dies[index] + 1):
                    if outputs.storage[writer] == outputs.storage[index]:
                        rows = max(rows, held_rows[height, writer - first])
                rolling_rows[height, index - first] = round_up(rows, outputs.wrap_rows[index])
        for cut in range(first, last):  # after this pass
            crossing_bytes = before_bytes = beyond_bytes = 0
            for index in range(first, last + 1):
                before, beyond = outputs.born[index] <= cut, outputs.dies[index] > cut
                buffer_bytes = rolling_rows[height, index - first] * outputs.pitch_bytes[index]
                crossing_bytes += outputs.size_bytes[index] * (before and beyond)
                before_bytes += buffer_bytes * before
                beyond_bytes += buffer_bytes * beyond
            loses[height] |= 0 < crossing_bytes <= min(before_bytes, beyond_bytes)
