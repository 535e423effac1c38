"""Follows each point through many runs: the trend, the steps, and the drifts that no single night shows."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from compiler.support.arithmetic import FloatArray
from compiler.support.quick_classes import dataclass
from dse.regressions.causes import Cause, Differences, differences_between
from dse.regressions.matching import MISSING, Key, PointIndex, matching_axes
from dse.regressions.measures import DEFAULT_THRESHOLDS, MEASURES, change
from dse.regressions.recount import counted_alike
from dse.regressions.saved_run import SavedPoint, SavedRun


class Kind(StrEnum):
    STEP = "step"
    DRIFT = "drift"
    LOST = "lost"  # points no longer fit, fail, or are missing
    UNRELATED = "unrelated"  # the run shares no point with those before it
    INPUT = "input"  # nothing is compared across it


class Series(NamedTuple):
    """The points that are averaged together."""

    workload: str
    compiler: str  # empty if no run has more than one

    def __str__(self) -> str:
        return f"{self.workload} with {self.compiler}" if self.compiler else self.workload


class Event(NamedTuple):
    """For one series, unless the whole run is unrelated. Runs are indices."""

    kind: Kind
    series: Series
    since: int
    run: int
    points: int
    measure: int | None = None
    change: float | None = None  # the largest
    cause: Cause | None = None
    neighbours: tuple[str, ...] = ()  # that are the cause
    status: str | None = None  # of lost points


@dataclass(frozen=True, slots=True, kw_only=True)
class History:
    runs: Sequence[SavedRun]
    inputs: Sequence[tuple[str, ...]]  # for each run, those that differ from the run before
    # Each is [run, measure]: the product of the geometric mean ratios from run to run.
    trends: dict[Series, FloatArray]  # NaN where no point works
    means: dict[str, FloatArray]  # over the workloads, by compiler; NaN where nothing could be compared
    events: Sequence[Event]


@dataclass(slots=True)
class _Track:
    """One point, for as long as its inputs stay the same."""

    series: Series
    last: SavedPoint  # the latest at which it was ok
    last_run: int
    loss: str | None = None  # the status that was last reported, while it is not ok
    # By measure: the growth in small changes since the lowest value, as a logarithm, and its first and last run.
    creep: dict[int, tuple[float, int, int]] = field(default_factory=dict)

    def event(self, kind: Kind, run: int) -> Event:
        return Event(kind, self.series, self.last_run, run, 1)


class _Follower:
    def __init__(self, runs: Sequence[SavedRun], thresholds: Sequence[float]) -> None:
        self.runs, self.thresholds, self.axes = runs, thresholds, matching_axes(runs)
        self.tracks: dict[Key, dict[int, _Track]] = defaultdict(dict)  # then by budget
        self.events: list[Event] = []
        shape = (len(runs), len(MEASURES), 2)  # a sum, and its count
        self.logs: dict[Series, FloatArray] = defaultdict(lambda: np.zeros(shape))
        self.working: dict[Series, set[int]] = defaultdict(set)  # the runs in which a point was ok

    def advance(self, run: int) -> tuple[str, ...]:
        """Gives the inputs that changed."""
        index = PointIndex(self.runs[run], self.axes)
        by_last_run: dict[int, list[tuple[Key, int, SavedPoint]]] = defaultdict(list)
        for key, tracks in self.tracks.items():
            for budget, track in tracks.items():
                if point := index.find(key, budget):
                    by_last_run[track.last_run].append((key, budget, point))
                else:
                    self._lose(track, track.event(Kind.LOST, run), MISSING)
        if run and not by_last_run:
            self.events.append(Event(Kind.UNRELATED, Series("", ""), run - 1, run, len(self.runs[run].points)))
        inputs: list[str] = []
        for last_run, found in by_last_run.items():
            pairs = [(self.tracks[key][budget].last, point) for key, budget, point in found]
            differences = differences_between(self.runs[last_run], self.runs[run], pairs)
            inputs += differences.inputs
            for key, budget, point in found:
                self._extend(key, budget, point, run, differences)
        self._start_tracks(index, run)
        return tuple(dict.fromkeys(inputs))

    def _start_tracks(self, index: PointIndex, run: int) -> None:
        for key, points in index.groups.items():
            # The steps of an automatic run move, so its points are followed at the budgets that they first had.
            has_its_budgets = bool(self.tracks[key]) and self.runs[run].is_automatic
            series = Series(key[0], key[1][self.axes.index("compiler")] if "compiler" in self.axes else "")
            for point in filter(lambda point: point.is_ok, points):
                self.working[series].add(run)
                if not has_its_budgets:
                    self.tracks[key].setdefault(point.budget_bytes, _Track(series, point, run))

    def _extend(self, key: Key, budget: int, point: SavedPoint, run: int, differences: Differences) -> None:
        track = self.tracks[key][budget]
        if not point.is_ok:
            self._lose(track, _explained(track.event(Kind.LOST, run), track.last, point, differences), point.status)
        elif differences.changes_input(track.last, point):
            self.close(self.tracks[key].pop(budget))
            self.events.append(track.event(Kind.INPUT, run))
        else:
            self.logs[track.series][run, :, 1] += 1
            if point.figures != track.last.figures:
                self._follow_figures(track, point, run, differences)
            track.last, track.last_run, track.loss = point, run, None

    def _lose(self, track: _Track, event: Event, status: str) -> None:
        if track.loss != status:
            self.events.append(event._replace(status=status))
        track.loss = status

    def _follow_figures(self, track: _Track, point: SavedPoint, run: int, differences: Differences) -> None:
        step = _explained(track.event(Kind.STEP, run), track.last, point, differences)
        for measure, amount in enumerate(map(change, track.last.figures, point.figures)):
            if -1 < amount < math.inf:
                self.logs[track.series][run, measure, 0] += math.log1p(amount)
            if abs(amount) > self.thresholds[measure]:
                self.events.append(step._replace(measure=measure, change=amount))
            elif amount and -1 < amount < math.inf:
                growth, since, _ = track.creep.pop(measure, (0.0, track.last_run, run))
                if (growth := growth + math.log1p(amount)) > 0:
                    track.creep[measure] = growth, since, run

    def close(self, track: _Track) -> None:
        for measure, (growth, since, run) in track.creep.items():
            if (amount := math.expm1(growth)) > self.thresholds[measure]:
                self.events.append(Event(Kind.DRIFT, track.series, since, run, 1, measure, amount))


def _explained(event: Event, before: SavedPoint, after: SavedPoint, differences: Differences) -> Event:
    cause = differences.cause_of(before, after)
    neighbours = differences.neighbours_to_blame(before, after) if cause is Cause.NEIGHBOUR else ()
    return event._replace(cause=cause, neighbours=neighbours)


def follow(runs: Sequence[SavedRun], thresholds: Sequence[float] = DEFAULT_THRESHOLDS) -> History:
    runs = counted_alike(runs)
    follower = _Follower(runs, thresholds)
    inputs = [follower.advance(run) for run in range(len(runs))]
    for tracks in follower.tracks.values():
        for track in tracks.values():
            follower.close(track)
    trends, means = {}, {}
    for series, working in sorted(follower.working.items()):
        ratios = _chained(follower.logs[series])
        trends[series] = np.where(np.isin(np.arange(len(runs)), list(working))[:, None], ratios, np.nan)
    for compiler in sorted({series.compiler for series in trends}):
        own = [series for series in trends if series.compiler == compiler]
        first_run = min(min(follower.working[series]) for series in own)
        means[compiler] = _mean_trend([follower.logs[series] for series in own], first_run)
    events = sorted(_merged(follower.events), key=lambda event: (event.run, event.series, event.measure or 0))
    return History(runs=runs, inputs=inputs, trends=trends, means=means, events=events)


def _chained(logs: FloatArray) -> FloatArray:
    sums, counts = np.moveaxis(logs, 2, 0)
    return np.asarray(np.exp(np.cumsum(sums / np.maximum(counts, 1), axis=0)), dtype=np.float64)


def _mean_trend(workloads: Sequence[FloatArray], first_run: int) -> FloatArray:
    """Each workload weighs the same, and one that comes or goes moves nothing."""
    sums, counts = np.moveaxis(np.array(workloads), 3, 0)
    compared = (counts > 0).sum(axis=0)
    ratios = _chained(np.stack([(sums / np.maximum(counts, 1)).sum(axis=0), compared], axis=2)).round(9)
    compared[first_run] = 1
    return np.where(compared > 0, ratios, np.nan)


def _merged(events: Sequence[Event]) -> Iterator[Event]:
    """Points of one series that moved the same way are one event, with the figures of the one that moved most."""
    groups: dict[tuple[object, ...], list[Event]] = defaultdict(list)
    for event in events:
        when = None if event.kind is Kind.DRIFT else event.run
        how = (event.measure, (event.change or 0) > 0, event.cause, event.status)
        groups[event.kind, event.series, when, how].append(event)
    for members in groups.values():
        yield max(members, key=lambda event: abs(event.change or 0))._replace(points=len(members))
