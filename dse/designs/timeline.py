"""Plays requests on the NPU as the firmware would, to show a worst case that can really happen."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dse.designs.tasks import Path, TaskSet

_MOST_PIECES = 5000  # in one play; an overloaded NPU never falls idle


class Slot(NamedTuple):
    """One piece on the NPU."""

    task: int
    piece: int
    asked_ms: float  # when its inference was
    start_ms: float
    end_ms: float


class Scenario(NamedTuple):
    """Times count from the request whose response is longest."""

    slots: tuple[Slot, ...]
    response_ms: float


def worst_scenario(tasks: TaskSet, pieces_ms: Sequence[Sequence[float]], path: Path) -> Scenario:
    """The worst for a path, among plays in which all other requests just miss the start of some task's piece.

    Every trigger fires. The analysis gives a bound, which may be longer than any of these.
    """
    plays = (
        _until_worst(list(_play(tasks, pieces_ms, task, piece)), pieces_ms, path)
        for task, own in enumerate(pieces_ms)
        for piece in sorted({own.index(max(own)), len(own) - 1})
    )
    return max(plays, key=lambda scenario: (round(scenario.response_ms, 9), -len(scenario.slots)))


def _play(tasks: TaskSet, pieces_ms: Sequence[Sequence[float]], opener: int, piece: int) -> Iterator[Slot]:
    """The opener's root runs alone, and the other roots are asked for once that piece has begun."""
    first, by_rank = tasks.lineages[opener][0], sorted(range(len(pieces_ms)), key=tasks.ranks.__getitem__)
    due_ms = {root: 0.0 if root == first else math.inf for root, task in enumerate(tasks.tasks) if task.after is None}
    queues: list[deque[float]] = [deque() for _ in pieces_ms]
    done, now_ms, has_opened = [0] * len(pieces_ms), 0.0, False
    for _ in range(_MOST_PIECES):
        for root in due_ms:
            while due_ms[root] <= now_ms and len(queues[root]) < _MOST_PIECES:
                queues[root].append(due_ms[root])
                due_ms[root] += tasks.tasks[root].period_ms
        task = next((task for task in by_rank if queues[task]), None)
        if task is None:
            return
        if not has_opened and (task, done[task]) == (opener, piece):
            has_opened, due_ms = True, dict.fromkeys(due_ms, now_ms) | {first: due_ms[first]}
        slot = Slot(task, done[task], queues[task][0], now_ms, now_ms + pieces_ms[task][done[task]])
        now_ms, done[task] = slot.end_ms, (done[task] + 1) % len(pieces_ms[task])
        if not done[task]:
            queues[task].popleft()
            for follower, each in enumerate(tasks.tasks):
                queues[follower].extend([now_ms] * (each.after == task))
        yield slot


def _until_worst(slots: Sequence[Slot], pieces_ms: Sequence[Sequence[float]], path: Path) -> Scenario:
    """Each task serves its requests in turn, so the path's first and last tasks pair up."""
    requests_ms = [slot.asked_ms for slot in slots if (slot.task, slot.piece) == (path.tasks[0], 0)]
    last = path.tasks[-1], len(pieces_ms[path.tasks[-1]]) - 1
    ends_ms = [slot.end_ms for slot in slots if (slot.task, slot.piece) == last]
    spans = zip(requests_ms, ends_ms, strict=False)
    asked_ms, end_ms = max(spans, key=lambda span: round(span[1] - span[0], 9), default=(0.0, 0.0))
    shown = (
        Slot(slot.task, slot.piece, slot.asked_ms - asked_ms, slot.start_ms - asked_ms, slot.end_ms - asked_ms)
        for slot in slots
        if slot.end_ms <= end_ms
    )
    return Scenario(tuple(shown), end_ms - asked_ms)
