"""One phase of a compilation as text, for `compile --dump`. No later phase is run, so none can stand in its way."""

from __future__ import annotations

from compiler.ir.dump import dump_graph, dump_passes
from compiler.pipeline.model import load_model
from compiler.schedule.options import Options
from compiler.target.resolve import Target
from dse.engine.backend import ModelFile
from dse.spec.sweep import Strategy
from dse.vela_compat.single import pick_step


def dump_phase(
    phase: str,
    file: ModelFile,
    target: Target,
    strategy: Strategy,
    budget_bytes: int | None,
    options: Options,
    *,
    drop_float_edges: bool,
) -> str:
    """The schedule and the commands are of the step that `compile_single` picks. Raises DoesNotFitError."""
    model = load_model(file.data, file.path, must_be_compilable=phase != "graph")
    model = model.without_float_edges() if drop_float_edges else model
    if phase == "graph":
        return dump_graph(model.graph(target.accelerator))
    if phase == "passes":
        return dump_passes(model.lowered(target.accelerator, target.hardware.lacks).graph)

    from compiler.pipeline.dump import dump_commands, dump_schedule
    from compiler.pipeline.staircase import compile_staircase

    compilation = compile_staircase(model, target.hardware, options)
    budget_bytes = target.arena_cache_size if budget_bytes is None else budget_bytes
    index = pick_step(compilation.staircase, budget_bytes, strategy, target.sram_limit_bytes)
    return dump_schedule(compilation, index) if phase == "schedule" else dump_commands(compilation, index)
