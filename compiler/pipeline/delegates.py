"""One staircase for an ExecuTorch method, from those of its delegates.

ExecuTorch compiles each delegate alone, with the same flags. So a step is what one budget gives: each delegate's
fastest program within it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from compiler.formats.executorch.model import KernelCall, Method
from compiler.frontends.executorch import runtime
from compiler.frontends.source_operator import SourceOperator
from compiler.pipeline.joining import fastest_within, joined_step, thinned
from compiler.pipeline.results import Footprint, Staircase, Step
from compiler.support.quick_classes import replace


class Joined(NamedTuple):
    staircase: Staircase
    picks: tuple[tuple[int, ...], ...]  # for each step, the step of each delegate call


def join_delegates(method: Method, by_tosa: Mapping[bytes, Staircase], most_steps: int) -> Joined:
    """Operators are numbered on through the CPU's kernels and the delegates, in running order."""
    staircases = [by_tosa[call.delegate.blob] for call in method.delegate_calls]
    operators, first_sources = _operators(method, by_tosa)
    mode = staircases[0].mode
    budgets = {step.footprint.arena_cache_bytes(mode) for staircase in staircases for step in staircase.steps}
    least = max(min(step.footprint.arena_cache_bytes(mode) for step in each.steps) for each in staircases)
    candidates = []
    for picks in {tuple(fastest_within(each, budget) for each in staircases) for budget in budgets if budget >= least}:
        parts = [staircase.steps[index] for staircase, index in zip(staircases, picks, strict=True)]
        candidates.append((_footprint(method, parts), sum(part.timing.cycles for part in parts), picks, parts))
    candidates.sort(key=lambda each: (each[0].sram_bytes(mode), *each[1:3]))
    kept = candidates[:1]
    for candidate in candidates:
        if candidate[1] < kept[-1][1]:
            kept.append(candidate)
    kept = thinned(kept, most_steps)
    staircase = Staircase(
        mode=mode,
        steps=tuple(joined_step(parts, footprint, first_sources) for footprint, _, _, parts in kept),
        operators=tuple(operators),
        lower_bound_bytes=max(each.lower_bound_bytes for each in staircases),
    )
    return Joined(staircase, tuple(picks for _, _, picks, _ in kept))


def _operators(method: Method, by_tosa: Mapping[bytes, Staircase]) -> tuple[list[SourceOperator], list[int]]:
    """With the number of each delegate call's first operator."""
    operators: list[SourceOperator] = []
    first_sources = []
    for call in method.calls:
        first = len(operators)
        if isinstance(call, KernelCall):
            operators.append(runtime.kernel_operator(call, first))
        else:
            first_sources.append(first)
            operators += [replace(each, index=first + each.index) for each in by_tosa[call.delegate.blob].operators]
            operators[first] = replace(operators[first], copied_bytes=runtime.copied_bytes(call))
    return operators, first_sources


def _footprint(method: Method, parts: Sequence[Step]) -> Footprint:
    """The calls borrow one scratch in turn. Equal delegates are stored once."""
    by_tosa = {call.delegate.blob: part.footprint for call, part in zip(method.delegate_calls, parts, strict=True)}
    constant_bytes = sum(each.constant_bytes for each in by_tosa.values())
    command_bytes = sum(each.command_bytes for each in by_tosa.values())
    return replace(
        parts[0].footprint,
        arena_bytes=max(each.arena_bytes for each in by_tosa.values()),
        cache_bytes=max(each.cache_bytes for each in by_tosa.values()),
        constant_bytes=constant_bytes + runtime.cpu_constant_bytes(method),
        command_bytes=command_bytes,
        file_bytes=constant_bytes + command_bytes + runtime.frame_bytes(method),
        runtime_bytes=runtime.runtime_bytes(method),
        output_bytes=method.output_bytes,
    )
