"""Makes each tile an operation: with its load, its table and its block dependency."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.schedule.cost.block_dependency import block_dependencies
from compiler.schedule.memory.loads import ConstantLayouts
from compiler.schedule.memory.table_slots import assign_slots
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Operations
from compiler.schedule.tiling import Tiling
from compiler.support.arithmetic import BoolArray, IntArray


class Linked(NamedTuple):
    """The operations of several schedules, one after another. Loads and streams keep their numbers."""

    tiling: Tiling
    operations: Operations
    places: IntArray  # of each operation's pass, in a flattened table by draft and pass
    starts_stream: BoolArray  # of each operation, and so is the next
    loads_table: BoolArray


def link_operations(problem: Problem, tiling: Tiling, blocks: IntArray, layouts: ConstantLayouts) -> Linked:
    """`blocks` are by draft and pass. A pass takes its next load at each tick."""
    tiles, streams, memory = tiling.tiles, tiling.streams, problem.npu.table_memory
    places = tiling.places(blocks.shape[1])
    first_loads = layouts.passes["first_load"].take(places)
    loads = np.where(first_loads == NONE, NONE, first_loads + tiles.ticks - layouts.passes["first_tick"].take(places))
    tables, table_bytes = layouts.tables.take(tiles.passes, axis=1)
    table_slots, loads_table = assign_slots(tables, table_bytes, streams, tiling.bounds, memory)

    is_first = np.ones(len(tiles), dtype=bool)
    is_first[1:] = tiling.rows[1:] != tiling.rows[:-1]
    later, dependencies = (~is_first).nonzero()[0], np.zeros(len(tiles), dtype=np.int64)
    only_choices = blocks.reshape(-1, 1, blocks.shape[2])
    dependencies[later] = block_dependencies(problem, tiles, later, only_choices, places).ravel()
    if not memory.survives_other_operations:
        # An operation without a table overwrites the one that the operation before may still be reading.
        has_table = table_slots != NONE
        dependencies[1:][has_table[:-1] & ~has_table[1:]] = 0
    operations = Operations(
        tiles=tiles, loads=loads, table_slots=table_slots, streams=streams, dependencies=dependencies
    )
    is_first[1:] |= streams[1:] != streams[:-1]
    return Linked(tiling, operations, places, is_first, loads_table)
