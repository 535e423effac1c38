"""The flags that say where the weights of bare models may live."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from compiler.support.errors import InputError
from compiler.support.text import quoted
from dse.cli.parser import Parser


def add_memories(parser: Parser) -> None:
    parser.add_switch("--resident-weights", help="For bare models: spare SRAM may hold constants for good.")
    parser.add_repeatable(
        "--memory",
        dest="memories",
        metavar="NAME[:FIGURE=VALUE,...]",
        help="For bare models: a named memory, such as mram:size=512KiB or ospi:kind=serial_flash.",
    )


def memory_settings(given: Namespace, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a spec for bare models, with those that these flags stand for."""
    found = dict(settings)
    if given.resident_weights:
        found["space"] = {**found.get("space", {}), "resident_weights": [False, True]}
    if given.memories:
        found["memories"] = _memories(given.memories)
    return found


def _memories(texts: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    """As under `memories` in a spec. A figure that is given several times is an axis."""
    memories: dict[str, dict[str, list[str]]] = {}
    for text in texts:
        name, _, listed = text.partition(":")
        figures = memories.setdefault(name.strip(), {})
        pairs = [pair.partition("=") for pair in listed.split(",") if pair.strip()]
        if "=" in name or not all(has_value for _, has_value, _ in pairs):
            raise InputError(f"--memory: {quoted(text)} should be like mram:size=512KiB,bandwidth=400MB/s")
        for figure, _, value in pairs:
            figures.setdefault(figure.strip(), []).append(value.strip())
    return memories
