"""The workloads as the firmware schedules them: when each is asked for, who goes first, and who interrupts whom."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from compiler.support.quick_classes import dataclass
from dse.spec.sweep import Chain, Spec, Workload
from dse.spec.triggers import mean_rates_hz, trigger_indices


class Task(NamedTuple):
    """Infinity stands for no period, which is one request on demand, and for no deadline."""

    period_ms: float  # with `after`, that of the task which starts it all
    deadline_ms: float  # from its own request
    after: int | None = None
    mean_rate_hz: float = 0.0


class Path(NamedTuple):
    """Tasks that each come after the one before, with a deadline from the first one's request to the last one's end."""

    tasks: tuple[int, ...]
    deadline_ms: float


@dataclass(frozen=True, eq=False)
class TaskSet:
    tasks: tuple[Task, ...]
    chains: tuple[Path, ...] = ()
    together: bool = True  # if not, each task has an NPU to itself

    @cached_property
    def paths(self) -> list[Path]:
        """All that has a response: each task alone, and then the chains."""
        return [*(Path((index,), task.deadline_ms) for index, task in enumerate(self.tasks)), *self.chains]

    @cached_property
    def is_timed(self) -> bool:
        return any(math.isfinite(path.deadline_ms) for path in self.paths)

    @cached_property
    def lineages(self) -> list[tuple[int, ...]]:
        """For each task, those that lead to it, from its root to itself."""
        lineages = []
        for index in range(len(self.tasks)):
            lineage = [index]
            while (earlier := self.tasks[lineage[-1]].after) is not None:
                lineage.append(earlier)
            lineages.append(tuple(reversed(lineage)))
        return lineages

    @cached_property
    def ranks(self) -> list[int]:
        """0 goes first. That is the shortest deadline, a chain's included.

        Among equals the spec's order holds, but a task goes ahead of the one that it comes after. So one frame is
        finished before the next begins.
        """

        def urgency(index: int) -> tuple[float, int, int]:
            deadline_ms = min(path.deadline_ms for path in self.paths if index in path.tasks)
            return deadline_ms, self.lineages[index][0], -len(self.lineages[index])

        order = sorted(range(len(self.tasks)), key=urgency)
        return [order.index(index) for index in range(len(order))]

    @cached_property
    def interruptions(self) -> list[tuple[int, int]]:
        """Each task with one that may run at its cuts, the least urgent first.

        A task starts only when nothing more urgent waits, and nothing less urgent runs until it ends. So all that
        leads to an interrupter is more urgent too.
        """
        by_rank = sorted(range(len(self.tasks)), key=self.ranks.__getitem__, reverse=True)
        least_urgent = [max(self.ranks[each] for each in lineage) for lineage in self.lineages]
        return [
            (task, other)
            for task in by_rank
            for other in by_rank
            if self.together and least_urgent[other] < self.ranks[task]
        ]

    def offsets(self, held_bytes: Sequence[int]) -> list[int]:
        """Where each task's tensors begin: above all that the tasks which it may interrupt hold at their cuts."""
        offsets = [0] * len(self.tasks)
        for task, other in self.interruptions if any(held_bytes) else ():
            offsets[other] = max(offsets[other], offsets[task] + held_bytes[task])
        return offsets

    def waiting_results(self, task: int) -> int:
        """The most results of a task that wait for its followers at once, if the deadlines are met."""
        followers = [index for index, each in enumerate(self.tasks) if each.after == task and self.together]
        return max((self._waiting_for(follower, task) for follower in followers), default=0)

    def _waiting_for(self, follower: int, task: int) -> int:
        period_ms = self.tasks[task].period_ms
        if self.ranks[follower] < self.ranks[task] or math.isinf(period_ms):
            return 1
        lineage, latest_ms = self.lineages[follower], [0.0]
        for end in range(1, len(lineage) + 1):  # the latest end of each, after the root's request
            spans = (path for path in self.paths if path.tasks[-1] == lineage[end - 1])
            latest_ms.append(min(latest_ms[end - len(path.tasks)] + path.deadline_ms for path in spans))
        return math.ceil(round(latest_ms[-1] / period_ms, 9))

    def load(self, durations_ms: Sequence[float]) -> float:
        """The share of the time that the NPU is taken in the long run, with the probabilities."""
        loads = [task.mean_rate_hz * time_ms / 1e3 for task, time_ms in zip(self.tasks, durations_ms, strict=True)]
        return sum(loads) if self.together else max(loads)

    def peak_load(self, durations_ms: Sequence[float]) -> float:
        """The same, while every trigger fires."""
        loads = [time_ms / task.period_ms for task, time_ms in zip(self.tasks, durations_ms, strict=True)]
        return sum(loads) if self.together else max(loads)


_last: tuple[Spec, TaskSet] | None = None


def tasks_of(spec: Spec) -> TaskSet:
    """Each design asks, and hashing the workloads would take longer than judging it."""
    global _last
    if (last := _last) is None or last[0] is not spec:
        last = _last = spec, _task_set(spec.workloads, spec.chains, spec.together)
    return last[1]


@lru_cache(maxsize=16)
def _task_set(workloads: tuple[Workload, ...], chains: tuple[Chain, ...], together: bool) -> TaskSet:
    """A workload with no deadline must finish before its next request."""
    triggers, tasks = trigger_indices(workloads), []
    for workload, after, mean_rate_hz in zip(workloads, triggers, mean_rates_hz(workloads), strict=True):
        root, earlier = workload, after
        while earlier is not None:
            root, earlier = workloads[earlier], triggers[earlier]
        period_ms = 1e3 / root.rate_hz if root.rate_hz else math.inf
        deadline_ms = period_ms if workload.deadline_s is None else workload.deadline_s * 1e3
        tasks.append(Task(period_ms, deadline_ms, after, mean_rate_hz))
    index_of = {workload.name: index for index, workload in enumerate(workloads)}
    paths = (Path(tuple(map(index_of.__getitem__, each.path)), (each.deadline_s or math.inf) * 1e3) for each in chains)
    return TaskSet(tuple(tasks), tuple(paths), together)
