"""Worker processes on this machine.

The standard library's pools fail every task when one worker dies, and cannot stop a task that hangs. Here a worker
holds one task at a time, so a fault has one suspect.
"""

from __future__ import annotations

import pickle
import queue
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from compiler.support.errors import InputError
from dse.engine.backlog import Backlog, Feed, Group, group_of
from dse.engine.executor import Lost, Task
from dse.engine.processes import Process, can_fork, forked_worker, spawned_worker

# A worker may be killed for reasons that are not its task's, so each task gets a second one.
_ATTEMPTS = 2
_MOST_MODELS = 32  # in a worker, which on a cluster outlives many sweeps
_POLL_S = 0.2
_DIED = object()

_Replies: TypeAlias = "queue.SimpleQueue[tuple[_Worker, Any]]"


class _Worker:
    def __init__(self, process: Process, replies: _Replies) -> None:
        self.models: set[str] = set()
        self.group: Group | None = None
        self.deadline = 0.0
        self.process = process
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._converse, args=(replies,), daemon=True).start()

    def _converse(self, replies: _Replies) -> None:
        """Sends tasks and reads replies. It runs in a thread, so that a stuck worker cannot block the parent."""
        assert self.process.stdin and self.process.stdout
        with suppress(OSError, EOFError, pickle.UnpicklingError), self.process.stdin, self.process.stdout:
            while (message := self._outbox.get()) is not None:
                pickle.dump(message, self.process.stdin)
                self.process.stdin.flush()
                replies.put((self, pickle.load(self.process.stdout)))
        replies.put((self, _DIED))

    def start(self, task: Task, timeout_s: float) -> None:
        sha256 = task.model.sha256
        model = None if sha256 in self.models else task.model
        if forgets := model is not None and len(self.models) >= _MOST_MODELS:
            self.models.clear()
        self._outbox.put(pickle.dumps((task.function, task.argument, sha256, model, forgets)))
        self.models.add(sha256)
        self.group = group_of(task)
        self.deadline = time.monotonic() + timeout_s

    def kill(self) -> int:
        """Stops the worker, and returns its exit status."""
        self.process.kill()
        self._outbox.put(None)
        return self.process.wait()


class ProcessPool:
    """Where it is safe, `expected_tasks` workers are forked at once. Others start when there is a task for them."""

    def __init__(self, size: int, timeout_s: float, expected_tasks: int = 0) -> None:
        self._size = size
        self.timeout_s = timeout_s
        self._busy: dict[_Worker, tuple[int, Task]] = {}  # with the task's index
        self._replies: _Replies = queue.SimpleQueue()
        forked: list[Process] = []
        with suppress(OSError):
            while len(forked) < min(size, expected_tasks) and can_fork():
                forked.append(forked_worker())
        self._idle = [_Worker(process, self._replies) for process in forked]  # only now, since each has a thread

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        return self._run(Backlog(tasks))

    def stream(self, tasks: Iterator[Task]) -> Iterator[tuple[int, Any]]:
        return self._run(Feed(tasks))

    def workers(self) -> int:
        return self._size

    def _run(self, backlog: Backlog | Feed) -> Iterator[tuple[int, Any]]:
        deaths: Counter[int] = Counter()
        try:
            self._dispatch(backlog)
            while self._busy:
                (index, task), result, died = self._next_result()
                deaths[index] += died
                retry = died and deaths[index] < _ATTEMPTS
                if retry:
                    backlog.add(index, task)
                self._dispatch(backlog)
                if not retry:
                    yield index, result
        finally:
            self._abandon_tasks()

    def close(self) -> None:
        self._abandon_tasks()
        while self._idle:
            self._idle.pop().kill()

    def _abandon_tasks(self) -> None:
        while self._busy:
            self._busy.popitem()[0].kill()

    def _dispatch(self, backlog: Backlog | Feed) -> None:
        while len(self._busy) < self._size and backlog:
            worker = self._idle.pop() if self._idle else _Worker(spawned_worker(), self._replies)
            busy = {other.group for other in self._busy if other.group}
            _, task = self._busy[worker] = backlog.take(worker.group, worker.models, busy)
            worker.start(task, self.timeout_s)

    def _next_result(self) -> tuple[tuple[int, Task], Any, bool]:
        """The task with its index, its result, and whether its worker died."""
        while True:
            overdue = min(self._busy, key=lambda worker: worker.deadline)
            if self._replies.empty() and overdue.deadline < time.monotonic():
                overdue.kill()
                reason = f"stopped after {self.timeout_s:g} s; `compile_timeout` in the spec allows more"
                return self._busy.pop(overdue), Lost(reason), False
            try:
                worker, result = self._replies.get(timeout=_POLL_S)
            except queue.Empty:
                continue
            if worker not in self._busy:
                continue
            if isinstance(result, InputError):
                raise result
            if result is _DIED:
                reason = f"its worker crashed or ran out of memory (exit status {worker.kill()})"
                return self._busy.pop(worker), Lost(reason), True
            self._idle.append(worker)
            return self._busy.pop(worker), result, False
