"""Who owns which bytes of each memory, and whose tensors set the size of the shared SRAM."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compiler.pipeline.provision import Parts, memory_parts, runtime_bytes
from compiler.pipeline.results import Footprint
from compiler.target.hardware import MemoryKind, MemoryMode
from dse.designs.design import Design, Point, sharing_groups
from dse.designs.figures import placed_footprints
from dse.report.wording import MEMORY_NAMES, memory_labels
from dse.sizing.memory import mode_of
from dse.spec.sweep import Spec


class Holding(NamedTuple):
    owner: str  # a workload; empty for bytes that belong to none
    start_bytes: int
    parts: Parts
    is_shared: bool = False  # other workloads use the same bytes in their turn

    @property
    def size_bytes(self) -> int:
        return sum(self.parts.values())

    @property
    def end_bytes(self) -> int:
        return self.start_bytes + self.size_bytes


class MemoryMap(NamedTuple):
    """Shared bytes are at their addresses in the arena. The rest follow them, though a linker may put them anywhere."""

    name: str
    size_bytes: int | None  # if the design states it
    holdings: Sequence[Holding]

    @property
    def used_bytes(self) -> int:
        return max(holding.end_bytes for holding in self.holdings)


def memory_maps(design: Design, spec: Spec) -> list[MemoryMap]:
    """Of a working design. Workloads that each have the chip alone all begin at zero."""
    variant, found = design.variant, dict[str, list[Holding]]()
    for group in sharing_groups(design.points):
        for name, holdings in _holdings(design, group, spec):
            found.setdefault(name, []).extend(holding for holding in holdings if holding.size_bytes)
    sizes = {memory.name: memory.size_bytes for memory in variant.memories}
    sizes[MEMORY_NAMES[MemoryKind.SRAM]] = round(design.metrics["sram"])
    return [MemoryMap(name, sizes.get(name), holdings) for name, holdings in found.items() if holdings]


def arena_setter(design: Design, spec: Spec) -> tuple[Point, int]:
    """The workload whose tensors reach the highest address of the shared SRAM, and the address at which they begin."""
    placed = [each for group in sharing_groups(design.points) for each in placed_footprints(group, spec)]
    ends = [footprint.shared_sram_bytes(mode_of(design)) for footprint in placed]
    index = ends.index(max(ends))
    return design.points[index], ends[index] - design.programs[index].footprint.shared_sram_bytes(mode_of(design))


def _holdings(design: Design, group: Sequence[Point], spec: Spec) -> Iterator[tuple[str, list[Holding]]]:
    platform, placed = design.variant.platform, placed_footprints(group, spec)
    assert platform is not None
    footprints = {point.workload.name: point.program.footprint for point in group if point.program}
    arena_in = int(platform.mode is MemoryMode.DEDICATED_SRAM)
    for index, label in enumerate(memory_labels(design.variant)):
        shared = []
        for (name, own), raised in zip(footprints.items(), placed, strict=True) if index <= arena_in else ():
            size_bytes, end_bytes = (f.arena_bytes if index == arena_in else f.cache_bytes for f in (own, raised))
            what = "tensors" if index == arena_in else "cache"
            shared.append(Holding(name, end_bytes - size_bytes, {what: size_bytes}, len(group) > 1))
        owned = [(name, _own_parts(own, index, arena_in, platform.mode)) for name, own in footprints.items()]
        if index == arena_in:
            owned.append(("", {"runtime": runtime_bytes(placed) - sum(each.runtime_bytes for each in placed)}))
        if index == 0:
            owned.append(("", {"reserve": spec.sram_reserve_bytes}))
        yield label, _stacked(shared, owned)
    if "image" in memory_parts(placed, platform).get(MemoryKind.FLASH, {}):
        yield "boot flash", _stacked([], [(name, {"image": own.file_bytes}) for name, own in footprints.items()])


def _own_parts(footprint: Footprint, index: int, arena_in: int, mode: MemoryMode) -> Parts:
    parts = {}
    if index == arena_in:
        parts["state and kept inputs"] = footprint.persistent_bytes
        parts |= {"runtime": footprint.runtime_bytes, "handover": footprint.handover_bytes}
    if mode is MemoryMode.SRAM_ONLY:
        return parts | {"model file": footprint.stored_bytes}
    if index == 0:
        return parts | {"resident weights": footprint.resident_bytes}
    what = "model file" if index == footprint.file_in else "weights"
    return parts | {what: footprint.stored_bytes_by_memory().get(index, 0)}


def _stacked(shared: Sequence[Holding], owned: Sequence[tuple[str, Parts]]) -> list[Holding]:
    holdings, end_bytes = list(shared), max((holding.end_bytes for holding in shared), default=0)
    for owner, parts in owned:
        holdings.append(Holding(owner, end_bytes, {what: size for what, size in parts.items() if size}))
        end_bytes = holdings[-1].end_bytes
    return holdings
