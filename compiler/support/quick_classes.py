"""`dataclass` and `replace`, without the cost at start-up.

The standard decorator compiles six methods for each class as it is imported, which was a fifth of a short command.
Here it only collects the fields. `__init__` is compiled at its first use, and the other methods are shared.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import MISSING, FrozenInstanceError
from operator import attrgetter
from typing import TYPE_CHECKING, Any

__all__ = ["dataclass", "replace"]

_Fields = Sequence[dataclasses.Field[Any]]
_Source = tuple[list[str], list[str]]  # a method's parameters and lines


def _dataclass(bare: Any = None, /, *, frozen: bool = False, eq: bool = True, **layout: bool) -> Any:
    """`layout` may hold `slots`, `weakref_slot` and `kw_only`."""

    def decorate(kind: Any) -> Any:
        own_methods = {name for name, value in vars(kind).items() if value is not None}
        kind.__doc__ = kind.__doc__ or kind.__name__  # or a signature would be worked out for it
        kind = dataclasses.dataclass(kind, init=False, repr=False, eq=False, **layout)
        methods: dict[str, Any] = {"__repr__": _repr}
        methods |= {name: _Compiled(kind, name) for name in ("__init__", "__replace__")}
        if layout.get("slots"):
            methods |= {name: _Compiled(kind, name) for name in ("__getstate__", "__setstate__")}
        if frozen:
            methods |= {"__setattr__": _refuse, "__delattr__": _refuse}
        if eq:
            methods |= _comparisons(dataclasses.fields(kind), frozen)
        for name in methods.keys() - own_methods:
            setattr(kind, name, methods[name])
        return kind

    return decorate(bare) if bare else decorate


def _replace(value: Any, /, **changes: Any) -> Any:
    quick = getattr(value, "__replace__", None)
    return quick(**changes) if quick else dataclasses.replace(value, **changes)


def _refuse(self: Any, name: str, *_: Any) -> None:
    raise FrozenInstanceError(f"cannot change field {name!r}")


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _comparisons(fields: _Fields, is_hashable: bool) -> dict[str, Any]:
    compared = _tuple_of([each.name for each in fields if each.compare])
    hashed = _tuple_of([each.name for each in fields if (each.compare if each.hash is None else each.hash)])

    def equals(self: Any, other: Any) -> Any:
        if other.__class__ is not self.__class__:
            return NotImplemented
        return self is other or compared(self) == compared(other)

    return {"__eq__": equals, "__hash__": (lambda self: hash(hashed(self))) if is_hashable else None}


def _tuple_of(names: Sequence[str]) -> Callable[[Any], tuple[Any, ...]]:
    return attrgetter(*names) if len(names) > 1 else lambda value: tuple(getattr(value, name) for name in names)


class _Compiled:
    """Stands for a method until it is first looked up."""

    def __init__(self, kind: Any, name: str) -> None:
        self._kind, self._name = kind, name

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        kind, fields = self._kind, dataclasses.fields(self._kind)
        names: dict[str, Any] = {"_missing": MISSING, "_set": object.__setattr__}
        for each in fields:
            names[f"_default_{each.name}"], names[f"_make_{each.name}"] = each.default, each.default_factory
            names[f"_set_{each.name}"] = getattr(getattr(kind, each.name, None), "__set__", None)
        parameters, lines = _SOURCES[self._name](kind, fields)
        # The text holds only the names of our own fields.
        exec("\n    ".join([f"def {self._name}({', '.join(['_self', *parameters])}):", *lines, "pass"]), names)
        method = names[self._name]
        method.__qualname__ = f"{kind.__qualname__}.{self._name}"
        setattr(kind, self._name, method)
        return method.__get__(instance, owner)


def _init_source(kind: Any, fields: _Fields) -> _Source:
    by_position: list[str] = []
    by_keyword: list[str] = []
    lines = []
    for each in fields:
        name, parameter, value = each.name, each.name, each.name
        if each.default is not MISSING:
            parameter, value = f"{name}=_default_{name}", name if each.init else f"_default_{name}"
        elif each.default_factory is not MISSING:
            parameter, value = f"{name}=_missing", f"_make_{name}()" + f" if {name} is _missing else {name}" * each.init
        elif not each.init:
            continue
        if each.init:
            (by_keyword if each.kw_only else by_position).append(parameter)
        lines.append(_assignment(kind, name, value))
    lines += ["_self.__post_init__()"] * hasattr(kind, "__post_init__")
    return [*by_position, *["*"] * bool(by_keyword), *by_keyword], lines


def _replace_source(kind: Any, fields: _Fields) -> _Source:
    names = [each.name for each in fields if each.init]
    arguments = ", ".join(f"{name}=_self.{name} if {name} is _missing else {name}" for name in names)
    return [*["*"] * bool(names), *(f"{name}=_missing" for name in names)], [f"return _self.__class__({arguments})"]


def _getstate_source(kind: Any, fields: _Fields) -> _Source:
    return [], [f"return ({''.join(f'_self.{each.name}, ' for each in fields)})"]


def _setstate_source(kind: Any, fields: _Fields) -> _Source:
    return ["state"], [_assignment(kind, each.name, f"state[{index}]") for index, each in enumerate(fields)]


def _assignment(kind: Any, name: str, value: str) -> str:
    if kind.__setattr__ is not _refuse:
        return f"_self.{name} = {value}"
    return f"_set_{name}(_self, {value})" if "__slots__" in vars(kind) else f"_set(_self, {name!r}, {value})"


_SOURCES = {
    "__init__": _init_source,
    "__replace__": _replace_source,
    "__getstate__": _getstate_source,
    "__setstate__": _setstate_source,
}

if TYPE_CHECKING:
    from dataclasses import dataclass, replace
else:
    dataclass, replace = _dataclass, _replace
