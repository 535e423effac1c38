"""A kernel with an example of its arguments, as JSON. That is enough to compile it before its first call."""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

import numpy as np


class Example(NamedTuple):
    function: Any
    arguments: tuple[Any, ...]


def described(example: Example) -> dict[str, Any]:
    return {"kernel": _name_of(example.function), "arguments": list(map(_described, example.arguments))}


def example_of(entry: dict[str, Any]) -> Example:
    return Example(_named(entry["kernel"]).__wrapped__, tuple(map(_value_of, entry["arguments"])))


def _described(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"array": np.lib.format.dtype_to_descr(value.dtype), "axes": value.ndim}
    if isinstance(value, tuple):
        items = list(map(_described, value))
        return {"record": _name_of(type(value)), "items": items} if hasattr(value, "_fields") else items
    return False if isinstance(value, bool) else 0.0 if isinstance(value, float) else 0


def _value_of(entry: Any) -> Any:
    if isinstance(entry, list):
        return tuple(map(_value_of, entry))
    if not isinstance(entry, dict):
        return entry
    if "record" in entry:
        return _named(entry["record"])(*map(_value_of, entry["items"]))
    fields = entry["array"]
    return np.zeros((0,) * entry["axes"], fields if isinstance(fields, str) else list(map(tuple, fields)))


def _name_of(value: Any) -> str:
    return f"{value.__module__}:{value.__name__}"


def _named(name: str) -> Any:
    module, _, own = name.partition(":")
    return getattr(import_module(module), own)
