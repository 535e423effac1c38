"""A design's workloads against their deadlines, and how large a timing error would change the verdict."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import partial

from compiler.support.quick_classes import dataclass, replace
from dse.designs.design import Design, Point
from dse.designs.estimate_errors import CPU_UNKNOWN
from dse.designs.physical import energy_uj, physical_metrics
from dse.designs.requirements import Miss, misses, responses_ms
from dse.designs.tasks import Path, tasks_of
from dse.engine.record import Status
from dse.sizing.uncertainty import TimeParts, longest_ms, npu_allowance, piece_parts, slowed_ms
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
    """A workload or a chain against its deadline."""

    name: str
    path: Path
    is_chain: bool
    points: tuple[Point, ...]  # along the path
    deadline_ms: float | None  # the period, if only a rate was given
    alone_ms: float
    response_ms: float  # infinite if requests pile up
    with_headroom_ms: float  # the response with every time longer by the spec's headroom
    rate_hz: float  # in the long run, with the probabilities; 0 for a chain, or on demand
    energy_uj: float

    @property
    def load(self) -> float:
        return self.rate_hz * self.alone_ms / 1e3

    @property
    def is_lower_bound(self) -> bool:
        return any(point.cpu and point.cpu.is_lower_bound for point in self.points)

    @property
    def margin(self) -> float | None:
        """The share of the deadline that is left; below zero if it is missed."""
        return None if self.deadline_ms is None else 1 - self.response_ms / self.deadline_ms


def verdicts_of(design: Design, spec: Spec) -> list[Verdict]:
    """Each workload's, and then each chain's. There are no verdicts for a design that does not run."""
    if design.status is not Status.OK:
        return []
    tasks, sram_bytes, programs = tasks_of(spec), design.sram_budget_bytes or 0, design.programs
    names = [each.name for each in spec.workloads] + [each.name for each in spec.chains]
    energies_uj = [energy_uj(spec.technology, design.variant, point, sram_bytes) for point in design.points]
    as_estimated, with_headroom = responses_ms(design, spec), responses_ms(design, spec, spec.headroom.time)
    return [
        Verdict(
            name=names[index],
            path=path,
            is_chain=index >= len(programs),
            points=tuple(design.points[task] for task in path.tasks),
            deadline_ms=None if math.isinf(path.deadline_ms) else path.deadline_ms,
            alone_ms=sum(programs[task].latency_ms for task in path.tasks),
            response_ms=as_estimated[index],
            with_headroom_ms=with_headroom[index],
            rate_hz=tasks.tasks[index].mean_rate_hz if index < len(programs) else 0.0,
            energy_uj=sum(energies_uj[task] for task in path.tasks),
        )
        for index, path in enumerate(tasks.paths)
    ]


def tightest(verdicts: Iterable[Verdict]) -> Verdict | None:
    return min((each for each in verdicts if each.margin is not None), key=lambda each: each.margin or 0, default=None)


def timing_verdict(design: Design, spec: Spec) -> TimingVerdict:
    """Whether a design that passes as estimated can be relied on, given the estimates' errors."""
    parts = [piece_parts(design, point, spec) for point in design.points]
    if not (at_worst := _misses_at_worst(design, spec, parts)):
        return TimingVerdict.SAFE
    bounded = [[{key: ms for key, ms in piece.items() if key != CPU_UNKNOWN} for piece in each] for each in parts]
    rests_on_unknown = bounded != parts and _misses_at_worst(design, spec, bounded) != at_worst
    return TimingVerdict.UNKNOWN if rests_on_unknown else TimingVerdict.AT_RISK


def misses_at_worst(design: Design, spec: Spec) -> list[Miss]:
    """What the design misses with every part of every time at the worst of its own error."""
    return _misses_at_worst(design, spec, [piece_parts(design, point, spec) for point in design.points])


def _misses_at_worst(design: Design, spec: Spec, parts: Sequence[Sequence[TimeParts]]) -> list[Miss]:
    pieces_ms = [[longest_ms(piece) for piece in each] for each in parts]
    return misses(_retimed(design, spec, pieces_ms, npu_allowance(design, spec).factor), _on_the_clock(spec))


def _on_the_clock(spec: Spec) -> Spec:
    """For times that already hold their errors, which is what the headroom of time is for."""
    return replace(spec, headroom=replace(spec.headroom, time=0.0))


def tolerated_slowdown(design: Design, spec: Spec) -> float | None:
    """0.2 if a passing design would still pass with every time 20% longer and the CPU's estimates at worst.

    Zero if those alone can fail it. None if time does not matter.
    """
    parts = [piece_parts(design, point, spec) for point in design.points]

    def passes(factor: float) -> bool:
        pieces_ms = [[slowed_ms(piece, factor) for piece in each] for each in parts]
        return not misses(_retimed(design, spec, pieces_ms, factor), _on_the_clock(spec))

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
    pieces_ms = [[time_ms * factor for time_ms in program.pieces_ms] for program in design.programs]
    return not misses(_retimed(design, spec, pieces_ms, factor), spec)


def _retimed(design: Design, spec: Spec, pieces_ms: Sequence[Sequence[float]], cycle_factor: float) -> Design:
    """As if each workload's pieces took that long, and the NPU `cycle_factor` times its cycles."""
    old_ms = [program.latency_ms for program in design.programs]
    points = tuple(
        replace(point, program=replace(program, pieces_ms=tuple(min(time_ms, _ENDLESS_MS) for time_ms in own)))
        for point, program, own in zip(design.points, design.programs, pieces_ms, strict=True)
    )
    new_ms = [point.program.latency_ms for point in points if point.program]
    metrics = {**design.metrics, "cycles": design.metrics["cycles"] * cycle_factor, "load": tasks_of(spec).load(new_ms)}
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
