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
from dse.designs.figures import piece_overhead_cycles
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
    pieces = piece_parts(design, point, spec)
    allowances = dict.fromkeys(allowance for parts in pieces for allowance in parts)
    return {allowance: sum(parts.get(allowance, 0.0) for parts in pieces) for allowance in allowances}


def piece_parts(design: Design, point: Point, spec: Spec) -> list[TimeParts]:
    """The same for each of its pieces."""
    platform = design.variant.platform
    assert platform is not None and point.program is not None and point.cpu is not None
    step, cpu_ms, allowances = point.program.step, point.cpu.ms_by_operator, _cpu_allowances(point, spec)
    accuracy = design_accuracy(design)  # a checked system's driver time is fitted, and errs with the rest
    on_npu, in_driver = npu_allowance(design, spec), NPU_REPLAY if accuracy and accuracy.is_checked else GIVEN
    pieces = [(piece.cycles, piece.cpu_sources) for piece in step.pieces] or [(step.timing.cycles, tuple(cpu_ms))]
    found = []
    for number, (cycles, sources) in enumerate(pieces):
        parts: TimeParts = defaultdict(float)
        parts[on_npu] += cycles / platform.clock_hz * 1e3
        overhead_cycles = piece_overhead_cycles(platform) if number else platform.overhead_cycles
        parts[in_driver if platform.overhead_cycles else CPU_ASSUMED] += overhead_cycles / platform.clock_hz * 1e3
        for source in sources:
            parts[allowances[source]] += cpu_ms[source]
        found.append({allowance: time_ms for allowance, time_ms in parts.items() if time_ms})
    return found


def _cpu_allowances(point: Point, spec: Spec) -> dict[int, Allowance]:
    """By source index. An operator on the NPU may cost the CPU a copy."""
    assert point.cpu is not None
    allowances = dict.fromkeys(point.cpu.ms_by_operator, CPU_ASSUMED)
    if point.cpu.operators:
        from dse.designs.cpu_cost import allowance_for  # it brings in the timing model, which is slow to import

        allowances |= {each.index: allowance_for(each, spec.cpu.cycles) for each in point.cpu.operators}
    return allowances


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
