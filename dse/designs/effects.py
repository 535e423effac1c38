"""Which settings make a difference to a design."""

from __future__ import annotations

from compiler.target.hardware import MemoryKind
from compiler.target.vela_ini.settings import MEMORY_KINDS
from dse.designs.design import Design
from dse.spec.memories import memory_and_figure

_MEMORIES = {**MEMORY_KINDS, **{kind.value: kind for kind in MemoryKind}}


def is_of_a_memory(name: str) -> bool:
    """Only such an axis or metric can be without effect."""
    return name == "resident_weights" or bool(memory_and_figure(name)) or name.partition("_")[0] in _MEMORIES


def has_effect(name: str, design: Design) -> bool:
    """An axis or a metric of a memory has none on a design without that memory."""
    if name == "resident_weights" or memory_and_figure(name):
        return design.variant.platform is None or design.variant.platform.external is not None
    platform, kind = design.variant.platform, _MEMORIES.get(name.partition("_")[0])
    return kind is None or platform is None or platform.memory(kind) is not None
