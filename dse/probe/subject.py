"""The board that is probed: an NPU, its SRAM, and one memory behind the second port."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.support.text import choose
from compiler.target.accelerator import ACCELERATORS
from compiler.target.catalogue import Catalogue
from compiler.target.hardware import MemoryKind, MemoryMode
from compiler.target.named_memory import in_port_order
from compiler.target.resolve import Target, target_in
from dse.spec.chips.chip import Chip, chips_named
from dse.spec.variants import overridden


class Subject(NamedTuple):
    target: Target
    memory: str  # the name of the one behind the second port


def plain_subject(target: Target) -> Subject:
    return Subject(target, (target.platform.external or target.platform.sram).kind.value)


def one_chip(name: str, chips: Mapping[str, Chip]) -> Chip:
    names = chips_named(name, chips)
    if len(names) > 1:
        raise InputError(f"a probe is for one NPU; choose from {', '.join(names)}")
    return chips[names[0]]


def chip_subject(chip: Chip, catalogue: Catalogue, memory_mode: str | None, memory: str | None) -> Subject:
    """By default with the chip's first memory, or the one that holds the arena."""
    accelerator = ACCELERATORS[chip.accelerator]
    target = target_in(catalogue, accelerator, chip.system, memory_mode or chip.memory_mode)
    mode = target.platform.mode
    memories = in_port_order(chip.memories, mode)
    if memory is not None:
        if not memories:
            raise InputError(f"--memory: {chip.name} has no memory to choose from with {target.memory_mode}")
        name = choose(memory, [each.name for each in memories], "memory")
        memories = tuple(each for each in memories if each.name == name)
        if mode is MemoryMode.DEDICATED_SRAM and memories[0].kind.memory_kind is MemoryKind.FLASH:
            raise InputError(f"--memory: {name} cannot hold the arena; add --memory-mode Shared_Sram")
    clock = {"clock": chip.clock_hz} if chip.clock_hz else {}
    target = replace(target, platform=overridden(target.platform, clock, memories[:1], accelerator.bus))
    return Subject(target, memories[0].name) if memories else plain_subject(target)
