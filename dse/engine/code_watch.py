"""Keeps a result of edited code from being stored under the hash that the code had before."""

from __future__ import annotations

import sys

from compiler.support.errors import InputError
from dse.engine.fingerprint import current_compiler_hash


class CodeWatch:
    """The compiler is imported as tasks need it, which may be long after it was hashed."""

    def __init__(self, expected_hash: str) -> None:
        self._expected_hash = expected_hash
        self._modules_checked = 0

    def check(self) -> None:
        """Call it after each task. An edit matters only once it is imported, so most calls read no file."""
        if len(sys.modules) == self._modules_checked:
            return
        if current_compiler_hash() != self._expected_hash:
            raise InputError(
                "ethosu-dse or a library of its compiler changed while it was running; "
                "run the command again, or restart Python"
            )
        self._modules_checked = len(sys.modules)
