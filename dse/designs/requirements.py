"""Whether a design does what the spec asks of it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dse.designs.design import Design, Point
from dse.designs.response import Task, load_of, tasks_of, worst_responses_ms
from dse.engine.record import Status
from dse.spec.metrics import METRICS, MILLISECONDS
from dse.spec.sweep import Constraint, Spec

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
    found = [miss for point in design.points for miss in _workload_misses(point, spec)]
    if any(workload.deadline_s or workload.rate_hz for workload in spec.workloads):
        found += _timing_misses(design.points)
    for constraint in spec.constraints:
        if not constraint.is_met_by(value := design.metrics[constraint.metric]):
            found.append(_constraint_miss(constraint, value))
    return found


def _workload_misses(point: Point, spec: Spec) -> Iterator[Miss]:
    assert point.program is not None and point.cpu is not None
    name = point.workload.name
    if len(point.cpu.operators) == len(point.operators) or not point.program.step.timing.cycles:
        yield Miss(_HOPELESS, f"{name} has nothing for the NPU")
    elif point.cpu.operators and not spec.cpu.allow_fallback:
        yield Miss(_HOPELESS, f"{name} leaves {point.cpu.operators[0].kind} on the CPU, which the spec forbids")


def _timing_misses(points: Sequence[Point]) -> Iterator[Miss]:
    tasks = tasks_of(points)
    if (load := load_of(tasks)) > 1:
        yield Miss(_relative_gap(load, 1), f"the rates ask for {load:,.1%} of the NPU's time")
    for point, task, response_ms in zip(points, tasks, worst_responses_ms(tasks), strict=True):
        if response_ms > task.deadline_ms:
            yield _late(point, task, response_ms)


def _late(point: Point, task: Task, response_ms: float) -> Miss:
    name, show = point.workload.name, MILLISECONDS.show
    limit = f"its {'deadline' if point.workload.deadline_s else 'period'} is {show(task.deadline_ms)}"
    if math.isinf(response_ms):
        return Miss(1, f"{name} falls ever further behind")
    if response_ms > task.duration_ms:
        late = f"{name} responds in up to {show(response_ms)}, waiting included ({show(task.duration_ms)} alone)"
    else:
        late = f"{name} takes {show(response_ms)}"
    return Miss(_relative_gap(response_ms, task.deadline_ms), f"{late}; {limit}")


def _constraint_miss(constraint: Constraint, value: float) -> Miss:
    show = METRICS[constraint.metric].unit.show
    reason = f"{constraint.metric} is {show(value)}, not {constraint.comparison} {show(constraint.limit)}"
    return Miss(_relative_gap(value, constraint.limit), reason)


def _relative_gap(value: float, limit: float) -> float:
    return max(abs(value - limit) / max(value, limit, _BARELY), _BARELY)
