"""The last two phases of one step as text. compiler/ir/dump.py has the graph and the passes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from compiler.npu.family import family_of
from compiler.pipeline.results import Allocation, Decision, Staircase, Step
from compiler.pipeline.staircase import Compilation
from compiler.target.hardware import Region


def dump_schedule(compilation: Compilation, step_index: int) -> str:
    """What was chosen for each operator, stage by stage, and then the place of each buffer."""
    staircase = compilation.staircase
    step = staircase.steps[step_index]
    buffers = sorted(step.allocations, key=lambda buffer: (buffer.region, buffer.first_stage, buffer.address))
    return "\n".join([_heading(staircase, step_index), *_stage_lines(staircase, step), *map(_buffer_line, buffers)])


def dump_commands(compilation: Compilation, step_index: int) -> str:
    """Every stream of the step's deployable file."""
    package = compilation.packages[step_index]
    program = package.as_run(compilation.schedules[step_index], compilation.programs[step_index])
    list_commands = family_of(package.hardware.accelerator).listing
    lines = [_heading(compilation.staircase, step_index)]
    for number, (words, sources) in enumerate(zip(program.streams, program.sources, strict=True)):
        lines += [f"stream {number}: {words.nbytes} bytes", *list_commands(words, sources)]
    return "\n".join(lines)


def _heading(staircase: Staircase, step_index: int) -> str:
    step = staircase.steps[step_index]
    sizes = step.footprint
    return (
        f"step {step_index + 1} of {len(staircase.steps)}: program {step.program_hash}, {step.timing.cycles} cycles, "
        f"arena {sizes.arena_bytes} bytes, cache {sizes.cache_bytes} bytes, persistent {sizes.persistent_bytes} bytes"
    )


def _stage_lines(staircase: Staircase, step: Step) -> Iterator[str]:
    operators = {operator.index: operator for operator in staircase.operators}
    decisions: defaultdict[int, list[Decision]] = defaultdict(list)
    for decision in step.decisions:
        decisions[decision.stage].append(decision)
    for stage, (first, last) in enumerate(step.stage_sources):
        if last not in operators:
            yield f"stage {stage}: start-up"
        elif first != last:
            yield f"stage {stage}: operators {first} to {last}"
        else:
            yield f"stage {stage}: operator {last}" + " on the CPU" * (operators[last].cpu_reason is not None)
        for decision in decisions[stage]:
            operator = operators[decision.source]
            yield (
                f"  {operator.index}: {operator.kind} {operator.name!r}: block {decision.block}, "
                f"stripes of {decision.stripe_rows} rows, weight buffering {decision.buffering}, "
                f"output {decision.layout} in {decision.placement}"
            )


def _buffer_line(buffer: Allocation) -> str:
    """The name comes from the model, so it is quoted and stays on its line."""
    return (
        f"buffer {buffer.name!r}: {Region(buffer.region).name.lower()} at {buffer.address:#x}, "
        f"{buffer.size_bytes} bytes, stages {buffer.first_stage} to {buffer.last_stage}"
    )
