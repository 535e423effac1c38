"""Pareto ranks."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from compiler.support.arithmetic import FloatArray, IntArray
from dse.designs.design import Design
from dse.designs.fronts import front_numbers
from dse.designs.requirements import misses
from dse.spec.metrics import METRICS
from dse.spec.sweep import Spec

_MOST_ROWS_IN_PAIRS = 1200  # comparing them all takes less time than importing moocore
_MOST_ROWS_FOR_MOOCORE = 5000  # up to here it is quick, and has no machine code to make or load


class Ranked(NamedTuple):
    design: Design
    rank: int | None  # 1 is the Pareto front; None if the design is infeasible
    reason: str  # why it is


def costs_of(designs: Sequence[Design], objectives: Sequence[str]) -> FloatArray:
    """A row for each design and a column for each objective, turned so that less is better."""
    figures = itemgetter(*objectives)
    values = np.array([figures(design.metrics) for design in designs], dtype=np.float64)
    return values.reshape(-1, len(objectives)) * [-1 if METRICS[name].maximise else 1 for name in objectives]


def log_costs(costs: FloatArray) -> FloatArray:
    """On this scale a doubling counts the same everywhere. Zero, as for an unused memory, is half the least cost."""
    sizes = np.abs(costs)
    floors = np.where(sizes > 0, sizes, np.inf).min(axis=0, initial=np.inf)
    logs: FloatArray = np.log2(np.maximum(sizes, np.where(np.isinf(floors), 1, floors / 2)))
    return np.where((costs < 0).any(axis=0), -logs, logs)


def pareto_ranks(costs: FloatArray) -> list[int]:
    distinct, inverse = np.unique(costs, axis=0, return_inverse=True)
    if costs.shape[1] == 1:
        fronts = np.arange(len(distinct))
    elif len(distinct) <= _MOST_ROWS_IN_PAIRS:
        fronts = _fronts_by_pairs(distinct)
    elif costs.shape[1] > 2 and len(distinct) > _MOST_ROWS_FOR_MOOCORE:  # with two, moocore always wins
        fronts = front_numbers(distinct)
    else:
        import moocore

        fronts = moocore.pareto_rank(distinct)
    ranks: list[int] = (fronts[inverse.reshape(-1)] + 1).tolist()
    return ranks


def _fronts_by_pairs(costs: FloatArray) -> IntArray:
    """The rows are distinct and in lexical order, so only earlier ones can dominate."""
    is_dominated = np.tri(len(costs), k=-1, dtype=bool)  # [row, by]
    for column in costs.T[1:]:
        is_dominated &= column[:, None] >= column
    fronts = np.zeros(len(costs), np.int64)
    for row, by in enumerate(is_dominated):
        fronts[row] = fronts[by].max(initial=-1) + 1
    return fronts


def rank_designs(designs: Sequence[Design], spec: Spec) -> list[Ranked]:
    """Best first: by rank, then by weighted distance from the ideal. The infeasible follow, nearest miss first."""
    feasible, infeasible = [], []
    for design in designs:
        if found := misses(design, spec):
            reason = "; ".join(miss.reason for miss in found)
            infeasible.append((sum(miss.excess for miss in found), Ranked(design, None, reason)))
        else:
            feasible.append(design)
    infeasible.sort(key=lambda pair: pair[0])
    return (_rank_feasible(feasible, spec) if feasible else []) + [ranked for _, ranked in infeasible]


def _rank_feasible(designs: Sequence[Design], spec: Spec) -> list[Ranked]:
    ranks = pareto_ranks(costs_of(designs, spec.objectives))
    weights = spec.weights or dict.fromkeys(spec.objectives, 1.0)
    logs = log_costs(costs_of(designs, list(weights))) * list(weights.values())
    # Rounded, so that the last bit of a logarithm cannot order two designs differently on another machine.
    distances = np.linalg.norm(logs - logs.min(axis=0), axis=1).round(9)
    ties = [[design.metrics[name] for design in designs] for name in ("latency", "sram")]
    return [Ranked(designs[index], ranks[index], "") for index in np.lexsort((*ties, distances, ranks)).tolist()]


def spread(designs: Sequence[Design], spec: Spec, count: int) -> list[int]:
    """The indices of the first design, of the best on each objective, and of others as far apart as can be."""
    logs = log_costs(costs_of(designs, spec.objectives))
    chosen = {0, *logs.argmin(axis=0).tolist()}
    while len(chosen) < min(count, len(designs)):
        gaps = np.min([np.linalg.norm(logs - logs[index], axis=1) for index in chosen], axis=0)
        gaps[list(chosen)] = -1
        chosen.add(int(gaps.argmax()))
    return sorted(chosen)
