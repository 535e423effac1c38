"""One model for one target and budget, as `compile` wants it."""

from __future__ import annotations

from dataclasses import dataclass

from compiler.pipeline.results import Staircase, Step
from compiler.schedule.options import Options
from compiler.target.resolve import Target
from dse.designs.design import CpuWork
from dse.designs.figures import cpu_work, latency_ms_of
from dse.designs.picks import Need, joint_staircase, pick_within, shortfall
from dse.engine.backend import Job, ModelFile
from dse.engine.native import NativeBackend
from dse.spec.sweep import Cpu, Strategy


class DoesNotFitError(Exception):
    def __init__(self, needed_bytes: int, available_bytes: int) -> None:
        super().__init__(needed_bytes, available_bytes)
        self.needed_bytes = needed_bytes
        self.available_bytes = available_bytes

    def __str__(self) -> str:
        return shortfall(self.needed_bytes, self.available_bytes)


@dataclass(frozen=True, slots=True, kw_only=True)
class SingleProgram:
    target: Target
    budget_bytes: int | None
    staircase: Staircase
    step: Step
    cpu: CpuWork
    data: bytes  # the deployable .tflite file

    @property
    def latency_ms(self) -> float:
        return latency_ms_of(self.step, self.target.platform, self.cpu)


def pick_step(
    staircase: Staircase, budget_bytes: int | None, strategy: Strategy, sram_limit_bytes: int | None = None
) -> int:
    """The budget is an arena_cache_size, and the limit is on all that lies in SRAM. Raises DoesNotFitError."""
    sizes = [step.footprint.sram_bytes(staircase.mode) for step in staircase.steps]
    held = [index for index, size in enumerate(sizes) if sram_limit_bytes is None or size <= sram_limit_bytes]
    if sram_limit_bytes is not None and not held:
        raise DoesNotFitError(min(sizes), sram_limit_bytes)
    needs = [Need(step.footprint.arena_cache_bytes(staircase.mode), 0, step.timing.cycles) for step in staircase.steps]
    picks = joint_staircase([[needs[index] for index in held]])
    limit_bytes = picks[-1].sram_bytes if budget_bytes is None else budget_bytes
    if (pick := pick_within(picks, limit_bytes, strategy)) is None:
        raise DoesNotFitError(picks[0].sram_bytes, limit_bytes)
    return held[pick.steps[0]]


def compile_single(
    model: ModelFile,
    target: Target,
    strategy: Strategy,
    budget_bytes: int | None,
    options: Options,
    *,
    drop_float_edges: bool = False,
) -> SingleProgram:
    """With no budget, that of the target's memory mode holds, if it has one. Raises DoesNotFitError."""
    job = Job(
        model_sha256=model.sha256,
        drop_float_edges=drop_float_edges,
        accelerator=target.accelerator.name,
        platform=target.platform,
        options=options,
    )
    compiled = NativeBackend().compile(job, model)
    budget_bytes = target.arena_cache_size if budget_bytes is None else budget_bytes
    index = pick_step(compiled.staircase, budget_bytes, strategy, target.sram_limit_bytes)
    return SingleProgram(
        target=target,
        budget_bytes=budget_bytes,
        staircase=compiled.staircase,
        step=compiled.staircase.steps[index],
        cpu=cpu_work(compiled.staircase.operators, Cpu(), target.accelerator.name, target.platform),
        data=compiled.export(index),
    )
