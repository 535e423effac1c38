"""One model for one target and budget, as `compile` wants it."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING

from compiler.frontends.tflite.edits import Edits
from compiler.pipeline.model import Model, load_model
from compiler.pipeline.results import Staircase, Step
from compiler.schedule.options import Options
from compiler.support.errors import blamed_on
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import MemoryMode
from compiler.target.resolve import Target
from dse.designs.design import CpuWork
from dse.designs.figures import cpu_work, latency_ms_of
from dse.designs.picking.picks import Need, joint_staircase, pick_within, shortfall
from dse.engine.backend import ModelFile
from dse.sizing.memory import floor_cause
from dse.spec.sweep import Cpu, Strategy

if TYPE_CHECKING:
    from compiler.pipeline.staircase import Compilation
    from compiler.schedule.program import Program


class PayloadForm(Enum):
    COP1 = auto()
    COP2 = auto()
    SEPARATE_IO = auto()  # COP2, with regions of their own for inputs and outputs


class DoesNotFitError(Exception):
    def __init__(self, needed_bytes: int, available_bytes: int, cause: str = "") -> None:
        super().__init__(needed_bytes, available_bytes, cause)
        self.cause = cause
        self.needed_bytes = needed_bytes
        self.available_bytes = available_bytes

    def __str__(self) -> str:
        return ". ".join(filter(None, (shortfall(self.needed_bytes, self.available_bytes), self.cause)))


@dataclass(frozen=True, slots=True, kw_only=True)
class SingleProgram:
    target: Target
    budget_bytes: int | None
    staircase: Staircase
    step: Step
    cpu: CpuWork
    commands: Program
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
        raise DoesNotFitError(
            min(sizes), sram_limit_bytes, floor_cause(staircase, has_constants=staircase.mode is MemoryMode.SRAM_ONLY)
        )
    needs = [Need(step.footprint.arena_cache_bytes(staircase.mode), 0, step.timing.cycles) for step in staircase.steps]
    picks = joint_staircase([[needs[index] for index in held]])
    limit_bytes = picks[-1].sram_bytes if budget_bytes is None else budget_bytes
    if (pick := pick_within(picks, limit_bytes, strategy)) is None:
        raise DoesNotFitError(picks[0].sram_bytes, limit_bytes, floor_cause(staircase, has_constants=False))
    return held[pick.steps[0]]


def open_model(file: ModelFile, edits: Edits, *, drop_float_edges: bool, must_be_compilable: bool = True) -> Model:
    model = load_model(file.data, file.path, must_be_compilable=must_be_compilable, edits=edits)
    return model.without_float_edges() if drop_float_edges else model


def compile_and_pick(
    model: Model, target: Target, strategy: Strategy, budget_bytes: int | None, options: Options
) -> tuple[Compilation, int]:
    """With no budget, that of the target's memory mode holds, if it has one. Raises DoesNotFitError."""
    from compiler.pipeline.staircase import compile_staircase

    compilation = compile_staircase(model, target.hardware, options)
    budget_bytes = target.arena_cache_size if budget_bytes is None else budget_bytes
    return compilation, pick_step(compilation.staircase, budget_bytes, strategy, target.sram_limit_bytes)


def compile_single(
    model: Model,
    target: Target,
    strategy: Strategy,
    budget_bytes: int | None,
    options: Options,
    form: PayloadForm = PayloadForm.COP1,
) -> SingleProgram:
    compilation, index = compile_and_pick(model, target, strategy, budget_bytes, options)
    staircase = compilation.staircase
    if form is PayloadForm.COP1:
        data, commands, step = compilation.export(index), compilation.programs[index], staircase.steps[index]
    else:
        from compiler.pipeline.second_format import export_second_format

        with blamed_on(model.path):
            data, commands, step = export_second_format(compilation, index, separate_io=form is PayloadForm.SEPARATE_IO)
    return SingleProgram(
        target=target,
        budget_bytes=target.arena_cache_size if budget_bytes is None else budget_bytes,
        staircase=staircase,
        step=step,
        cpu=cpu_work(staircase.operators, Cpu(), target.accelerator.name, target.platform),
        commands=commands,
        data=data,
    )
