"""The bytes to provision in each memory, what is in SRAM when, and what sets the least SRAM."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from compiler.pipeline.provision import Parts, memory_parts
from compiler.pipeline.results import Allocation, Staircase, Step
from compiler.support.quick_classes import dataclass, replace
from compiler.support.text import quoted
from compiler.target.hardware import MemoryKind, MemoryMode, Region

if TYPE_CHECKING:  # `compile` has no run, and should not wait for these
    from dse.designs.design import Design, Point
    from dse.runs.run import Run

_MOST_NAMED = 4


@dataclass(frozen=True, slots=True, kw_only=True)
class Peak:
    """Where one schedule's SRAM is fullest."""

    live_bytes: int
    sources: tuple[int, int] | None  # the first and last source operator that run there
    buffers: tuple[Allocation, ...]  # the largest first; Vela does not tell


@dataclass(frozen=True, slots=True, kw_only=True)
class Floor:
    """The SRAM that the smallest schedules need. The workload with the largest arena sets it."""

    sram_bytes: int  # of the whole design
    parts: Parts
    point: Point
    arena_bytes: int  # that workload's; its cache, if the SRAM is dedicated
    peak: Peak
    lower_bound_bytes: int | None  # of the shared arena, over all workloads; None if the arena is not in SRAM


def mode_of(design: Design) -> MemoryMode:
    assert design.variant.platform is not None
    return design.variant.platform.mode


def provision(run: Run, design: Design) -> dict[MemoryKind, Parts]:
    """The bytes that each memory of a working design must hold, in parts that add up."""
    from dse.designs.design import sharing_groups
    from dse.designs.figures import placed_footprints

    platform, mode = design.variant.platform, mode_of(design)
    assert platform is not None
    groups = [
        (group, memory_parts(placed_footprints(group, run.spec), platform)) for group in sharing_groups(design.points)
    ]

    def fullest(kind: MemoryKind) -> tuple[Sequence[Point], dict[MemoryKind, Parts]]:
        return max(groups, key=lambda entry: sum(entry[1][kind].values()))

    memories = {kind: fullest(kind)[1][kind] for kind in groups[0][1]}
    point, step = _hungriest(run, fullest(MemoryKind.SRAM)[0], mode)
    assert point.program is not None
    sram = memories[MemoryKind.SRAM]
    staging_bytes = _staging_bytes(step, mode)
    arena_bytes = point.program.footprint.shared_sram_bytes(mode)
    shared = {"activations": arena_bytes - staging_bytes, "staging": staging_bytes}
    shared["interruption"] = sram.pop("activations") - arena_bytes
    return memories | {MemoryKind.SRAM: shared | sram | {"reserve": run.spec.sram_reserve_bytes}}


def floor_of(run: Run, smallest: Design) -> Floor:
    mode = mode_of(smallest)
    point, step = _hungriest(run, smallest.points, mode)
    assert smallest.min_sram_bytes is not None
    bounds = (run.outline(program).lower_bound_bytes for program in smallest.programs)
    return Floor(
        sram_bytes=smallest.min_sram_bytes,
        parts=provision(run, smallest)[MemoryKind.SRAM],
        point=point,
        arena_bytes=step.footprint.shared_sram_bytes(mode),
        peak=peak_of(step, mode),
        lower_bound_bytes=None if mode is MemoryMode.DEDICATED_SRAM else max(bounds),
    )


def peak_of(step: Step, mode: MemoryMode) -> Peak:
    return Peak(
        live_bytes=step.peak_live_bytes,
        sources=step.stage_sources[step.peak_stage] if step.stage_sources else None,
        buffers=tuple(sorted(_live_at_peak(step, mode), key=lambda buffer: -buffer.size_bytes)),
    )


def floor_cause(staircase: Staircase, *, has_constants: bool) -> str:
    """Why no schedule is smaller, for a message that says that the model does not fit."""
    step = staircase.steps[0]
    buffers = peak_of(step, staircase.mode).buffers
    listed = [f"{quoted(each.name)} ({each.size_bytes:,} bytes)" for each in buffers[:_MOST_NAMED]]
    listed += [f"{len(buffers) - _MOST_NAMED} more"] * (len(buffers) > _MOST_NAMED)
    sentences = []
    if listed:
        first, last = step.stage_sources[step.peak_stage]
        when = "the start" if last < 0 else f"operator {first}" if first == last else f"operators {first} to {last}"
        overlap = ", which overlap" * (sum(each.size_bytes for each in buffers) > _covered_bytes(buffers))
        sentences.append(f"At {when}, the smallest schedule holds {', '.join(listed)}{overlap}")
    if state_bytes := step.footprint.persistent_bytes:
        sentences.append(f"State and kept inputs take {state_bytes:,} bytes")
    if has_constants:
        sentences.append(f"The file takes {step.footprint.stored_bytes:,} bytes, which flash could hold")
    else:
        sentences.append("Flash cannot help, since it holds only constants; a smaller input or DRAM can")
    return ". ".join(sentences)


def _hungriest(run: Run, points: Sequence[Point], mode: MemoryMode) -> tuple[Point, Step]:
    programs = [(point, point.program) for point in points if point.program]
    point, program = max(programs, key=lambda pair: pair[1].footprint.shared_sram_bytes(mode))
    return point, run.step(program)


def shared_buffers(step: Step, mode: MemoryMode) -> list[Allocation]:
    """Those in the SRAM that the workloads share. A model's state lies beyond it."""
    region = Region.CACHE if mode is MemoryMode.DEDICATED_SRAM else Region.ARENA
    end = step.footprint.shared_sram_bytes(mode)
    return [each for each in step.allocations if each.region == region and each.size_bytes and each.address < end]


def with_slices_joined(buffers: Iterable[Allocation]) -> list[Allocation]:
    """Of buffers that live at one time. Slices of one operator's weights that touch become one; largest first."""
    joined: list[Allocation] = []
    for each in sorted(buffers, key=lambda each: (each.name, each.address)):
        last = joined[-1] if joined and each.holds_weights else None
        if last and last.name == each.name and each.address <= last.address + last.size_bytes:
            joined[-1] = replace(last, size_bytes=max(last.size_bytes, each.address + each.size_bytes - last.address))
        else:
            joined.append(each)
    return sorted(joined, key=lambda each: -each.size_bytes)


def occupied_bytes_by_source(step: Step, mode: MemoryMode) -> dict[int, int]:
    """The shared SRAM that is in use while each source operator runs, or the cascade that it is part of.

    An operator that was fused or folded away has no entry.
    """
    occupied: dict[int, int] = {}
    for size_bytes, sources in zip(occupied_bytes_by_stage(step, mode), _sources_by_stage(step), strict=True):
        occupied |= {source: max(size_bytes, occupied.get(source, 0)) for source in sources}
    return occupied


def occupied_bytes_by_stage(step: Step, mode: MemoryMode) -> list[int]:
    by_stage: dict[int, list[Allocation]] = defaultdict(list)
    for buffer in shared_buffers(step, mode):
        for stage in range(buffer.first_stage, buffer.last_stage + 1):
            by_stage[stage].append(buffer)
    return [_covered_bytes(by_stage[stage]) for stage in range(len(step.stage_sources))]


def _sources_by_stage(step: Step) -> list[set[int]]:
    """A stage names only its lowest and highest operator, and where the graph branches not all between are its own."""
    found = [set(span) for span in step.stage_sources]
    for decision in step.decisions:
        found[decision.stage].add(decision.source)
    return found


def _live_at_peak(step: Step, mode: MemoryMode) -> list[Allocation]:
    return [each for each in shared_buffers(step, mode) if each.first_stage <= step.peak_stage <= each.last_stage]


def _staging_bytes(step: Step, mode: MemoryMode) -> int:
    """The addresses that hold nothing but buffered weights while the SRAM is fullest."""
    live = _live_at_peak(step, mode)
    return _covered_bytes(live) - _covered_bytes(buffer for buffer in live if not buffer.holds_weights)


def _covered_bytes(buffers: Iterable[Allocation]) -> int:
    covered = end = 0
    for address, next_end in sorted((buffer.address, buffer.address + buffer.size_bytes) for buffer in buffers):
        covered += max(next_end - max(address, end), 0)
        end = max(end, next_end)
    return covered
