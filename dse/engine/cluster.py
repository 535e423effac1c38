"""Tasks on a Dask cluster.

Each thread of a Dask worker hands its tasks to a process of ours, so a crash or a hang is contained as it is on one
machine, and costs the cluster no worker.
"""

from __future__ import annotations

import logging
import pickle
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from compiler.support.errors import InputError
from compiler.support.extras import install_command
from dse.engine.backend import ModelFile
from dse.engine.backlog import Group, group_of
from dse.engine.executor import Lost, Task
from dse.engine.fingerprint import compiler_hash
from dse.engine.pool import ProcessPool
from dse.engine.vela.remote import SameVela

_CONNECT_TIMEOUT_S = 10
_MOST_IN_A_BATCH, _LEAST_BATCHES_A_THREAD = 8, 2
_IN_FLIGHT_A_THREAD, _RECOUNT_EVERY_S = 2, 5.0
_SAME_VERSION = "install the same ethosu-dse, NumPy, Numba, llvmlite and flatbuffers on every machine"
_of_this_thread = threading.local()


class _OtherVersionError(Exception):
    pass


def _version_there() -> str:
    return compiler_hash()


def _held(model: ModelFile) -> ModelFile:
    """Returns its argument. Sent as a task and not as data, a model can be restored when its worker is lost."""
    return model


def _perform(source_hash: str, pickled: bytes, model: ModelFile, timeout_s: float) -> list[Any]:
    """A batch stays pickled until the version is known to be right, since workers may join at any time."""
    if compiler_hash() != source_hash:
        raise _OtherVersionError(f"its compiler is {compiler_hash()} and ours is {source_hash}")
    if not hasattr(_of_this_thread, "pool"):
        _of_this_thread.pool = ProcessPool(1, timeout_s)
    _of_this_thread.pool.timeout_s = timeout_s
    tasks = [Task(function, argument, model, accelerator) for function, argument, accelerator in pickle.loads(pickled)]
    results = dict(_of_this_thread.pool.run(tasks))
    return [results[index] for index in range(len(tasks))]


def _batches(tasks: Sequence[Task], threads: int) -> Iterator[list[int]]:
    """Dask spends several milliseconds on each of its tasks. Ours that share their work also gain from one process."""
    size = min(max(len(tasks) // (_LEAST_BATCHES_A_THREAD * max(threads, 1)), 1), _MOST_IN_A_BATCH)
    filling: dict[Group, list[int]] = {}
    for index, task in enumerate(tasks):
        filling.setdefault(group := group_of(task), []).append(index)
        if len(filling[group]) == size:
            yield filling.pop(group)
    yield from filling.values()


class DaskExecutor:
    def __init__(self, address: str, timeout_s: float) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError(f"--scheduler needs Dask; run {install_command('dask')}") from None
        self._address = address
        self._timeout_s = timeout_s
        self._models: dict[str, Any] = {}
        self._same_vela = SameVela()
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers there: {error}", address) from None
        try:
            with self._loss_explained():
                versions = self._client.run(_version_there, on_error="return")
            for worker, found in versions.items():
                if found != compiler_hash():
                    raise InputError(f"worker {worker} runs another version ({found}); {_SAME_VERSION}", address)
        except InputError:
            self.close()
            raise

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        batches = list(_batches(tasks, self.workers()))
        for number, results in self._finished(([tasks[index] for index in batch] for batch in batches), len(batches)):
            yield from zip(batches[number], results, strict=True)

    def stream(self, tasks: Iterator[Task]) -> Iterator[tuple[int, Any]]:
        for index, [result] in self._finished(([task] for task in tasks), _IN_FLIGHT_A_THREAD * self.workers()):
            yield index, result

    def workers(self) -> int:
        with self._loss_explained():
            return sum(self._client.nthreads().values())

    def _finished(self, batches: Iterator[list[Task]], in_flight: int) -> Iterator[tuple[int, list[Any]]]:
        """Each batch's number with its results. More are kept in flight as workers join."""
        import distributed

        numbered, asked_time = enumerate(batches), time.monotonic()
        with self._loss_explained():
            # A future that is dropped is cancelled, so closing this iterator abandons the rest.
            pending: dict[Any, tuple[int, int]] = {}
            finished = distributed.as_completed(loop=self._client.loop)
            while True:
                if time.monotonic() > asked_time + _RECOUNT_EVERY_S:
                    in_flight, asked_time = max(in_flight, _IN_FLIGHT_A_THREAD * self.workers()), time.monotonic()
                for number, batch in islice(numbered, max(in_flight, 1) - len(pending)):
                    pending[future := self._submit(batch)] = number, len(batch)
                    finished.add(future)
                if not pending:
                    return
                number, count = pending.pop(future := next(finished))
                yield number, self._results(future, count)

    def close(self) -> None:
        self._client.close()

    def _submit(self, batch: Sequence[Task]) -> Any:
        task = batch[0]
        if task.model.sha256 not in self._models:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the graph is large
                self._models[task.model.sha256] = self._client.submit(_held, task.model, pure=False)
        pickled = pickle.dumps([(self._same_vela.function_of(each), each.argument, each.accelerator) for each in batch])
        model = self._models[task.model.sha256]
        return self._client.submit(_perform, compiler_hash(), pickled, model, self._timeout_s, pure=False)

    def _results(self, future: Any, count: int) -> list[Any]:
        import distributed

        try:
            return list(future.result())
        except distributed.KilledWorker:
            return [Lost("several Dask workers died while they held it")] * count
        except (_OtherVersionError, ImportError, AttributeError) as error:
            raise InputError(f"a worker runs another version ({error}); {_SAME_VERSION}", self._address) from None

    @contextmanager
    def _loss_explained(self) -> Iterator[None]:
        """A client without a scheduler raises errors of many classes, some of them a bare Exception."""
        import distributed

        try:
            yield
        except (Exception, distributed.CancelledError) as error:
            is_lost = isinstance(error, distributed.CancelledError | OSError) or self._client.status != "running"
            if isinstance(error, InputError) or not is_lost:
                raise
            cause = "lost the scheduler; what was finished is saved, so run the same command again"
            raise InputError(cause, self._address) from None
