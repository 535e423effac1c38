"""layers.csv: cycles, traffic and decisions for each source operator, once for each distinct program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compiler.frontends.source_operator import SourceOperator
from compiler.pipeline.results import Decision, Step
from compiler.simulator.measurement import LayerTiming
from compiler.target.hardware import MemoryKind
from dse.designs.design import CpuWork, Point
from dse.engine.record import read_steps
from dse.report.cells import number_cell, text_cell, write_csv
from dse.runs.render.layer_columns import LAYER_DECISIONS, LAYER_FLOWS
from dse.runs.run import Run

_FIRST_TRAFFIC_CELL = {kind: index * len(LAYER_FLOWS) for index, kind in enumerate(MemoryKind)}
LAYER_COLUMNS = (
    *("program", "workload", "source", "operator", "name", "runs_on", "mac_count", "cpu_ms", "cpu_reason"),
    *("cycles", "limiter", *LAYER_DECISIONS),
    *(f"{kind}_{traffic}_bytes" for kind in MemoryKind for traffic in LAYER_FLOWS),
)


def write_layers(run: Run, path: Path) -> None:
    write_csv(path, LAYER_COLUMNS, _rows(run))


def _rows(run: Run) -> Iterator[list[Any]]:
    distinct = {
        (point.workload.name, point.program.id): point
        for point in dict.fromkeys(point for design in run.designs for point in design.points)
        if point.program
    }
    by_record: dict[tuple[str, str], list[Point]] = defaultdict(list)
    for point in distinct.values():
        assert point.program is not None
        by_record[point.workload.name, point.program.record_key].append(point)
    for (workload, _), points in by_record.items():
        programs = [point.program for point in points if point.program]
        steps = read_steps(run.record(programs[0]), (program.step_index for program in programs), allocations=False)
        assert points[0].cpu is not None
        operators = {operator.index: _operator_cells(operator, points[0].cpu) for operator in points[0].operators}
        for program, step in zip(programs, steps, strict=True):
            for cells in _step_rows(step, operators):
                yield [program.id, text_cell(workload), *cells]


def _operator_cells(operator: SourceOperator, cpu: CpuWork) -> list[Any]:
    runs_on = "npu" if operator.cpu_reason is None else "cpu"
    cost = [number_cell(cpu.ms_by_operator.get(operator.index, 0)), text_cell(operator.cpu_reason or "")]
    return [text_cell(operator.kind), text_cell(operator.name), runs_on, operator.mac_count, *cost]


def _step_rows(step: Step, operators: dict[int, list[Any]]) -> Iterator[list[Any]]:
    """An operator that was fused or folded away has a row too, with no cycles."""
    timings = {layer.source: layer for layer in step.timing.layers}
    decisions = {decision.source: decision for decision in step.decisions}
    for source in sorted(operators.keys() | timings.keys()):
        timing = timings.get(source)
        yield [
            source,
            *operators.get(source, (None, None, "npu", 0, 0, None)),
            *((timing.cycles, timing.limiter) if timing else (0, None)),
            *_decision_cells(decisions.get(source)),
            *_traffic_cells(timing),
        ]


def _decision_cells(decision: Decision | None) -> list[Any]:
    return [getattr(decision, name) for name in LAYER_DECISIONS] if decision else [None] * len(LAYER_DECISIONS)


def _traffic_cells(timing: LayerTiming | None) -> list[int]:
    cells = [0] * (len(MemoryKind) * len(LAYER_FLOWS))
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
