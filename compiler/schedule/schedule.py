"""A finished schedule: every operation and transfer in order, and the place of every byte."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple, TypeVar

import numpy as np

from compiler.schedule.graph.dataflow import Dataflow
from compiler.schedule.graph.geometry import Geometry
from compiler.schedule.memory.constants import Constants
from compiler.schedule.records import Loads, Operations, Records, Transfers, integer_records
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import Region

_Copies = TypeVar("_Copies", Loads, Transfers)


class Buffering(StrEnum):
    """The first three are in the order of their numbers of buffers for slices."""

    NONE = "none"
    SINGLE = "single"
    DOUBLE = "double"
    RESIDENT = "resident"
    KEPT = "kept"  # loaded once for all the passes that have these weights
    PERMANENT = "permanent"  # in the resident region, from one inference to the next


class Stage(NamedTuple):
    first_pass: int
    last_pass: int
    first_tick: int
    last_tick: int
    stripe_rows: int  # 0 for whole passes
    slice_depth: int  # 0 for all channels at once
    overwritten_input: int  # a storage; NONE if no bytes are shared, and so is the next
    overwriting_output: int
    input_after_bytes: int  # how far after the output the input must start, for stripes that go top-down
    output_after_bytes: int  # the reverse, for bottom-up
    feature_map_bytes: int  # live in SRAM
    bottom_up: int  # 1 or 0


STAGE = integer_records(" ".join(Stage._fields))
# Of a pass: its place among the stages and in `Buffering`, and its entry in the cost tables.
CHOICE = integer_records("stage buffering cut context")
# The `owner` is the storage whose buffer it uses, which is another after a pass in place.
STORAGE = integer_records(
    "form region bricks size_bytes rolling_rows held_channels first_tick last_tick alignment_bytes owner"
)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Placement:
    """An entry for each storage."""

    region: IntArray
    address: IntArray
    size_bytes: IntArray
    bricks: BoolArray
    rolling_rows: IntArray  # 0 for a whole one
    held_channels: IntArray  # of one that holds a slice at a time, else 0


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Schedule:
    flow: Dataflow
    geometry: Geometry
    stage_table: Records  # of STAGE
    placement: Placement
    blocks: IntArray  # of each pass: height, width, depth, and the family's own columns
    buffering: tuple[Buffering, ...]  # of each pass
    constant_addresses: IntArray  # [pass, IFM | IFM2]: of constant operands
    operations: Operations
    loads: Loads
    transfers: Transfers
    constants: Constants  # region 0
    banks: Mapping[int, Constants]  # the later regions that hold any
    has_resident_commands: bool
    arena_bytes: int  # the persistent state follows it
    cache_bytes: int
    persistent_bytes: int
    estimated_cycles: float
    live_bytes: IntArray  # in SRAM, in each tick

    @property
    def stages(self) -> tuple[Stage, ...]:
        return tuple(map(Stage._make, self.stage_table.tolist()))

    def raised(self, arena_offset: int, cache_offset: int) -> Schedule:
        """The same work at higher addresses, in regions that are so much larger. The offsets must be aligned."""

        def moved(addresses: IntArray, regions: IntArray) -> IntArray:
            offsets: IntArray = np.select(
                [regions == Region.ARENA, regions == Region.CACHE], [arena_offset, cache_offset]
            )
            return addresses + offsets

        def with_both_ends_moved(table: _Copies) -> _Copies:
            sources = moved(table.source_address, table.source_region)
            return replace(table, address=moved(table.address, table.region), source_address=sources)

        return replace(
            self,
            placement=replace(self.placement, address=moved(self.placement.address, self.placement.region)),
            loads=with_both_ends_moved(self.loads),
            transfers=with_both_ends_moved(self.transfers),
            arena_bytes=self.arena_bytes + arena_offset,
            cache_bytes=self.cache_bytes + cache_offset,
        )

    def with_arena(self, size_bytes: int) -> Schedule:
        """The same work in a larger arena, which moves only the persistent storages. The size must be aligned."""
        if size_bytes == self.arena_bytes:
            return self
        address = self.placement.address + self.flow.persistent * (size_bytes - self.arena_bytes)
        return replace(self, placement=replace(self.placement, address=address), arena_bytes=size_bytes)
