"""What each memory must hold for programs that share a chip."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

from compiler.pipeline.results import Footprint
from compiler.target.hardware import MemoryKind, MemoryMode
from compiler.target.platform import Platform

Parts: TypeAlias = dict[str, int]  # bytes, by what they hold


def memory_parts(footprints: Sequence[Footprint], platform: Platform) -> dict[MemoryKind, Parts]:
    """The SRAM first. Files that run from SRAM or DRAM need flash too, since the chip must boot from somewhere."""
    mode = platform.mode
    shared = {"activations": max(each.shared_sram_bytes(mode) for each in footprints)}
    own = {"state": sum(each.persistent_bytes for each in footprints), "runtime": runtime_bytes(footprints)}
    own["handover"] = sum(each.handover_bytes for each in footprints)
    files = {
        "constants": sum(each.constant_bytes for each in footprints),
        "commands": sum(each.command_bytes for each in footprints),
        "tables": sum(each.stored_bytes - each.constant_bytes - each.command_bytes for each in footprints),
    }
    if platform.external is None:
        memories = {MemoryKind.SRAM: shared | own | files}
    else:
        resident = {"resident": size} if (size := sum(each.resident_bytes for each in footprints)) else {}
        if mode is MemoryMode.SHARED_SRAM:
            memories = {MemoryKind.SRAM: shared | own | resident}
        else:
            arena = {"activations": max(each.arena_bytes for each in footprints)}
            memories = {MemoryKind.SRAM: shared | resident, platform.external.kind: arena | own}
        for kind, parts in _stored_parts(files, footprints, platform).items():
            memories[kind] = memories.get(kind, {}) | parts
    if image_bytes := sum(each.file_bytes for each in footprints):
        memories.setdefault(MemoryKind.FLASH, {"image": image_bytes})
    return memories


def _stored_parts(files: Parts, footprints: Sequence[Footprint], platform: Platform) -> dict[MemoryKind, Parts]:
    """Of files that lie in both, the DRAM's share is copied there from flash."""
    stored: Counter[MemoryKind] = Counter()
    for footprint in footprints:
        for index, size_bytes in footprint.stored_bytes_by_memory().items():
            stored[platform.memories[index].kind] += size_bytes
    if len(stored) == 1:
        return dict.fromkeys(stored, files)
    return {MemoryKind.FLASH: files, MemoryKind.DRAM: {"constants": stored[MemoryKind.DRAM]}}


def memory_bytes(footprints: Sequence[Footprint], platform: Platform) -> dict[MemoryKind, int]:
    """For every kind of memory, used or not."""
    memories = memory_parts(footprints, platform)
    return {kind: sum(memories.get(kind, {}).values()) for kind in MemoryKind}


def runtime_bytes(footprints: Sequence[Footprint]) -> int:
    """TensorFlow Lite Micro also reserves a dedicated cache's bytes in the arena, though the driver never uses them."""
    structure_bytes = sum(each.runtime_bytes for each in footprints)
    reserved_bytes = max(each.cache_bytes for each in footprints) - max(each.arena_bytes for each in footprints)
    return structure_bytes + max(reserved_bytes, 0) if structure_bytes else 0
