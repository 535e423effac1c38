"""layers.csv: cycles, traffic and decisions for each source operator, once for each distinct program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from pathlib import Path

from compiler.frontends.source_operator import SourceOperator
from compiler.pipeline.results import Step
from compiler.simulator.measurement import LayerTiming
from compiler.target.hardware import MemoryKind
from dse.designs.design import CpuWork, Design, Point
from dse.engine.compression import compressed, decompressed
from dse.engine.record import read_steps
from dse.report.cells import csv_line, encoded_lines, number_cell, text_cell, write_parts
from dse.runs.ready import ProgramName
from dse.runs.render.layer_columns import LAYER_DECISIONS, LAYER_FLOWS
from dse.runs.run import Run

_FIRST_TRAFFIC_CELL = {kind: index * len(LAYER_FLOWS) for index, kind in enumerate(MemoryKind)}
LAYER_COLUMNS = (
    *("program", "workload", "source", "operator", "name", "runs_on", "mac_count", "cpu_ms", "cpu_reason"),
    *("cycles", "limiter", *LAYER_DECISIONS),
    *(f"{kind}_{traffic}_bytes" for kind in MemoryKind for traffic in LAYER_FLOWS),
)
_NO_OPERATOR, _NO_DECISION = ",,npu,0,0,", "," * (len(LAYER_DECISIONS) - 1)
_TRAFFIC_CELLS = ",".join(["%s"] * (len(MemoryKind) * len(LAYER_FLOWS)))
_decided = attrgetter(*LAYER_DECISIONS)
_quoted = lru_cache(maxsize=4096)(csv_line)  # most programs repeat the operators and decisions of others


def write_layers(run: Run, path: Path) -> None:
    write_parts(path, LAYER_COLUMNS, _parts(run))


def rendered_layers(designs: Sequence[Design], record_of: Callable[[str], bytes]) -> dict[ProgramName, bytes]:
    """For `ReadyRows`."""
    return {name: compressed(rows) for points in _by_record(designs) for name, rows in _rendered(points, record_of)}


def _parts(run: Run) -> Iterator[bytes]:
    for points in _by_record(run.designs):
        if all(name in run.ready.layers for name in points):
            yield from (decompressed(run.ready.layers[name]) for name in points)
        else:
            yield from (rows for _, rows in _rendered(points, run.record_at))


def _by_record(designs: Sequence[Design]) -> Iterable[dict[ProgramName, Point]]:
    """A point for each distinct program, grouped by workload and record."""
    distinct = {
        (point.workload.name, point.program.id): (point, point.program)
        for point in dict.fromkeys(point for design in designs for point in design.points)
        if point.program
    }
    by_record: dict[tuple[str, str], dict[ProgramName, Point]] = defaultdict(dict)
    for names, (point, program) in distinct.items():
        by_record[names[0], program.record_key][*names, program.record_key, program.step_index] = point
    return by_record.values()


def _rendered(
    points: Mapping[ProgramName, Point], record_of: Callable[[str], bytes]
) -> Iterator[tuple[ProgramName, bytes]]:
    workloads, programs, keys, indices = zip(*points, strict=True)
    workload = _quoted((text_cell(workloads[0]),))
    steps = read_steps(record_of(keys[0]), indices, allocations=False)
    cpu, operators = None, {}
    for (name, point), program, step in zip(points.items(), programs, steps, strict=True):
        assert point.cpu is not None
        if point.cpu != cpu:  # designs with other clocks share the record, but not the CPU's times
            cpu, operators = point.cpu, {each.index: _operator_cells(each, point.cpu) for each in point.operators}
        yield name, encoded_lines(f"{program},{workload},{line}" for line in _step_lines(step, operators))


def _operator_cells(operator: SourceOperator, cpu: CpuWork) -> str:
    runs_on = "npu" if operator.cpu_reason is None else "cpu"
    cost = (number_cell(cpu.ms_by_operator.get(operator.index, 0)), text_cell(operator.cpu_reason or ""))
    return _quoted((text_cell(operator.kind), text_cell(operator.name), runs_on, operator.mac_count, *cost))


def _step_lines(step: Step, operators: dict[int, str]) -> Iterator[str]:
    """An operator that was fused or folded away has a row too, with no cycles."""
    timings = {layer.source: layer for layer in step.timing.layers}
    decisions = {decision.source: _quoted(_decided(decision)) for decision in step.decisions}
    for source in sorted(operators.keys() | timings.keys()):
        timing = timings.get(source)
        yield (
            f"{source},{operators.get(source, _NO_OPERATOR)},{f'{timing.cycles},{timing.limiter}' if timing else '0,'},"
            f"{decisions.get(source, _NO_DECISION)},{_TRAFFIC_CELLS % tuple(_traffic_cells(timing))}"
        )


def _traffic_cells(timing: LayerTiming | None) -> list[int]:
    cells = [0] * (len(_FIRST_TRAFFIC_CELL) * len(LAYER_FLOWS))
    for port in timing.traffic if timing else ():
        first = _FIRST_TRAFFIC_CELL[port.memory]
        flows = (
            port.feature_map_read_bytes,
            port.feature_map_write_bytes,
            port.weight_read_bytes,
            port.weight_write_bytes,
            port.command_read_bytes,
        )
        for at, moved_bytes in enumerate(flows, first):
            cells[at] += moved_bytes
    return cells
