"""Whether a design does what the spec asks of it, with the spec's headroom."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from dse.designs.design import Design, Point
from dse.designs.response import Times, worst_responses_ms
from dse.designs.tasks import TaskSet, tasks_of
from dse.engine.record import Status
from dse.spec.metrics import METRICS, MILLISECONDS
from dse.spec.sweep import Chain, Constraint, Headroom, Spec, Workload

_HOPELESS = 1e6
_BARELY = 1e-9


class Miss(NamedTuple):
    excess: float  # above zero, and larger for a worse miss; it steers a sampler towards designs that pass
    reason: str


def misses(design: Design, spec: Spec) -> list[Miss]:
    """The requirements that a design fails. It is feasible if there are none."""
    if design.status is Status.DOES_NOT_FIT and design.variant.why_too_small:
        return [Miss(1 + _HOPELESS / (1 + design.metrics["memory_size"]), design.reason)]
    if design.status is Status.DOES_NOT_FIT:
        assert design.min_sram_bytes is not None and design.sram_budget_bytes is not None
        return [Miss(1 + design.min_sram_bytes / max(design.sram_budget_bytes, 1), design.reason)]
    if design.status is not Status.OK:
        return [Miss(_HOPELESS, design.reason)]
    found = [*_workload_misses(design.points, spec.cpu.allow_fallback)]
    if (tasks := tasks_of(spec)).is_timed:
        found += _timing_misses(tasks, spec.chains, design.points, spec.headroom.time)
    if spec.headroom.sram:
        found += _sram_misses(design, spec.headroom)
    for constraint in spec.constraints:
        found += constraint_misses(constraint, design, spec.headroom)
    return found


def responses_ms(design: Design, spec: Spec, headroom_share: float = 0.0) -> tuple[float, ...]:
    """The worst of each workload of a design that runs, and then of each chain."""
    return _responses_ms(tasks_of(spec), design.points, headroom_share)


@lru_cache(maxsize=4096)
def _responses_ms(tasks: TaskSet, points: tuple[Point, ...], headroom_share: float) -> tuple[float, ...]:
    """Neighbouring SRAM sizes have the same points."""
    times = [Times.of(point.program.pieces_ms) for point in points if point.program]
    return worst_responses_ms(tasks, times, 1 + headroom_share)


def _workload_misses(points: Sequence[Point], allow_fallback: bool) -> Iterator[Miss]:
    for point in points:
        assert point.program is not None and point.cpu is not None
        on_cpu = point.cpu.operators
        if len(on_cpu) == len(point.operators) or not point.program.step.timing.cycles:
            yield Miss(_HOPELESS, f"{point.workload.name} has nothing for the NPU")
        elif on_cpu and not allow_fallback:
            yield Miss(_HOPELESS, f"{point.workload.name} leaves {on_cpu[0].kind} on the CPU, which the spec forbids")


@lru_cache(maxsize=4096)
def _timing_misses(tasks: TaskSet, chains: tuple[Chain, ...], points: tuple[Point, ...], share: float) -> list[Miss]:
    durations_ms = [point.program.latency_ms * (1 + share) for point in points if point.program]
    found, note = [], _headroom_note(share)
    if (load := tasks.peak_load(durations_ms)) > 1:
        when = " while every trigger fires" * any(point.workload.probability < 1 for point in points)
        found.append(Miss(_relative_gap(load, 1), f"the rates ask for {load:,.1%} of the NPU's time{when}{note}"))
    stated: tuple[Workload | Chain, ...] = (*(point.workload for point in points), *chains)
    for each, path, response_ms in zip(stated, tasks.paths, _responses_ms(tasks, points, share), strict=True):
        if response_ms <= path.deadline_ms:
            continue
        show, alone_ms = MILLISECONDS.show, sum(durations_ms[task] for task in path.tasks)
        if math.isinf(response_ms):
            found.append(Miss(1, f"{each.name} falls ever further behind{note}"))
            continue
        late = f"takes {show(response_ms)}{note}"
        if response_ms > alone_ms * (1 + _BARELY):
            late = f"responds in up to {show(response_ms)}{note}, waiting included ({show(alone_ms)} alone)"
        limit = f"its {'deadline' if each.deadline_s else 'period'} is {show(path.deadline_ms)}"
        found.append(Miss(_relative_gap(response_ms, path.deadline_ms), f"{each.name} {late}; {limit}"))
    return found


def _sram_misses(design: Design, headroom: Headroom) -> Iterator[Miss]:
    needed_bytes = headroom.needed_sram_bytes(round(design.metrics["sram_used"]))
    if needed_bytes > (usable_bytes := design.variant.usable_sram_bytes(round(design.metrics["sram"]))):
        reason = f"needs {needed_bytes} bytes of SRAM{_headroom_note(headroom.sram)} and has {usable_bytes}"
        yield Miss(_relative_gap(needed_bytes, usable_bytes), reason)


def constraint_misses(constraint: Constraint, design: Design, headroom: Headroom) -> Iterator[Miss]:
    """Headroom never helps to reach a lower limit."""
    share = headroom.share_of(constraint.metric) * constraint.is_upper_limit
    if not constraint.is_met_by(value := design.metrics[constraint.metric] * (1 + share)):
        show = METRICS[constraint.metric].unit.show
        found = f"{constraint.metric} is {show(value)}{_headroom_note(share)}"
        yield Miss(
            _relative_gap(value, constraint.limit), f"{found}, not {constraint.comparison} {show(constraint.limit)}"
        )


def _headroom_note(share: float) -> str:
    return f" with {share * 100:g}% headroom" if share else ""


def _relative_gap(value: float, limit: float) -> float:
    return max(abs(value - limit) / max(value, limit, _BARELY), _BARELY)
