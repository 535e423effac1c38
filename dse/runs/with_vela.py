"""What a design's workloads need on its hardware if Vela compiles them: the way back from our compiler."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.target.accelerator import ACCELERATORS
from compiler.target.hardware import MemoryMode
from dse.designs.assembly import Assembly
from dse.designs.design import Design, PickedProgram
from dse.designs.holdings import holdings
from dse.engine.backend import Request
from dse.engine.engine import CompilerJob, Result
from dse.engine.native import loaded_model
from dse.engine.record import Status
from dse.engine.vela.identity import is_vela_installed
from dse.runs.jobs import compiler_job_for
from dse.runs.requests import SMALLEST
from dse.runs.run import Run
from dse.runs.what_if import compiling_engine
from dse.spec.sweep import Compiler, Strategy, Workload
from dse.spec.variants import Variant

_VELA = Compiler("vela")


class Attempt(NamedTuple):
    design: Design  # with as much SRAM as it takes
    sram_bytes: int  # with the reserve, and a copy of each input that must be kept
    fits: bool


class WithVela(NamedTuple):
    as_exported: Attempt | None = None  # with the flags of `vela_command`
    smallest: Attempt | None = None  # with `--optimise Size`; tried only if the other does not fit
    why_not: str = ""  # if Vela cannot compile it


def request_for(program: PickedProgram) -> Request:
    """What to ask of a compiler that takes one budget."""
    job = program.compiler_job.job
    return job.request or Request(Strategy.PERFORMANCE, program.step.footprint.arena_cache_bytes(job.platform.mode))


def with_one_memory(design: Design) -> Variant:
    """An ini has one memory behind the second port: the arena's if it lies there, and else the fullest."""
    variant, platform = design.variant, design.variant.platform
    assert platform is not None
    if not platform.further:
        return replace(variant, stores=None)
    held = [sum(each.values()) for each in holdings(design).values()]
    at = held.index(max(held)) if platform.mode is MemoryMode.SHARED_SRAM else 0
    platform = replace(platform, external=platform.memories[1 + at], further=())
    return replace(variant, platform=platform, memories=variant.memories[at : at + 1], stores=None)


def with_vela(run: Run, design: Design, *, use_cache: bool = True) -> WithVela | None:
    """None if Vela is not installed, or there is nothing to go back from. Nothing is saved in the run."""
    if design.status is not Status.OK or not design.variant.compiler.is_native or not is_vela_installed():
        return None
    variant = with_one_memory(design)
    variant = replace(variant, values={**variant.values, "compiler": _VELA}, sram_limit_bytes=None)
    try:
        with compiling_engine(run, _VELA, use_cache=use_cache) as engine:

            def attempt(requests: Iterable[Request]) -> Attempt:
                jobs = _jobs(run, variant, requests)
                results = {each.compiler_job: each for each in engine.results(jobs)}
                return _attempt(run, design, variant, [results[job] for job in jobs])

            as_exported = attempt(map(request_for, design.programs))
            return WithVela(as_exported, None if as_exported.fits else attempt([SMALLEST] * len(design.points)))
    except InputError as error:
        return WithVela(why_not=error.cause)


def _jobs(run: Run, variant: Variant, requests: Iterable[Request]) -> list[CompilerJob]:
    jobs = (
        compiler_job_for(run.spec, variant, replace(each, preserve_inputs=False), run.models[each.name]).job
        for each in run.spec.workloads
    )
    return [CompilerJob(_VELA, replace(job, request=request)) for job, request in zip(jobs, requests, strict=True)]


def _attempt(run: Run, design: Design, variant: Variant, results: Sequence[Result]) -> Attempt:
    assembly = Assembly(run.spec, variant, [[each] for each in results])
    groups = assembly.groups
    found = assembly.design(max((each.staircase[0].sram_bytes for each in groups), default=None), Strategy.SIZE)
    if found.status is not Status.OK:
        raise InputError(found.reason)
    sram_bytes = max(
        group.staircase[0].sram_bytes + sum(_kept_bytes(run, variant, run.spec.workloads[at]) for at in group.workloads)
        for group in groups
    )
    assert design.sram_budget_bytes is not None
    return Attempt(found, sram_bytes, sram_bytes <= design.variant.usable_sram_bytes(design.sram_budget_bytes))


def _kept_bytes(run: Run, variant: Variant, workload: Workload) -> int:
    """Vela cannot keep an input, so the firmware holds a copy beside the arena."""
    assert variant.platform is not None
    if not workload.preserve_inputs or variant.platform.mode is MemoryMode.DEDICATED_SRAM:
        return 0
    model = loaded_model(run.models[workload.name], not run.spec.cpu.keep_float_edges)
    return sum(each.size_bytes for each in model.lowered(ACCELERATORS[variant.accelerator]).graph.inputs)
