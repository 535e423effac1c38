"""What `simulate` prints."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from compiler.pipeline.provision import memory_bytes, runtime_bytes
from compiler.pipeline.results import FOOTPRINT_PARTS
from compiler.simulator.timing.accuracy import accuracy_of
from compiler.support.units import format_size
from compiler.target.hardware import MemoryKind
from dse.firmware.simulation import Simulation
from dse.report.console import printable
from dse.report.wording import counted


def simulation_fields(simulation: Simulation) -> dict[str, Any]:
    """The figures, named as in points.csv. None stands for an unknown value."""
    target, verdict, footprint = simulation.target, simulation.verdict, simulation.needs.footprint
    return {
        "workload": simulation.workload,
        "accelerator": target.accelerator.name,
        "system": target.system,
        "memory_mode": target.memory_mode,
        "status": "error" if verdict.failed else "ok",
        "reason": str((*verdict.faults, *verdict.mismatches)[0]) if verdict.failed else "",
        "cycles": simulation.timing and simulation.timing.cycles,
        "latency_ms": simulation.latency_ms,
        **{f"{kind}_bytes": size for kind, size in memory_bytes([footprint], target.platform).items()},
        **_traffic_fields(simulation),
        "cpu_ops": len(simulation.needs.cpu_operators),
        "cpu_ms": simulation.cpu.seconds * 1e3,
        "latency_is_lower_bound": bool(simulation.cpu.unknown),
        **{f"{part}_bytes": getattr(footprint, f"{part}_bytes") for part in FOOTPRINT_PARTS},
        "runtime_bytes": runtime_bytes([footprint]),
        "passed": verdict.passed,
        "values_compared": verdict.compared,
        "compared": asdict(verdict.scope),
        "not_compared": verdict.not_compared,
        "faults": [asdict(fault) for fault in verdict.faults],
        "mismatches": [asdict(mismatch) for mismatch in verdict.mismatches],
    }


def _traffic_fields(simulation: Simulation) -> dict[str, int | None]:
    fields: dict[str, int | None] = {}
    for name in ("sram_read", "sram_write", "flash_read", "dram_read", "dram_write"):
        memory, direction = name.split("_")
        ports = [port for port in simulation.timing.traffic if port.memory == memory] if simulation.timing else None
        fields[f"{name}_bytes"] = None if ports is None else sum(getattr(port, f"{direction}_bytes") for port in ports)
    return fields


def simulation_text(simulation: Simulation) -> str:
    fields = simulation_fields(simulation)
    lines = ["{workload} on {accelerator}, {system}, {memory_mode}".format(**fields), "", str(simulation.verdict)]
    if simulation.timing is not None:
        lines += ["", f"NPU cycles  {fields['cycles']:,}", f"Latency     {_latency_text(simulation)}"]
        for port in simulation.timing.traffic:
            name = "Flash" if port.memory is MemoryKind.FLASH else port.memory.upper()
            used, read, written = map(format_size, (fields[f"{port.memory}_bytes"], port.read_bytes, port.write_bytes))
            lines.append(f"{name:12}{used} used, {read} read, {written} written")
        lines += ["", accuracy_of(simulation.target.accelerator, simulation.target.platform).note]
    return printable("\n".join(lines))


def _latency_text(simulation: Simulation) -> str:
    text = f"{simulation.latency_ms:.3f} ms at {simulation.target.clock_hz / 1e6:g} MHz"
    if overhead_cycles := simulation.target.platform.overhead_cycles:
        text += f", with {overhead_cycles / simulation.target.clock_hz * 1e3:.3f} ms for the driver"
    if count := len(simulation.needs.cpu_operators):
        bound = "at least" if simulation.cpu.unknown else "about"
        text += f", with {bound} {simulation.cpu.seconds * 1e3:.3f} ms for {counted(count, 'operator')} on the CPU"
    return text
