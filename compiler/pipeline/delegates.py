"""One staircase for an ExecuTorch method, from those of its delegates.

ExecuTorch compiles each delegate alone, with the same flags. So a step is what one budget gives: each delegate's
fastest program within it.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from itertools import accumulate
from typing import NamedTuple

from compiler.formats.executorch.model import KernelCall, Method
from compiler.frontends.executorch import runtime
from compiler.frontends.source_operator import SourceOperator
from compiler.pipeline.results import Footprint, Staircase, Step
from compiler.simulator.measurement import NO_SOURCE, LayerTiming, Timing, Traffic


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
    for picks in {tuple(_fastest(each, budget) for each in staircases) for budget in budgets if budget >= least}:
        parts = [staircase.steps[index] for staircase, index in zip(staircases, picks, strict=True)]
        candidates.append((_footprint(method, parts), sum(part.timing.cycles for part in parts), picks, parts))
    candidates.sort(key=lambda each: (each[0].sram_bytes(mode), *each[1:3]))
    kept = candidates[:1]
    for candidate in candidates:
        if candidate[1] < kept[-1][1]:
            kept.append(candidate)
    if len(kept) > most_steps:
        kept = [kept[at * (len(kept) - 1) // max(most_steps - 1, 1)] for at in range(most_steps)]
    staircase = Staircase(
        mode=mode,
        steps=tuple(_step(parts, footprint, first_sources) for footprint, _, _, parts in kept),
        operators=tuple(operators),
        lower_bound_bytes=max(each.lower_bound_bytes for each in staircases),
    )
    return Joined(staircase, tuple(picks for _, _, picks, _ in kept))


def _fastest(staircase: Staircase, budget_bytes: int) -> int:
    sizes = [step.footprint.arena_cache_bytes(staircase.mode) for step in staircase.steps]
    return max(index for index, size_bytes in enumerate(sizes) if size_bytes <= budget_bytes)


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
    )


def _step(parts: Sequence[Step], footprint: Footprint, first_sources: Sequence[int]) -> Step:
    first_stages = accumulate((len(part.stage_sources) for part in parts[:-1]), initial=0)
    parts = [_renumbered(*each) for each in zip(parts, first_sources, first_stages, strict=True)]
    fullest = max(parts, key=lambda part: part.peak_live_bytes)
    return replace(
        fullest,
        program_hash=hashlib.sha256("".join(part.program_hash for part in parts).encode()).hexdigest()[:16],
        footprint=footprint,
        timing=_timing([part.timing for part in parts]),
        estimated_cycles=sum(part.estimated_cycles for part in parts),
        decisions=tuple(each for part in parts for each in part.decisions),
        allocations=tuple(each for part in parts for each in part.allocations),
        stage_sources=tuple(each for part in parts for each in part.stage_sources),
    )


def _renumbered(step: Step, first_source: int, first_stage: int) -> Step:
    def source(own: int) -> int:
        return own if own == NO_SOURCE else first_source + own

    def name(own: str) -> str:
        text, _, number = own.rpartition(" ")
        return f"{text} {source(int(number))}" if number.isdecimal() else own

    layers = tuple(replace(layer, source=source(layer.source)) for layer in step.timing.layers)
    return replace(
        step,
        timing=replace(step.timing, layers=layers),
        decisions=tuple(
            replace(
                each,
                source=source(each.source),
                cascade=None if each.cascade is None else source(each.cascade),
                stage=first_stage + each.stage,
            )
            for each in step.decisions
        ),
        allocations=tuple(
            replace(
                each,
                name=name(each.name) if each.holds_weights else each.name,
                first_stage=first_stage + each.first_stage,
                last_stage=first_stage + each.last_stage,
            )
            for each in step.allocations
        ),
        peak_stage=first_stage + step.peak_stage,
        stage_sources=tuple((source(first), source(last)) for first, last in step.stage_sources),
    )


def _timing(parts: Sequence[Timing]) -> Timing:
    """The commands that belong to no operator stay one layer."""
    by_source: dict[int, LayerTiming] = {}
    for layer in (layer for part in parts for layer in part.layers):
        if earlier := by_source.get(layer.source):
            layer = replace(layer, cycles=earlier.cycles + layer.cycles, traffic=_traffic([earlier, layer]))
        by_source[layer.source] = layer
    layers = tuple(by_source[source] for source in sorted(by_source))
    return replace(parts[0], cycles=sum(part.cycles for part in parts), traffic=_traffic(parts), layers=layers)


def _traffic(parts: Sequence[Timing | LayerTiming]) -> tuple[Traffic, ...]:
    counts = [field.name for field in fields(Traffic) if field.name.endswith("_bytes")]
    return tuple(
        replace(
            max(ports, key=lambda port: port.peak_bytes_per_cycle),
            **{name: sum(getattr(port, name) for port in ports) for name in counts},
        )
        for ports in zip(*(part.traffic for part in parts), strict=True)
    )
