"""Frozen dataclasses as nested JSON lists, and back. Nothing that is read is ever run, as a pickle would be.

The lists are read with the layout that they were written in, which names their fields. So fields may be reordered, and
a new one needs only a default. A stored name that no field has is an error.
"""

from __future__ import annotations

import json
import types
from collections.abc import Callable, Collection
from dataclasses import fields, is_dataclass
from enum import Enum
from operator import attrgetter, methodcaller
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")
Layout = dict[str, "Layout | None"]  # the fields in order, each with the layout of the dataclass that it holds
_Builder = Callable[[Any], Any] | None  # None where JSON's value will do as it is


def dumps(value: Any) -> bytes:
    """The value as one line of JSON."""
    return json.dumps(value, default=_flatten, separators=(",", ":"), check_circular=False).encode()


def dumps_finite(value: Any) -> bytes:
    """Several times as quick, for a value with no infinite float."""
    import orjson

    try:
        return orjson.dumps(value, _flatten, orjson.OPT_PASSTHROUGH_DATACLASS)
    except TypeError:  # half a surrogate pair in a name, or an integer of over 64 bits
        return dumps(value)


def loads(line: bytes) -> Any:
    import orjson

    try:
        return orjson.loads(line)
    except ValueError:  # it refuses some of what `dumps` writes
        return json.loads(line)


def layout_of(kind: Any) -> Layout | None:
    """The one that `dumps` writes in. None if the type holds no dataclass."""
    if get_origin(kind) in (types.UnionType, tuple):
        return layout_of(_held_by(kind))
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return None
    hints = get_type_hints(kind)
    return {field.name: layout_of(hints[field.name]) for field in fields(kind)}


def reader(kind: type[T], layout: Layout, skipped: Collection[str] = ()) -> Callable[[list[Any]], T]:
    """Gives the function that builds a dataclass from a parsed list. The `skipped` fields are tuples, left empty."""
    hints, names = get_type_hints(kind), list(layout)
    if unknown := [name for name in names if name not in hints]:
        raise LookupError(f"{kind.__name__} has no field {unknown[0]}")
    builders = [(lambda _: ()) if name in skipped else _builder(hints[name], layout[name]) for name in names]
    scope: dict[str, Any] = {"kind": kind} | {f"build_{at}": build for at, build in enumerate(builders)}
    values = [f"build_{at}(value_{at})" if build else f"value_{at}" for at, build in enumerate(builders)]
    unpacked = "".join(f"value_{at}, " for at in range(len(names)))
    arguments = ", ".join(f"{name}={value}" for name, value in zip(names, values, strict=True))
    # Twice as quick as a loop over the fields. Each name in the text has just been found among the class's own.
    exec(f"def build(values):\n    ({unpacked}) = values\n    return kind({arguments})", scope)
    build_instance: Callable[[list[Any]], T] = scope["build"]
    return build_instance


class _Flatteners(dict[type, Callable[[Any], Any]]):
    """By a value's class."""

    def __missing__(self, kind: type) -> Callable[[Any], Any]:
        if not is_dataclass(kind):
            return tuple if issubclass(kind, tuple) else methodcaller("item")  # a NumPy scalar
        names = [field.name for field in fields(kind)]
        self[kind] = attrgetter(*names) if len(names) > 1 else lambda value: [getattr(value, name) for name in names]
        return self[kind]


_FLATTENERS = _Flatteners()


def _flatten(value: Any) -> Any:
    return _FLATTENERS[type(value)](value)


def _held_by(kind: Any) -> Any:
    """The type of a tuple's items, or of an optional value."""
    return next(option for option in get_args(kind) if option is not type(None))


def _builder(kind: Any, layout: Layout | None) -> _Builder:
    if get_origin(kind) is types.UnionType:
        present = _builder(_held_by(kind), layout)
        return present and (lambda value: None if value is None else present(value))
    if get_origin(kind) is tuple:
        item = _builder(_held_by(kind), layout)
        return tuple if item is None else lambda values: tuple(map(item, values))
    if isinstance(kind, type) and issubclass(kind, Enum):
        return {member.value: member for member in kind}.__getitem__
    if is_dataclass(kind) != (layout is not None):
        raise TypeError(f"a {kind.__name__} was stored as something else")
    return None if layout is None else reader(kind, layout)
