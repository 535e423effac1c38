"""Splits the time of an inference into parts, each with the error of its own estimate."""

from __future__ import annotations

from collections import defaultdict

from compiler.simulator.timing.accuracy import UNCHECKED_DRAM
from dse.designs.design import Design, Point
from dse.designs.estimate_errors import (
    CPU_ASSUMED,
    GIVEN,
    NPU_ASSUMED_MEMORY,
    NPU_REPLAY,
    NPU_VELA,
    Allowance,
    design_accuracy,
)
from dse.spec.sweep import Spec

TimeParts = dict[Allowance, float]  # estimated milliseconds


def npu_allowance(design: Design, spec: Spec) -> Allowance:
    """Two or three rows cannot bound an error, so a checked system is allowed the worst on any board."""
    accuracy = design_accuracy(design)
    if accuracy is None:
        return NPU_VELA
    return NPU_ASSUMED_MEMORY if accuracy.kind == UNCHECKED_DRAM.kind else NPU_REPLAY


def time_parts(design: Design, point: Point, spec: Spec) -> TimeParts:
    """The parts of a point's latency, which add up to it."""
    platform = design.variant.platform
    assert platform is not None and point.program is not None and point.cpu is not None
    parts: TimeParts = defaultdict(float)
    parts[npu_allowance(design, spec)] = point.program.step.timing.cycles / platform.clock_hz * 1e3
    accuracy = design_accuracy(design)  # a checked system's driver time is fitted, and errs with the rest
    parts[NPU_REPLAY if accuracy and accuracy.is_checked else GIVEN] += (
        platform.overhead_cycles / platform.clock_hz * 1e3
    )
    if point.cpu.operators:
        from dse.designs.cpu_cost import allowance_for  # it brings in the timing model, which is slow to import

        for operator in point.cpu.operators:
            parts[allowance_for(operator, spec.cpu.cycles)] += point.cpu.ms_by_operator[operator.index]
    for operator in point.operators:
        if operator.copied_bytes:
            parts[CPU_ASSUMED] += point.cpu.ms_by_operator[operator.index]
    return {allowance: time_ms for allowance, time_ms in parts.items() if time_ms}


def longest_ms(parts: TimeParts) -> float:
    """The latency with every part at its worst; infinite if the cost of one is unknown."""
    return sum(time_ms * allowance.factor for allowance, time_ms in parts.items())


def slowed_ms(parts: TimeParts, factor: float) -> float:
    """The latency with every part `factor` times as long, and each CPU estimate at its worst if that is longer."""
    on_npu = (NPU_REPLAY, NPU_ASSUMED_MEMORY, NPU_VELA)
    return sum(
        time_ms * (factor if allowance in on_npu else max(factor, allowance.factor))
        for allowance, time_ms in parts.items()
    )
