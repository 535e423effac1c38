"""Reads chips: the shipping ones, and those of a spec's `chips` or of `--chips`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from compiler.support.errors import InputError
from compiler.support.text import folded, quoted, read_text
from compiler.support.units import parse_size_bytes
from compiler.target.catalogue import Catalogue, catalogue_of
from compiler.target.named_memory import NamedMemory
from compiler.target.vela_ini.settings import Part
from dse.spec.axes import AXES
from dse.spec.chips.chip import ALL_CHIPS, Chip
from dse.spec.document import Walker, compose, is_null, text_of
from dse.spec.memories import memories_at
from dse.spec.memory_reader import read_memories
from dse.spec.paths import Files

TEXT_KEYS = ("description", "source", "caveat")
REQUIRED_KEYS = ("accelerator", "sram")
CHIP_KEYS = (*REQUIRED_KEYS, "system", "memory_mode", "clock", "memories", *TEXT_KEYS)
_ALIASES = {
    **dict.fromkeys(("npu", "accelerator_config"), "accelerator"),
    **dict.fromkeys(("frequency", "core_clock"), "clock"),
    "system_config": "system",
    "sram_size": "sram",
}


@cache
def shipping_chips() -> Mapping[str, Chip]:
    text = Path(__file__).with_name("shipping.yaml").read_text(encoding="utf-8")
    return _chips_in(text, "shipping.yaml", catalogue_of(()))


def known_chips(paths: Iterable[Path], catalogue: Catalogue) -> dict[str, Chip]:
    """The shipping chips, and those of these files."""
    return with_shipping_chips({name: chip for path in paths for name, chip in _chips_of(path, catalogue).items()})


def with_shipping_chips(own: Mapping[str, Chip]) -> dict[str, Chip]:
    hidden = set(map(folded, own))
    return {**{name: chip for name, chip in shipping_chips().items() if folded(name) not in hidden}, **own}


def read_chips(walker: Walker, node: Node | None, catalogue: Catalogue | None, files: Files) -> dict[str, Chip]:
    """A spec's `chips`: files' names, or the chips themselves. Of two with one name, the later stands."""
    chips: dict[str, Chip] = {}
    for item in walker.items(node):
        if isinstance(item, MappingNode):
            chips |= _chips(walker, item, catalogue)
            continue
        with walker.at_item(item, "chips"):
            if folded(text_of(item)) in map(folded, (ALL_CHIPS, *shipping_chips())):
                raise InputError(f"this is for chips of your own; choose {text_of(item)} with `chip` under `space`")
            path = files.existing(text_of(item))
            try:
                chips |= _chips_of(path, catalogue)
            except InputError as error:  # it names its own file and line
                walker.errors.append(error)
    return chips


def _chips_of(path: Path, catalogue: Catalogue | None) -> dict[str, Chip]:
    text = read_text(path)
    if not re.search(r"(?m)^\s*[^\s#]", text):
        raise InputError("holds no chip; give each a name, and under it `accelerator` and `sram`", path)
    return _chips_in(text, str(path), catalogue)


def _chips_in(text: str, path: str, catalogue: Catalogue | None) -> dict[str, Chip]:
    walker, root = Walker(path), compose(text, path)
    if isinstance(root, MappingNode) and [key.value for key, _ in root.value] == ["chips"]:
        root = root.value[0][1]  # as it would stand in a spec
    chips = {name: chip for item in walker.items(root) for name, chip in _chips(walker, item, catalogue).items()}
    walker.raise_errors()
    return chips


def _chips(walker: Walker, node: Node, catalogue: Catalogue | None) -> dict[str, Chip]:
    return {name: _chip(walker, name, each, catalogue) for name, each in _by_name(walker, node).items()}


def _by_name(walker: Walker, node: Node) -> dict[str, Node]:
    """Chips stand under their names, or one has its `name` among its keys."""
    pairs = node.value if isinstance(node, MappingNode) else []
    for key, name in pairs:
        if isinstance(key, ScalarNode) and folded(key.value) == "name" and isinstance(name, ScalarNode):
            chip = MappingNode("", [pair for pair in pairs if pair[0] is not key], node.start_mark, node.end_mark)
            return walker.pairs(MappingNode("", [(name, chip)], node.start_mark, node.end_mark), "chips", _name)
    return walker.pairs(node, "chips", _name)


def _name(text: str) -> str:
    if folded(text) == ALL_CHIPS:
        raise InputError(f"{text} stands for every chip; choose another name")
    if folded(text) in (*CHIP_KEYS, *_ALIASES):
        raise InputError(f"{text} belongs under a chip's name, indented")
    if not re.fullmatch(r"\w[\w.+-]{0,59}", text):
        raise InputError(f"{quoted(text)} cannot name a chip; use up to 60 letters, digits, _, -, + and .")
    return text


def _chip(walker: Walker, name: str, node: Node, catalogue: Catalogue | None) -> Chip:
    def section(part: Part, text: str) -> str:
        return catalogue.section(part, text).name if catalogue else text

    errors_before = len(walker.errors)
    fields = walker.fields(node, name, CHIP_KEYS, _ALIASES)
    if len(walker.errors) == errors_before and (missing := [key for key in REQUIRED_KEYS if key not in fields]):
        walker.fail(node, f"{name}: needs {' and '.join(f'`{key}`' for key in missing)}")
    description, source, caveat = (walker.value(fields, key, str, "") for key in TEXT_KEYS)
    return Chip(
        name=name,
        description=description,
        accelerator=walker.value(fields, "accelerator", AXES["accelerator"].parse, ""),
        system=walker.value(fields, "system", lambda text: section(Part.SYSTEM, text), None),
        memory_mode=walker.value(fields, "memory_mode", lambda text: section(Part.MODE, text), "Shared_Sram"),
        clock_hz=walker.value(fields, "clock", AXES["clock"].parse, None),
        sram_bytes=walker.value(fields, "sram", parse_size_bytes, 0),
        memories=_memories(walker, fields["memories"]) if "memories" in fields else (),
        source=source,
        caveat=caveat,
        written=_plain(node) if len(walker.errors) == errors_before else {},
    )


def _memories(walker: Walker, node: Node) -> tuple[NamedMemory, ...]:
    axes = read_memories(walker, node, Files(Path()))
    for axis in (axis for axis, values in axes.items() if len(values) > 1):
        walker.fail(node, f"{axis}: a chip has one value; to vary it, give `memories` in the spec, and no chip")
    return memories_at({axis: values[0] for axis, values in axes.items()})


def _plain(node: Node) -> Any:
    if isinstance(node, MappingNode):
        return {key.value: _plain(value) for key, value in node.value}
    if isinstance(node, SequenceNode):
        return [_plain(item) for item in node.value]
    return None if is_null(node) else node.value
