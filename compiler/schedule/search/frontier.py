"""Traces the trade-off between SRAM and cycles, and picks the budgets at which it is worth building a schedule."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.stage_memory import least_peak_bytes, stage_memory
from compiler.schedule.problem import Problem
from compiler.schedule.search.chains import Channel, awaited_bytes, chain_of, fastest_chains
from compiler.schedule.search.plans import Plan, Plans, make_plans
from compiler.schedule.stages.candidates import WHOLE
from compiler.support.arithmetic import FloatArray, IntArray, round_up
from compiler.target.hardware import MemoryMode, Region
from compiler.target.ports import dma_cycles

BUDGETS_PER_STEP = 4
LEAST_BUDGETS = 96
SMALLEST_CACHE_BYTES = 1024
LEAST_GAIN = 0.001  # of the cycles: less is not worth a step
DROP = 0.01
WORD_BYTES = 4
_LONG_LOAD_BYTES = float(1 << 20)


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """A chain of plans that covers all passes."""

    plans: Plans
    chain: FloatArray  # [stage, Plan]
    budget_bytes: int  # prefetching may fill the SRAM up to here
    cycles: float


def trace_frontier(problem: Problem) -> list[Candidate]:
    """At most `options.steps` candidates, from the smallest to the fastest."""
    stages, forms, hardware = problem.stages, problem.forms, problem.hardware
    by_policy = [make_plans(problem, stage_memory(stages, forms, policy)) for policy in forms.policies()]
    budgets = _budgets_bytes(problem, by_policy)
    # Where the curve drops, a budget of just the bytes that the faster chain cannot do without finds the very edge.
    edges = [
        int(faster.chain[:, Plan.SRAM_BYTES].max())
        for slower, faster in pairwise(_solve(problem, by_policy, budgets))
        if faster.cycles < slower.cycles * (1 - DROP)
    ]
    candidates = _solve(problem, by_policy, np.unique([*budgets, *edges]))
    sram_bytes = np.array([candidate.budget_bytes for candidate in candidates], dtype=float)
    if hardware.mode is MemoryMode.SRAM_ONLY:
        sram_bytes += [WORD_BYTES * candidate.chain[:, Plan.WORDS].sum() for candidate in candidates]
    kept = where_it_bends(sram_bytes, np.array([candidate.cycles for candidate in candidates]), problem.options.steps)
    return [candidates[index] for index in kept]


def _solve(problem: Problem, by_policy: list[Plans], budgets_bytes: IntArray) -> list[Candidate]:
    """The best chain of any policy under each budget, where it is faster than under the budgets before."""
    channel, costs = _channel(problem), problem.costs
    island = problem.stages.flow.island
    awaited = awaited_bytes(costs.load_bytes.astype(float), costs.least_cycles(), island, budgets_bytes, channel)
    solved = [fastest_chains(plans.table, budgets_bytes, awaited, channel) for plans in by_policy]
    cycles = np.array([cycles for cycles, _ in solved])
    candidates: list[Candidate] = []
    for column, policy in enumerate(cycles.argmin(axis=0).tolist()):
        if not candidates or cycles[policy, column] < candidates[-1].cycles * (1 - LEAST_GAIN):
            plans = by_policy[policy]
            chain = plans.table[chain_of(plans.table, solved[policy][1][:, column])]
            budget = budgets_bytes[column] if chain[:, Plan.LOAD_BYTES].any() else chain[:, Plan.SRAM_BYTES].max()
            candidates.append(Candidate(plans, chain, int(budget), float(cycles[policy, column])))
    return candidates


def where_it_bends(sram_bytes: FloatArray, cycles: FloatArray, count: int) -> list[int]:
    """Both ends, and the points between whose loss would leave the largest area between the staircase and the curve."""
    kept: list[int] = []
    for index in np.lexsort((cycles, sram_bytes)).tolist():
        if not kept or cycles[index] < cycles[kept[-1]]:
            kept.append(index)
    x, y = np.log(np.where(sram_bytes > 0, sram_bytes, SMALLEST_CACHE_BYTES / 2)), np.log(np.maximum(cycles, 1))
    while len(kept) > max(count, 2):
        lost_area = np.diff(x[kept])[1:] * -np.diff(y[kept])[:-1]
        del kept[1 + int(lost_area.argmin())]
    return kept[: max(count, 1)]


def _channel(problem: Problem) -> Channel:
    sizes_bytes = np.array([0.0, _LONG_LOAD_BYTES])
    short, long = dma_cycles(sizes_bytes, Region.CONSTANTS, problem.forms.sram_region, problem.hardware).tolist()
    return Channel((long - short) / _LONG_LOAD_BYTES, short)


def _budgets_bytes(problem: Problem, by_policy: list[Plans]) -> IntArray:
    """Budgets in equal ratios, from the least that fits to room for every weight beside the largest stage."""
    stages = problem.stages
    floor = min(least_peak_bytes(stages, plans.memory.sram_bytes) for plans in by_policy)
    roomy = by_policy[-1].memory.sram_bytes[stages.height == WHOLE].max() + 1.2 * problem.costs.load_bytes.sum()
    lowest = floor or SMALLEST_CACHE_BYTES
    count = max(LEAST_BUDGETS, BUDGETS_PER_STEP * problem.options.steps)
    spread = np.geomspace(lowest, max(roomy, lowest), count)[1:].round().astype(np.int64)
    return np.unique(np.append(round_up(spread, ALIGNMENT_BYTES), (floor, lowest)))
