"""Cuts stages into tiles, and makes each tile an operation: with its load, its table and its block dependency."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compiler.schedule.cost.block_dependency import block_dependencies
from compiler.schedule.memory.table_slots import TableLoad, assign_slots
from compiler.schedule.problem import Problem
from compiler.schedule.records import CHANNELS, NONE, Operations, Tiles
from compiler.schedule.schedule import Stage
from compiler.schedule.stages.candidates import WHOLE
from compiler.schedule.stages.stripes import list_stripes
from compiler.support.arithmetic import IntArray


class Linked(NamedTuple):
    operations: Operations
    table_loads: list[TableLoad]


class TileCutter:
    """Remembers the stripes of each cascade, which many schedules of one problem have in common."""

    def __init__(self, problem: Problem) -> None:
        self._flow, self._row_graph = problem.stages.flow, problem.stages.row_graph
        self._stripes: dict[tuple[int, int, int, bool], IntArray] = {}

    def tiles(self, stages: Sequence[Stage]) -> Tiles:
        """In the order in which they run."""
        parts = [self._stripes_of(stage) for stage in stages]
        passes, first_rows, end_rows = np.concatenate(parts).T.copy()
        counts = np.array([len(part) for part in parts])
        slice_depths = np.repeat([stage.slice_depth for stage in stages], counts)
        is_sliced = slice_depths > 0
        turns = np.repeat([stage.last_pass - stage.first_pass + 1 for stage in stages], counts)
        slices = (np.arange(len(passes)) - np.repeat(counts.cumsum() - counts, counts)) // turns * is_sliced
        start, end = np.zeros((len(passes), 3), dtype=np.int64), self._flow.ofm_shapes[passes]
        cut = np.arange(len(passes)), self._flow.stripe_axes[passes]
        start[cut], end[cut], start[:, CHANNELS] = first_rows, end_rows, slices * slice_depths
        np.minimum(end[:, CHANNELS], (slices + 1) * slice_depths, out=end[:, CHANNELS], where=is_sliced)
        ticks = np.repeat([stage.first_tick for stage in stages], counts) + slices
        return Tiles(passes=passes, start=start, end=end, ticks=ticks)

    def _stripes_of(self, stage: Stage) -> IntArray:
        """Pass, first row and end row of each tile, as `list_stripes` gives them."""
        first, heights = stage.first_pass, self._row_graph.ofm_rows
        if self._flow.island[first] < 0:
            return np.empty((0, 3), dtype=np.int64)
        if stage.stripe_rows == WHOLE:
            turn = [(index, 0, heights[index]) for index in range(first, stage.last_pass + 1)]
            return np.array(turn * (stage.last_tick - stage.first_tick + 1))
        key = (first, stage.last_pass, stage.stripe_rows, stage.bottom_up)
        if key not in self._stripes:
            cascade = self._row_graph.between(first, stage.last_pass)
            members, first_rows, end_rows = list_stripes(cascade, int(stage.bottom_up), stage.stripe_rows).T
            passes = first + members
            if stage.bottom_up:
                first_rows, end_rows = heights[passes] - end_rows, heights[passes] - first_rows
            self._stripes[key] = np.stack([passes, first_rows, end_rows], axis=1)
        return self._stripes[key]


def link_operations(
    problem: Problem, tiles: Tiles, streams: IntArray, blocks: IntArray, first_load: IntArray
) -> Linked:
    """`blocks` and `first_load` are those of each pass. A pass takes its next load at each tick."""
    flow, passes, memory = problem.stages.flow, tiles.passes, problem.npu.table_memory
    first_tick = np.full(len(blocks), tiles.ticks.max(initial=0))
    np.minimum.at(first_tick, passes, tiles.ticks)
    loads = first_load[passes] + tiles.ticks - first_tick[passes]

    tables = [flow.tables[index] for index in passes.tolist()]
    slots, table_loads = assign_slots(tables, streams.tolist(), memory)
    table_slots = np.array(slots, dtype=np.int64)

    dependencies, own = np.zeros(len(tiles), dtype=np.int64), blocks[passes]
    dependencies[1:] = block_dependencies(problem, tiles[:-1], tiles[1:], own[:-1], own[1:])
    if not memory.survives_other_operations:
        # An operation without a table overwrites the one that the operation before may still be reading.
        has_table = table_slots != NONE
        dependencies[1:][has_table[:-1] & ~has_table[1:]] = 0
    operations = Operations(
        tiles=tiles, loads=loads, table_slots=table_slots, streams=streams, dependencies=dependencies
    )
    return Linked(operations, table_loads)
