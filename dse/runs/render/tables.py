"""points.csv and designs.csv."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from compiler.pipeline.provision import runtime_bytes
from compiler.pipeline.results import FOOTPRINT_PARTS
from compiler.target.hardware import MemoryKind
from dse.designs.design import Design, Point
from dse.designs.holdings import weights_in
from dse.designs.requirements import responses_ms
from dse.engine.compression import compressed, decompressed
from dse.engine.fingerprint import digest
from dse.engine.record import Status
from dse.report.cells import csv_line, encoded_lines, flag_cell, number_cell, text_cell, write_csv, write_parts
from dse.runs.run import Run
from dse.spec.axes import AXES, cell_of
from dse.spec.metrics import METRICS
from dse.spec.sweep import Spec
from dse.spec.variants import Variant

DESIGNS_NAME = "designs.csv"
_POINT_FIGURES = (
    *("cycles", "latency_ms", "sram_bytes", "min_sram_bytes", "flash_bytes", "dram_bytes"),
    *("sram_read_bytes", "sram_write_bytes", "flash_read_bytes", "dram_read_bytes", "dram_write_bytes"),
    *("mac_count", "mac_utilisation", "npu_ops", "cpu_ops", "cpu_ms", "latency_is_lower_bound"),
    *("alone_min_sram_bytes", "arena_bytes", "cache_bytes", "persistent_bytes", "constant_bytes", "command_bytes"),
    *("runtime_bytes", "resident_bytes", "weights_in"),
    *(f"{kind}_{which}_bytes_per_s" for kind in MemoryKind for which in ("average", "peak")),
    *("estimator", "program", "program_hash", "system_hash"),
)
_LINES_AT_ONCE = 4096
_SRAM_COLUMN = list(AXES).index("sram")
# Besides the objectives and whatever the constraints name.
_DESIGN_METRICS = (
    "latency",
    "cycles",
    "sram_used",
    "macs",
    "flash",
    "dram",
    "cpu_ops",
    "area",
    "energy",
    "power",
    "load",
)


def axis_columns(spec: Spec) -> list[str]:
    return [
        AXES[name].column_for(max(values) if name.endswith("latency") else None) for name, values in spec.space.items()
    ]


def axis_cells(design: Design) -> list[Any]:
    cells = _variant_cells(design.variant)
    return [*cells[:_SRAM_COLUMN], design.sram_budget_bytes, design.strategy, *cells[_SRAM_COLUMN:]]


@lru_cache(maxsize=4096)
def _variant_cells(variant: Variant) -> tuple[str, ...]:
    return tuple(text_cell(cell_of(value)) for value in variant.values.values())


@lru_cache(maxsize=4096)
def system_hash(variant: Variant) -> str:
    """A hash of the resolved clock and memories, whatever they are called."""
    return digest(variant.platform)[:12] if variant.platform else ""


def write_points(run: Run, path: Path) -> None:
    header = ["design", "workload", *axis_columns(run.spec), "status", "reason", *_POINT_FIGURES, "response_ms"]
    write_parts(path, header, _point_parts(run))


def rendered_points(designs: Sequence[Design], spec: Spec) -> bytes:
    """For `ReadyRows`: the lines of all of one variant's designs."""
    return compressed(encoded_lines(_point_lines(designs[0].variant, designs, spec)))


def _point_parts(run: Run) -> Iterator[bytes]:
    for variant, designs in groupby(run.designs, key=lambda design: design.variant):
        if ready := run.ready.points.get(variant.position):
            yield decompressed(ready)
            continue
        lines = _point_lines(variant, designs, run.spec)
        while part := encoded_lines(islice(lines, _LINES_AT_ONCE)):
            yield part


def _point_lines(variant: Variant, designs: Iterable[Design], spec: Spec) -> Iterator[str]:
    """Most cells repeat over a variant's SRAM sizes, so they are quoted once."""
    names = {load.name: csv_line([text_cell(load.name)]) for load in spec.workloads}
    cells = _variant_cells(variant)
    before, after = csv_line(cells[:_SRAM_COLUMN]), csv_line(["", *cells[_SRAM_COLUMN:]])
    known: dict[Point, str] = {}
    responses: dict[tuple[Point, ...], list[str]] = {}
    for design in designs:
        axes = f"{before},{number_cell(design.sram_budget_bytes)},{design.strategy}{after}"
        if design.points not in responses:
            responses[design.points] = _response_cells(design, spec)
        for point, response in zip(design.points, responses[design.points], strict=True):
            if point not in known:
                figures = point_figures(design, point)
                known[point] = csv_line([figures.get(column) for column in _POINT_FIGURES])
            reason = design.reason if point.status is Status.DOES_NOT_FIT else point.reason
            reason = reason and csv_line([text_cell(reason)])
            name = names[point.workload.name]
            yield f"{design.id},{name},{axes},{point.status},{reason},{known[point]},{response}"


def _response_cells(design: Design, spec: Spec) -> list[str]:
    """Empty where requests pile up without bound."""
    if design.status is not Status.OK:
        return [""] * len(design.points)
    return [number_cell(ms if math.isfinite(ms) else None) for ms in responses_ms(design, spec)[: len(design.points)]]


def point_figures(design: Design, point: Point) -> dict[str, Any]:
    """A point's figures by column. Unknown ones are left out."""
    variant = design.variant
    figures: dict[str, Any] = {"estimator": variant.estimator, "system_hash": system_hash(variant)}
    if point.cpu is not None:
        figures |= {
            "min_sram_bytes": design.min_sram_bytes,
            "alone_min_sram_bytes": point.alone_min_sram_bytes,
            "mac_count": sum(operator.mac_count for operator in point.operators if operator.cpu_reason is None),
            "npu_ops": len(point.operators) - len(point.cpu.operators),
            "cpu_ops": len(point.cpu.operators),
            "cpu_ms": number_cell(point.cpu.milliseconds),
            "latency_is_lower_bound": flag_cell(point.cpu.is_lower_bound),
        }
    if (program := point.program) is not None:
        cycles, footprint = program.step.timing.cycles, program.footprint
        figures |= _traffic_figures(point, variant) | {
            "cycles": cycles,
            "latency_ms": number_cell(program.latency_ms),
            "sram_bytes": program.sram_bytes,
            "flash_bytes": program.flash_bytes,
            "dram_bytes": program.dram_bytes,
            "mac_utilisation": number_cell(
                round(figures["mac_count"] / (cycles * variant.macs), 6) if cycles else None
            ),
            "runtime_bytes": runtime_bytes([footprint]),
            "resident_bytes": footprint.resident_bytes,
            "weights_in": text_cell(weights_in(variant, footprint)),
            "program": program.id,
            "program_hash": program.step.program_hash,
        }
        for part in FOOTPRINT_PARTS:
            figures[f"{part}_bytes"] = getattr(footprint, f"{part}_bytes")
    return figures


def _traffic_figures(point: Point, variant: Variant) -> dict[str, int]:
    assert point.program is not None and variant.platform is not None
    timing, clock_hz = point.program.step.timing, variant.platform.clock_hz
    figures: dict[str, int] = {}
    for kind in MemoryKind:
        ports = [port for port in timing.traffic if port.memory is kind]
        read, written = sum(port.read_bytes for port in ports), sum(port.write_bytes for port in ports)
        figures |= {
            f"{kind}_read_bytes": read,
            f"{kind}_write_bytes": written,
            f"{kind}_average_bytes_per_s": round((read + written) / max(timing.cycles, 1) * clock_hz),
            f"{kind}_peak_bytes_per_s": round(sum(port.peak_bytes_per_cycle for port in ports) * clock_hz),
        }
    return figures


def write_designs(run: Run, path: Path) -> None:
    spec, axes = run.spec, axis_columns(run.spec)
    named = [*spec.objectives, *(limit.metric for limit in spec.constraints), *_DESIGN_METRICS]
    named += ["clock"] * bool(spec.chips)
    metrics = [name for name in dict.fromkeys(named) if METRICS[name].column not in axes]
    header = ["design", *axes, "feasible", "rank", *(METRICS[name].column for name in metrics)]
    rows = (
        [
            *(design.id, *axis_cells(design), flag_cell(rank is not None), rank),
            *(number_cell(design.metrics.get(name)) for name in metrics),
            *(design.min_sram_bytes, design.status, text_cell(reason)),
        ]
        for design, rank, reason in run.ranking
    )
    write_csv(path, [*header, "min_sram_bytes", "status", "reason"], rows)
