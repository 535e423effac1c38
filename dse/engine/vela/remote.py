"""Another machine's Vela must be the one whose hash its results are stored under."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from compiler.support.errors import InputError
from dse.engine.backend import ModelFile
from dse.engine.executor import Lost, Task
from dse.engine.vela.identity import UNKNOWN_CODE, vela_version


class _Expected(NamedTuple):
    executable: str | None
    version: str
    sweep: str  # makes a worker that outlives a sweep look again


class SameVela:
    """Makes a sweep's tasks check that their machine has the same Vela as this one."""

    def __init__(self) -> None:
        self._expected: dict[str | None, _Expected] = {}

    def function_of(self, task: Task) -> Callable[[Any, ModelFile], Any]:
        """The task's own function, behind a check if Vela is to run it."""
        from dse.engine.vela.backend import VelaBackend

        backend = task.argument[0] if isinstance(task.argument, tuple) else None
        if not isinstance(backend, VelaBackend):
            return task.function
        if backend.executable not in self._expected:
            version = vela_version(backend.executable)
            self._expected[backend.executable] = _Expected(backend.executable, version, secrets.token_hex(8))
        return partial(_checked, self._expected[backend.executable], task.function)


def _checked(expected: _Expected, function: Callable[[Any, ModelFile], Any], argument: Any, model: ModelFile) -> Any:
    # Nothing is ever reused from unknown code, so it needs no check.
    if UNKNOWN_CODE not in expected.version and (found := _version_here(expected)) != expected.version:
        return Lost(f"its worker has another Vela: {found}, and not {expected.version}; install the same everywhere")
    return function(argument, model)


@cache
def _version_here(expected: _Expected) -> str:
    try:
        return vela_version(expected.executable)
    except InputError as error:
        return error.cause
