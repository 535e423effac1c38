"""Chooses a step for each workload, together, since they share one SRAM."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dse.spec.sweep import Strategy

BALANCED_SLACK_PERCENT = 5


class Need(NamedTuple):
    """The SRAM and the cycles that one step takes."""

    shared_bytes: int  # the largest among the workloads counts
    own_bytes: int  # these add up
    cycles: int

    @property
    def sram_bytes(self) -> int:
        return self.shared_bytes + self.own_bytes


class Pick(NamedTuple):
    sram_bytes: int
    cycles: int  # of one inference of each workload
    steps: tuple[int, ...]  # an index for each workload


def joint_staircase(workloads: Sequence[Sequence[Need]]) -> list[Pick]:
    """Every choice that no other beats on both SRAM and total cycles, smallest first.

    Once the shared size is fixed, the rest is a knapsack over the workloads' own bytes, solved exactly by merging
    one workload at a time.
    """
    least_shared = max(min(need.shared_bytes for need in needs) for needs in workloads)
    picks: list[Pick] = []
    for shared in {need.shared_bytes for needs in workloads for need in needs if need.shared_bytes >= least_shared}:
        merged = [Pick(shared, 0, ())]
        for needs in workloads:
            options = _unbeaten(
                Pick(need.own_bytes, need.cycles, (index,))
                for index, need in enumerate(needs)
                if need.shared_bytes <= shared
            )
            merged = _unbeaten(
                Pick(size + more_size, cycles + more_cycles, steps + step)
                for size, cycles, steps in merged
                for more_size, more_cycles, step in options
            )
        picks += merged
    return _unbeaten(picks)


def _unbeaten(picks: Iterable[Pick]) -> list[Pick]:
    kept: list[Pick] = []
    for pick in sorted(picks):
        if not kept or pick.cycles < kept[-1].cycles:
            kept.append(pick)
    return kept


def pick_within(staircase: Sequence[Pick], budget_bytes: int, strategy: Strategy) -> Pick | None:
    fitting = bisect_right(staircase, budget_bytes, key=lambda pick: pick.sram_bytes)
    if not fitting:
        return None
    fastest = staircase[fitting - 1]
    if strategy is Strategy.BALANCED:
        return next(pick for pick in staircase if 100 * pick.cycles <= (100 + BALANCED_SLACK_PERCENT) * fastest.cycles)
    return staircase[0] if strategy is Strategy.SIZE else fastest


def shortfall(needed_bytes: int, available_bytes: int) -> str:
    return f"needs {needed_bytes} bytes of SRAM and has {available_bytes}: {needed_bytes - available_bytes} too few"
