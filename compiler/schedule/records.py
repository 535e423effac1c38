"""A schedule's tables. Each field is an array with an entry for every row, and is not changed once it is made."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.quick_classes import dataclass

NONE = -1
ROWS, COLUMNS, CHANNELS = range(3)  # the axes of a tile or a block

Records: TypeAlias = Any  # an array with named fields, or one of its rows. A kernel reads them as attributes


def integer_records(names: str, triples: str = "") -> np.dtype[np.void]:
    """Each of the `triples` follows with three integers."""
    return np.dtype([(name, np.int64) for name in names.split()] + [(name, np.int64, 3) for name in triples.split()])


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Tiles:
    """Boxes of rows, columns and channels in the OFMs of passes. One operation computes one tile."""

    passes: IntArray
    start: IntArray  # [tile, axis]
    end: IntArray  # [tile, axis], exclusive
    ticks: IntArray  # the allocator's unit of time: a stage, or one slice of it

    def __len__(self) -> int:
        return len(self.passes)

    def __getitem__(self, rows: IntArray | slice) -> Tiles:
        return Tiles(passes=self.passes[rows], start=self.start[rows], end=self.end[rows], ticks=self.ticks[rows])

    @property
    def shapes(self) -> IntArray:
        return self.end - self.start


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Operations:
    """What the NPU launches, in order."""

    tiles: Tiles
    loads: IntArray  # a row of `Loads`, or NONE
    table_slots: IntArray  # or NONE
    streams: IntArray  # the number of its command stream: one for each island, unless the schedule is cut
    dependencies: IntArray  # how many of its jobs may start before the operation in front has finished

    def __len__(self) -> int:
        return len(self.tiles)

    def __getitem__(self, rows: slice) -> Operations:
        return Operations(
            tiles=self.tiles[rows],
            loads=self.loads[rows],
            table_slots=self.table_slots[rows],
            streams=self.streams[rows],
            dependencies=self.dependencies[rows],
        )

    @property
    def passes(self) -> IntArray:
        return self.tiles.passes


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Loads:
    """The weights of each operation, or its constant operand: where they are stored, and where they are read."""

    source_region: IntArray
    source_address: IntArray
    size_bytes: IntArray
    region: IntArray  # another than the source's if the load is copied into a buffer
    address: IntArray
    holder: IntArray  # the row whose buffer it reads: its own, unless an earlier pass keeps the same weights
    first_tick: IntArray  # of its buffer's life
    last_tick: IntArray
    buffered: IntArray  # the rows that are copied, in fewer entries. A buffer's number is its place among them
    scales_apart: BoolArray  # if so, the offsets of the scale records are addresses in the source region
    scale_ranges: IntArray  # [load, stream, offset | length], in bytes from `address`
    weight_ranges: IntArray  # the same; a family may have more streams of weights than of scale records

    def __len__(self) -> int:
        return len(self.size_bytes)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Transfers:
    """The DMA transfers, in the order in which they start."""

    before: IntArray  # the operation in front of which it starts
    needed_by: IntArray  # the first operation that reads it
    source_region: IntArray
    source_address: IntArray
    region: IntArray
    address: IntArray
    size_bytes: IntArray

    def __len__(self) -> int:
        return len(self.before)
