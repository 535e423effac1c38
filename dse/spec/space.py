"""Reads the `space` of a spec: values, lists and ranges."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from yaml import MappingNode, Node

from compiler.support.errors import InputError
from compiler.support.text import choose, folded
from compiler.support.units import Delay, parse_count, refuse_missing_units, tidy
from compiler.target.catalogue import INTERNAL_DEFAULT, Catalogue
from compiler.target.vela_ini.settings import Part
from dse.spec.axes import AXES, AXIS_ALIASES, DEFAULT_SPACE, Axis
from dse.spec.chips.chip import Chip
from dse.spec.chips.space import FREE_AXES, chip_axes
from dse.spec.compilers import named_compilers
from dse.spec.document import Walker, text_of
from dse.spec.paths import Files
from dse.spec.sweep import Compiler

MAX_AXIS_VALUES = 100_000
RANGE_KEYS = ("from", "to", "step", "count", "scale")
_SECTION_AXES = {"system": Part.SYSTEM, "memory_mode": Part.MODE}
_Chips = Callable[[], Mapping[str, Chip]]  # the shipping ones are read only for a spec that names a chip


def read_space(
    walker: Walker, node: Node | None, catalogue: Catalogue | None, files: Files, chips: _Chips | None
) -> dict[str, tuple[Any, ...]]:
    """With no catalogue, because a vela.ini was wrong, the names of sections go unchecked."""
    space, fields = dict(DEFAULT_SPACE), walker.fields(node, "space", AXES, AXIS_ALIASES)
    if "chip" in fields:
        space |= chip_axes(walker, fields, chips() if chips else None)
        fields = {name: each for name, each in fields.items() if name in FREE_AXES and name != "chip"}
    for name, axis_node in fields.items():
        if values := axis_values(walker, AXES[name], axis_node, catalogue, files):
            space[name] = values
    return {name: space[name] for name in AXES if name in space}


def axis_values(walker: Walker, axis: Axis, node: Node, catalogue: Catalogue | None, files: Files) -> tuple[Any, ...]:
    """None at all if any is wrong."""
    errors_before, items = len(walker.errors), walker.items(node)
    values: dict[Any, None] = {}
    for item in items:
        with walker.at_item(item, axis.name):
            values |= dict.fromkeys(_item_values(walker, axis, item, catalogue, files))
        if len(values) > MAX_AXIS_VALUES:
            break
    if len(walker.errors) == errors_before:
        with walker.at(node, axis.name):
            checked = _checked(tuple(values))
            if axis.takes_ranges:
                refuse_missing_units([text for item in items for text in quantities_in(item)], axis.parse)
            return checked
    return ()


def _item_values(walker: Walker, axis: Axis, item: Node, catalogue: Catalogue | None, files: Files) -> list[Any]:
    if isinstance(item, MappingNode) and axis.name == "compiler":
        return named_compilers(walker, item, files)
    if isinstance(item, MappingNode) and axis.takes_ranges:
        return _range_values(walker, axis, item)
    text = text_of(item)
    if axis.name in _SECTION_AXES and catalogue and text != INTERNAL_DEFAULT:
        return [catalogue.section(_SECTION_AXES[axis.name], text).name]
    return [axis.parse(text)]


def quantities_in(item: Node) -> list[str]:
    """The text of a value, or those of a range's ends and step."""
    if not isinstance(item, MappingNode):
        return [text_of(item)]
    return [text_of(value) for key, value in item.value if folded(text_of(key)) in ("from", "to", "step")]


def _checked(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise InputError("has no value")
    if len(values) > MAX_AXIS_VALUES:
        raise InputError(f"has more than the limit of {MAX_AXIS_VALUES:,} values")
    if None in values and len(values) > 1:
        raise InputError("auto cannot stand beside sizes")
    delays = [value for value in values if isinstance(value, Delay)]
    if any(delay.cycles for delay in delays) and any(delay.seconds for delay in delays):
        raise InputError("give every latency in cycles, or every one as a time")
    names = [value.name for value in values if isinstance(value, Compiler)]
    if len(set(names)) < len(names):
        raise InputError("two executables have the same name")
    return values


def _range_values(walker: Walker, axis: Axis, node: Node) -> list[Any]:
    errors_before = len(walker.errors)
    fields = walker.fields(node, axis.name, RANGE_KEYS)
    first, last, step = (walker.value(fields, key, axis.parse, None) for key in ("from", "to", "step"))
    count = walker.value(fields, "count", parse_count, None)
    is_log = walker.value(fields, "scale", lambda text: choose(text, ("linear", "log"), "scale"), "linear") == "log"
    if len(walker.errors) > errors_before:
        return []
    is_spaced = step is not None and not is_log if count is None else "step" not in fields
    if first is None or last is None or not is_spaced:
        raise InputError("a range is {from, to, step}, {from, to, count} or {from, to, count, scale: log}")
    _checked(tuple(value for value in (first, last, step) if value is not None))
    if _number(last) < _number(first):
        refuse_missing_units(quantities_in(node), axis.parse)
        raise InputError("`to` is below `from`")
    numbers = _spread(_number(first), _number(last), None if step is None else _number(step), count, is_log)
    if isinstance(last, Delay):
        return [Delay(seconds=number) if last.seconds else Delay(number) for number in numbers]
    return [round(number) for number in numbers] if isinstance(last, int) else numbers


def _number(value: float | Delay) -> float:
    return value.cycles + value.seconds if isinstance(value, Delay) else value


def _spread(first: float, last: float, step: float | None, count: int | None, is_log: bool) -> list[float]:
    if step == 0 or (is_log and first == 0):
        raise InputError(f"`{'from' if is_log else 'step'}` must be above zero")
    count = math.floor(tidy((last - first) / step)) + 1 if step else count or 1
    if count > MAX_AXIS_VALUES:
        raise InputError(f"the range has {count:,} values; the limit is {MAX_AXIS_VALUES:,}")
    gaps = max(count - 1, 1)
    if is_log:
        return [tidy(first * (last / first) ** (index / gaps)) for index in range(count)]
    return [tidy(first + index * (step or (last - first) / gaps)) for index in range(count)]
