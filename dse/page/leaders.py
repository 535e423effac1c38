"""The layers, traffic and SRAM map of the leading designs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from compiler.pipeline.results import Step
from dse.designs.design import Design, Point
from dse.engine.record import Status
from dse.report.wording import MEMORY_NAMES
from dse.runs.run import Run
from dse.sizing.decision import Sizing
from dse.sizing.layers import Layer, layers_of
from dse.sizing.memory import mode_of, shared_buffers
from dse.sizing.render.explanation import kind_of, limiter_of, traffic_table
from dse.sizing.render.phrases import named, shortened
from dse.sizing.verdicts import tightest, verdicts_of

_MOST_DESIGNS = 5
_MOST_PROGRAMS = 60
_OVERLAPS = (
    "A box spans the whole of each pass or cascade that uses it. So boxes overlap where an output is written over"
    " input that is finished with, and where weights arrive in slices."
)


def leaders_of(run: Run, sizing: Sizing) -> list[dict[str, Any]]:
    roles = {sizing.subject: "the choice" if sizing.choice else "nearest miss"}
    roles.setdefault(sizing.runner_up, "runner-up")
    for design, rank, _ in sizing.distinct[:_MOST_DESIGNS]:
        roles.setdefault(design, f"rank {rank}" if rank else "infeasible")
    running = [(design, role) for design, role in roles.items() if design and design.status is Status.OK]
    room = max(1, min(_MOST_DESIGNS, _MOST_PROGRAMS // len(run.spec.workloads)))
    return [_leader(run, design, role) for design, role in running[:room]]


def _leader(run: Run, design: Design, role: str) -> dict[str, Any]:
    tight = tightest(verdicts_of(design, run.spec))
    return {
        "label": f"{role}: {named(design, run.spec)}",
        "first": design.points.index(tight.points[0]) if tight else 0,
        "workloads": [_workload(run, design, point) for point in design.points],
    }


def _workload(run: Run, design: Design, point: Point) -> dict[str, Any]:
    assert point.program is not None
    step, mode = run.step(point.program), mode_of(design)
    layers = [_layer(layer, design) for layer in layers_of(point, step, design.variant.macs)]
    starts_us = _stage_starts_us(step, {layer["source"]: layer["us"] for layer in layers})
    buffers = [
        {
            "name": shortened(buffer.name),
            "address": buffer.address,
            "bytes": buffer.size_bytes,
            "padding": buffer.padding_bytes,
            "from": starts_us[buffer.first_stage],
            "to": starts_us[buffer.last_stage + 1],
            "weights": buffer.holds_weights,
        }
        for buffer in shared_buffers(step, mode)
    ]
    empty = "This schedule keeps nothing in SRAM." if step.allocations else "This compiler does not tell its buffers."
    return {
        "name": point.workload.name,
        "layers": layers,
        "memories": [MEMORY_NAMES[port.memory] for port in step.timing.traffic],
        "trafficTable": traffic_table(design, step)._asdict(),
        "buffers": buffers,
        "peak": starts_us[step.peak_stage : step.peak_stage + 2],
        "arenaBytes": step.footprint.shared_sram_bytes(mode),
        "arenaNote": _OVERLAPS if buffers else empty,
    }


def _stage_starts_us(step: Step, us_by_source: Mapping[int, float]) -> list[float]:
    """And the end of the last. Time is known by source operator, so one with several stages is spread evenly."""
    stages = [range(min(ends), max(ends) + 1) for ends in step.stage_sources]
    shares = Counter(source for stage in stages for source in stage)
    lengths = (sum(us_by_source.get(source, 0) / shares[source] for source in stage) for stage in stages)
    return [round(start, 3) for start in accumulate(lengths, initial=0.0)]


def _layer(layer: Layer, design: Design) -> dict[str, Any]:
    use = "" if layer.mac_utilisation is None else f", MAC use {layer.mac_utilisation:.0%}"
    cpu_reason = layer.operator and layer.operator.cpu_reason
    return {
        "source": layer.source,
        "kind": kind_of(layer),
        "name": shortened(layer.operator.name) if layer.operator else "",
        "us": round(layer.cycles / design.metrics["clock"] * 1e6 + layer.cpu_ms * 1e3, 3),
        "limiter": limiter_of(layer),
        "detail": cpu_reason or f"{layer.cycles:,} cycles{use}",
        "traffic": {MEMORY_NAMES[kind]: count for kind, count in layer.traffic_bytes.items()},
    }
