"""From a chain of plans to a schedule, in phases that each make a record of their own.

1. Stages, and each pass's buffering, are read from the plans.
2. The stages are cut into tiles, top-down, and each pass gets its block.
3. The constants are laid out, which gives the loads.
4. A draft of the operations tells how early the loads would start. Everything is placed with room for that.
5. Placing decides which stages run bottom-up, and so gives the final operations.
6. Transfers are planned in the room that is really left.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.cost.block_choice import choose_blocks
from compiler.schedule.cost.tables import BUFFERED, Entries, slice_cut
from compiler.schedule.memory.loads import lay_out_constants, weight_buffers
from compiler.schedule.memory.placement import Placed, live_bytes, place
from compiler.schedule.memory.prefetch import Prefetch
from compiler.schedule.memory.room import END, FIRST_TICK, START, addressed_room, counted_room
from compiler.schedule.memory.transfers import TransferPlanner
from compiler.schedule.operations import TileCutter, link_operations
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Loads, Tiles
from compiler.schedule.schedule import Buffering, Placement, Schedule, Stage
from compiler.schedule.search.frontier import Candidate
from compiler.schedule.search.plans import Plan
from compiler.schedule.stages.candidates import STRIPE_ROWS
from compiler.support.arithmetic import FloatArray, IntArray, ceil_div, round_up
from compiler.target.hardware import COMMAND_STREAM, Region

_PREFETCH_SHARES = (1.0, 0.85, 0.6)  # of the free SRAM that early transfers may take, in the order of trying


class _Regions(NamedTuple):
    """The sizes of the regions, and the storages' final places in them."""

    placement: Placement
    arena_bytes: int
    cache_bytes: int
    persistent_bytes: int


class Build:
    """One candidate's way through the phases. The last can be run again, for the same tiles cut more finely."""

    def __init__(self, cutter: TileCutter, candidate: Candidate, slice_depths: Mapping[int, int] | None = None) -> None:
        """`slice_depths` are for passes that read their weights in place, which the search never slices."""
        self._cutter, self.candidate, problem = cutter, candidate, candidate.problem
        chosen, budget_bytes = candidate.chain[:, Plan.STAGE].astype(np.int64).tolist(), candidate.budget_bytes
        stages = _stages(problem, candidate, chosen, {})
        self._buffering, self._entries = _choices_per_pass(problem, candidate, chosen)

        top_down = cutter.tiles(stages)
        self._blocks = choose_blocks(problem, self._entries, top_down)
        if slice_depths:
            stages = _stages(problem, candidate, chosen, slice_depths)
            top_down = cutter.tiles(stages)
        self._layout = lay_out_constants(problem, stages, top_down, self._blocks, self._buffering)

        draft, buffers = self.planner_for(top_down), weight_buffers(self._layout.loads)
        prefetch_buffers = _prefetch_buffers(draft, buffers, budget_bytes - live_bytes(stages, buffers))
        self._placed = place(problem, candidate.plans.memory, chosen, stages, buffers, prefetch_buffers, budget_bytes)

        is_turned = any(stage.bottom_up for stage in self._placed.stages)
        self.planner = self.planner_for(cutter.tiles(self._placed.stages)) if is_turned else draft
        self.schedule = self.scheduled(self.planner)

    def with_slices(self, slice_depths: Mapping[int, int]) -> Build:
        return Build(self._cutter, self.candidate, slice_depths)

    def planner_for(self, tiles: Tiles, streams: IntArray | None = None) -> TransferPlanner:
        """By default each island is one stream."""
        problem = self.candidate.problem
        streams = problem.stages.flow.island[tiles.passes] if streams is None else streams
        linked = link_operations(problem, tiles, streams, self._blocks, self._layout.first_load)
        return TransferPlanner(problem, linked, self._entries.context, self._blocks, self._layout)

    def scheduled(self, planner: TransferPlanner) -> Schedule:
        problem, placed, layout = self.candidate.problem, self._placed, self._layout
        limit_bytes = max(self.candidate.budget_bytes, _top_bytes(placed.occupied))
        prefetch = planner.plan(addressed_room(placed.occupied, limit_bytes))
        loads = _addressed_loads(layout.loads, prefetch)
        regions = _regions(problem, placed, _top_bytes(prefetch.occupied))
        return Schedule(
            flow=problem.stages.flow,
            geometry=problem.stages.geometry,
            stages=placed.stages,
            placement=regions.placement,
            blocks=self._blocks,
            buffering=tuple(self._buffering),
            constant_addresses=layout.operand_addresses,
            operations=planner.operations,
            loads=loads,
            transfers=planner.transfers(prefetch, loads),
            constants=layout.constants,
            banks=layout.banks,
            has_resident_commands=COMMAND_STREAM in dict(problem.hardware.placements),
            arena_bytes=regions.arena_bytes,
            cache_bytes=regions.cache_bytes,
            persistent_bytes=regions.persistent_bytes,
            estimated_cycles=prefetch.cycles,
        )


def build_candidates(cutter: TileCutter, candidates: list[Candidate], *, begins_with_smallest: bool) -> list[Build]:
    return [_build(cutter, each, is_smallest=begins_with_smallest and not at) for at, each in enumerate(candidates)]


def _build(cutter: TileCutter, candidate: Candidate, *, is_smallest: bool) -> Build:
    """The smallest gives up its weight buffers if it misses its budget with them."""
    build = Build(cutter, candidate)
    if is_smallest and _sram_bytes(build) > candidate.budget_bytes and candidate.chain[:, Plan.BUFFER_BYTES].any():
        chain = candidate.chain.copy()
        chain[:, [Plan.RESIDENT_SHARE, Plan.SLICE_BUFFERS]] = 0
        chain[chain[:, Plan.FIRST] == chain[:, Plan.LAST], Plan.SLICE_DEPTH] = 0
        return min(build, Build(cutter, replace(candidate, chain=chain)), key=_sram_bytes)
    return build


def _sram_bytes(build: Build) -> int:
    is_dedicated = build.candidate.problem.forms.sram_region is Region.CACHE
    return build.schedule.cache_bytes if is_dedicated else build.schedule.arena_bytes


def _prefetch_buffers(planner: TransferPlanner, buffers: IntArray, free_bytes: IntArray) -> Iterator[IntArray]:
    """The buffers, with the lives that they would have if transfers could use ever smaller shares of the free bytes."""
    sizes_bytes, first_ticks, last_ticks, alignments_bytes = buffers.T
    for share in _PREFETCH_SHARES if len(buffers) else ():
        room = counted_room(sizes_bytes, first_ticks, last_ticks, (free_bytes * share).astype(np.int64))
        early_ticks = planner.plan(room).occupied[:, FIRST_TICK]
        yield np.stack([sizes_bytes, early_ticks, last_ticks, alignments_bytes], axis=1)


def _top_bytes(occupied: IntArray) -> int:
    return int(occupied[:, END].max(initial=0))


def _addressed_loads(loads: Loads, prefetch: Prefetch) -> Loads:
    """The loads with the addresses and lives that prefetching left their buffers."""
    buffered, address, first_tick = loads.buffered, loads.address.copy(), loads.first_tick.copy()
    buffers = prefetch.occupied[: len(buffered)]
    address[buffered], first_tick[buffered] = buffers[:, START], buffers[:, FIRST_TICK]
    return replace(loads, address=address[loads.holder], first_tick=first_tick)


def _regions(problem: Problem, placed: Placed, sram_bytes: int) -> _Regions:
    """Persistent storages follow the arena, so their addresses are known only with its size."""
    persistent, dedicated = problem.stages.flow.persistent, problem.forms.sram_region is Region.CACHE
    arena_bytes = placed.dram_bytes if dedicated else sram_bytes
    if persistent.any():
        arena_bytes = round_up(arena_bytes, problem.options.cpu_tensor_alignment_bytes)
    offsets = placed.placement
    return _Regions(
        placement=replace(offsets, address=offsets.address + persistent * arena_bytes),
        arena_bytes=arena_bytes,
        cache_bytes=sram_bytes * dedicated,
        persistent_bytes=int((offsets.address + offsets.size_bytes)[persistent].max(initial=0)),
    )


def _stages(problem: Problem, candidate: Candidate, chosen: list[int], slice_depths: Mapping[int, int]) -> list[Stage]:
    candidates, memory = problem.stages, candidate.plans.memory
    shares = memory.shares_bytes[chosen]
    columns = (
        candidates.first[chosen],
        candidates.last[chosen],
        candidates.height[chosen],
        candidate.chain[:, Plan.SLICE_DEPTH].astype(np.int64),
        np.where(shares, candidates.overwritten_input[chosen], NONE),
        np.where(shares, candidates.overwriting_output[chosen], NONE),
        memory.sram_bytes[chosen],
    )
    stages, tick = [], 0
    for first, last, height, planned_depth, overwritten_input, overwriting_output, sram_bytes in np.stack(
        columns, axis=1
    ).tolist():
        each, slice_depth = candidates.flow.passes[first], slice_depths.get(first, planned_depth)
        ticks = ceil_div(each.ofm.shape.depth, slice_depth) if slice_depth and isinstance(each, NpuPass) else 1
        stages.append(
            Stage(
                first_pass=first,
                last_pass=last,
                first_tick=tick,
                last_tick=tick + ticks - 1,
                stripe_rows=STRIPE_ROWS[height],
                slice_depth=slice_depth,
                bottom_up=False,
                overwritten_input=overwritten_input,
                overwriting_output=overwriting_output,
                feature_map_bytes=sram_bytes,
            )
        )
        tick += ticks
    return stages


def _choices_per_pass(problem: Problem, candidate: Candidate, chosen: list[int]) -> tuple[list[Buffering], Entries]:
    """Each pass's buffering, and its entry in the cost tables."""
    candidates, plans = problem.stages, candidate.plans
    members = candidates.members_of(chosen)
    plan: FloatArray = np.repeat(candidate.chain, candidates.last[chosen] - candidates.first[chosen] + 1, axis=0)
    slice_depths, slice_buffers = (
        plan[:, Plan.SLICE_DEPTH].astype(np.int64),
        plan[:, Plan.SLICE_BUFFERS].astype(np.int64),
    )
    resident = plans.member_share[members] <= plan[:, Plan.RESIDENT_SHARE]
    cut = candidates.height[candidates.member_stage[members]]
    cut[slice_depths > 0] = [slice_cut(depth) for depth in slice_depths[slice_depths > 0].tolist()]
    context = plans.member_context[members] | BUFFERED * (resident | (slice_buffers > 0))
    kinds = (
        Buffering.NONE,
        Buffering.SINGLE,
        Buffering.DOUBLE,
        Buffering.RESIDENT,
        Buffering.KEPT,
        Buffering.PERMANENT,
    )
    numbers = np.select([problem.sources.is_resident, problem.sources.is_kept, resident], [5, 4, 3], slice_buffers)
    return [kinds[number] for number in numbers.tolist()], Entries(cut, context)
