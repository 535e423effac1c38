"""A design's workloads against their deadlines, and how large a timing error would change the verdict."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from dse.designs.design import Design, Point
from dse.designs.estimate_errors import CPU_UNKNOWN
from dse.designs.physical import energy_uj, physical_metrics
from dse.designs.requirements import Miss, misses
from dse.designs.response import load_of, tasks_of, worst_responses_ms
from dse.engine.record import Status
from dse.sizing.uncertainty import TimeParts, longest_ms, npu_allowance, slowed_ms, time_parts
from dse.spec.sweep import Spec

LARGEST_FACTOR = 1000.0  # a verdict that stands an error of this factor does not rest on timing
_HALVINGS = 24
_ENDLESS_MS = 1e21  # beyond any limit that can be typed; with infinity, the analysis of responses would give NaN


class TimingVerdict(StrEnum):
    """Whether a design that passes as estimated can be relied on to pass."""

    SAFE = "safe"  # it passes with every part of the time at the worst of its own error
    AT_RISK = "at_risk"  # it does not
    UNKNOWN = "unknown"  # a requirement rests on an operator whose cost nothing bounds


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    point: Point
    deadline_ms: float | None  # the period, if only a rate was given
    alone_ms: float
    response_ms: float  # infinite if requests pile up
    load: float
    energy_uj: float

    @property
    def name(self) -> str:
        return self.point.workload.name

    @property
    def margin(self) -> float | None:
        """The share of the deadline that is left; below zero if it is missed."""
        return None if self.deadline_ms is None else 1 - self.response_ms / self.deadline_ms


def verdicts_of(design: Design, spec: Spec) -> list[Verdict]:
    """Each workload against its deadline. There are no verdicts for a design that does not run."""
    if design.status is not Status.OK:
        return []
    tasks = tasks_of(design.points)
    return [
        Verdict(
            point=point,
            deadline_ms=None if math.isinf(task.deadline_ms) else task.deadline_ms,
            alone_ms=task.duration_ms,
            response_ms=response_ms,
            load=task.duration_ms / task.period_ms,
            energy_uj=energy_uj(spec.technology, design.variant, point, design.sram_budget_bytes or 0),
        )
        for point, task, response_ms in zip(design.points, tasks, worst_responses_ms(tasks), strict=True)
    ]


def tightest(verdicts: Iterable[Verdict]) -> Verdict | None:
    return min((each for each in verdicts if each.margin is not None), key=lambda each: each.margin or 0, default=None)


def timing_verdict(design: Design, spec: Spec) -> TimingVerdict:
    """Whether a design that passes as estimated can be relied on, given the estimates' errors."""
    parts = [time_parts(design, point, spec) for point in design.points]
    if not (at_worst := _misses_at_worst(design, spec, parts)):
        return TimingVerdict.SAFE
    bounded = [{key: time_ms for key, time_ms in each.items() if key != CPU_UNKNOWN} for each in parts]
    rests_on_unknown = bounded != parts and _misses_at_worst(design, spec, bounded) != at_worst
    return TimingVerdict.UNKNOWN if rests_on_unknown else TimingVerdict.AT_RISK


def misses_at_worst(design: Design, spec: Spec) -> list[Miss]:
    """What the design misses with every part of every time at the worst of its own error."""
    return _misses_at_worst(design, spec, [time_parts(design, point, spec) for point in design.points])


def _misses_at_worst(design: Design, spec: Spec, parts: Sequence[TimeParts]) -> list[Miss]:
    cycle_factor = npu_allowance(design, spec).factor
    return misses(_retimed(design, spec, [longest_ms(each) for each in parts], cycle_factor), spec)


def tolerated_slowdown(design: Design, spec: Spec) -> float | None:
    """0.2 if a passing design would still pass with every time 20% longer and the CPU's estimates at worst.

    Zero if those alone can fail it. None if time does not matter.
    """
    parts = [time_parts(design, point, spec) for point in design.points]

    def passes(factor: float) -> bool:
        return not misses(_retimed(design, spec, [slowed_ms(each, factor) for each in parts], factor), spec)

    if passes(LARGEST_FACTOR):
        return None
    return _last_passing(passes, 1.0, LARGEST_FACTOR) - 1 if passes(1.0) else 0.0


def first_to_pass(designs: Iterable[Design], spec: Spec) -> tuple[Design, float] | None:
    """The failing design that needs the least speed-up, and that speed-up, as 0.2 for times 20% shorter."""
    best, best_factor = None, 1 / LARGEST_FACTOR
    for design in designs:
        if design.status is Status.OK and _passes_if_scaled(design, spec, best_factor * (1 + 1e-5)):
            best, best_factor = design, _last_passing(partial(_passes_if_scaled, design, spec), best_factor, 1.0)
    return (best, 1 - best_factor) if best else None


def _passes_if_scaled(design: Design, spec: Spec, factor: float) -> bool:
    latencies_ms = [program.latency_ms * factor for program in design.programs]
    return not misses(_retimed(design, spec, latencies_ms, factor), spec)


def _retimed(design: Design, spec: Spec, latencies_ms: Sequence[float], cycle_factor: float) -> Design:
    """As if each workload's inference took that long, and the NPU `cycle_factor` times its cycles."""
    old_ms = [program.latency_ms for program in design.programs]
    new_ms = [min(time_ms, _ENDLESS_MS) for time_ms in latencies_ms]
    points = tuple(
        replace(point, program=replace(program, latency_ms=time_ms))
        for point, program, time_ms in zip(design.points, design.programs, new_ms, strict=True)
    )
    metrics = {**design.metrics, "cycles": design.metrics["cycles"] * cycle_factor, "load": load_of(tasks_of(points))}
    if all(old_ms):
        metrics["latency"] *= sum(new_ms) / sum(old_ms)
        metrics["bandwidth"] /= min(new / old for new, old in zip(new_ms, old_ms, strict=True))
    if any(constraint.metric in ("energy", "power") for constraint in spec.constraints):
        metrics |= physical_metrics(spec, design.variant, design.sram_budget_bytes or 0, points)
    return replace(design, points=points, metrics=metrics)


def _last_passing(passes: Callable[[float], bool], passing: float, failing: float) -> float:
    for _ in range(_HALVINGS):
        middle = math.sqrt(passing * failing)
        passing, failing = (middle, failing) if passes(middle) else (passing, middle)
    return passing
