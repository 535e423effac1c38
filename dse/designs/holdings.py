"""A design's memories by name, and what each holds."""

from __future__ import annotations

from compiler.pipeline.results import Footprint
from compiler.target.hardware import MemoryKind
from dse.designs.design import Design, sharing_groups
from dse.spec.variants import Variant


def memory_names(variant: Variant) -> list[str]:
    """In the order of `Platform.memories`, and so of a step's traffic. The system's own go by their kinds."""
    assert variant.platform is not None
    if variant.memories:
        return [MemoryKind.SRAM.value, *(memory.name for memory in variant.memories)]
    return [memory.kind.value for memory in variant.platform.memories]


def stored_bytes_by_name(variant: Variant, footprint: Footprint) -> dict[str, int]:
    """Where one workload's file and banks are stored."""
    names = memory_names(variant)
    if len(names) == 1:
        return {names[0]: footprint.stored_bytes}
    return {names[index]: size_bytes for index, size_bytes in sorted(footprint.stored_bytes_by_memory().items())}


def weights_in(variant: Variant, footprint: Footprint) -> str:
    return "+".join(stored_bytes_by_name(variant, footprint))


def holdings(design: Design) -> dict[str, dict[str, int]]:
    """For each named memory, the bytes of each workload in it. Of workloads that have it alone, the largest."""
    variant, found = design.variant, {}
    for memory in variant.memories:
        groups = (
            {
                point.workload.name: size_bytes
                for point in group
                if point.program
                and (size_bytes := stored_bytes_by_name(variant, point.program.footprint).get(memory.name))
            }
            for group in sharing_groups(design.points)
        )
        found[memory.name] = max(groups, key=lambda held: sum(held.values()))
    return found
