"""From a step's bytes and cycles to the figures of a point, and of a design."""

from __future__ import annotations

from collections.abc import Sequence

from compiler.pipeline.results import Footprint, SourceOperator, Step
from compiler.target.accelerator import ACCELERATORS
from compiler.target.hardware import MemoryKind, MemoryMode
from compiler.target.platform import Platform
from compiler.target.resolve import hardware_of
from dse.analysis.design import CpuWork, Point, Program
from dse.analysis.response import load_of, tasks_of
from dse.engine.engine import Result
from dse.engine.fingerprint import digest
from dse.spec.sweep import Cpu


def cpu_work(operators: Sequence[SourceOperator], cpu: Cpu, accelerator: str, platform: Platform) -> CpuWork:
    on_cpu = tuple(operator for operator in operators if operator.cpu_reason is not None)
    if not on_cpu:
        return CpuWork(operators=(), ms_by_operator={}, unknown=())
    from dse.analysis.cpu_cost import cpu_cost  # it brings in the timing model, which is slow to import

    # Only the memories matter, and an Ethos-U85 has the bus of a U65.
    hardware = hardware_of(ACCELERATORS.get(accelerator, ACCELERATORS["ethos-u65-256"]), platform)
    cost = cpu_cost(on_cpu, hardware, platform.clock_hz, cpu.clock_hz, cpu.cycles)
    ms_by_operator = {index: seconds * 1e3 for index, seconds in cost.seconds_by_operator.items()}
    return CpuWork(operators=on_cpu, ms_by_operator=ms_by_operator, unknown=cost.unknown)


def external_bytes(footprints: Sequence[Footprint], platform: Platform, kind: MemoryKind) -> int:
    """What these workloads keep in flash, or in DRAM."""
    if platform.memory(kind) is None:
        return 0
    total = sum(footprint.constant_bytes + footprint.command_bytes for footprint in footprints)
    if platform.mode is MemoryMode.DEDICATED_SRAM:
        total += max(footprint.arena_bytes for footprint in footprints)
        total += sum(footprint.persistent_bytes for footprint in footprints)
    return total


def latency_ms_of(step: Step, platform: Platform, cpu: CpuWork) -> float:
    return (step.timing.cycles + platform.overhead_cycles) / platform.clock_hz * 1e3 + cpu.milliseconds


def program_of(result: Result, step_index: int, platform: Platform, cpu: CpuWork) -> Program:
    assert result.outline.staircase is not None
    step, job = result.outline.staircase.steps[step_index], result.order.job
    return Program(
        id="p" + digest(job.model_sha256, job.drop_float_edges, job.accelerator, platform, step.program_hash)[:13],
        order=result.order,
        record_key=result.key,
        step_index=step_index,
        step=step,
        sram_bytes=step.footprint.sram_bytes(platform.mode),
        flash_bytes=external_bytes([step.footprint], platform, MemoryKind.FLASH),
        dram_bytes=external_bytes([step.footprint], platform, MemoryKind.DRAM),
        latency_ms=latency_ms_of(step, platform, cpu),
    )


def external_traffic_bytes(program: Program) -> int:
    traffic = program.step.timing.traffic
    return sum(port.read_bytes + port.write_bytes for port in traffic if port.memory is not MemoryKind.SRAM)


def workload_metrics(points: Sequence[Point], platform: Platform) -> dict[str, float]:
    """The metrics that depend on the picks, and not on the SRAM's size."""
    programs = [point.program for point in points if point.program]
    footprints = [program.step.footprint for program in programs]
    rates = [external_traffic_bytes(program) / program.latency_ms * 1e3 for program in programs if program.latency_ms]
    return {
        "latency": sum(program.latency_ms for program in programs),
        "cycles": sum(program.step.timing.cycles for program in programs),
        "flash": external_bytes(footprints, platform, MemoryKind.FLASH),
        "dram": external_bytes(footprints, platform, MemoryKind.DRAM),
        "traffic": sum(map(external_traffic_bytes, programs)),
        "bandwidth": round(max(rates, default=0)),
        "load": load_of(tasks_of(points)),
        "cpu_ops": sum(len(point.cpu.operators) for point in points if point.cpu),
    }
