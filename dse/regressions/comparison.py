"""Judges each point of a baseline against the same point of a new run."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from dse.engine.record import Status
from dse.regressions.blame import FlashGrowth, LayerChange, blame, read_layers
from dse.regressions.causes import Cause, Differences, differences_between
from dse.regressions.matching import MISSING, PointIndex, matching_axes
from dse.regressions.measures import CYCLES, DEFAULT_THRESHOLDS, FLASH, MEASURES, change
from dse.regressions.recount import counted_alike
from dse.regressions.saved_run import WRONG, SavedPoint, SavedRun

MOST_BLAMED = 200


class Pair(NamedTuple):
    base: SavedPoint
    new: SavedPoint


@dataclass(frozen=True, slots=True, kw_only=True)
class Regression:
    """Budgets that pick the same two programs regress together, and are one case."""

    pairs: Sequence[Pair]
    cause: Cause | None  # None for a missing point
    neighbours: tuple[str, ...]  # the workloads that are the cause, if any are
    worsened: tuple[int, ...]  # indices into MEASURES; none if the point was lost
    layers: tuple[LayerChange, ...] = ()

    @property
    def base(self) -> SavedPoint:
        return self.pairs[0].base

    @property
    def new(self) -> SavedPoint:
        return self.pairs[0].new

    def change(self, measure: int) -> float:
        return change(self.base.figures[measure], self.new.figures[measure])

    @property
    def flash_growth(self) -> FlashGrowth:
        before, after = self.base.parts, self.new.parts
        constants, commands = after.constant_bytes - before.constant_bytes, after.command_bytes - before.command_bytes
        return FlashGrowth(
            constants, commands, self.new.figures[FLASH] - self.base.figures[FLASH] - constants - commands
        )


class Summary(NamedTuple):
    """The change in one measure, over the points that are ok in both runs."""

    mean_change: float | None  # geometric, where both figures are above zero
    best_change: float | None
    worst_change: float | None
    better: int  # by more than the threshold
    worse: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    base: SavedRun
    new: SavedRun
    thresholds: Sequence[float]
    differences: Differences
    pairs: Sequence[Pair]  # one for each point of the baseline
    summaries: tuple[Summary, ...]  # as MEASURES
    regressions: Sequence[Regression]  # the worst first
    gained: int  # points that are ok only in the new run
    unmatched_faults: int  # wrong answers and errors among the new run's points that the baseline lacks

    @property
    def passed(self) -> bool:
        return not self.regressions and not self.unmatched_faults


def compare_runs(base: SavedRun, new: SavedRun, thresholds: Sequence[float] = DEFAULT_THRESHOLDS) -> Comparison:
    base, new = counted_alike([base, new])
    pairs = paired(base, new)
    matched = [pair for pair in pairs if pair.new.status != MISSING]
    if not matched:
        raise InputError(f"{base.folder} and {new.folder} have no point in common: {_why_apart(base, new)}")
    differences = differences_between(base, new, matched)
    seen = {(pair.new.design, pair.new.workload) for pair in matched}
    faulty = [point for point in new.points if point.status in (WRONG, Status.ERROR)]
    return Comparison(
        base=base,
        new=new,
        thresholds=thresholds,
        differences=differences,
        pairs=pairs,
        summaries=summaries_of([pair for pair in matched if pair.base.is_ok and pair.new.is_ok], thresholds),
        regressions=_blamed(_regressions(pairs, thresholds, differences), base, new),
        gained=sum(pair.new.is_ok and not pair.base.is_ok for pair in matched),
        unmatched_faults=sum((point.design, point.workload) not in seen for point in faulty),
    )


def paired(base: SavedRun, new: SavedRun) -> list[Pair]:
    """One for each point of the baseline."""
    axes = matching_axes([base, new])
    index = PointIndex(new, axes)
    return [
        Pair(point, index.find(key, point.budget_bytes) or point._replace(status=MISSING, reason=""))
        for key, points in PointIndex(base, axes).groups.items()
        for point in points
    ]


def _why_apart(base: SavedRun, new: SavedRun) -> str:
    if not base.model_hashes.keys() & new.model_hashes.keys():
        return "no workload has the same name in both"
    for axis in matching_axes([base, new]):
        if axis not in base.axes or axis not in new.axes or not base.values_of(axis) & new.values_of(axis):
            hint = "; pair two with --base-compiler and --new-compiler" if axis == "compiler" else ""
            return f"they share no value of {axis}{hint}"
    return "their SRAM budgets differ, or their mixes of axis values"


def _regressions(pairs: Sequence[Pair], thresholds: Sequence[float], differences: Differences) -> list[Regression]:
    cases: dict[tuple[Cause | None, object], list[Pair]] = defaultdict(list)
    for pair in pairs:
        base, new = pair
        if new.status != base.status or (base.is_ok and new.figures != base.figures) or new.status == WRONG:
            place = (base.program, new.program) if new.is_ok else base.axes
            cause = None if new.status == MISSING else differences.cause_of(base, new)
            same = (base.workload, place, base.status, new.status, base.figures if new.is_ok else None)
            cases[cause, same].append(pair)
    regressions = []
    for (cause, _), members in cases.items():
        base, new = members[0]
        changes = map(change, base.figures, new.figures) if new.is_ok else ()
        worsened = tuple(index for index, amount in enumerate(changes) if amount > thresholds[index])
        is_lost = new.status in (MISSING, WRONG, Status.ERROR) or (base.is_ok and not new.is_ok)
        if worsened or is_lost:
            neighbours = differences.neighbours_to_blame(base, new) if cause is Cause.NEIGHBOUR else ()
            regressions.append(Regression(pairs=members, cause=cause, neighbours=neighbours, worsened=worsened))
    return sorted(regressions, key=_gravity, reverse=True)


def _gravity(regression: Regression) -> tuple[bool, bool, float]:
    status = regression.new.status
    return status == WRONG, status != MISSING, max(map(regression.change, regression.worsened), default=math.inf)


def _blamed(regressions: list[Regression], base: SavedRun, new: SavedRun) -> list[Regression]:
    """No layer is to blame for what a neighbour did."""
    comparable = [index for index, case in enumerate(regressions) if case.worsened and not case.neighbours]
    del comparable[MOST_BLAMED:]
    before = read_layers(base, {(regressions[i].base.workload, regressions[i].base.program) for i in comparable})
    after = read_layers(new, {(regressions[i].new.workload, regressions[i].new.program) for i in comparable})
    for index in comparable:
        case = regressions[index]
        measure = CYCLES if CYCLES in case.worsened else max(case.worsened, key=case.change)
        layers = before[case.base.workload, case.base.program], after[case.new.workload, case.new.program]
        regressions[index] = replace(case, layers=blame(*layers, measure, case.flash_growth))
    return regressions


def summaries_of(pairs: Sequence[Pair], thresholds: Sequence[float]) -> tuple[Summary, ...]:
    figures = np.array([base.figures + new.figures for base, new in pairs]).reshape(-1, 2, len(MEASURES))
    summaries = []
    for index, threshold in enumerate(thresholds):
        before, after = figures[:, :, index].T
        changes = np.divide(after - before, before, out=np.where(after > before, np.inf, 0), where=before > 0)
        logs = np.log1p(changes[(before > 0) & (after > 0)])
        changes = changes[~np.isnan(changes)]
        best, worst = (float(changes.min()), float(changes.max())) if len(changes) else (None, None)
        mean = float(np.expm1(logs.mean())) if len(logs) else None
        summaries.append(
            Summary(mean, best, worst, int((changes < -threshold).sum()), int((changes > threshold).sum()))
        )
    return tuple(summaries)
