"""Which task a worker gets next. A worker remembers what tasks share, so the order decides how much is done twice."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from dse.engine.executor import Task


class Group(NamedTuple):
    """Tasks that share most of their work."""

    accelerator: str
    model_sha256: str


def group_of(task: Task) -> Group:
    return Group(task.accelerator, task.model.sha256)


class Backlog:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = tasks
        self._groups: dict[Group, deque[int]] = {}
        self._places = {name: place for place, name in enumerate(dict.fromkeys(task.accelerator for task in tasks))}
        for index, task in enumerate(tasks):
            self.add(index, task)

    def __bool__(self) -> bool:
        return bool(self._groups)

    def add(self, index: int, task: Task) -> None:
        self._groups.setdefault(group_of(task), deque()).append(index)

    def take(self, last: Group | None, known_models: Collection[str], busy: Collection[Group]) -> tuple[int, Task]:
        """The next task for a worker whose last was in group `last`, while the others work on `busy`."""

        def preference(group: Group) -> tuple[bool, bool, int, bool, int]:
            waiting, place = self._groups[group], self._places[group.accelerator]
            work = len(waiting) * len(self._tasks[waiting[0]].model.data)
            # One accelerator after another, so that an interrupted run has whole designs to show. But workers that
            # share a model keep apart, since neighbouring accelerators often encode its weights alike.
            rivals = [self._places[other.accelerator] for other in busy if other.model_sha256 == group.model_sha256]
            order = -min(abs(place - rival) for rival in rivals) if rivals else place
            return group in busy, bool(rivals), order, group.model_sha256 not in known_models, -work

        group = last if last in self._groups else min(self._groups, key=preference)
        index = self._groups[group].popleft()
        if not self._groups[group]:
            del self._groups[group]
        return index, self._tasks[index]


class Feed:
    """A backlog of tasks that are made as they are needed, and given out in order."""

    def __init__(self, tasks: Iterator[Task]) -> None:
        self._coming = enumerate(tasks)
        self._ready: deque[tuple[int, Task]] = deque()

    def __bool__(self) -> bool:
        self._ready.extend(islice(self._coming, 0 if self._ready else 1))
        return bool(self._ready)

    def add(self, index: int, task: Task) -> None:
        self._ready.append((index, task))

    def take(self, *_: object) -> tuple[int, Task]:
        return self._ready.popleft()
