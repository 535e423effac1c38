"""Frozen dataclasses as nested JSON lists, and back. Nothing that is read is ever run, as a pickle would be.

Saved runs hold these lists. They stay readable as long as a new field comes last in its class, and has a default.
"""

from __future__ import annotations

import json
import types
from collections.abc import Callable, Collection
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")
_Builder = Callable[[Any], Any] | None  # None where JSON's value will do as it is


def dumps(value: Any) -> bytes:
    """One line."""
    return json.dumps(value, default=_flatten, separators=(",", ":"), check_circular=False).encode()


def loads(kind: type[T], line: bytes, skipped: Collection[str] = ()) -> T:
    """The `skipped` fields are tuples, and are left empty."""
    build = _builder(kind)  # type: ignore[arg-type]
    assert build is not None
    values = json.loads(line)
    for index, field in enumerate(fields(kind) if skipped else ()):  # type: ignore[arg-type]
        if field.name in skipped:
            values[index] = []
    value: T = build(values)
    return value


def without_defaults(value: Any) -> Any:
    """For a key that a new field does not change."""
    if not is_dataclass(value):
        return value
    given = ((field, getattr(value, field.name)) for field in fields(value))
    return {field.name: without_defaults(item) for field, item in given if item != field.default}


def _flatten(value: Any) -> Any:
    kind: type = type(value)
    return _field_reader(kind)(value) if hasattr(kind, "__dataclass_fields__") else value.item()  # a NumPy scalar


@cache
def _field_reader(kind: type) -> Callable[[Any], Any]:
    names = [field.name for field in fields(kind)]
    return attrgetter(*names) if len(names) > 1 else lambda value: [getattr(value, name) for name in names]


@cache
def _builder(kind: Any) -> _Builder:
    if get_origin(kind) is types.UnionType:
        present = _builder(next(option for option in get_args(kind) if option is not type(None)))
        return present and (lambda value: None if value is None else present(value))
    if get_origin(kind) is tuple:
        item = _builder(get_args(kind)[0])
        return tuple if item is None else lambda values: tuple(map(item, values))
    if isinstance(kind, type) and issubclass(kind, Enum):
        return {member.value: member for member in kind}.__getitem__
    return _dataclass_builder(kind) if isinstance(kind, type) and is_dataclass(kind) else None


def _dataclass_builder(kind: type) -> _Builder:
    hints = get_type_hints(kind)
    names = [field.name for field in fields(kind)]
    nested = [(index, build) for index, name in enumerate(names) if (build := _builder(hints[name]))]

    def build_instance(values: list[Any]) -> Any:
        for index, build in nested:
            if index < len(values):
                values[index] = build(values[index])
        return kind(**dict(zip(names, values, strict=False)))

    return build_instance
