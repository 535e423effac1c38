"""Starts a worker process. A fork has the imports and the models already; a new interpreter is safe everywhere."""

from __future__ import annotations

import gc
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, NoReturn, Protocol

from dse.engine.fingerprint import compiler_hash
from dse.engine.worker import serve
from dse.shadowing import worker_search_path

_OWN = Path("/proc/self")
_FAULT = 1


class Process(Protocol):
    """As much of `subprocess.Popen` as a pool needs."""

    @property
    def stdin(self) -> IO[bytes] | None: ...

    @property
    def stdout(self) -> IO[bytes] | None: ...

    def kill(self) -> None: ...

    def wait(self) -> int: ...


def spawned_worker() -> Process:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "dse.engine.worker", compiler_hash()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": worker_search_path()},
        # Ctrl-C reaches only the parent, which stops the workers itself.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def can_fork() -> bool:
    """Only on Linux, and with no other thread, not even a library's: it might hold a lock that the fork needs."""
    with suppress(OSError):
        return sys.platform == "linux" and len(list((_OWN / "task").iterdir())) == 1
    return False


def forked_worker() -> Process:
    expected_hash, (tasks_out, tasks_in), (results_out, results_in) = compiler_hash(), os.pipe(), os.pipe()
    # Until the fork has handlers of its own, a signal would unwind it into the parent's code.
    unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        if not (pid := os.fork()):
            _become_worker(tasks_out, results_in, expected_hash)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
        os.close(tasks_out)
        os.close(results_in)
    return _Fork(pid, os.fdopen(tasks_in, "wb"), os.fdopen(results_out, "rb"))


def _become_worker(tasks: int, results: int, expected_hash: str) -> NoReturn:
    try:
        gc.freeze()  # so that the parent's objects are neither copied nor finalised here
        os.setsid()
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        # The parent's pipes and locks must end with the parent. Their numbers stay taken, since objects here name them.
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in {int(path.name) for path in (_OWN / "fd").iterdir()} - {2, tasks, results, nothing}:
            os.dup2(nothing, descriptor)
        serve(os.fdopen(tasks, "rb"), os.fdopen(results, "wb"), expected_hash)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(_FAULT)


class _Fork:
    def __init__(self, pid: int, stdin: IO[bytes], stdout: IO[bytes]) -> None:
        self._pid, self.stdin, self.stdout = pid, stdin, stdout
        self._status: int | None = None

    def kill(self) -> None:
        if self._status is None:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def wait(self) -> int:
        if self._status is None:
            try:
                self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            except ChildProcessError:  # whoever started us has SIGCHLD ignored
                self._status = 0
        return self._status
