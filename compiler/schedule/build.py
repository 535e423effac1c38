"""From chains of plans to schedules, in phases that each make a record of their own.

1. Stages, each pass's buffering and each storage's form are read from the plans.
2. The stages are cut into tiles, top-down, and each pass gets its block.
3. The constants are laid out, which gives the loads.
4. A draft of the operations tells how early the loads would start. Everything is placed with room for that.
5. Placing decides which stages run bottom-up, and so gives the final operations.
6. Transfers are planned in the room that is really left.

Candidates of one problem go through the phases side by side: each table has a row for each of them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from compiler.schedule.assembly import assemble_schedules
from compiler.schedule.cost.block_choice import choose_blocks
from compiler.schedule.drafts import Drafter, Drafts
from compiler.schedule.memory.loads import ConstantPlanner
from compiler.schedule.memory.placement import place
from compiler.schedule.memory.transfers import TransferPlanner
from compiler.schedule.memory.weight_sizes import WeightSizes
from compiler.schedule.operations import link_operations
from compiler.schedule.records import Tiles
from compiler.schedule.schedule import Schedule
from compiler.schedule.search.frontier import Candidate
from compiler.schedule.search.plans import Plan
from compiler.schedule.stages.candidates import Stages
from compiler.schedule.tiling import TileCutter, Tiling
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray
from compiler.support.batches import batches
from compiler.support.quick_classes import replace
from compiler.target.hardware import Region


class Builder:
    """Holds what the candidates of one model have in common."""

    def __init__(self, stages: Stages, sizes: WeightSizes) -> None:
        self.drafter, self.cutter = Drafter(stages), TileCutter(stages)
        self.constants = ConstantPlanner(stages.flow, sizes)

    def build(self, candidates: Iterable[Candidate], *, begins_with_smallest: bool = False) -> list[Build]:
        """The smallest gives up its weight buffers if it misses its budget with them."""
        builds = []
        for batch in batches(candidates, _rough_operations, lambda each: each.problem):
            builds += _Batch(self, batch, self.drafter.draft(batch, {})).builds()
        if begins_with_smallest and _misses_budget_with_buffers(builds[0]):
            builds[0] = min(builds[0], *self.build([_without_buffers(builds[0].candidate)]), key=_sram_bytes)
        return builds


class _Batch:
    """Candidates that are placed."""

    def __init__(
        self, builder: Builder, candidates: Sequence[Candidate], drafts: Drafts, blocks: IntArray | None = None
    ) -> None:
        self.builder, self.candidates, self._drafts = builder, candidates, drafts
        self._problem = problem = candidates[0].problem
        budgets_bytes = np.array([each.budget_bytes for each in candidates])
        self._top_down = builder.cutter.tiling(drafts.stages, np.arange(len(candidates)))
        self._blocks = choose_blocks(problem, drafts.choices, self._top_down) if blocks is None else blocks
        self._layouts = builder.constants.lay_out(problem, drafts, self._top_down, self._blocks)
        # Only weight buffers need a draft of the operations. It is final too, unless a stage is turned bottom-up.
        self._planner = self.planner(self._top_down) if self._layouts.buffers.size else None
        self._placed = place(problem, drafts, self._layouts.buffers, budgets_bytes, self._planner)

    def builds(self) -> list[Build]:
        is_turned = self._placed.stages["bottom_up"].any(axis=1)
        is_drafted = ~is_turned & (self._planner is not None)
        parts = [(self._planner, is_drafted)] if self._planner and is_drafted.any() else []
        if len(rest := (~is_drafted).nonzero()[0]):
            tiling = self.builder.cutter.tiling(self._placed.stages, rest) if is_turned.any() else self._top_down
            parts.append((self.planner(tiling), np.ones(len(rest), dtype=bool)))
        builds = [
            Build(self, planner, row, schedule)
            for planner, is_chosen in parts
            for row, schedule in zip(is_chosen.nonzero()[0].tolist(), self.schedules(planner, is_chosen), strict=True)
        ]
        return sorted(builds, key=lambda each: each.draft)

    def planner(self, tiling: Tiling) -> TransferPlanner:
        linked = link_operations(self._problem, tiling, self._blocks, self._layouts)
        return TransferPlanner(self._problem, linked, self._drafts.choices, self._blocks, self._layouts)

    def schedules(self, planner: TransferPlanner, is_chosen: BoolArray) -> list[Schedule]:
        parts = self._drafts, self._blocks, self._layouts, self._placed
        return assemble_schedules(self._problem, *parts, planner, is_chosen)


class Build:
    """A candidate's schedule. The last phase can be run again, for the same tiles cut more finely."""

    def __init__(self, batch: _Batch, planner: TransferPlanner, row: int, schedule: Schedule) -> None:
        self._batch, self._planner, self._row, self.schedule = batch, planner, row, schedule
        self.draft = int(planner.linked.tiling.drafts[row])
        self.candidate = batch.candidates[self.draft]

    def operation_cycles(self) -> FloatArray:
        return self._planner.operation_cycles(self._row)

    def with_slices(self, slice_depths: Mapping[int, int]) -> Build:
        """`slice_depths` are for passes that read their weights in place, which the search never slices."""
        builder = self._batch.builder
        drafts = builder.drafter.draft([self.candidate], slice_depths)
        return _Batch(builder, [self.candidate], drafts, self.schedule.blocks[None]).builds()[0]

    def recut(self, versions: Iterable[tuple[Tiles, IntArray]]) -> Iterator[Schedule]:
        """A schedule for each set of tiles, given with the stream of each."""
        for some in batches(versions, lambda each: len(each[0])):
            planner = self._batch.planner(Tiling.of_versions(some, self.draft))
            yield from self._batch.schedules(planner, np.ones(len(some), dtype=bool))


def _rough_operations(candidate: Candidate) -> int:
    return int(candidate.chain[:, Plan.WORDS].sum()) // candidate.problem.npu.command_words.new_pass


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
