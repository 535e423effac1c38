"""The one place that decides each storage's layout and region.

A storage has a compact form, which takes the least SRAM, and a fast one. In a shared SRAM they are NHWC and NHCWB16;
with a dedicated SRAM they are DRAM and the cache. A policy says which storages take their fast form.
"""

from __future__ import annotations

import numpy as np

from compiler.ir.passes import Kind, NpuPass
from compiler.schedule.graph.dataflow import Dataflow
from compiler.schedule.graph.views import ALIGNMENT_BYTES, BRICK_DEPTH, is_line, row_bytes, row_count, suits_bricks
from compiler.support.arithmetic import BoolArray, IntArray, round_up
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import MemoryMode, Region

COMPACT, FAST = range(2)
MOST_POLICIES_SHARED = 3
MOST_POLICIES_DEDICATED = 8


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class Forms:
    """Each array is indexed by [storage, COMPACT | FAST]."""

    sram_region: Region
    bricks: BoolArray
    region: IntArray
    row_bytes: IntArray
    spread: BoolArray  # a line in bricks, whose rows do not follow each other in memory
    exact_bytes: IntArray  # before alignment
    size_bytes: IntArray
    sram_bytes: IntArray  # what the schedule is charged: nothing for DRAM, nor for persistent state
    channel_bytes: IntArray  # of each storage: one channel of all its pixels
    differ: BoolArray  # of each storage: whether it has two forms at all

    def policies(self) -> list[IntArray]:
        """Each gives the fast form to the storages that it costs at most some threshold. The first threshold is 0."""
        # Even bricks that pad nothing can cost a line its overlap.
        extra_bytes = np.maximum(self.sram_bytes[:, FAST] - self.sram_bytes[:, COMPACT], self.differ)
        thresholds = sorted({0, *extra_bytes.tolist()})
        while len(thresholds) > (MOST_POLICIES_DEDICATED if self.sram_region is Region.CACHE else MOST_POLICIES_SHARED):
            # Thresholds that lie close together give nearly the same schedules; the small ones matter least.
            gaps = [
                (thresholds[i + 1] / thresholds[i] - 1) * thresholds[i] ** 0.5 for i in range(1, len(thresholds) - 1)
            ]
            del thresholds[1 + gaps.index(min(gaps))]
        return [(self.differ & (extra_bytes <= threshold)).astype(np.int64) for threshold in thresholds]


def bricks_allowed(flow: Dataflow) -> BoolArray:
    """Linear, unless every producer and every consumer allows bricks."""
    allowed = ~flow.exposed
    for each in flow.passes:
        if isinstance(each, NpuPass):
            allowed[flow.number_of[each.ofm.storage]] &= suits_bricks(each.ofm, is_written=True)
            for view in each.operands:
                if view.storage.data is None:
                    suits = each.kind is not Kind.REDUCE_SUM and suits_bricks(view, is_written=False)
                    allowed[flow.number_of[view.storage]] &= suits
    return allowed


def storage_forms(flow: Dataflow, mode: MemoryMode) -> Forms:
    height, width, depth = np.array([storage.shape for storage in flow.storages], dtype=np.int64).reshape(-1, 3).T
    # A single brick or a single column is contiguous either way, so there bricks add nothing but empty lanes.
    bricks_pay = bricks_allowed(flow) & (depth > BRICK_DEPTH) & (width > 1)
    # A line can be overwritten as it is read only if it lies pixel by pixel, so that is its compact form.
    lines = np.array([is_line(storage) for storage in flow.storages], dtype=bool)
    fills_bricks = depth % BRICK_DEPTH == 0
    region = np.full((len(depth), 2), int(Region.ARENA))
    if mode is MemoryMode.DEDICATED_SRAM:
        # In the cache it has one form, and pixels that straddle bricks cost more than an overlap saves.
        sram_region, bricks = Region.CACHE, np.stack([bricks_pay, bricks_pay & ~(lines & fills_bricks)], axis=1)
        region[~flow.exposed, FAST] = Region.CACHE
    else:
        sram_region, bricks = Region.ARENA, np.stack([bricks_pay & fills_bricks & ~lines, bricks_pay], axis=1)
    pitches = np.array([[row_bytes(s, False), row_bytes(s, True)] for s in flow.storages], dtype=np.int64).reshape(
        -1, 2
    )
    pitch_bytes = np.where(bricks, pitches[:, 1:], pitches[:, :1])
    exact_bytes = pitch_bytes * np.array([row_count(storage) for storage in flow.storages], dtype=np.int64)[:, None]
    size_bytes = round_up(exact_bytes, ALIGNMENT_BYTES)
    charged = (region == sram_region) & ~flow.persistent[:, None]
    differ = (bricks[:, COMPACT] != bricks[:, FAST]) | (region[:, COMPACT] != region[:, FAST])
    return Forms(
        sram_region=sram_region,
        bricks=bricks,
        region=region,
        row_bytes=pitch_bytes,
        spread=bricks & lines[:, None],
        exact_bytes=exact_bytes,
        size_bytes=size_bytes,
        sram_bytes=size_bytes * charged,
        channel_bytes=height * width * np.array([storage.element_bytes for storage in flow.storages], dtype=np.int64),
        differ=differ,
    )
