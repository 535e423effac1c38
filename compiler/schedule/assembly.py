"""The last phase of a build: plans the transfers in the room that is left, and gives each schedule its own tables."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from compiler.schedule.drafts import Drafts
from compiler.schedule.memory.lives import live_with_stages
from compiler.schedule.memory.loads import ConstantLayouts
from compiler.schedule.memory.placement import Placed
from compiler.schedule.memory.room import END, FIRST_TICK, LAST_TICK, START, addressed_rooms
from compiler.schedule.memory.transfers import TransferPlanner
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Loads, Records
from compiler.schedule.schedule import Buffering, Placement, Schedule
from compiler.support.arithmetic import BoolArray, IntArray, round_up
from compiler.target.hardware import COMMAND_STREAM, Region

_BUFFERINGS = np.array([*Buffering], dtype=object)


def assemble_schedules(
    problem: Problem,
    drafts: Drafts,
    blocks: IntArray,
    layouts: ConstantLayouts,
    placed: Placed,
    planner: TransferPlanner,
    is_chosen: BoolArray,
) -> list[Schedule]:
    """One for each of the planner's schedules that is chosen."""
    tiling, flow = planner.linked.tiling, problem.stages.flow
    occupied = placed.occupied.take(tiling.drafts, axis=0)
    prefetch = planner.plan(addressed_rooms(occupied, placed.limits_bytes[tiling.drafts]), is_chosen)
    transfers = planner.transfers(prefetch, occupied, is_chosen)

    rows = is_chosen.nonzero()[0]
    numbers, occupied = tiling.drafts[rows], occupied.take(rows, axis=0)
    stages, storages = placed.stages.take(numbers, axis=0), drafts.storages.take(numbers, axis=0)
    buffers = occupied[:, : layouts.buffers.shape[1]]
    live = live_with_stages(
        stages, buffers[..., END] - buffers[..., START], buffers[..., FIRST_TICK], buffers[..., LAST_TICK]
    )
    sram_bytes, offsets = occupied[..., END].max(axis=1, initial=0), placed.addresses[numbers]
    is_dedicated = problem.forms.sram_region is Region.CACHE
    arena_bytes = placed.dram_bytes[numbers] if is_dedicated else sram_bytes
    # Persistent storages follow the arena, so their addresses are known only with its size.
    if flow.persistent.any():
        arena_bytes = round_up(arena_bytes, problem.options.cpu_tensor_alignment_bytes)
    state_bytes = (offsets + storages["size_bytes"])[:, flow.persistent].max(axis=1, initial=0)
    placements = _placements(storages, offsets + flow.persistent * arena_bytes[:, None])
    figures = [numbers, drafts.stage_counts[numbers], stages["last_tick"].max(axis=1) + 1]
    figures += (tiling.bounds[rows], tiling.bounds[rows + 1], arena_bytes, sram_bytes * is_dedicated, state_bytes)
    buffering, cycles = _BUFFERINGS[drafts.choices["buffering"][numbers]].tolist(), prefetch.cycles[rows].tolist()
    has_resident_commands, loads = (
        COMMAND_STREAM in dict(problem.hardware.placements),
        _loads(layouts, numbers, buffers),
    )

    schedules = []
    for at, (number, stage_count, tick_count, first, end, *sizes_bytes) in enumerate(np.array(figures).T.tolist()):
        constants, banks = layouts.constants(number)
        schedule = Schedule(
            flow=flow,
            geometry=problem.stages.geometry,
            stage_table=stages[at, :stage_count],
            placement=next(placements),
            blocks=blocks[number],
            buffering=tuple(buffering[at]),
            constant_addresses=layouts.operand_addresses[number],
            operations=planner.linked.operations[first:end],
            loads=next(loads),
            transfers=transfers[at],
            constants=constants,
            banks=banks,
            has_resident_commands=has_resident_commands,
            arena_bytes=sizes_bytes[0],
            cache_bytes=sizes_bytes[1],
            persistent_bytes=sizes_bytes[2],
            estimated_cycles=cycles[at],
            live_bytes=live[at, :tick_count],
        )
        schedules.append(schedule)
    return schedules


def _placements(storages: Records, addresses: IntArray) -> Iterator[Placement]:
    columns = (storages[name].copy() for name in ("region", "size_bytes", "rolling_rows", "held_channels"))
    for address, bricks, region, size_bytes, rows, channels in zip(
        addresses, storages["bricks"] > 0, *columns, strict=True
    ):
        yield Placement(
            region=region,
            address=address,
            size_bytes=size_bytes,
            bricks=bricks,
            rolling_rows=rows,
            held_channels=channels,
        )


def _loads(layouts: ConstantLayouts, numbers: IntArray, buffers: IntArray) -> Iterator[Loads]:
    """With the addresses and lives that prefetching left their buffers."""
    loads = layouts.loads.take(numbers, axis=0)
    names = ("source_region", "source_address", "size_bytes", "region", "holder", "last_tick")
    table = np.array([loads[name] for name in (*names, "source_address", "first_tick")])
    is_apart, (*_, addresses, first_ticks) = loads["scales_apart"] > 0, table
    if buffers.size:
        own, is_buffered = buffers[np.arange(len(loads))[:, None], loads["buffer"]], loads["buffer"] != NONE
        np.copyto(addresses, own[..., START], where=is_buffered)
        np.copyto(first_ticks, own[..., FIRST_TICK], where=is_buffered & (loads["holder"] == np.arange(loads.shape[1])))
    for at, (number, (_, count, buffer_count)) in enumerate(
        zip(numbers.tolist(), layouts.counts[numbers].tolist(), strict=True)
    ):
        source_region, source_address, size_bytes, region, holder, last_tick, address, first_tick = table[:, at, :count]
        yield Loads(
            source_region=source_region,
            source_address=source_address,
            size_bytes=size_bytes,
            region=region,
            address=address,
            holder=holder,
            first_tick=first_tick,
            last_tick=last_tick,
            buffered=layouts.buffered[number, :buffer_count],
            scales_apart=is_apart[at, :count],
            scale_ranges=layouts.scale_ranges[number, :count],
            weight_ranges=layouts.weight_ranges[number, :count],
        )
