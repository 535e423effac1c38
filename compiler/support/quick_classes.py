"""`dataclass` and `replace`, without the cost at start-up.

The standard decorator compiles six methods for each class as it is imported, which was a fifth of a short command.
Here it only collects the fields. `__init__` is compiled at its first use, and the other methods are shared.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import MISSING, FrozenInstanceError
from functools import cache
from operator import attrgetter
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

__all__ = ["dataclass", "replace"]

_Fields = Sequence[dataclasses.Field[Any]]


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
        method = _MAKERS[self._name](self._kind, dataclasses.fields(self._kind))
        method.__name__, method.__qualname__ = self._name, f"{self._kind.__qualname__}.{self._name}"
        setattr(self._kind, self._name, method)
        return method.__get__(instance, owner)


def _init(kind: Any, fields: _Fields) -> FunctionType:
    given = sorted((each for each in fields if each.init), key=lambda each: bool(each.kw_only))
    values = {each.name: f"_{at}" for at, each in enumerate(given)}
    scope: dict[str, Any] = {}
    for at, each in enumerate(fields):
        value = values.get(each.name)
        if each.default_factory is not MISSING:
            scope[f"make_{at}"] = each.default_factory
            values[each.name] = f"make_{at}() if {value} is missing else {value}" if value else f"make_{at}()"
        elif not value and each.default is not MISSING:
            scope[f"default_{at}"], values[each.name] = each.default, f"default_{at}"
    lines = [*_assignments(kind, values, scope), *["_self.__post_init__()"] * hasattr(kind, "__post_init__")]
    by_position, by_keyword = ([each for each in given if bool(each.kw_only) is flag] for flag in (False, True))
    method = _method([each.name for each in by_position], [each.name for each in by_keyword], lines, scope)
    method.__defaults__, method.__kwdefaults__ = tuple(_defaults(by_position).values()), _defaults(by_keyword)
    return method


def _defaults(fields: _Fields) -> dict[str, Any]:
    """A field with a factory gets MISSING."""
    return {
        each.name: each.default for each in fields if each.default is not MISSING or each.default_factory is not MISSING
    }


def _replacer(kind: Any, fields: _Fields) -> FunctionType:
    names = [each.name for each in fields if each.init]
    arguments = ", ".join(f"{name}=_self.{name} if _{at} is missing else _{at}" for at, name in enumerate(names))
    method = _method([], names, [f"return _self.__class__({arguments})"], {})
    method.__kwdefaults__ = dict.fromkeys(names, MISSING)
    return method


def _getstate(kind: Any, fields: _Fields) -> FunctionType:
    return _method([], [], ["return values(_self)"], {"values": _tuple_of([each.name for each in fields])})


def _setstate(kind: Any, fields: _Fields) -> FunctionType:
    scope: dict[str, Any] = {}
    lines = _assignments(kind, {each.name: f"_0[{at}]" for at, each in enumerate(fields)}, scope)
    return _method(["state"], [], lines, scope)


def _assignments(kind: Any, values: dict[str, str], scope: dict[str, Any]) -> list[str]:
    if kind.__setattr__ is not _refuse:
        return [f"_self.{name} = {value}" for name, value in values.items()]
    if "__slots__" in vars(kind):
        scope |= {f"set_{at}": getattr(kind, name).__set__ for at, name in enumerate(values)}
        return [f"set_{at}(_self, {value})" for at, value in enumerate(values.values())]
    return [f"object.__setattr__(_self, {name!r}, {value})" for name, value in values.items()]


def _method(by_position: list[str], by_keyword: list[str], lines: list[str], scope: dict[str, Any]) -> FunctionType:
    """The `lines` call the parameters `_0`, `_1` and so on, so that classes with as many fields share their code."""
    code = _code(len(by_position) + len(by_keyword), tuple(lines)).replace(
        co_varnames=("_self", *by_position, *by_keyword),
        co_argcount=1 + len(by_position),
        co_kwonlyargcount=len(by_keyword),
    )
    return FunctionType(code, {"missing": MISSING, **scope})


@cache
def _code(parameters: int, lines: tuple[str, ...]) -> CodeType:
    scope: dict[str, Any] = {}
    heading = f"def method(_self, {', '.join(f'_{at}' for at in range(parameters))}):"
    exec("\n    ".join((heading, *lines, "pass")), scope)  # the text holds only the names of our own fields
    code: CodeType = scope["method"].__code__
    return code


_MAKERS = {"__init__": _init, "__replace__": _replacer, "__getstate__": _getstate, "__setstate__": _setstate}

if TYPE_CHECKING:
    from dataclasses import dataclass, replace
else:
    dataclass, replace = _dataclass, _replace
