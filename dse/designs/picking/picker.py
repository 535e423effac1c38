"""The pick for any SRAM size, among the steps of workloads that share a chip. Requirements come before speed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

from dse.designs.picking.picks import Demands, Need, Pick, joint_staircase, passing_staircase, pick_within
from dse.spec.sweep import Headroom, Strategy

# If nothing passes, cuts that would pass with times this much shorter tell more than an uncut model's long wait.
_NEAR_MISS_FACTORS = (0.8, 0.5, 0.2)
_MOST_AUTO_BUDGETS = 64


class Picker:
    """`demands` go from the strictest to the laxest. A pick meets the first of them that the SRAM allows."""

    def __init__(self, needs: Sequence[Sequence[Need]], demands: Sequence[Demands], headroom: Headroom) -> None:
        self._needs = needs
        self._demands = demands
        self._headroom = headroom
        self._has_cuts = any(need.times.head_ms for steps in needs for need in steps)

    @cached_property
    def staircase(self) -> list[Pick]:
        """Without regard to the requirements. No pick is smaller than its first."""
        return joint_staircase(self._needs)

    def pick(self, sram_bytes: int, strategy: Strategy) -> Pick | None:
        """Where the SRAM leaves no pick its headroom, the smallest that passes otherwise is taken."""
        if sram_bytes < self.staircase[0].sram_bytes:
            return None
        if strategy is Strategy.SIZE and not self._has_cuts:
            return self.staircase[0]
        room_bytes = self._headroom.usable_sram_bytes(sram_bytes)
        for staircase in self._passing:
            if pick := pick_within(staircase, room_bytes, strategy):
                return pick
        if self._passing and self._passing[-1][0].sram_bytes <= sram_bytes:
            return self._passing[-1][0]
        picks = (pick_within(staircase, room_bytes, strategy) for staircase in (*self._near_misses, self.staircase))
        return next(filter(None, picks), self.staircase[0])

    def budgets_bytes(self) -> set[int]:
        """The SRAM sizes at which the pick changes. With demands, long staircases keep their ends and a sample."""
        budgets, below_bytes = set(), math.inf
        for staircase in (*self._passing, *self._near_misses, self.staircase):
            sizes = [pick.sram_bytes for pick in staircase if pick.sram_bytes < below_bytes]
            stride = math.ceil(len(sizes) / _MOST_AUTO_BUDGETS) if self._demands and sizes else 1
            budgets |= {self._headroom.needed_sram_bytes(size) for size in (*sizes[::stride], *sizes[-1:])}
            below_bytes = min([below_bytes, *sizes])
        return budgets | {(self._passing or [self.staircase])[-1][0].sram_bytes}

    @cached_property
    def _passing(self) -> list[list[Pick]]:
        return list(self._staircases(self._demands, math.inf))

    @cached_property
    def _near_misses(self) -> list[list[Pick]]:
        if not (self._has_cuts and self._demands):
            return []
        laxest = self._demands[-1]
        relaxed = [Demands(laxest.tasks, factor, (math.inf,) * len(laxest.limits)) for factor in _NEAR_MISS_FACTORS]
        return list(self._staircases(relaxed, self._passing[-1][0].sram_bytes if self._passing else math.inf))

    def _staircases(self, demands: Sequence[Demands], below_bytes: float) -> Iterator[list[Pick]]:
        """Each holds only what is smaller than all picks before it, and none is empty."""
        for each in demands:
            if below_bytes > self.staircase[0].sram_bytes and (
                picks := passing_staircase(self._needs, each, below_bytes)
            ):
                below_bytes = picks[0].sram_bytes
                yield picks
