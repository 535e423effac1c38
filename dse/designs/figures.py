"""From a step's bytes and cycles to the figures of a point, and of a design."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from compiler.frontends.source_operator import SourceOperator
from compiler.pipeline.provision import memory_bytes
from compiler.pipeline.results import Footprint, Step
from compiler.target.accelerator import ACCELERATORS
from compiler.target.hardware import MemoryKind
from compiler.target.platform import Platform
from compiler.target.resolve import hardware_of
from dse.designs.design import CpuWork, PickedProgram, Point, sharing_groups
from dse.designs.response import load_of, tasks_of
from dse.engine.engine import Result
from dse.engine.fingerprint import digest
from dse.spec.sweep import Cpu, Runtime, Spec


def cpu_work(operators: Sequence[SourceOperator], cpu: Cpu, accelerator: str, platform: Platform) -> CpuWork:
    on_cpu = tuple(operator for operator in operators if operator.cpu_reason is not None)
    costed = [operator for operator in operators if operator.cpu_reason is not None or operator.copied_bytes]
    if not costed:
        return CpuWork(operators=(), ms_by_operator={}, unknown=())
    from dse.designs.cpu_cost import cpu_cost  # it brings in the timing model, which is slow to import

    hardware = hardware_of(ACCELERATORS[accelerator], platform)
    in_each_inference = [operator for operator in costed if not operator.at_start_up]
    cost = cpu_cost(in_each_inference, hardware, platform.clock_hz, cpu.clock_hz, cpu.cycles)
    ms_by_operator = {operator.index: cost.seconds_by_operator.get(operator.index, 0) * 1e3 for operator in costed}
    return CpuWork(operators=on_cpu, ms_by_operator=ms_by_operator, unknown=cost.unknown)


def counted_footprint(footprint: Footprint, spec: Spec) -> Footprint:
    """The footprint as a design of this spec counts it."""
    if footprint.state_is_pinned and spec.together and len(spec.workloads) > 1:
        own_bytes = max(footprint.arena_bytes, footprint.cache_bytes) + footprint.persistent_bytes
        footprint = replace(footprint, arena_bytes=0, persistent_bytes=own_bytes)
    return footprint.without_runtime() if spec.runtime is Runtime.NONE else footprint


def latency_ms_of(step: Step, platform: Platform, cpu: CpuWork) -> float:
    return (step.timing.cycles + platform.overhead_cycles) / platform.clock_hz * 1e3 + cpu.milliseconds


def program_of(result: Result, step_index: int, spec: Spec, platform: Platform, cpu: CpuWork) -> PickedProgram:
    assert result.outline.staircase is not None
    step, job = result.outline.staircase.steps[step_index], result.compiler_job.job
    footprint = counted_footprint(step.footprint, spec)
    held = memory_bytes([footprint], platform)
    return PickedProgram(
        id="p" + digest(job.model_sha256, job.drop_float_edges, job.accelerator, platform, step.program_hash)[:13],
        compiler_job=result.compiler_job,
        record_key=result.key,
        step_index=step_index,
        step=step,
        footprint=footprint,
        sram_bytes=held[MemoryKind.SRAM],
        flash_bytes=held[MemoryKind.FLASH],
        dram_bytes=held[MemoryKind.DRAM],
        latency_ms=latency_ms_of(step, platform, cpu),
    )


def external_traffic_bytes(program: PickedProgram) -> int:
    traffic = program.step.timing.traffic
    return sum(port.read_bytes + port.write_bytes for port in traffic if port.memory is not MemoryKind.SRAM)


def workload_metrics(points: Sequence[Point], platform: Platform) -> dict[str, float]:
    """The metrics that depend on the picks, and not on the SRAM's size."""
    programs = [point.program for point in points if point.program]
    footprints = ([point.program.footprint for point in group if point.program] for group in sharing_groups(points))
    held = [memory_bytes(group, platform) for group in footprints]
    rates = [external_traffic_bytes(program) / program.latency_ms * 1e3 for program in programs if program.latency_ms]
    return {
        "latency": sum(program.latency_ms for program in programs),
        "cycles": sum(program.step.timing.cycles for program in programs),
        "flash": max(each[MemoryKind.FLASH] for each in held),
        "dram": max(each[MemoryKind.DRAM] for each in held),
        "traffic": sum(map(external_traffic_bytes, programs)),
        "bandwidth": round(max(rates, default=0)),
        "load": load_of(tasks_of(points)),
        "cpu_ops": sum(len(point.cpu.operators) for point in points if point.cpu),
    }
