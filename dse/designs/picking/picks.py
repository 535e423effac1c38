"""Chooses a step for each workload, together, since they share one SRAM and one NPU."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compiler.support.arithmetic import FloatArray
from dse.designs.picking.pick_search import COST, FIRST_LIMITED, OWN, SHARED, Rules, search_front
from dse.designs.response import HEAD, Times, analysis_of
from dse.designs.tasks import Task, TaskSet
from dse.spec.sweep import Strategy

BALANCED_SLACK_PERCENT = 5
_NO_RULES = TaskSet((Task(math.inf, math.inf),))


class Need(NamedTuple):
    """The SRAM and the time that one step takes."""

    shared_bytes: int  # the largest among the workloads counts
    own_bytes: int  # these add up
    cost: int  # its cycles or its energy, weighted by how often it runs
    held_bytes: int = 0  # of the shared bytes, those that it keeps at its cuts
    times: Times = Times(0.0, 0.0, 0.0)
    limited: tuple[float, ...] = ()  # its part of each figure that the spec limits

    @property
    def sram_bytes(self) -> int:
        return self.shared_bytes + self.own_bytes


class Pick(NamedTuple):
    sram_bytes: int
    cost: int
    steps: tuple[int, ...]  # an index for each workload


class Demands(NamedTuple):
    """What a pick must meet to pass."""

    tasks: TaskSet
    time_factor: float  # the deadlines must hold with every time this many times as long
    limits: tuple[float, ...] = ()  # on the sums of `Need.limited`


def joint_staircase(workloads: Sequence[Sequence[Need]]) -> list[Pick]:
    """Every choice of uncut steps that no other beats on both SRAM and cost, smallest first."""
    if len(workloads) == 1:  # so that `compile` has no further machine code to load
        uncut = (
            Pick(need.sram_bytes, need.cost, (at,)) for at, need in enumerate(workloads[0]) if not need.times.head_ms
        )
        kept: list[Pick] = []
        for pick in sorted(uncut):
            if not kept or pick.cost < kept[-1].cost:
                kept.append(pick)
        return kept
    table = _table(workloads)
    figures = np.zeros((*table.shape[:2], FIRST_LIMITED))
    figures[..., [OWN, COST]] = table[..., [OWN, COST]]
    figures[..., SHARED] = np.where(table[..., HEAD] > 0, np.inf, table[..., SHARED])
    rules = Rules(False, analysis_of(_NO_RULES), np.zeros(0), np.zeros((0, 2), np.int64), math.inf)
    return _picks(workloads, figures, rules)


def passing_staircase(
    workloads: Sequence[Sequence[Need]], demands: Demands, below_bytes: float = math.inf
) -> list[Pick]:
    """The same, of all choices that meet the demands. With many steps and workloads, some may be missed."""
    figures = _table(workloads)
    figures[..., : HEAD + 1] *= demands.time_factor
    interruptions = demands.tasks.interruptions
    pairs = [(task, other) for task, other in interruptions if any(need.held_bytes for need in workloads[task])]
    analysis, limits = analysis_of(demands.tasks).with_new_room(), np.array(demands.limits, np.float64)
    rules = Rules(True, analysis, limits, np.array(pairs, np.int64).reshape(-1, 2), float(below_bytes))
    return _picks(workloads, figures, rules)


def _table(workloads: Sequence[Sequence[Need]]) -> FloatArray:
    table = np.zeros((len(workloads), max(map(len, workloads)), FIRST_LIMITED + len(workloads[0][0].limited)))
    for rows, needs in zip(table, workloads, strict=True):
        rows[: len(needs)] = [
            (*each.times, each.shared_bytes, each.own_bytes, each.held_bytes, each.cost, *each.limited)
            for each in needs
        ]
    return table


def _picks(workloads: Sequence[Sequence[Need]], figures: FloatArray, rules: Rules) -> list[Pick]:
    front, steps = search_front(figures, np.array([len(needs) for needs in workloads]), rules)
    return [
        Pick(int(size), int(cost), tuple(own)) for (size, cost), own in zip(front.tolist(), steps.tolist(), strict=True)
    ]


def pick_within(staircase: Sequence[Pick], budget_bytes: int, strategy: Strategy) -> Pick | None:
    fitting = bisect_right(staircase, budget_bytes, key=lambda pick: pick.sram_bytes)
    if not fitting:
        return None
    fastest = staircase[fitting - 1]
    if strategy is Strategy.BALANCED:
        allowed = (100 + BALANCED_SLACK_PERCENT) * fastest.cost
        return staircase[bisect_left(staircase, -allowed, key=lambda pick: -100 * pick.cost)]
    return staircase[0] if strategy is Strategy.SIZE else fastest


def shortfall(needed_bytes: int, available_bytes: int) -> str:
    return f"needs {needed_bytes} bytes of SRAM and has {available_bytes}: {needed_bytes - available_bytes} too few"
