"""A design's deployable models, checked in the simulator, with what it takes to compile them again."""

from __future__ import annotations

from dataclasses import dataclass

from compiler.errors import InputError
from dse.analysis.design import Design, Point, Program
from dse.analysis.run import Run
from dse.analysis.single import arena_cache_bytes, pick_step
from dse.engine.backend import ModelFile, Request
from dse.engine.record import Status
from dse.engine.tasks import Check, check_program
from dse.spec.sweep import Strategy


@dataclass(frozen=True, slots=True, kw_only=True)
class Artifact:
    workload: str
    source: ModelFile
    program: Program
    data: bytes
    check: Check
    request: Request  # what to ask of a compiler that takes one budget
    request_is_exact: bool  # whether the design's own compiler then gives this very program


def artifacts_of(run: Run, design: Design) -> list[Artifact]:
    if design.status is not Status.OK:
        raise InputError(f"design {design.id} has no programs to export: {design.reason}", run.store.folder)
    return [_artifact(run, design, *pair) for pair in zip(design.points, design.programs, strict=True)]


def _artifact(run: Run, design: Design, point: Point, program: Program) -> Artifact:
    source, data = run.models[point.workload.name], run.compiled_file(program)
    request, is_exact = (program.order.job.request, True) if program.order.job.request else _request(run, program)
    return Artifact(
        workload=point.workload.name,
        source=source,
        program=program,
        data=data,
        check=_checked(design, data, source),
        request=request,
        request_is_exact=is_exact,
    )


def _request(run: Run, program: Program) -> tuple[Request, bool]:
    """`compile` limits only the arena, so with everything in SRAM it may find a faster step with more commands."""
    staircase = run.staircase(program)
    budget_bytes = arena_cache_bytes(program.step.footprint, staircase.mode)
    is_picked = pick_step(staircase, budget_bytes, Strategy.PERFORMANCE) == program.step_index
    return Request(Strategy.PERFORMANCE, budget_bytes), is_picked


def _checked(design: Design, data: bytes, source: ModelFile) -> Check:
    if design.variant.family == "u85":
        return Check(True, False, "Not checked: the simulator does not know the Ethos-U85.")
    return check_program(data, source)
