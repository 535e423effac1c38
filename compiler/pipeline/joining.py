"""One step from those of several programs that run in turn."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import fields
from itertools import accumulate
from typing import TypeVar

from compiler.pipeline.results import Footprint, Staircase, Step
from compiler.simulator.measurement import NO_SOURCE, LayerTiming, Timing, Traffic
from compiler.support.quick_classes import replace

_T = TypeVar("_T")
_COUNTS = [field.name for field in fields(Traffic) if field.name.endswith("_bytes")]


def fastest_within(staircase: Staircase, budget_bytes: int) -> int:
    sizes = [step.footprint.arena_cache_bytes(staircase.mode) for step in staircase.steps]
    return max(index for index, size_bytes in enumerate(sizes) if size_bytes <= budget_bytes)


def thinned(entries: Sequence[_T], most: int) -> list[_T]:
    """Evenly spread, with both ends."""
    if len(entries) <= most:
        return list(entries)
    return [entries[at * (len(entries) - 1) // max(most - 1, 1)] for at in range(most)]


def repeated(step: Step, runs: int) -> Step:
    def scaled(ports: Sequence[Traffic]) -> tuple[Traffic, ...]:
        return tuple(replace(port, **{name: runs * getattr(port, name) for name in _COUNTS}) for port in ports)

    timing = step.timing
    layers = tuple(replace(each, cycles=runs * each.cycles, traffic=scaled(each.traffic)) for each in timing.layers)
    timing = replace(timing, cycles=runs * timing.cycles, traffic=scaled(timing.traffic), layers=layers)
    return replace(step, timing=timing, estimated_cycles=runs * step.estimated_cycles)


def joined_step(parts: Sequence[Step], footprint: Footprint, first_sources: Sequence[int]) -> Step:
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
    return tuple(
        replace(
            max(ports, key=lambda port: port.peak_bytes_per_cycle),
            **{name: sum(getattr(port, name) for port in ports) for name in _COUNTS},
        )
        for ports in zip(*(part.traffic for part in parts), strict=True)
    )
