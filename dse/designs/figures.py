"""From a step's bytes and cycles to the figures of a point, and of a design."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from compiler.frontends.source_operator import SourceOperator
from compiler.pipeline.provision import memory_bytes
from compiler.pipeline.results import Footprint, Step
from compiler.support.arithmetic import round_up
from compiler.support.quick_classes import replace
from compiler.target.accelerator import ACCELERATORS
from compiler.target.hardware import MemoryKind
from compiler.target.platform import Platform
from compiler.target.resolve import hardware_of
from dse.designs.design import CpuWork, PickedProgram, Point, sharing_groups
from dse.designs.tasks import tasks_of
from dse.engine.backend import Job
from dse.engine.fingerprint import digest
from dse.spec.sweep import Cpu, Runtime, Spec

if TYPE_CHECKING:
    from dse.engine.engine import Result

_ALIGNMENT_BYTES = 16
_LEAST_PIECE_CYCLES = 1000  # what the interpreter spends on any operator, for a system that gives no overhead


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


def counted_footprint(footprint: Footprint, spec: Spec, workload: int | None) -> Footprint:
    """The footprint as a design of this spec counts it: for a workload, with the results that it hands over."""
    if workload is not None and (waiting := tasks_of(spec).waiting_results(workload)):
        footprint = replace(footprint, handover_bytes=waiting * round_up(footprint.output_bytes, _ALIGNMENT_BYTES))
    if footprint.state_is_pinned and spec.together and len(spec.workloads) > 1:
        own_bytes = max(footprint.arena_bytes, footprint.cache_bytes) + footprint.persistent_bytes
        footprint = replace(footprint, arena_bytes=0, persistent_bytes=own_bytes)
    return footprint.without_runtime() if spec.runtime is Runtime.NONE else footprint


def latency_ms_of(step: Step, platform: Platform, cpu: CpuWork) -> float:
    return (step.timing.cycles + platform.overhead_cycles) / platform.clock_hz * 1e3 + cpu.milliseconds


def piece_overhead_cycles(platform: Platform) -> float:
    """What the runtime and the driver add for each piece after the first."""
    return max(platform.overhead_cycles, _LEAST_PIECE_CYCLES)


def pieces_ms_of(step: Step, platform: Platform, cpu: CpuWork) -> tuple[float, ...]:
    """The times for which an inference holds the NPU at a stretch, its CPU operators included."""
    if not step.pieces:
        return (latency_ms_of(step, platform, cpu),)
    return tuple(
        (piece.cycles + (piece_overhead_cycles(platform) if number else platform.overhead_cycles))
        / platform.clock_hz
        * 1e3
        + sum(cpu.ms_by_operator[source] for source in piece.cpu_sources)
        for number, piece in enumerate(step.pieces)
    )


def tensor_offsets(choices: Sequence[Sequence[Step]], spec: Spec) -> list[tuple[int, int]]:
    """Where the tensors of workloads that share the chip begin at most, in the arena and in the cache."""
    if not any(step.pieces for own in choices for step in own):
        return [(0, 0)] * len(choices)
    in_arena = tasks_of(spec).offsets([max(step.held_arena_bytes for step in own) for own in choices])
    in_cache = tasks_of(spec).offsets([max(step.held_cache_bytes for step in own) for own in choices])
    return list(zip(in_arena, in_cache, strict=True))


def placed_footprints(points: Sequence[Point], spec: Spec) -> list[Footprint]:
    """Of points that share the chip. Each arena and cache includes what lies below it while it interrupts others."""
    programs = [point.program for point in points if point.program]
    offsets = tensor_offsets([[program.step] for program in programs], spec)
    return [program.footprint.raised(*own) for program, own in zip(programs, offsets, strict=True)]


def program_id(job: Job, step: Step, cpu: CpuWork, platform: Platform | None) -> str:
    """Equal wherever the rows of layers.csv are. A run of format 1 names its whole `platform`, with the clock."""
    hardware = [platform] if platform else [job.platform, *cpu.ms_by_operator.values()]
    return "p" + digest(job.model_sha256, job.drop_float_edges, job.accelerator, *hardware, step.program_hash)[:13]


def program_of(
    result: Result, step_index: int, spec: Spec, workload: int, platform: Platform, cpu: CpuWork
) -> PickedProgram:
    assert result.outline.staircase is not None
    step, job = result.outline.staircase.steps[step_index], result.compiler_job.job
    footprint, pieces_ms = counted_footprint(step.footprint, spec, workload), pieces_ms_of(step, platform, cpu)
    held = memory_bytes([footprint], platform)
    return PickedProgram(
        id=program_id(job, step, cpu, platform if result.is_of_format_1 else None),
        compiler_job=result.compiler_job,
        record_key=result.key,
        step_index=step_index,
        step=step,
        footprint=footprint,
        sram_bytes=held[MemoryKind.SRAM],
        flash_bytes=held[MemoryKind.FLASH],
        dram_bytes=held[MemoryKind.DRAM],
        pieces_ms=pieces_ms,
    )


def external_traffic_bytes(step: Step) -> int:
    traffic = step.timing.traffic
    return sum(port.read_bytes + port.write_bytes for port in traffic if port.memory is not MemoryKind.SRAM)


def workload_metrics(points: Sequence[Point], spec: Spec, platform: Platform) -> dict[str, float]:
    """The metrics that depend on the picks, and not on the SRAM's size."""
    programs = [point.program for point in points if point.program]
    held = [memory_bytes(placed_footprints(group, spec), platform) for group in sharing_groups(points)]
    latencies_ms = [program.latency_ms for program in programs]
    traffic = [external_traffic_bytes(program.step) for program in programs]
    rates = [moved / time_ms * 1e3 for moved, time_ms in zip(traffic, latencies_ms, strict=True) if time_ms]
    return {
        "latency": sum(latencies_ms),
        "cycles": sum(program.step.timing.cycles for program in programs),
        "flash": max(each[MemoryKind.FLASH] for each in held),
        "dram": max(each[MemoryKind.DRAM] for each in held),
        "traffic": sum(traffic),
        "bandwidth": round(max(rates, default=0)),
        "load": tasks_of(spec).load(latencies_ms),
        "cpu_ops": sum(len(point.cpu.operators) for point in points if point.cpu),
    }
