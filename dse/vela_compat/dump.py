"""One phase of a compilation as text, for `compile --dump`. No later phase is run, so none can stand in its way."""

from __future__ import annotations

from compiler.ir.dump import dump_graph, dump_passes
from compiler.pipeline.model import Model
from compiler.schedule.options import Options
from compiler.target.resolve import Target
from dse.spec.sweep import Strategy
from dse.vela_compat.single import compile_and_pick


def dump_phase(
    phase: str, model: Model, target: Target, strategy: Strategy, budget_bytes: int | None, options: Options
) -> str:
    """The schedule and the commands are of the step that `compile_single` picks. Raises DoesNotFitError."""
    if phase == "graph":
        return dump_graph(model.graph(target.accelerator, target.hardware.lacks))
    if phase == "passes":
        return dump_passes(model.lowered(target.accelerator, target.hardware.lacks).graph)

    from compiler.pipeline.dump import dump_commands, dump_schedule

    compilation, index = compile_and_pick(model, target, strategy, budget_bytes, options)
    return dump_schedule(compilation, index) if phase == "schedule" else dump_commands(compilation, index)
