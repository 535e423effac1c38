"""Worst responses of workloads that share one NPU, by non-preemptive fixed-priority analysis.

The method is that of Davis, Burns, Bril and Lukkien for the CAN bus (Real-Time Systems 35, 2007).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from dse.designs.design import Point
from dse.spec.sweep import Workload

_MOST_ROUNDS = 2000  # only a load very near 1 needs more, and it gets an upper bound


class Task(NamedTuple):
    """Infinity stands for no period, which is one request on demand, and for no deadline."""

    duration_ms: float
    period_ms: float
    deadline_ms: float
    is_alone: bool = False  # it has an NPU to itself


def deadline_ms_of(workload: Workload) -> float:
    """A workload with only a rate must finish before its next request."""
    return _period_ms(workload) if workload.deadline_s is None else workload.deadline_s * 1e3


def _period_ms(workload: Workload) -> float:
    return 1e3 / workload.rate_hz if workload.rate_hz else math.inf


def tasks_of(points: Sequence[Point]) -> tuple[Task, ...]:
    """An inference holds the shared arena, and so the NPU, through its CPU operators too."""
    return tuple(
        Task(point.program.latency_ms, _period_ms(point.workload), deadline_ms_of(point.workload), point.is_alone)
        for point in points
        if point.program
    )


def load_of(tasks: Sequence[Task]) -> float:
    """The share of the time that the NPU is taken, in the long run."""
    loads = [task.duration_ms / task.period_ms for task in tasks]
    return max(loads) if tasks and tasks[0].is_alone else sum(loads)


@lru_cache(maxsize=4096)
def worst_responses_ms(tasks: tuple[Task, ...]) -> tuple[float, ...]:
    """From a request to its result; infinite if requests pile up. Of equal deadlines, the first listed goes first."""
    if tasks and tasks[0].is_alone:
        return tuple(_worst_response_ms(task, (), 0.0) for task in tasks)
    order = sorted(range(len(tasks)), key=lambda index: tasks[index].deadline_ms)
    responses = [0.0] * len(tasks)
    for place, index in enumerate(order):
        blocking_ms = max((tasks[lower].duration_ms for lower in order[place + 1 :]), default=0.0)
        responses[index] = _worst_response_ms(tasks[index], [tasks[higher] for higher in order[:place]], blocking_ms)
    return tuple(responses)


def _worst_response_ms(task: Task, higher: Sequence[Task], blocking_ms: float) -> float:
    """The first request of a busy period need not be the worst: it can push higher work into the next one's way."""
    free_share = 1 - load_of(higher)
    if free_share <= 0 or load_of([*higher, task]) > 1:
        return math.inf
    worst_ms = start_ms = arrival_ms = 0.0
    ahead_ms = blocking_ms  # and this task's earlier requests
    for _ in range(_MOST_ROUNDS):
        busy_ms = ahead_ms + sum((start_ms // other.period_ms + 1) * other.duration_ms for other in higher)
        if busy_ms > start_ms:
            start_ms = busy_ms
            continue
        if start_ms < arrival_ms:
            return worst_ms
        worst_ms = max(worst_ms, start_ms + task.duration_ms - arrival_ms)
        ahead_ms += task.duration_ms
        arrival_ms += task.period_ms
        if math.isinf(arrival_ms):
            return worst_ms
    latest_start_ms = (ahead_ms + sum(other.duration_ms for other in higher)) / free_share
    return max(worst_ms, latest_start_ms + task.duration_ms - arrival_ms)
