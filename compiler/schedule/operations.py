"""Cuts stages into tiles, and makes each tile an operation: with its load, its table and its block dependency."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compiler.schedule.cost.block_dependency import block_dependencies
from compiler.schedule.memory.loads import ConstantLayout
from compiler.schedule.memory.table_slots import TableLoad, assign_slots
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Operations, Tiles
from compiler.schedule.schedule import Stage
from compiler.schedule.stages.candidates import WHOLE, Stages
from compiler.schedule.stages.stripes import list_stripes
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.batches import joined, offsets

_PASS, _SLICE, _START, _END = 0, 1, slice(2, 5), slice(5, 8)


class Unlinked(NamedTuple):
    """The tiles of one schedule, and what was chosen for their passes."""

    tiles: Tiles
    streams: IntArray  # of each tile
    blocks: IntArray  # of each pass, and so is the next
    contexts: IntArray
    layout: ConstantLayout


class Linked(NamedTuple):
    """The operations of several schedules, one after another. Loads and streams keep their numbers."""

    operations: Operations
    blocks: IntArray  # of each operation, and so are the next two
    contexts: IntArray
    starts_stream: BoolArray
    table_loads: list[list[TableLoad]]  # of each schedule


class TileCutter:
    """Remembers the tiles of each stage, which many schedules of one model have in common."""

    def __init__(self, stages: Stages) -> None:
        self._flow, self._row_graph = stages.flow, stages.row_graph
        self._tiles: dict[tuple[int, int, int, int, bool], IntArray] = {}

    def tiles(self, stages: Sequence[Stage]) -> Tiles:
        """In the order in which they run."""
        parts = []
        for stage in stages:
            key = (stage.first_pass, stage.last_pass, stage.stripe_rows, stage.slice_depth, stage.bottom_up)
            if key not in self._tiles:
                self._tiles[key] = self._cut(stage)
            parts.append(self._tiles[key])
        rows = np.concatenate(parts)
        ticks = rows[:, _SLICE] + np.array([stage.first_tick for stage in stages]).repeat([*map(len, parts)])
        return Tiles(passes=rows[:, _PASS].copy(), start=rows[:, _START].copy(), end=rows[:, _END].copy(), ticks=ticks)

    def _cut(self, stage: Stage) -> IntArray:
        """A row for each tile."""
        first, shapes = stage.first_pass, self._flow.ofm_shapes
        if self._flow.island[first] < 0:
            return np.empty((0, _END.stop), dtype=np.int64)
        if stage.stripe_rows == WHOLE:
            turn, step = list(enumerate(shapes[first : stage.last_pass + 1].tolist(), first)), stage.slice_depth
            return np.array(
                [
                    (index, at, 0, 0, at * step, height, width, min(depth, (at + 1) * step or depth))
                    for at in range(stage.last_tick - stage.first_tick + 1)
                    for index, (height, width, depth) in turn
                ]
            )
        cascade = self._row_graph.between(first, stage.last_pass)
        members, first_rows, end_rows = list_stripes(cascade, int(stage.bottom_up), stage.stripe_rows).T
        if stage.bottom_up:
            first_rows, end_rows = cascade.ofm_rows[members] - end_rows, cascade.ofm_rows[members] - first_rows
        rows, passes = np.zeros((len(members), _END.stop), dtype=np.int64), first + members
        rows[:, _PASS], rows[:, _END] = passes, shapes[passes]
        cut = np.arange(len(passes)), self._flow.stripe_axes[passes]
        rows[:, _START][cut], rows[:, _END][cut] = first_rows, end_rows
        return rows


def link_operations(problem: Problem, schedules: Sequence[Unlinked]) -> Linked:
    """A pass takes its next load at each tick."""
    flow, memory, counts = problem.stages.flow, problem.npu.table_memory, [len(each.tiles) for each in schedules]
    tiles, streams = joined([each.tiles for each in schedules]), joined([each.streams for each in schedules])
    passes = tiles.passes + offsets([len(flow.passes)] * len(counts), counts)
    first_tick = np.full(len(counts) * len(flow.passes), tiles.ticks.max(initial=0))
    np.minimum.at(first_tick, passes, tiles.ticks)
    loads = joined([each.layout.first_load for each in schedules])[passes] + tiles.ticks - first_tick[passes]

    slots, table_loads = [], []
    for each in schedules:
        tables = [flow.tables[index] for index in each.tiles.passes.tolist()]
        own_slots, own_loads = assign_slots(tables, each.streams.tolist(), memory)
        slots += own_slots
        table_loads.append(own_loads)
    table_slots = np.array(slots, dtype=np.int64)

    dependencies, blocks = np.zeros(len(tiles), dtype=np.int64), joined([each.blocks for each in schedules])[passes]
    dependencies[1:] = block_dependencies(problem, tiles[:-1], tiles[1:], blocks[:-1], blocks[1:])
    if not memory.survives_other_operations:
        # An operation without a table overwrites the one that the operation before may still be reading.
        has_table = table_slots != NONE
        dependencies[1:][has_table[:-1] & ~has_table[1:]] = 0
    is_first = np.arange(len(tiles)) == offsets(counts, counts)
    dependencies[is_first] = 0
    operations = Operations(
        tiles=tiles, loads=loads, table_slots=table_slots, streams=streams, dependencies=dependencies
    )
    is_first[1:] |= streams[1:] != streams[:-1]
    return Linked(operations, blocks, joined([each.contexts for each in schedules])[passes], is_first, table_loads)
