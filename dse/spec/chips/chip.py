"""A chip: an NPU with its clock, its SRAM and its memories."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.support.text import choose, folded, quoted
from compiler.target.named_memory import NamedMemory

ALL_CHIPS = "all"


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Chip:
    name: str
    description: str
    accelerator: str
    system: str | None  # gives the SRAM's timing and the driver's time; None for the accelerator's default
    memory_mode: str
    clock_hz: float | None  # None for the system's
    sram_bytes: int
    memories: tuple[NamedMemory, ...]  # empty for the system's one
    source: str
    caveat: str
    written: Mapping[str, Any]  # as it stood in its file, for a run to keep

    @property
    def axis_values(self) -> dict[str, Any]:
        return {"accelerator": self.accelerator, "system": self.system, "memory_mode": self.memory_mode}


def common_memories(chips: Sequence[Chip]) -> list[str]:
    """The names of the memories that every one of them has."""
    names = [[memory.name for memory in chip.memories] for chip in chips]
    return [name for name in names[0] if all(name in own for own in names)] if names else []


def chips_named(text: str, chips: Mapping[str, Chip]) -> list[str]:
    """One chip; each NPU of a chip that has several, whose names go on from its own; or all."""
    if text in chips:
        return [text]
    if folded(text) == ALL_CHIPS:
        return list(chips)
    if text.casefold().endswith((".yaml", ".yml")):
        raise InputError(f"{quoted(text)} is a file; give it with `chips` or --chips, and the chip's name here")
    exact = [name for name in chips if folded(name) == folded(text)]
    members = [name for name in chips if folded(name).startswith(f"{folded(text)}_")]
    return exact or members or [choose(text, chips, "chip")]
