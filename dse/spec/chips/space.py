"""The `chip` axis, and the axes that it leaves to a spec."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from yaml import Node, ScalarNode

from compiler.support.errors import InputError
from compiler.support.text import folded
from dse.spec.axes import SWITCHES
from dse.spec.chips.chip import Chip, chips_named
from dse.spec.document import Walker, text_of

FREE_AXES = ("chip", "compiler", "memory_mode", "strategy", "bus_share", "resident_weights", "allocator", *SWITCHES)
FIXED = "a chip fixes this; leave out one of the two, or describe a chip of your own under `chips`"


def chip_axes(
    walker: Walker, fields: Mapping[str, Node], chips: Mapping[str, Chip] | None
) -> dict[str, tuple[Any, ...]]:
    """Given the `space`'s fields. With no chips, because a file of them was wrong, the names go unchecked."""
    for name, node in fields.items():
        is_auto = all(isinstance(item, ScalarNode) and folded(item.value) == "auto" for item in walker.items(node))
        if name not in FREE_AXES and not (name == "sram" and is_auto):
            walker.fail(node, f"{name}: {FIXED}")
    names: list[str] = []
    with walker.at(fields["chip"], "chip"):
        if not (items := walker.items(fields["chip"])):
            raise InputError("has no value")
        for item in items if chips is not None else ():
            with walker.at_item(item, "chip"):
                names += chips_named(text_of(item), chips or {})
    return {"chip": tuple(dict.fromkeys(names)), "accelerator": (None,)}
