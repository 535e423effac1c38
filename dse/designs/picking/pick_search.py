"""The search behind a joint staircase, as machine code.

It takes each size of the shared arena in turn. The rest is then a knapsack over the workloads' own bytes, which merging
one workload at a time solves exactly. With requirements, those answers are tried first. They also bound a depth-first
search for the picks that pass where the cheapest do not.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from compiler.support.arithmetic import BoolArray, FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner
from dse.designs.response import HEAD, Analysis, meets_deadlines

# A step's figures are its times, these, and any that `Rules.limits` limit. Less is better in each.
SHARED, OWN, HELD, COST, FIRST_LIMITED = range(HEAD + 1, HEAD + 6)
_SIZE, _COST, _ROW = range(3)  # the columns of a front
_FIRST_ROOM = 1024
_MOST_WORK = 8_000_000  # nodes times the square of the workloads; it ends a search after about half a second


class Rules(NamedTuple):
    is_checked: bool  # if not, every pick passes
    analysis: Analysis
    limits: FloatArray  # on the sum of each column from FIRST_LIMITED on
    interruptions: IntArray  # [pair, interrupted | interrupter], as `TaskSet.interruptions`
    below_bytes: float  # only smaller picks are wanted


class _Steps(NamedTuple):
    figures: FloatArray  # [workload, step, column]
    order: IntArray  # [workload, place]: its steps by their own bytes, and then by cost
    counts: IntArray
    beaten_from: FloatArray  # [workload, step]: the size of shared arena from which another step is as good


class _Options(NamedTuple):
    """The steps that are worth trying with one size of the shared arena."""

    steps: IntArray  # [workload, place], in the order of `_Steps.order`
    counts: IntArray
    least: FloatArray  # [workload, place, column]: the best figures up to each place
    fronts: FloatArray  # [workload, entry, own bytes | cost | step]: for it and all later workloads together
    front_sizes: IntArray


class _Found(NamedTuple):
    front: FloatArray  # [entry, SRAM bytes | cost | row of `picks`]
    picks: IntArray  # [row, workload]
    sizes: IntArray  # of those two


class _Trial(NamedTuple):
    steps: IntArray
    figures: FloatArray  # [workload, column]; the best that is still possible, for a workload without a step
    offsets: FloatArray
    cursors: IntArray  # of the search, for each workload
    entries: IntArray  # of a merge, for each option


def search_front(figures: FloatArray, counts: IntArray, rules: Rules) -> tuple[FloatArray, IntArray]:
    """The SRAM and the cost of each unbeaten pick that passes, and its steps. A workload has `counts` steps."""
    workloads, most, columns = figures.shape
    is_step: BoolArray = np.arange(most) < counts[:, None]
    order = np.lexsort((figures[..., COST], figures[..., OWN], ~is_step))
    sizes_bytes, room = np.array(sorted({*figures[..., SHARED][is_step].tolist()}), figures.dtype), _FIRST_ROOM
    while True:
        steps = _Steps(figures, order, counts, np.zeros((workloads, most)))
        fronts, front_sizes = np.empty((workloads + 1, room, 3)), np.zeros(workloads + 1, np.int64)
        options = _Options(np.empty_like(order), np.empty_like(counts), np.empty_like(figures), fronts, front_sizes)
        found = _Found(np.empty((16 * room, 3)), np.empty((16 * room, workloads), np.int64), np.zeros(2, np.int64))
        trial = _Trial(
            np.zeros_like(counts),
            np.empty((workloads, columns)),
            np.empty(workloads),
            np.empty_like(counts),
            np.empty(most, np.int64),
        )
        if _search(steps, sizes_bytes, rules, options, found, trial, _MOST_WORK // workloads**2):
            front = found.front[: found.sizes[0]]
            return front[:, :_ROW], found.picks[front[:, _ROW].astype(np.int64)]
        room *= 8


@jit_entry
def _search(
    steps: _Steps, sizes_bytes: FloatArray, rules: Rules, options: _Options, found: _Found, trial: _Trial, nodes: int
) -> int:
    """Gives 0 if it ran out of room. Each size gets its share of the nodes that are left."""
    _mark_beaten(steps, rules, trial)
    for index in range(len(sizes_bytes)):
        shared_bytes = sizes_bytes[index]
        if shared_bytes >= rules.below_bytes or not _list_options(steps, shared_bytes, options):
            continue
        if not _merge(steps, options, trial):
            return 0
        if not _is_promising(steps, shared_bytes, rules, options, found, trial, 0):
            continue
        for entry in range(options.front_sizes[0]):
            _take_steps(steps, options, entry, trial)
            _offer(steps, rules, found, trial)
        if rules.is_checked and _is_promising(steps, shared_bytes, rules, options, found, trial, 0):
            share = nodes // min(len(sizes_bytes) - index, 8)
            nodes -= _explore(steps, shared_bytes, rules, options, found, trial, share)
        if found.sizes[1] == len(found.picks):
            return 0
    return 1


@jit_inner
def _mark_beaten(steps: _Steps, rules: Rules, trial: _Trial) -> None:
    """A step is never worth trying if it fails beside the best of every other workload."""
    figures = steps.figures
    for workload in range(len(steps.counts)):
        _set_best(steps, workload, trial)
    for workload in range(len(steps.counts)):
        interrupts = False  # then its arena lies on another's, and its size always counts
        for pair in range(len(rules.interruptions)):
            interrupts |= rules.interruptions[pair, 1] == workload
        for step in range(steps.counts[workload]):
            _copy(figures[workload, step], trial.figures[workload])
            if not _passes(rules, trial):
                continue
            steps.beaten_from[workload, step] = math.inf
            for other in range(steps.counts[workload]):
                as_good, better = other != step, other < step
                for column in range(figures.shape[2]):
                    if as_good and (column != SHARED or interrupts):
                        as_good = figures[workload, other, column] <= figures[workload, step, column]
                        better |= figures[workload, other, column] < figures[workload, step, column]
                if as_good and better:
                    size_bytes = figures[workload, other, SHARED]
                    steps.beaten_from[workload, step] = min(steps.beaten_from[workload, step], size_bytes)
        _set_best(steps, workload, trial)


@jit_inner
def _set_best(steps: _Steps, workload: int, trial: _Trial) -> None:
    _copy(steps.figures[workload, 0], trial.figures[workload])
    for step in range(steps.counts[workload]):
        _lower(steps.figures[workload, step], trial.figures[workload])


@jit_inner
def _list_options(steps: _Steps, shared_bytes: float, options: _Options) -> bool:
    """Only picks that fill the arena are new. If one workload alone can, it must."""
    fillers, filler = 0, 0
    for workload in range(len(steps.counts)):
        for step in range(steps.counts[workload]):
            if steps.figures[workload, step, SHARED] == shared_bytes < steps.beaten_from[workload, step]:
                fillers, filler = fillers + 1, workload
                break
    for workload in range(len(steps.counts)):
        count, least_bytes = 0, shared_bytes if fillers == 1 and workload == filler else 0.0
        for step in steps.order[workload, : steps.counts[workload]]:
            if least_bytes <= steps.figures[workload, step, SHARED] <= shared_bytes < steps.beaten_from[workload, step]:
                options.steps[workload, count] = step
                _copy(steps.figures[workload, step], options.least[workload, count])
                _lower(options.least[workload, max(count - 1, 0)], options.least[workload, count])
                count += 1
        options.counts[workload] = count
        if not count or not fillers:
            return False
    return True


@jit_inner
def _merge(steps: _Steps, options: _Options, trial: _Trial) -> bool:
    """Fills the fronts, from the last workload on. Of equal picks the lowest steps win. False if there is no room."""
    fronts, last = options.fronts, len(steps.counts)
    fronts[last, 0, _SIZE], fronts[last, 0, _COST], options.front_sizes[last] = 0.0, 0.0, 1
    for back in range(last):
        workload = last - 1 - back
        later, later_size, size, cost_to_beat = fronts[workload + 1], options.front_sizes[workload + 1], 0, math.inf
        for place in range(options.counts[workload]):
            trial.entries[place] = 0
        while True:
            best = (math.inf, math.inf, 0.0)
            for place in range(options.counts[workload]):
                step, entry = options.steps[workload, place], trial.entries[place]
                own_bytes, cost = steps.figures[workload, step, OWN], steps.figures[workload, step, COST]
                while entry < later_size and cost + later[entry, _COST] >= cost_to_beat:
                    entry += 1
                trial.entries[place] = entry
                if entry < later_size:
                    candidate = (own_bytes + later[entry, _SIZE], cost + later[entry, _COST], float(step))
                    best = candidate if candidate < best else best
            if best[_SIZE] == math.inf:
                break
            if size == fronts.shape[1]:
                return False
            fronts[workload, size, _SIZE], fronts[workload, size, _COST], fronts[workload, size, _ROW] = best
            size, cost_to_beat = size + 1, best[_COST]
        options.front_sizes[workload] = size
    return True


@jit_inner
def _take_steps(steps: _Steps, options: _Options, entry: int, trial: _Trial) -> None:
    """The pick behind an entry of the first front."""
    own_bytes = options.fronts[0, entry, _SIZE]
    for workload in range(len(steps.counts)):
        front = options.fronts[workload]
        trial.steps[workload] = front[_count_within(front, options.front_sizes[workload], own_bytes) - 1, _ROW]
        own_bytes -= steps.figures[workload, trial.steps[workload], OWN]


@jit_inner
def _explore(
    steps: _Steps, shared_bytes: float, rules: Rules, options: _Options, found: _Found, trial: _Trial, most_nodes: int
) -> int:
    """Gives the number of nodes that it visited."""
    depth = nodes = trial.cursors[0] = 0
    while depth >= 0 and nodes < most_nodes:
        if trial.cursors[depth] == options.counts[depth]:
            depth -= 1
            continue
        trial.steps[depth] = options.steps[depth, trial.cursors[depth]]
        trial.cursors[depth] += 1
        nodes += 1
        if depth == len(steps.counts) - 1:
            _offer(steps, rules, found, trial)
        elif _is_promising(steps, shared_bytes, rules, options, found, trial, depth + 1):
            depth += 1
            trial.cursors[depth] = 0
    return nodes


@jit_inner
def _is_promising(
    steps: _Steps, shared_bytes: float, rules: Rules, options: _Options, found: _Found, trial: _Trial, chosen: int
) -> bool:
    """Whether the steps of the first `chosen` workloads could be part of a pick that passes, and is not yet beaten."""
    for workload in range(chosen, len(steps.counts)):
        _copy(options.least[workload, options.counts[workload] - 1], trial.figures[workload])
    size_bytes, cost = _measure(steps, shared_bytes, rules, trial, chosen)
    rest, spare_bytes = options.fronts[chosen], -1.0
    for back in range(options.front_sizes[chosen]):
        entry = options.front_sizes[chosen] - 1 - back
        limit_bytes = _first_as_cheap(found, cost + rest[entry, _COST], rules.below_bytes)
        if size_bytes + rest[entry, _SIZE] < limit_bytes:
            spare_bytes = limit_bytes - 1 - size_bytes - rest[0, _SIZE]
            break
    if spare_bytes < 0:
        return False
    for workload in range(chosen, len(steps.counts)):
        place, most_bytes = options.counts[workload] - 1, options.least[workload, 0, OWN] + spare_bytes
        while steps.figures[workload, options.steps[workload, place], OWN] > most_bytes:
            place -= 1
        _copy(options.least[workload, place], trial.figures[workload])
    return _passes(rules, trial)


@jit_inner
def _offer(steps: _Steps, rules: Rules, found: _Found, trial: _Trial) -> None:
    """Enters the trial's pick, if it passes and nothing beats it, in place of those that it beats."""
    size_bytes, cost = _measure(steps, 0.0, rules, trial, len(steps.counts))
    front, size, row = found.front, found.sizes[0], found.sizes[1]
    if size_bytes >= _first_as_cheap(found, cost, rules.below_bytes) or row == len(found.picks):
        return
    if not _passes(rules, trial):
        return
    first = end = _count_within(front, size, size_bytes - 1)
    while end < size and front[end, _COST] >= cost:
        end += 1
    shift = first + 1 - end
    for count in range(size - end if shift else 0):
        entry = size - 1 - count if shift > 0 else end + count
        for column in range(3):
            front[entry + shift, column] = front[entry, column]
    front[first, _SIZE], front[first, _COST], front[first, _ROW] = size_bytes, cost, row
    for workload in range(len(steps.counts)):
        found.picks[row, workload] = trial.steps[workload]
    found.sizes[0], found.sizes[1] = size + shift, row + 1


@jit_inner
def _measure(steps: _Steps, shared_bytes: float, rules: Rules, trial: _Trial, chosen: int) -> tuple[float, float]:
    """The arena with the own bytes of the first `chosen` workloads, and their cost. It fills in their figures."""
    figures, offsets, own_bytes, cost = trial.figures, trial.offsets, 0.0, 0.0
    for workload in range(chosen):
        _copy(steps.figures[workload, trial.steps[workload]], figures[workload])
        own_bytes, cost = own_bytes + figures[workload, OWN], cost + figures[workload, COST]
    for workload in range(len(offsets)):
        offsets[workload], shared_bytes = 0.0, max(shared_bytes, figures[workload, SHARED])
    for pair in range(len(rules.interruptions)):
        task, other = rules.interruptions[pair, 0], rules.interruptions[pair, 1]
        offsets[other] = max(offsets[other], offsets[task] + figures[task, HELD])
        shared_bytes = max(shared_bytes, offsets[other] + figures[other, SHARED])
    return shared_bytes + own_bytes, cost


@jit_inner
def _passes(rules: Rules, trial: _Trial) -> bool:
    for index in range(len(rules.limits)):
        total = 0.0
        for workload in range(len(trial.figures)):
            total += trial.figures[workload, FIRST_LIMITED + index]
        if total > rules.limits[index]:
            return False
    return not rules.is_checked or meets_deadlines(rules.analysis, trial.figures)


@jit_inner
def _first_as_cheap(found: _Found, cost: float, below_bytes: float) -> float:
    """The least SRAM of a pick that was found and costs no more; `below_bytes` if there is none."""
    low, high = 0, found.sizes[0]
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if found.front[middle, _COST] <= cost else (middle + 1, high)
    return float(found.front[low, _SIZE]) if low < found.sizes[0] else below_bytes


@jit_inner
def _count_within(front: FloatArray, size: int, size_bytes: float) -> int:
    low, high = 0, size
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if front[middle, _SIZE] <= size_bytes else (low, middle)
    return low


@jit_inner
def _copy(source: FloatArray, target: FloatArray) -> None:
    for column in range(len(source)):
        target[column] = source[column]


@jit_inner
def _lower(source: FloatArray, target: FloatArray) -> None:
    for column in range(len(source)):
        target[column] = min(target[column], source[column])
