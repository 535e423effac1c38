"""Finds the point of one run that answers to a point of another."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import TypeAlias

from compiler.support.errors import blamed_on
from compiler.support.quick_classes import replace
from compiler.support.text import choose
from dse.engine.record import Status
from dse.regressions.saved_run import NO_BUDGET, SavedPoint, SavedRun
from dse.spec.axes import AXES, cell_of

Key: TypeAlias = tuple[str, tuple[str, ...]]  # the workload, and its axes without the budget

MISSING = "missing"  # a status: the later run has no such point

_NEUTRAL_CELLS = {name: cell_of(axis.neutral) for name, axis in AXES.items() if axis.neutral is not None}
_budget_of = attrgetter("budget_bytes")


def with_compiler(run: SavedRun, name: str | None) -> SavedRun:
    """Only the points of one value of the `compiler` axis."""
    if name is None:
        return run
    with blamed_on(run.folder):
        chosen = choose(name, run.compilers, "compiler")
    points = [point for point in run.points if run.value_at(point, "compiler") == chosen]
    return replace(run, points=points, compilers={chosen: run.compilers[chosen]})


def matching_axes(runs: Sequence[SavedRun]) -> tuple[str, ...]:
    """Not the compiler if each run has one, and no axis that some runs hold at one value and the rest lack."""

    def tells_points_apart(axis: str) -> bool:
        having = [run for run in runs if axis in run.axes]
        is_shared = axis != "compiler" and len(having) == len(runs)
        return is_shared or any(len(run.values_of(axis)) > 1 for run in having)

    return tuple(filter(tells_points_apart, dict.fromkeys(axis for run in runs for axis in run.axes)))


class PointIndex:
    """A run's points by key, each list in the order of the budgets."""

    def __init__(self, run: SavedRun, axes: Sequence[str]) -> None:
        self._is_automatic = run.is_automatic
        by_own_axes: dict[Key, list[SavedPoint]] = defaultdict(list)
        for point in run.points:
            by_own_axes[point.workload, point.axes].append(point)
        self.groups: dict[Key, list[SavedPoint]] = {}
        for (workload, values), points in sorted(by_own_axes.items()):
            cells = _NEUTRAL_CELLS | dict(zip(run.axes, values, strict=True))
            self.groups[workload, tuple(cells.get(axis, "") for axis in axes)] = sorted(points, key=_budget_of)

    def find(self, key: Key, budget_bytes: int) -> SavedPoint | None:
        """Under `sram: auto` the budgets are the steps, so any other budget gets the largest step that it holds."""
        points = self.groups.get(key)
        if not points:
            return None
        below = bisect_right(points, budget_bytes, key=_budget_of)
        point = points[max(below - 1, 0)]
        if point.budget_bytes == budget_bytes or NO_BUDGET in (budget_bytes, point.budget_bytes):
            return point
        if not self._is_automatic:
            return None
        if below:
            return point
        reason = f"needs {point.budget_bytes:,} bytes of SRAM"
        return point._replace(status=Status.DOES_NOT_FIT, reason=reason) if point.is_ok else point
