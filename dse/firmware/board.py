"""Describes a design's firmware for the generator, in the bytes that the design counted."""

from __future__ import annotations

from collections.abc import Sequence

from compiler.pipeline.provision import runtime_bytes
from compiler.pipeline.results import Footprint
from compiler.support.quick_classes import replace
from dse.designs.design import Design, Point, sharing_groups
from dse.designs.figures import placed_footprints
from dse.designs.holdings import memory_names
from dse.designs.tasks import tasks_of
from dse.firmware.banks import deployment_of
from dse.firmware.export import Artifact
from dse.firmware.generator.description import Firmware, Program
from dse.firmware.generator.expectations import expected_rounds
from dse.spec.sweep import Spec


def firmwares_of(spec: Spec, design: Design, artifacts: Sequence[Artifact]) -> list[Firmware]:
    """One for each group of workloads that share the chip. A `.pte` runs under ExecuTorch, and is in none."""
    by_name = {each.workload: each for each in artifacts}
    groups = ((group, [by_name[point.workload.name] for point in group]) for group in sharing_groups(design.points))
    return [_firmware(spec, design, *group) for group in groups if not all(each.delegates for each in group[1])]


def _firmware(spec: Spec, design: Design, points: Sequence[Point], artifacts: Sequence[Artifact]) -> Firmware:
    variant, platform = design.variant, design.variant.platform
    assert platform is not None
    # The firmware needs the runtime's bytes even where the spec leaves them out.
    footprints = [
        replace(placed, runtime_bytes=each.program.step.footprint.runtime_bytes)
        for placed, each in zip(placed_footprints(points, spec), artifacts, strict=True)
    ]
    members = [pair for pair in zip(artifacts, footprints, strict=True) if not pair[0].delegates]
    names = [artifact.workload for artifact, _ in members]
    programs = tuple(_program(spec, design, *member, names, len(points) > 1) for member in members)
    arena_bytes = max(each.arena_bytes for each in footprints) + runtime_bytes(footprints)
    arena_bytes += sum(each.persistent_bytes for each in footprints) - sum(each.own_arena_bytes for each in programs)
    return Firmware(
        title=f"design {design.id} of {spec.name}",
        accelerator=variant.accelerator,
        system=variant.values["system"],
        mode=platform.mode,
        clock_hz=platform.clock_hz,
        memories={name: each.kind for name, each in zip(memory_names(variant), platform.memories, strict=True)},
        programs=programs,
        arena_bytes=arena_bytes,
        fast_memory_bytes=max(each.cache_bytes for each in footprints),
    )


def _program(
    spec: Spec, design: Design, artifact: Artifact, footprint: Footprint, names: Sequence[str], is_shared: bool
) -> Program:
    assert design.variant.platform is not None
    step, tasks, workloads = artifact.program.step, tasks_of(spec), [each.name for each in spec.workloads]
    task, is_apart = workloads.index(artifact.workload), is_shared and footprint.state_is_pinned
    held_bytes = [piece.held_sram_bytes(design.variant.platform.mode) for piece in step.pieces[:-1]]
    interrupters = [workloads[other] for own, other in tasks.interruptions if own == task and held_bytes]
    return Program(
        name=artifact.workload,
        deployment=deployment_of(design.variant, footprint, artifact.data),
        rounds=expected_rounds(artifact.data),
        estimated_cycles=step.timing.cycles,
        own_arena_bytes=(footprint.persistent_bytes + footprint.runtime_bytes) * is_apart,
        priority=tasks.ranks[task],
        tensor_offset=artifact.tensor_offset,
        state_offset=artifact.state_offset,
        state_bytes=artifact.state_bytes,
        keeps_inputs=artifact.program.compiler_job.job.options.preserve_inputs,
        cuts=len(held_bytes),
        fullest_cut=held_bytes.index(max(held_bytes)) if held_bytes else 0,
        interrupters=frozenset(names.index(name) for name in interrupters if name in names),
        handover_slots=tasks.waiting_results(task),
    )
