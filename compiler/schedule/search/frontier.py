"""Traces the trade-off between SRAM and cycles, and picks the budgets at which it is worth building a schedule."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.stage_memory import least_peak_bytes, stage_memory
from compiler.schedule.problem import Problem
from compiler.schedule.search.chains import Channel, awaited_bytes, chain_of, fastest_chains
from compiler.schedule.search.constant_groups import WORD_BYTES
from compiler.schedule.search.plans import Plan, Plans, make_plans
from compiler.support.arithmetic import FloatArray, IntArray, round_up
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import MemoryMode
from compiler.target.ports import dma_cycles

BUDGETS_PER_STEP = 4
LEAST_BUDGETS = 96
SMALLEST_CACHE_BYTES = 1024
_VECTOR_CACHE_BYTES = 256  # one budget below that, for the small vectors at a network's end
LEAST_GAIN = 0.001  # of the cycles: less is not worth a step
DROP = 0.01
# What a frugal schedule gives for each external byte that it saves. An outside memory's byte takes the energy of more
# cycles than this, and an MRAM's of fewer; the pick compares the real energies.
TOLL_CYCLES_PER_BYTE = 4.0
_BOLD_WORTH = 0.95
_LONG_LOAD_BYTES = float(1 << 20)


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """A chain of plans that covers all passes."""

    problem: Problem  # with the places of its constants
    plans: Plans
    chain: FloatArray  # [stage, Plan]
    budget_bytes: int  # prefetching may fill the SRAM up to here
    cycles: float  # with the tolls, in a frugal search
    understudy: Candidate | None = None  # the next smaller one, if that was passed over


def trace_frontier(problem: Problem) -> list[Candidate]:
    """At most `options.steps` candidates, from the smallest to the fastest."""
    candidates = fastest_candidates(problem, max(LEAST_BUDGETS, BUDGETS_PER_STEP * problem.options.steps))
    sram_bytes = np.array([candidate.budget_bytes for candidate in candidates], dtype=float)
    if problem.hardware.mode is MemoryMode.SRAM_ONLY:
        sram_bytes += [WORD_BYTES * candidate.chain[:, Plan.WORDS].sum() for candidate in candidates]
    kept = where_it_bends(sram_bytes, np.array([candidate.cycles for candidate in candidates]), problem.options.steps)
    passed_over = {index: each for index, each in enumerate(candidates) if index not in kept}
    return [replace(candidates[index], understudy=passed_over.get(index - 1)) for index in kept]


def fastest_candidates(problem: Problem, budget_count: int, policies: list[IntArray] | None = None) -> list[Candidate]:
    """One for each of about so many budgets at which the cycles fall. Without `policies`, all are tried."""
    stages, forms = problem.stages, problem.forms
    by_policy = [make_plans(problem, stage_memory(stages, forms, policy)) for policy in policies or forms.policies()]
    budgets, solver = (
        _budgets_bytes(problem, by_policy, budget_count),
        _Solver(problem, by_policy, _channel(problem)),
    )
    # Where the curve drops, a budget of just the bytes that the faster chain cannot do without finds the very edge.
    edges = [
        int(faster.chain[:, Plan.SRAM_BYTES].max())
        for slower, faster in pairwise(solver.solve(budgets))
        if faster.cycles < slower.cycles * (1 - DROP)
    ]
    found = solver.solve(budgets + edges)
    under = [edge - ALIGNMENT_BYTES for edge in edges if edge - ALIGNMENT_BYTES > budgets[0]]
    if budget_count < LEAST_BUDGETS or len(found) >= problem.options.steps or not under:
        return found
    # With steps to spare, look for a smaller edge that a larger one hid between two budgets.
    edges += [int(each.chain[:, Plan.SRAM_BYTES].max()) for each in solver.solve(under)]
    return solver.solve(budgets + edges)


def bolder_candidates(fastest: Candidate) -> list[Candidate]:
    """Chains that count on a DMA channel which never rests: one in the same budget, and one that buffers every weight.

    That comes true where the external memory sets the pace, and there the usual caution leaves weights unbuffered.
    """
    problem, plans = fastest.problem, fastest.plans
    if not problem.costs.load_bytes.any():
        return []
    channel = _channel(problem)._replace(usable_time=1.0, awaited_worth=_BOLD_WORTH)
    loaded_before = np.append(0, problem.costs.load_bytes.cumsum())
    first, last = plans.table[:, [Plan.FIRST, Plan.LAST]].astype(np.int64).T
    loads_all = plans.table[:, Plan.LOAD_BYTES] == loaded_before[last + 1] - loaded_before[first]
    found = _Solver(problem, [plans], channel).solve([fastest.budget_bytes])
    roomy_bytes = _budgets_bytes(problem, [plans], 2)[-1:]
    found += _Solver(problem, [replace(plans, table=plans.table[loads_all])], channel).solve(roomy_bytes)
    return [each for each in found if each.cycles < fastest.cycles * (1 - DROP)]


class _Solver:
    """Finds the best chain of any policy under each budget, and remembers it."""

    def __init__(self, problem: Problem, by_policy: list[Plans], channel: Channel) -> None:
        self._problem, self._by_policy, self._channel = problem, by_policy, channel
        self._tables = [_with_tolls(plans.table, problem) for plans in by_policy]
        self._least_cycles = problem.costs.least_cycles()
        self._best: dict[int, tuple[float, Plans, IntArray]] = {}  # with the plan that ends at each pass
        self._candidates: dict[int, Candidate] = {}

    def solve(self, budgets_bytes: list[int]) -> list[Candidate]:
        """From the least budget up, each that is faster than those before."""
        if new := sorted({*budgets_bytes} - self._best.keys()):
            self._search(np.array(new))
        candidates: list[Candidate] = []
        for budget in sorted(budgets_bytes):
            if not candidates or self._best[budget][0] < candidates[-1].cycles * (1 - LEAST_GAIN):
                candidates.append(self._candidate(budget))
        return candidates

    def _search(self, budgets_bytes: IntArray) -> None:
        load_bytes, island = self._problem.costs.load_bytes.astype(float), self._problem.stages.flow.island
        awaited = awaited_bytes(load_bytes, self._least_cycles, island, budgets_bytes, self._channel)
        solved = [fastest_chains(table, budgets_bytes, awaited, self._channel) for table in self._tables]
        cycles = np.array([cycles for cycles, _ in solved])
        rows = zip(budgets_bytes.tolist(), cycles.min(axis=0).tolist(), cycles.argmin(axis=0).tolist(), strict=True)
        for column, (budget, least, policy) in enumerate(rows):
            self._best[budget] = least, self._by_policy[policy], solved[policy][1][:, column]

    def _candidate(self, budget_bytes: int) -> Candidate:
        if budget_bytes not in self._candidates:
            cycles, plans, chosen = self._best[budget_bytes]
            chain = plans.table[chain_of(plans.table, chosen)]
            used_bytes = budget_bytes if chain[:, Plan.LOAD_BYTES].any() else int(chain[:, Plan.SRAM_BYTES].max())
            self._candidates[budget_bytes] = Candidate(self._problem, plans, chain, used_bytes, cycles)
        return self._candidates[budget_bytes]


def without_tolls(candidate: Candidate) -> Candidate:
    if not candidate.problem.options.frugal:
        return candidate
    tolls = _with_tolls(candidate.chain, candidate.problem) - candidate.chain
    return replace(candidate, cycles=candidate.cycles - float(tolls[:, Plan.CYCLES].sum()))


def _with_tolls(plans: FloatArray, problem: Problem) -> FloatArray:
    """A toll lengthens a plan, and frees no time for DMA."""
    if not problem.options.frugal:
        return plans
    moved_bytes = plans[:, Plan.LOAD_BYTES] + plans[:, Plan.EXTERNAL_CYCLES] / _channel(problem).cycles_per_byte
    tolled = plans.copy()
    tolled[:, [Plan.CYCLES, Plan.TAIL_CYCLES, Plan.EXTERNAL_CYCLES]] += TOLL_CYCLES_PER_BYTE * moved_bytes[:, None]
    return tolled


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
    """Where the constants lie in several memories, their mean by bytes."""
    sizes_bytes, regions = np.array([0.0, _LONG_LOAD_BYTES]), problem.regions.plain
    loaded_bytes = np.array(
        [max(problem.costs.load_bytes[problem.sources.region == each].sum(), 1) for each in regions]
    )
    cycles = [dma_cycles(sizes_bytes, region, problem.forms.sram_region, problem.hardware) for region in regions]
    short, long = (loaded_bytes / loaded_bytes.sum() @ cycles).tolist()
    return Channel((long - short) / _LONG_LOAD_BYTES, short)


def _budgets_bytes(problem: Problem, by_policy: list[Plans], count: int) -> list[int]:
    """Budgets in equal ratios, from the least that fits to room for every weight beside the largest stage."""
    stages, needs_bytes = problem.stages, [plans.memory.sram_bytes + problem.sources.kept_bytes for plans in by_policy]
    floor = min(least_peak_bytes(stages, each) for each in needs_bytes)
    roomy = needs_bytes[-1][stages.is_uncut].max() + 1.2 * problem.costs.load_bytes.sum()
    lowest = floor or SMALLEST_CACHE_BYTES
    spread = np.geomspace(lowest, max(roomy, lowest), count)[1:].round().astype(np.int64)
    return sorted({*round_up(spread, ALIGNMENT_BYTES).tolist(), floor, floor or _VECTOR_CACHE_BYTES, lowest})
