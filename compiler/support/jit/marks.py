"""Which functions are jitted code, and what of their module ends up inside it."""

from __future__ import annotations

import hashlib
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

_INLINED = "_jit_inlined"
_digests: dict[str, bytes] = {}  # by source file


def mark(function: Any, *, inlined: bool) -> None:
    setattr(function, _INLINED, inlined)


def is_marked(value: Any) -> bool:
    return hasattr(value, _INLINED)


def is_inlined(function: Any) -> bool:
    return bool(getattr(function, _INLINED))


def source_digest(function: Any) -> bytes:
    """Of its file, and of the constants and jitted functions which that imports: they are baked in."""
    path = function.__code__.co_filename
    if path not in _digests:
        _digests[path] = _module_digest(function)
    return _digests[path]


def _module_digest(function: Any) -> bytes:
    digest = hashlib.sha256(Path(function.__code__.co_filename).read_bytes())
    for name, value in function.__globals__.items():
        if is_marked(value) and value.__globals__ is not function.__globals__:
            digest.update(source_digest(value))
        elif not name.startswith("__"):
            digest.update(repr((name, _as_constant(value))).encode())
    return digest.digest()


def _as_constant(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, type):
        return (
            [(each.name, each.value) for each in value] if issubclass(value, Enum) else getattr(value, "_fields", None)
        )
    if isinstance(value, tuple):
        return [_as_constant(item) for item in value]
    return value if isinstance(value, int | float | np.number) else None
