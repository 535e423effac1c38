"""Chooses the constants that stay in SRAM: for good, or from one time step of an RNN to the next.

Each choice is a problem of its own, in which those passes load nothing. The frontiers of all are merged into one.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from compiler.schedule.memory.banks import Sources, with_resident_commands
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE
from compiler.schedule.search.budgets import where_it_bends
from compiler.schedule.search.constant_groups import WORD_BYTES, ConstantGroups, best_within
from compiler.schedule.search.frontier import Candidate, at_bends, fastest_candidates, trace_frontier
from compiler.schedule.search.plans import Plan
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray
from compiler.support.quick_classes import replace
from compiler.target.ports import dma_cycles

_RESIDENT_SHARES = (np.arange(1, 65) / 64).tolist()  # of all constants and commands
_RESIDENT_GAIN = 0.02  # of the cycles, from one choice to the next
_FEWEST_CHOICES, _MOST_CHOICES = 6, 16
_KEPT_SHARES = (1 / 8, 1 / 4, 3 / 8, 1 / 2, 5 / 8, 3 / 4, 7 / 8, 1.0)  # of the most that could be held at once
_BUDGETS = 16  # for each choice
_LEAST_KEPT_GAIN = 0.01  # of the cycles
_EXPOSED_LOAD = 0.5  # of the one load of kept weights; the rest hides behind earlier work
_NEARLY_FASTEST = 1.15


def plain_candidates(problem: Problem, groups: ConstantGroups) -> list[Candidate]:
    """Those that need nothing of the firmware, from the smallest to the fastest."""
    candidates = trace_frontier(problem)
    kept = list(_kept_candidates(problem, groups, candidates))
    if not kept:
        return candidates
    candidates += kept
    return [candidates[index] for index in at_bends(candidates, problem.options.steps)]


def resident_candidates(problem: Problem, groups: ConstantGroups, plain: list[Candidate]) -> list[Candidate]:
    """Those that beat every plain one of their size. The last has all constants and commands in SRAM."""
    candidates, totals_bytes, found = [], [], plain
    for chosen in _resident_choices(groups, plain[-1].cycles):
        policies = None if chosen.all() else _fast_policies(plain)
        found = fastest_candidates(_with_resident(problem, groups, chosen), _BUDGETS, policies)
        for each in found:
            command_bytes = WORD_BYTES * each.chain[:, Plan.WORDS].sum() * chosen[-1]
            total_bytes = each.budget_bytes + groups.size_bytes[chosen[:-1]].sum() + command_bytes
            if not any(other.budget_bytes <= total_bytes and other.cycles <= each.cycles for other in plain):
                candidates.append(each)
                totals_bytes.append(total_bytes)
    cycles = np.array([each.cycles for each in candidates])
    spread = (candidates[index] for index in _evenly_spread(np.array(totals_bytes), cycles, problem.options.steps))
    return [*(each for each in spread if each is not found[-1]), found[-1]]


def _resident_choices(groups: ConstantGroups, plain_cycles: float) -> list[BoolArray]:
    """Each costs a search, so there are more where there is more to gain. The commands are one more group, the last."""
    saved = np.append(groups.saved_cycles, groups.command_saved_cycles)
    *some, everything = best_within(saved, np.append(groups.size_bytes, groups.command_bytes), _RESIDENT_SHARES)
    least_gain = np.clip(_RESIDENT_GAIN * plain_cycles, saved.sum() / _MOST_CHOICES, saved.sum() / _FEWEST_CHOICES)
    choices, reached = [], -np.inf
    for chosen in some:
        if chosen.any() and saved[chosen].sum() > reached + least_gain:
            choices.append(chosen)
            reached = saved[chosen].sum()
    return [*choices, everything]


def _evenly_spread(sram_bytes: FloatArray, cycles: FloatArray, count: int) -> list[int]:
    """Resident bytes buy cycles at a steady price, so the area that matters is on linear scales."""
    kept = where_it_bends(sram_bytes, cycles, len(cycles))
    while len(kept) > max(count, 2):
        del kept[1 + int((np.diff(sram_bytes[kept])[1:] * -np.diff(cycles[kept])[:-1]).argmin())]
    return kept


def _fast_policies(plain: list[Candidate]) -> list[int]:
    """Constants are worth their bytes only once the feature maps have most of theirs."""
    return sorted({each.plans.policy for each in plain if each.cycles <= _NEARLY_FASTEST * plain[-1].cycles})


def _with_resident(problem: Problem, groups: ConstantGroups, chosen: BoolArray) -> Problem:
    """Tables go with the commands."""
    is_resident, region = groups.passes_of(chosen[:-1]), problem.regions.resident[0]
    sources = replace(
        problem.sources, is_resident=is_resident, region=np.where(is_resident, region, problem.sources.region)
    )
    if chosen[-1]:
        sources = replace(sources, table_region=region)
        problem = replace(problem, hardware=with_resident_commands(problem.hardware))
    return _with_sources(problem, sources)


def _with_sources(problem: Problem, sources: Sources) -> Problem:
    costs = replace(problem.costs, load_bytes=problem.costs.load_bytes * ~sources.in_sram)
    return replace(problem, sources=sources, costs=costs)


def _kept_candidates(problem: Problem, groups: ConstantGroups, plain: list[Candidate]) -> Iterator[Candidate]:
    """A buffer cannot outlive its island, since the runtime may put a CPU kernel's scratch over it."""
    stages, sources, load_bytes = problem.stages, problem.sources, problem.costs.load_bytes
    users: dict[tuple[int, int], list[int]] = {}
    for index in np.flatnonzero((groups.of_pass != NONE) & (load_bytes > 0)).tolist():
        users.setdefault((groups.of_pass[index], stages.flow.island[index]), []).append(index)
    runs = [passes for passes in users.values() if len(passes) > 1]
    if not runs:
        return
    first, last = np.array([(passes[0], passes[-1]) for passes in runs]).T
    size_bytes, group = load_bytes[first], groups.of_pass[first]
    uses = np.bincount(groups.of_pass[groups.of_pass != NONE])[group]
    saved_cycles = groups.saved_cycles[group] / uses * [len(passes) - 1 for passes in runs]
    if saved_cycles.sum() < _LEAST_KEPT_GAIN * plain[-1].cycles:
        return
    load_cycles = [
        dma_cycles(float(size), int(region), problem.forms.sram_region, problem.hardware)
        for size, region in zip(size_bytes, sources.region[first], strict=True)
    ]
    for chosen in _kept_choices(first, last, size_bytes, np.argsort(-saved_cycles / size_bytes, kind="stable")):
        is_kept = np.zeros(len(load_bytes), dtype=bool)
        is_kept[[index for run in np.flatnonzero(chosen) for index in runs[run]]] = True
        started, ended = (np.bincount(ends, size_bytes * chosen, len(is_kept) + 1) for ends in (first, last + 1))
        kept_bytes = (started.cumsum()[stages.last] - ended.cumsum()[stages.first]).astype(np.int64)
        kept = _with_sources(problem, replace(sources, is_kept=is_kept, kept_bytes=kept_bytes))
        for each in fastest_candidates(kept, _BUDGETS, _fast_policies(plain)):
            yield replace(each, cycles=each.cycles + _EXPOSED_LOAD * float(np.dot(load_cycles, chosen)))


def _kept_choices(first: IntArray, last: IntArray, size_bytes: IntArray, ranking: IntArray) -> list[BoolArray]:
    """For each of several limits on the bytes held at once, the best runs of passes that stay within it."""

    def within(limit_bytes: float) -> tuple[BoolArray, int]:
        chosen, held_bytes = np.zeros(len(first), dtype=bool), np.zeros(last.max() + 1, dtype=np.int64)
        for run in ranking.tolist():
            span = held_bytes[first[run] : last[run] + 1]
            if span.max() + size_bytes[run] <= limit_bytes:
                span += size_bytes[run]
                chosen[run] = True
        return chosen, int(held_bytes.max())

    most_bytes = within(np.inf)[1]
    choices = (within(share * most_bytes)[0] for share in _KEPT_SHARES)
    return list({each.tobytes(): each for each in choices if each.any()}.values())
