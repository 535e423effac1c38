"""Traces the trade-off between SRAM and cycles, and picks the budgets at which it is worth building a schedule."""

from __future__ import annotations

import numpy as np

from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.stage_memory import least_peak_bytes
from compiler.schedule.problem import Problem
from compiler.schedule.search.budgets import Point, first_budgets, next_budgets, where_it_bends
from compiler.schedule.search.chains import Chains, Channel, Demand, fastest_chains
from compiler.schedule.search.constant_groups import WORD_BYTES
from compiler.schedule.search.outline import ground_of
from compiler.schedule.search.plans import Plan, Plans, make_plans
from compiler.support.arithmetic import FloatArray, round_up
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import MemoryMode
from compiler.target.ports import dma_cycles, dma_port_cycles

BUDGETS_PER_STEP = 4
LEAST_BUDGETS = 96
_FIRST_SHARE, _LEAST_FIRST = 4, 16  # of the budgets are spread evenly; the rest go where the curve falls
_ROUNDS = 6
_ROUGHLY = 1.02  # the search cannot tell chains apart whose cycles differ less
LEAST_GAIN = 0.004  # of the cycles: less is not worth a step
_LEAST_GAIN_WITHOUT_LOADS = 0.001  # such a staircase has few steps, and they are cheap to build
# What a frugal schedule gives for each external byte that it saves. An outside memory's byte takes the energy of more
# cycles than this, and an MRAM's of fewer; the pick compares the real energies.
TOLL_CYCLES_PER_BYTE = 4.0
# Where SRAM holds the commands, a chain that is hardly faster must not win with far more of them.
_TOLL_CYCLES_PER_WORD = 12.0
_BOLD_WORTH = 0.95
_HEADROOM = 1.2  # over a bold chain's budget; with more, transfers would fill it for next to nothing
_LONG_LOAD_BYTES = float(1 << 20)


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """A chain of plans that covers all passes."""

    problem: Problem  # with the places of its constants
    plans: Plans
    chain: FloatArray  # [stage, Plan]
    budget_bytes: int  # prefetching may fill the SRAM up to here
    cycles: float  # with the tolls, if the search has any
    understudy: Candidate | None = None  # the next smaller one, if that was passed over


def trace_frontier(problem: Problem) -> list[Candidate]:
    """At most `options.steps` candidates, from the smallest to the fastest."""
    candidates = fastest_candidates(problem, max(LEAST_BUDGETS, BUDGETS_PER_STEP * problem.options.steps))
    kept = at_bends(candidates, problem.options.steps)
    passed_over = {index: each for index, each in enumerate(candidates) if index not in kept}
    return [replace(candidates[index], understudy=passed_over.get(index - 1)) for index in kept]


def at_bends(candidates: list[Candidate], count: int) -> list[int]:
    """The places of those that make the best staircase of so many steps."""
    sram_bytes = np.array([candidate.budget_bytes for candidate in candidates], dtype=float)
    if candidates[0].problem.hardware.mode is MemoryMode.SRAM_ONLY:
        sram_bytes += [WORD_BYTES * candidate.chain[:, Plan.WORDS].sum() for candidate in candidates]
    return where_it_bends(sram_bytes, np.array([candidate.cycles for candidate in candidates]), count)


def fastest_candidates(problem: Problem, budget_count: int, policies: list[int] | None = None) -> list[Candidate]:
    """One for each of at most about so many budgets at which the cycles fall. Without `policies`, all are tried."""
    by_policy = make_plans(problem, policies)
    solver = _Solver(problem, by_policy, _channel(problem))
    solver.solve(first_budgets(*_range_bytes(problem, by_policy), max(budget_count // _FIRST_SHARE, _LEAST_FIRST)))
    for _ in range(_ROUNDS if budget_count >= LEAST_BUDGETS else 1):
        solver.solve(next_budgets(solver.points)[: max(budget_count // _ROUNDS, _LEAST_FIRST)])
    return solver.candidates()


def bolder_candidates(fastest: Candidate) -> list[Candidate]:
    """Chains with room to spare, that count on a DMA channel which never rests. One buffers every weight.

    That comes true where the external memory sets the pace, and there the usual caution leaves weights unbuffered.
    """
    problem, plans = fastest.problem, fastest.plans
    if not problem.costs.load_bytes.any():
        return []
    channel = _channel(problem)._replace(usable_time=1.0, awaited_worth=_BOLD_WORTH)
    loaded_before = np.append(0, problem.costs.load_bytes.cumsum())
    first, last = plans.table[:, [Plan.FIRST, Plan.LAST]].astype(np.int64).T
    loads_all = plans.table[:, Plan.LOAD_BYTES] == loaded_before[last + 1] - loaded_before[first]
    budgets_bytes = first_budgets(fastest.budget_bytes, max(_range_bytes(problem, [plans])[1], fastest.budget_bytes), 6)
    found: list[Candidate] = []
    for table in (plans.table, plans.table[loads_all]):
        solver = _Solver(problem, [replace(plans, table=table)], channel)
        solver.solve(budgets_bytes)
        for each in solver.candidates()[-1:]:
            is_new = not any(np.array_equal(each.chain, other.chain) for other in found)
            if is_new and each.cycles < fastest.cycles * _ROUGHLY:
                found.append(replace(each, budget_bytes=round_up(int(each.budget_bytes * _HEADROOM), ALIGNMENT_BYTES)))
    return found


class _Solver:
    """Finds the best chain of any policy under each budget, and remembers it."""

    def __init__(self, problem: Problem, by_policy: list[Plans], channel: Channel) -> None:
        self._problem, self._by_policy, self._channel, costs = problem, by_policy, channel, problem.costs
        self._tables = [_with_tolls(plans.table, problem) for plans in by_policy]
        self._demand = Demand(costs.load_bytes.astype(float), costs.least_cycles(), problem.stages.flow.island)
        self._found: dict[int, tuple[Chains, int]] = {}  # with the budget's place among the chains
        self.points: list[Point] = []  # from the least budget up

    def solve(self, budgets_bytes: list[int]) -> None:
        if budgets_bytes:
            chains = fastest_chains(self._tables, np.array(budgets_bytes), self._demand, self._channel)
            self._found |= {budget: (chains, place) for place, budget in enumerate(budgets_bytes)}
            self.points += map(Point, budgets_bytes, chains.cycles.tolist(), chains.peak_bytes.tolist())
            self.points.sort()

    def candidates(self) -> list[Candidate]:
        """From the least budget up, each that is faster than those before."""
        candidates, least_cycles = [], np.inf
        least_gain = LEAST_GAIN if self._problem.costs.load_bytes.any() else _LEAST_GAIN_WITHOUT_LOADS
        for budget_bytes, cycles, peak_bytes in self.points:
            if cycles < least_cycles * (1 - least_gain):
                (chains, place), least_cycles = self._found[budget_bytes], cycles
                plans = self._by_policy[chains.table[place]]
                chain = plans.table[chains.chain(place)]
                used_bytes = budget_bytes if chain[:, Plan.LOAD_BYTES].any() else peak_bytes
                candidates.append(Candidate(self._problem, plans, chain, used_bytes, cycles))
        return candidates


def without_tolls(candidate: Candidate) -> Candidate:
    if not _has_tolls(candidate.problem):
        return candidate
    tolls = _with_tolls(candidate.chain, candidate.problem) - candidate.chain
    return replace(candidate, cycles=candidate.cycles - float(tolls[:, Plan.CYCLES].sum()))


def _has_tolls(problem: Problem) -> bool:
    return problem.options.frugal or problem.hardware.mode is MemoryMode.SRAM_ONLY


def _with_tolls(plans: FloatArray, problem: Problem) -> FloatArray:
    """A toll lengthens a plan, and frees no time for DMA."""
    if not _has_tolls(problem):
        return plans
    if problem.hardware.mode is MemoryMode.SRAM_ONLY:
        tolls = _TOLL_CYCLES_PER_WORD * plans[:, Plan.WORDS]
    else:
        moved_bytes = plans[:, Plan.LOAD_BYTES] + plans[:, Plan.EXTERNAL_CYCLES] / _channel(problem).cycles_per_byte
        tolls = TOLL_CYCLES_PER_BYTE * moved_bytes
    tolled = plans.copy()
    tolled[:, [Plan.CYCLES, Plan.TAIL_CYCLES, Plan.EXTERNAL_CYCLES]] += tolls[:, None]
    return tolled


def _channel(problem: Problem) -> Channel:
    """Where the constants lie in several memories, their mean by bytes."""
    sizes_bytes, regions = np.array([0.0, _LONG_LOAD_BYTES]), problem.regions.plain
    loaded_bytes = np.array(
        [max(problem.costs.load_bytes[problem.sources.region == each].sum(), 1) for each in regions]
    )
    cycles = [dma_cycles(sizes_bytes, region, problem.forms.sram_region, problem.hardware) for region in regions]
    short, long = (loaded_bytes / loaded_bytes.sum() @ cycles).tolist()
    sram_cycles, _ = dma_port_cycles(_LONG_LOAD_BYTES, regions[0], problem.forms.sram_region, problem.hardware)
    return Channel((long - short) / _LONG_LOAD_BYTES, short, float(sram_cycles) / _LONG_LOAD_BYTES)


def _range_bytes(problem: Problem, by_policy: list[Plans]) -> tuple[int, int]:
    """The least that fits, and room for every weight beside the largest stage."""
    stages, kept_bytes = problem.stages, problem.sources.kept_bytes
    floors_bytes = ground_of(stages, problem.forms).layouts.floors_bytes
    floor = min(
        least_peak_bytes(stages, each.memory.sram_bytes + kept_bytes) if kept_bytes.any() else floors_bytes[each.policy]
        for each in by_policy
    )
    largest_bytes = (by_policy[-1].memory.sram_bytes + kept_bytes)[stages.is_uncut].max()
    return floor, max(floor, round_up(int(largest_bytes + 1.2 * problem.costs.load_bytes.sum()), ALIGNMENT_BYTES))
