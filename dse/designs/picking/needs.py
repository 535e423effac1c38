"""What each step of a workload takes, and what the spec demands of a pick, in the terms of the search."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from compiler.pipeline.provision import memory_bytes
from compiler.pipeline.results import Footprint, Staircase, Step
from compiler.target.hardware import MemoryKind
from compiler.target.platform import Platform
from dse.designs.design import CpuWork
from dse.designs.figures import counted_footprint, external_traffic_bytes, piece_overhead_cycles, pieces_ms_of
from dse.designs.picking.picks import Demands, Need
from dse.designs.response import Times
from dse.designs.tasks import tasks_of
from dse.spec.sweep import NO_HEADROOM, Constraint, PickFor, Spec

_LARGEST_WEIGHT = 10_000.0  # so that sums of costs stay exact


class _Option(NamedTuple):
    step: Step
    footprint: Footprint
    platform: Platform
    latency_ms: float
    rate_hz: float


# The metrics that are sums over the workloads, so that the pick can keep to a limit on them.
_PARTS: Mapping[str, Callable[[_Option], float]] = {
    "latency": lambda option: option.latency_ms,
    "cycles": lambda option: option.step.timing.cycles,
    "load": lambda option: option.latency_ms * option.rate_hz / 1e3,
    "traffic": lambda option: external_traffic_bytes(option.step),
    "flash": lambda option: memory_bytes([option.footprint], option.platform)[MemoryKind.FLASH],
}


def needs_of(staircase: Staircase, spec: Spec, workload: int, platform: Platform, cpu: CpuWork) -> list[Need]:
    mode, weight, limits = staircase.mode, rate_weight(spec, workload), _limits(spec)
    rate_hz, needs = tasks_of(spec).tasks[workload].mean_rate_hz, []
    for step in staircase.steps:
        footprint, times = (
            counted_footprint(step.footprint, spec, workload),
            Times.of(pieces_ms_of(step, platform, cpu)),
        )
        option = _Option(step, footprint, platform, times.duration_ms, rate_hz)
        cycles = step.timing.cycles + max(len(step.pieces) - 1, 0) * piece_overhead_cycles(platform)
        need = Need(
            shared_bytes=footprint.shared_sram_bytes(mode),
            own_bytes=footprint.own_sram_bytes(mode),
            cost=round(cycles * weight),
            held_bytes=step.held_sram_bytes(mode),
            times=times,
            limited=tuple(_PARTS[limit.metric](option) for limit in limits),
        )
        needs.append(need)
    return needs


def demands_of(spec: Spec) -> Sequence[Demands]:
    """With the spec's headroom, and then without."""
    tasks, limits = tasks_of(spec), _limits(spec)
    if spec.pick_for is PickFor.TIME or not spec.together or not (tasks.is_timed or limits):
        return ()
    demands = (
        Demands(
            tasks,
            1 + headroom.time * tasks.is_timed,
            tuple(limit.limit / (1 + headroom.share_of(limit.metric)) for limit in limits),
        )
        for headroom in (spec.headroom, NO_HEADROOM)
    )
    return list(dict.fromkeys(demands))


def _limits(spec: Spec) -> list[Constraint]:
    return [limit for limit in spec.constraints if limit.metric in _PARTS and limit.is_upper_limit]


def rate_weight(spec: Spec, workload: int) -> float:
    """Its mean rate, over the lowest. A workload that runs on demand counts as the rarest."""
    rates_hz = [task.mean_rate_hz for task in tasks_of(spec).tasks]
    if spec.pick_for is PickFor.TIME or not any(rates_hz):
        return 1.0
    lowest_hz = max(min(filter(None, rates_hz)), max(rates_hz) / _LARGEST_WEIGHT)
    return max(rates_hz[workload] / lowest_hz, 1.0)
