"""Writes one compiled model with its tables, and says what it needs. Plain lines, as they end up in build logs."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from compiler.pipeline.provision import memory_parts
from compiler.simulator.timing.accuracy import accuracy_of
from compiler.target.hardware import MemoryKind
from dse.engine.atomic import replacing, write_atomically
from dse.report.cells import write_csv
from dse.report.wording import describe_platform
from dse.spec.metrics import MILLISECONDS
from dse.spec.paths import file_name_for
from dse.vela_compat.render.tables import PER_LAYER_COLUMNS, per_layer_rows, summary_row
from dse.vela_compat.single import SingleProgram


def write_files(
    program: SingleProgram, network: str, folder: Path, *, raw: bool, per_layer: bool, debug_db: bool
) -> Path:
    """Gives the path of the compiled model."""
    data = program.data
    if raw:
        from dse.vela_compat.render.raw import raw_output

        data = raw_output(data, program.target.accelerator, network)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{network}_vela.{'npz' if raw else 'tflite'}"
    write_atomically(path, data)
    summary = summary_row(program, network)
    with replacing(folder / f"{network}_summary_{file_name_for(program.target.system)}.csv") as file:
        write_csv(file, list(summary), [list(summary.values())])
    if per_layer:
        with replacing(folder / f"{network}_per-layer.csv") as file:
            write_csv(file, PER_LAYER_COLUMNS, per_layer_rows(program))
    if debug_db:
        from dse.vela_compat.render.debug_db import debug_database

        write_atomically(folder / f"{network}_debug.xml", debug_database(program, network))
    return path


def summary_lines(program: SingleProgram, *, cpu_operators: bool, per_layer: bool) -> Iterator[str]:
    target, operators, cycles = program.target, program.staircase.operators, program.step.timing.cycles
    cpu, latency_ms = program.cpu, program.latency_ms
    yield f"Target     {target.accelerator.name}, {target.system}, {target.memory_mode}"
    yield f"           {describe_platform(target.platform)}"
    yield from _memory_lines(program)
    yield f"Operators  {len(operators) - len(cpu.operators)} on the NPU, {len(cpu.operators)} on the CPU"
    for operator in cpu.operators if cpu_operators else ():
        yield f"           {operator.index} {operator.kind} {operator.name}: {operator.cpu_reason}"
    share = f", a rough {MILLISECONDS.show(cpu.milliseconds)} of it on the CPU" if cpu.operators else ""
    yield f"Time       {cycles:,} NPU cycles; {'at least ' * cpu.is_lower_bound}{MILLISECONDS.show(latency_ms)}{share}"
    kinds = {operator.index: operator.kind for operator in operators}
    for layer in program.step.timing.layers if per_layer else ():
        yield f"{layer.source:>10} {kinds.get(layer.source, ''):28} {layer.cycles:>12,}  {layer.limiter}"
    yield accuracy_of(target.accelerator, target.platform).note


def _memory_lines(program: SingleProgram) -> Iterator[str]:
    for kind, parts in memory_parts([program.step.footprint], program.target.platform).items():
        names = {"activations": "cache" if kind is MemoryKind.SRAM and program.step.footprint.cache_bytes else "arena"}
        listed = ", ".join(f"{names.get(part, part)} {size:,}" for part, size in parts.items() if size)
        name = "Flash" if kind is MemoryKind.FLASH else kind.upper()
        yield f"{name:10} {sum(parts.values()):,} bytes" + (f": {listed}" if listed else "")
