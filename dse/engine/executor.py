"""Where tasks run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from compiler.support.quick_classes import dataclass
from dse.engine.backend import ModelFile
from dse.engine.code_watch import CodeWatch
from dse.engine.fingerprint import compiler_hash


@dataclass(frozen=True, slots=True)
class Task:
    """`function(argument, model)`. The model travels apart, once to each worker."""

    function: Callable[[Any, ModelFile], Any]
    argument: Any
    model: ModelFile
    accelerator: str  # tasks that agree on this and on the model share most of their work


@dataclass(frozen=True, slots=True)
class Lost:
    """Stands for the result of a task whose worker crashed, hung or ran out of memory."""

    reason: str


class Executor(Protocol):
    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        """Each task's index with its result, as they finish. Closing the iterator abandons the rest."""

    def stream(self, tasks: Iterator[Task]) -> Iterator[tuple[int, Any]]:
        """The same, in order, taking each task only when a worker will soon be free for it."""

    def workers(self) -> int:
        """How many tasks run at once, outside this process."""

    def close(self) -> None: ...


class InlineExecutor:
    """Runs tasks in this process, so it starts at once and cannot contain a crash."""

    def __init__(self) -> None:
        self._watch = CodeWatch(compiler_hash())

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        return self.stream(iter(tasks))

    def stream(self, tasks: Iterator[Task]) -> Iterator[tuple[int, Any]]:
        for index, task in enumerate(tasks):
            result = task.function(task.argument, task.model)
            self._watch.check()
            yield index, result

    def workers(self) -> int:
        return 0

    def close(self) -> None:
        pass
