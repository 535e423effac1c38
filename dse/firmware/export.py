"""A design's deployable models, checked in the simulator, with what it takes to compile them again."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from compiler.pipeline.results import SharedArena
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from dse.designs.design import Design, PickedProgram, Point, sharing_groups
from dse.designs.figures import placed_footprints, tensor_offsets
from dse.engine.backend import Compiled, ModelFile, Request
from dse.engine.engine import backend_of
from dse.engine.record import Status
from dse.engine.tasks import Check, check_program
from dse.runs.run import Run
from dse.runs.with_vela import request_for
from dse.spec.sweep import Spec, Strategy
from dse.vela_compat.single import pick_step


@dataclass(frozen=True, slots=True, kw_only=True)
class Artifact:
    workload: str
    source: ModelFile
    program: PickedProgram
    data: bytes  # empty for a .pte, which only ExecuTorch can write
    delegates: tuple[bytes, ...] = ()  # of a .pte: the program of each call, as a .tflite file
    check: Check
    shares_arena: bool  # with the design's other workloads that do
    state_offset: int | None  # in the arena, of its state and kept inputs; None if we place none
    state_bytes: int = 0
    tensor_offset: int = 0  # in the arena: below lies what the workloads that it may interrupt hold at their cuts
    cache_offset: int = 0  # the same in a dedicated SRAM
    request: Request  # what to ask of a compiler that takes one budget
    request_is_exact: bool  # whether the design's own compiler then gives this very file


class _Recompiled(NamedTuple):
    point: Point
    program: PickedProgram
    compiled: Compiled
    step_index: int

    @property
    def movable_state_bytes(self) -> int:
        return self.compiled.movable_state_bytes[self.step_index] if self.compiled.movable_state_bytes else 0


def artifacts_of(run: Run, design: Design) -> list[Artifact]:
    if design.status is not Status.OK:
        raise InputError(f"design {design.id} has no programs to export: {design.reason}", run.store.folder)
    artifacts = []
    for group in sharing_groups(design.points):
        members = [_recompiled(run, point) for point in group]
        for member, arena in zip(members, _shared_arenas(members, run.spec), strict=True):
            artifacts.append(_artifact(run, design, member, arena, len(members) > 1))
    return artifacts


def _recompiled(run: Run, point: Point) -> _Recompiled:
    """Refuses if the compiler no longer gives the program that was measured."""
    program = point.program
    assert program is not None
    compiled = backend_of(program.compiler_job.compiler).compile(
        program.compiler_job.job, run.models[point.workload.name]
    )
    for index, step in enumerate(compiled.staircase.steps):
        if step.is_same_program(program.step):
            return _Recompiled(point, program, compiled, index)
    raise InputError("the compiler has changed since this run; run the sweep again", run.store.folder)


def _shared_arenas(members: Sequence[_Recompiled], spec: Spec) -> Sequence[SharedArena | None]:
    """All the tensors come first, and then each model's state. Without state or cuts, no file need change."""
    sizes = [member.movable_state_bytes for member in members]
    offsets = tensor_offsets([[member.program.step] for member in members], spec)
    if len(members) == 1 or not (any(sizes) or any(map(any, offsets))):
        return [None] * len(members)
    placed = placed_footprints([member.point for member in members], spec)
    *starts, end = accumulate(sizes, initial=max(footprint.arena_bytes for footprint in placed))
    return [SharedArena(start, end, *own) for start, own in zip(starts, offsets, strict=True)]


def _artifact(run: Run, design: Design, member: _Recompiled, arena: SharedArena | None, is_shared: bool) -> Artifact:
    point, program, compiled, index = member
    source = run.models[point.workload.name]
    files = [compiled.export_into(index, arena)] if arena and compiled.export_into else compiled.files(index)
    delegates = tuple(files) if compiled.export_delegates else ()
    request = request_for(program)
    is_exact = bool(program.compiler_job.job.request) or _gives_same_program(run, program, request)
    state_offset = arena.state_offset if arena else program.footprint.arena_bytes
    return Artifact(
        workload=point.workload.name,
        source=source,
        program=program,
        data=b"" if delegates else files[0],
        delegates=delegates,
        check=check_program(files, source),
        shares_arena=is_shared and not program.footprint.state_is_pinned,
        state_offset=state_offset if member.movable_state_bytes else None,
        state_bytes=member.movable_state_bytes,
        tensor_offset=arena.tensor_offset if arena else 0,
        cache_offset=arena.cache_offset if arena else 0,
        request=request,
        request_is_exact=is_exact and not program.step.pieces and (arena is None or bool(delegates)),
    )


def _gives_same_program(run: Run, program: PickedProgram, request: Request) -> bool:
    """`compile` limits only the arena, so with everything in SRAM it may find a faster step with more commands."""
    is_picked = pick_step(run.staircase(program), request.arena_cache_bytes, Strategy.PERFORMANCE) == program.step_index
    job = program.compiler_job.job
    is_further = job.options.resident_weights or job.options.frugal
    is_plain = not (is_further or job.options.stores or job.platform.further)  # as all it makes are
    return is_picked and is_plain
