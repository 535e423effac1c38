"""From a chain of plans to a schedule, in phases that each make a record of their own.

1. Stages, and each pass's buffering, are read from the plans.
2. The stages are cut into tiles, top-down, and each pass gets its block.
3. The constants are laid out, which gives the loads.
4. A draft of the operations tells how early the loads would start. Everything is placed with room for that.
5. Placing decides which stages run bottom-up, and so gives the final operations.
6. Transfers are planned in the room that is really left.

Candidates of one problem go through the phases side by side, so that blocks and estimates are found for all at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.schedule.cost.block_choice import choose_blocks
from compiler.schedule.cost.tables import BUFFERED, Entries, slice_cut
from compiler.schedule.memory.loads import ConstantLayout, ConstantPlanner, weight_buffers
from compiler.schedule.memory.placement import Placed, live_bytes, place
from compiler.schedule.memory.prefetch import Prefetch
from compiler.schedule.memory.room import END, FIRST_TICK, START, addressed_room, counted_room
from compiler.schedule.memory.transfers import TransferPlanner, transfer_planners
from compiler.schedule.memory.weight_sizes import WeightSizes
from compiler.schedule.operations import TileCutter, Unlinked
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Loads, Tiles
from compiler.schedule.schedule import Buffering, Placement, Schedule, Stage
from compiler.schedule.search.frontier import Candidate
from compiler.schedule.search.plans import Plan
from compiler.schedule.stages.candidates import STRIPE_ROWS, Stages
from compiler.support.arithmetic import FloatArray, IntArray, ceil_div, round_up
from compiler.support.batches import batches
from compiler.support.quick_classes import replace
from compiler.target.hardware import COMMAND_STREAM, Region

_PREFETCH_SHARES = (1.0, 0.85, 0.6)  # of the free SRAM that early transfers may take, in the order of trying
_BUFFERINGS = (
    Buffering.NONE,
    Buffering.SINGLE,
    Buffering.DOUBLE,
    Buffering.RESIDENT,
    Buffering.KEPT,
    Buffering.PERMANENT,
)


class _Regions(NamedTuple):
    """The sizes of the regions, and the storages' final places in them."""

    placement: Placement
    arena_bytes: int
    cache_bytes: int
    persistent_bytes: int


class _Draft(NamedTuple):
    candidate: Candidate
    chosen: IntArray  # the number of each stage among all that were possible
    stages: list[Stage]
    tiles: Tiles  # top-down
    buffering: list[Buffering]  # of each pass
    entries: Entries


class Builder:
    """Holds what the candidates of one model have in common."""

    def __init__(self, stages: Stages, sizes: WeightSizes) -> None:
        self._cutter, self._constants = TileCutter(stages), ConstantPlanner(stages.flow, sizes)

    def build(self, candidates: Iterable[Candidate], *, begins_with_smallest: bool = False) -> list[Build]:
        """The smallest gives up its weight buffers if it misses its budget with them."""
        builds = []
        for drafts in batches(
            map(self._draft, candidates), lambda each: len(each.tiles), lambda each: each.candidate.problem
        ):
            entries, tiles = [each.entries for each in drafts], [each.tiles for each in drafts]
            builds += self._finished(drafts, choose_blocks(drafts[0].candidate.problem, entries, tiles))
        if begins_with_smallest and _misses_budget_with_buffers(builds[0]):
            builds[0] = min(builds[0], *self.build([_without_buffers(builds[0].candidate)]), key=_sram_bytes)
        return builds

    def with_slices(self, build: Build, slice_depths: Mapping[int, int]) -> Build:
        """`slice_depths` are for passes that read their weights in place, which the search never slices."""
        return self._finished([self._draft(build.candidate, slice_depths)], [build.schedule.blocks])[0]

    def _draft(self, candidate: Candidate, slice_depths: Mapping[int, int] | None = None) -> _Draft:
        problem, chosen = candidate.problem, candidate.chain[:, Plan.STAGE].astype(np.int64)
        stages = _stages(problem, candidate, chosen, slice_depths or {})
        return _Draft(
            candidate, chosen, stages, self._cutter.tiles(stages), *_choices_per_pass(problem, candidate, chosen)
        )

    def _finished(self, drafts: Sequence[_Draft], blocks: Iterable[IntArray]) -> list[Build]:
        problem = drafts[0].candidate.problem
        island, unlinked = problem.stages.flow.island, []
        for draft, own in zip(drafts, blocks, strict=True):
            layout = self._constants.lay_out(problem, draft.stages, draft.tiles, own, draft.buffering)
            unlinked.append(Unlinked(draft.tiles, island[draft.tiles.passes], own, draft.entries.context, layout))
        # Only weight buffers need a draft of the operations. It is final too, unless a stage is turned bottom-up.
        planners = _planners(problem, {at: each for at, each in enumerate(unlinked) if len(each.layout.loads.buffered)})
        placed = [_placed(draft, unlinked[at].layout, planners.get(at)) for at, draft in enumerate(drafts)]
        final = {at: each for at, each in enumerate(unlinked) if at not in planners}
        for at, stages in enumerate(each.stages for each in placed):
            if any(stage.bottom_up for stage in stages):
                tiles = self._cutter.tiles(stages)
                final[at] = unlinked[at]._replace(tiles=tiles, streams=island[tiles.passes])
        planners |= _planners(problem, final)
        return [Build(self, draft, unlinked[at], placed[at], planners[at]) for at, draft in enumerate(drafts)]


class Build:
    """A candidate that is placed. The last phase can be run again, for the same tiles cut more finely."""

    def __init__(
        self, builder: Builder, draft: _Draft, unlinked: Unlinked, placed: Placed, planner: TransferPlanner
    ) -> None:
        self._builder, self._buffering, self._unlinked, self._placed = builder, draft.buffering, unlinked, placed
        self.candidate, self.planner = draft.candidate, planner
        self.schedule = self._scheduled(planner)

    def with_slices(self, slice_depths: Mapping[int, int]) -> Build:
        return self._builder.with_slices(self, slice_depths)

    def recut(self, versions: Iterable[tuple[Tiles, IntArray]]) -> Iterator[Schedule]:
        """A schedule for each set of tiles, given with the stream of each."""
        unlinked = (self._unlinked._replace(tiles=tiles, streams=streams) for tiles, streams in versions)
        for batch in batches(unlinked, lambda each: len(each.tiles)):
            yield from map(self._scheduled, transfer_planners(self.candidate.problem, batch))

    def _scheduled(self, planner: TransferPlanner) -> Schedule:
        problem, placed, layout = self.candidate.problem, self._placed, self._unlinked.layout
        limit_bytes = max(self.candidate.budget_bytes, _top_bytes(placed.occupied))
        prefetch = planner.plan(addressed_room(placed.occupied, limit_bytes))
        loads = _addressed_loads(layout.loads, prefetch)
        regions = _regions(problem, placed, _top_bytes(prefetch.occupied))
        return Schedule(
            flow=problem.stages.flow,
            geometry=problem.stages.geometry,
            stages=placed.stages,
            placement=regions.placement,
            blocks=self._unlinked.blocks,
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


def _planners(problem: Problem, schedules: Mapping[int, Unlinked]) -> dict[int, TransferPlanner]:
    return dict(zip(schedules, transfer_planners(problem, [*schedules.values()]), strict=True)) if schedules else {}


def _placed(draft: _Draft, layout: ConstantLayout, planner: TransferPlanner | None) -> Placed:
    candidate, stages, buffers = draft.candidate, draft.stages, weight_buffers(layout.loads)
    live = live_bytes(stages, buffers)
    prefetch_buffers = _prefetch_buffers(planner, buffers, candidate.budget_bytes - live) if planner else ()
    goal_bytes = max(candidate.budget_bytes, int(live.max()))
    return place(candidate.problem, candidate.plans.memory, draft.chosen, stages, buffers, prefetch_buffers, goal_bytes)


def _misses_budget_with_buffers(build: Build) -> bool:
    candidate = build.candidate
    return _sram_bytes(build) > candidate.budget_bytes and bool(candidate.chain[:, Plan.BUFFER_BYTES].any())


def _without_buffers(candidate: Candidate) -> Candidate:
    chain = candidate.chain.copy()
    chain[:, [Plan.RESIDENT_SHARE, Plan.SLICE_BUFFERS]] = 0
    chain[chain[:, Plan.FIRST] == chain[:, Plan.LAST], Plan.SLICE_DEPTH] = 0
    return replace(candidate, chain=chain)


def _sram_bytes(build: Build) -> int:
    is_dedicated = build.candidate.problem.forms.sram_region is Region.CACHE
    return build.schedule.cache_bytes if is_dedicated else build.schedule.arena_bytes


def _prefetch_buffers(planner: TransferPlanner, buffers: IntArray, free_bytes: IntArray) -> Iterator[IntArray]:
    """The buffers, with the lives that they would have if transfers could use ever smaller shares of the free bytes."""
    sizes_bytes, first_ticks, last_ticks, alignments_bytes = buffers.T
    tried = None
    for share in _PREFETCH_SHARES:
        room = counted_room(sizes_bytes, first_ticks, last_ticks, (free_bytes * share).astype(np.int64))
        early_ticks = planner.plan(room).occupied[:, FIRST_TICK]
        if tried is None or (early_ticks != tried).any():
            tried = early_ticks
            yield np.array([sizes_bytes, early_ticks, last_ticks, alignments_bytes]).T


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


def _stages(problem: Problem, candidate: Candidate, chosen: IntArray, slice_depths: Mapping[int, int]) -> list[Stage]:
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
    for first, last, height, planned_depth, taken, taker, sram_bytes in np.array(columns).T.tolist():
        each, slice_depth = candidates.flow.passes[first], slice_depths.get(first, planned_depth)
        ticks = ceil_div(each.ofm.shape.depth, slice_depth) if slice_depth and isinstance(each, NpuPass) else 1
        stages.append(
            Stage(first, last, tick, tick + ticks - 1, STRIPE_ROWS[height], slice_depth, taken, taker, sram_bytes)
        )
        tick += ticks
    return stages


def _choices_per_pass(problem: Problem, candidate: Candidate, chosen: IntArray) -> tuple[list[Buffering], Entries]:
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
    numbers = np.where(
        problem.sources.is_resident, 5, np.where(problem.sources.is_kept, 4, np.where(resident, 3, slice_buffers))
    )
    return [_BUFFERINGS[number] for number in numbers.tolist()], Entries(cut, context)
