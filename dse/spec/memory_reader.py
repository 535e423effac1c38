"""Reads the `memories` of a spec into axes."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from yaml import MappingNode, Node, ScalarNode

from compiler.support.errors import InputError
from compiler.support.text import choose, folded, quoted
from compiler.target.hardware import MemoryKind
from compiler.target.named_memory import MOST_NAMED_MEMORIES, DeviceKind
from compiler.target.vela_ini.settings import MEMORY_KINDS
from dse.spec.axes import AXES
from dse.spec.document import Walker, is_null, text_of
from dse.spec.memories import FIGURES, axis_name
from dse.spec.paths import Files
from dse.spec.space import axis_values, quantities_in

_ALIASES = {"max_reads": "reads_in_flight", "energy": "pj_per_byte", "cost": "area", "capacity": "size", "type": "kind"}
_LARGEST_DOUBTFUL_SIZE = 8192
# An axis that begins so describes the system's own second memory.
_REPLACED = tuple(
    f"{name}_" for name, kind in (*MEMORY_KINDS.items(), *zip(MemoryKind, MemoryKind, strict=True)) if kind != "sram"
)


def read_memories(walker: Walker, node: Node | None, files: Files) -> dict[str, tuple[Any, ...]]:
    """A memory that is wrong still has its kind's axis, so that its name is known."""
    axes: dict[str, tuple[Any, ...]] = {}
    memories = walker.pairs(node, "memories", _checked_name)
    if node is not None and len(memories) > MOST_NAMED_MEMORIES:
        walker.fail(node, f"memories: more than the limit of {MOST_NAMED_MEMORIES}")
    if node is not None and len(set(map(folded, memories))) < len(memories):
        walker.fail(node, "memories: two names differ only in their letter case or their hyphens")
    for name, memory in memories.items():
        is_only_a_kind = isinstance(memory, ScalarNode) and not is_null(memory)
        fields = {"kind": memory} if is_only_a_kind else walker.fields(memory, name, FIGURES, _ALIASES)
        kind = next((kind for kind in DeviceKind if kind == folded(name)), None)
        if kind is None and "kind" not in fields:
            walker.fail(memory, f"{name}: `kind` is missing; choose from {', '.join(DeviceKind)}")
        axes[axis_name(name, "kind")] = (kind or DeviceKind.MRAM,)
        for figure in filter(fields.__contains__, FIGURES):
            axis = AXES[axis_name(name, figure)]
            if values := axis_values(walker, axis, fields[figure], None, files):
                axes[axis.name] = values
                if not files.is_saved:
                    _refuse_doubtful_numbers(walker, axis.name, figure, fields[figure])
    return axes


def _refuse_doubtful_numbers(walker: Walker, axis: str, figure: str, node: Node) -> None:
    """Data sheets give nanoseconds and kilobytes, where a bare number would be cycles and bytes."""
    texts = [text for item in walker.items(node) for text in quantities_in(item)]
    bare = next((text for text in texts if re.fullmatch(r"\d*\.?\d+", text) and float(text)), None)
    if bare and figure == "latency":
        walker.fail(node, f"{axis}: {quoted(bare)} needs its unit; write {bare} ns or {bare} cycles")
    if bare and figure == "size" and float(bare) <= _LARGEST_DOUBTFUL_SIZE:
        walker.fail(node, f"{axis}: {quoted(bare)} is only {bare} bytes; give the unit, as in {bare} KiB")


def _checked_name(text: str) -> str:
    if not re.fullmatch(r"[\w-]{1,40}", text):
        raise InputError(f"{quoted(text)} cannot name a memory; use up to 40 letters, digits, _ and -")
    if folded(text) == "sram":
        raise InputError("the SRAM is not behind the second port; give its size as `sram` under `space`")
    if folded(text) in FIGURES:
        raise InputError(f"{text} belongs under a memory's name, as in `mram: {{{text}: ...}}`")
    return text


def refuse_replaced_axes(walker: Walker, space: Node | None, memories: Mapping[str, Any]) -> None:
    """An axis of the system's own second memory would change nothing."""
    for key, _ in space.value if memories and isinstance(space, MappingNode) else ():
        if isinstance(key, ScalarNode) and folded(key.value).startswith(tuple(map(str.casefold, _REPLACED))):
            walker.fail(key, f"{key.value}: `memories` replaces the system's memory; give this figure there")


def read_weights_in(walker: Walker, node: Node | None, names: Collection[str]) -> tuple[str, ...]:
    """One memory, or several to choose among: as a list, or joined by + as in the column."""
    chosen: list[str] = []
    if node is not None and not walker.items(node):
        walker.fail(node, "weights_in: has no value; name a memory, or leave the key out")
    for item in walker.items(node):
        with walker.at(item, "weights_in"):
            if folded(text_of(item)) == "sram":
                raise InputError("to keep weights in SRAM, give `resident_weights` or `Sram_Only` under `space`")
            if not names:
                why = "the spec has no `memories`, nor chips that all have it"
                raise InputError(f"unknown memory {quoted(text_of(item))}; {why}")
            chosen += [choose(part.strip(), names, "memory") for part in text_of(item).split("+")]
    return tuple(dict.fromkeys(chosen))
