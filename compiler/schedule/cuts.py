"""Cuts a schedule into pieces of about equal time, between which another model may use the NPU.

A piece is a command stream of its own, so no transfer, register or lookup table outlasts it. Only what is live in
memory does, and the other model's tensors must lie above that. So cuts go where the highest live address is lowest.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.build import Build
from compiler.schedule.graph.dataflow import OFM
from compiler.schedule.graph.row_graph import ANY_PARITY, CUT_PARITY, TOP_DOWN, can_stripe
from compiler.schedule.graph.views import BRICK_DEPTH
from compiler.schedule.memory.lives import stage_of_each_pass, stage_spans
from compiler.schedule.records import CHANNELS, NONE, Operations, Tiles
from compiler.schedule.schedule import Buffering, Schedule
from compiler.schedule.stages.candidates import WHOLE
from compiler.support.arithmetic import FloatArray, IntArray, ceil_div, round_up
from compiler.support.quick_classes import replace
from compiler.target.hardware import Region

# Every model is cut in up to 16, unless that is mostly overhead. A long one goes on, to pieces of a millisecond or so.
_FINEST_CUTS = ((16, 4096), (512, 1 << 17))  # the most pieces, and their least cycles
_PIECE_COUNTS = (2, 3, 4, 6, 8, 11, 16, 23, 32, 64, 128, 256, 512)
_SLACK = 1.25  # a piece may take this many times its share, to end in a better place
_PARTS_A_PIECE = 4  # a long operation offers a cut about this often


def cut_schedules(build: Build) -> Iterator[Schedule]:
    """With ever shorter pieces. The first has only the CPU's operators for cuts, if any."""
    schedule, cycles = build.schedule, build.operation_cycles()
    if not len(cycles):
        return
    if schedule.operations.streams[-1]:
        yield schedule
    total = float(cycles.sum())
    most = max(min(count, total / least_cycles) for count, least_cycles in _FINEST_CUTS)
    limits = [_SLACK * total / count for count in _PIECE_COUNTS if count <= most]
    coarse = list(takewhile(lambda limit: not _slice_depths(build, limit), limits))
    yield from build.recut(_cut(build, limit) for limit in coarse)
    if fine := limits[len(coarse) :]:
        sliced = build.with_slices(_slice_depths(build, limits[-1]))
        yield from sliced.recut(_cut(sliced, limit) for limit in fine)


def held_bytes(schedule: Schedule, operations: Operations, region: Region) -> IntArray:
    """After each operation, the end of the highest buffer in the region that is still needed, but for state."""
    placement, loads, count = schedule.placement, schedule.loads, len(operations)
    stages = stage_of_each_pass(schedule.stage_table)[operations.passes]
    first_stage, last_stage = stage_spans(schedule.flow, schedule.stage_table)
    stored = (placement.region == region) & ~schedule.flow.persistent
    first, last = stages.searchsorted(first_stage), stages.searchsorted(last_stage, side="right") - 1
    last += stages[last] != last_stage  # a CPU operator reads it later
    spans = np.stack([first, last, placement.address + placement.size_bytes], axis=1)[stored].tolist()

    holders = np.append(loads.holder, NONE)[operations.loads]
    for load in loads.buffered[loads.region[loads.buffered] == region].tolist():
        users = np.flatnonzero(holders == load)
        spans.append([users[0], users[-1], loads.address[load] + loads.size_bytes[load]])
    held = np.zeros(count, dtype=np.int64)
    for start, end, top_bytes in spans:
        np.maximum(held[start:end], top_bytes, out=held[start:end])
    return held


def _slice_depths(build: Build, limit: float) -> dict[int, int]:
    """For passes that read their weights in place, and whose rows are too few to cut between."""
    schedule, depths = build.schedule, {}
    cycles = np.bincount(schedule.operations.passes, build.operation_cycles(), len(schedule.blocks))
    for stage in schedule.stages:
        index, each = stage.first_pass, schedule.flow.passes[stage.first_pass]
        is_whole = stage.stripe_rows == WHOLE and not stage.slice_depth and stage.overwritten_input == NONE
        if not (is_whole and isinstance(each, NpuPass) and each.weights and len(each.operands) == 1):
            continue
        block, shape, axis = schedule.blocks[index].tolist(), each.ofm.shape, int(schedule.flow.stripe_axes[index])
        row_cycles = cycles[index] / (ceil_div(shape[axis], block[axis]) if can_stripe(each) else 1)
        if row_cycles > limit / 2 and schedule.buffering[index] in (Buffering.NONE, Buffering.PERMANENT):
            wanted, unit = shape.depth * limit / 2 / cycles[index], math.lcm(block[CHANNELS], BRICK_DEPTH)
            unit = unit if unit <= wanted else BRICK_DEPTH
            if (depth := max(int(wanted // unit), 1) * unit) < shape.depth:
                depths[index] = depth
    return depths


def _cut(build: Build, limit: float) -> tuple[Tiles, IntArray]:
    """The tiles, and the piece that each belongs to."""
    schedule, cycles = build.schedule, build.operation_cycles()
    whole = schedule.operations
    origins, parts = _row_parts(build, cycles, limit / _PARTS_A_PIECE)
    part_cycles = cycles[origins] * (parts.shapes / whole.tiles.shapes[origins]).prod(axis=1)
    islands = whole.streams[origins]
    operations = replace(whole, tiles=parts, loads=whole.loads[origins])
    held = held_bytes(schedule, operations, build.candidate.problem.forms.sram_region)
    is_cut = np.zeros(len(parts), dtype=bool)
    is_cut[_first_parts(part_cycles, held, islands, limit)] = True

    # Parts of one operation join again, unless a cut lies between them.
    firsts = np.flatnonzero(is_cut | (np.diff(origins, prepend=NONE) != 0))
    start, end = np.minimum.reduceat(parts.start, firsts), np.maximum.reduceat(parts.end, firsts)
    tiles = replace(parts[firsts], start=start, end=end)
    return tiles, is_cut.cumsum()[firsts] - 1


def _row_parts(build: Build, cycles: FloatArray, part_cycles: float) -> tuple[IntArray, Tiles]:
    """The tiles, with the long ones in parts of whole blocks; and the operation that each comes from."""
    schedule, rows_of = build.schedule, build.candidate.problem.stages.row_graph
    tiles = schedule.operations.tiles
    axes = schedule.flow.stripe_axes[tiles.passes]
    starts = [[row] for row in tiles.start[np.arange(len(tiles)), axes].tolist()]
    for operation in np.flatnonzero(cycles > part_cycles).tolist():
        index, axis = tiles.passes[operation], axes[operation]
        each, first, end = schedule.flow.passes[index], starts[operation][0], int(tiles.end[operation, axis])
        assert isinstance(each, NpuPass)
        if can_stripe(each):
            parity = int(rows_of.links[TOP_DOWN, rows_of.pass_links[index, OFM], CUT_PARITY])
            unit = math.lcm(int(schedule.blocks[index, axis]), 1 if parity == ANY_PARITY else 2)
            rows = round_up(math.ceil((end - first) * part_cycles / cycles[operation]), unit)
            starts[operation] += range(first + rows + (parity != ANY_PARITY and first % 2 != parity), end, rows)
    origins = np.repeat(np.arange(len(tiles)), [len(own) for own in starts])
    parts, first_rows = tiles[origins], np.concatenate(starts)
    parts.start[np.arange(len(parts)), axes[origins]] = first_rows
    goes_on = np.flatnonzero(np.diff(origins) == 0)
    parts.end[goes_on, axes[origins[goes_on]]] = first_rows[goes_on + 1]
    is_bottom_up = schedule.stage_table["bottom_up"][stage_of_each_pass(schedule.stage_table)]
    direction = np.where(is_bottom_up[parts.passes], -1, 1)
    return origins, parts[np.lexsort((direction * first_rows, origins))]


def _first_parts(cycles: FloatArray, held: IntArray, islands: IntArray, limit: float) -> list[int]:
    """The first part of each piece: the fewest pieces within the limit, among those that hold the least."""
    ends, count = cycles.cumsum(), len(cycles)
    reach = np.minimum(ends.searchsorted(ends - cycles + max(limit, cycles.max()) + 1, side="right"), count)
    island_ends = islands.searchsorted(islands, side="right")

    def firsts_within(most_bytes: int) -> list[int]:
        # The latest part up to each, in front of which a cut is allowed.
        allowed = np.append(False, (held <= most_bytes) | (island_ends == np.arange(count) + 1))
        latest, firsts = np.maximum.accumulate(np.arange(count + 1) * allowed), [0]
        while (following := int(latest[min(reach[firsts[-1]], island_ends[firsts[-1]])])) > firsts[-1]:
            if following == count:
                return firsts
            firsts.append(following)
        return []

    sizes = np.unique(held[held >= held[island_ends - 1].max()]).tolist()
    return firsts_within(sizes[bisect_left(sizes, True, key=lambda size: bool(firsts_within(size)))])
