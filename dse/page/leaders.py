"""The layers, traffic and SRAM map of the leading designs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, islice
from typing import Any, NamedTuple

from compiler.pipeline.results import Allocation, Step
from dse.designs.design import Design, Point
from dse.designs.ranking import Ranked
from dse.engine.record import Status
from dse.report.sections import Block
from dse.report.wording import memory_labels
from dse.runs.run import Run
from dse.sizing.decision import Sizing
from dse.sizing.explanation import Explanation
from dse.sizing.layers import Layer, layers_of
from dse.sizing.memory import mode_of, peak_of, shared_buffers, with_slices_joined
from dse.sizing.memory_map import arena_setter
from dse.sizing.render.explanation import (
    MOST_BUFFERS_SHOWN,
    cpu_blocks,
    floor_blocks,
    kind_of,
    limiter_of,
    peak_blocks,
    traffic_table,
)
from dse.sizing.render.phrases import named, shortened

_MOST_DESIGNS = 5
_MOST_PROGRAMS = 60
_LONGEST_LABEL = 14


class Leader(NamedTuple):
    charts: dict[str, Any]  # for leaders.js
    sentence: str
    floor: list[Block]
    workloads: list[dict[str, list[Block]]]  # the text beside each workload's charts


def leaders_of(run: Run, sizing: Sizing, distinct: Iterable[Ranked]) -> list[Leader]:
    roles = {sizing.subject: "the choice" if sizing.choice else "nearest miss"}
    roles.setdefault(sizing.runner_up, "runner-up")
    for design, rank, _ in islice(distinct, _MOST_DESIGNS):
        roles.setdefault(design, f"rank {rank}" if rank else "infeasible")
    running = [(design, role) for design, role in roles.items() if design and design.status is Status.OK]
    room = max(1, min(_MOST_DESIGNS, _MOST_PROGRAMS // len(run.spec.workloads)))
    return [_leader(run, design, role) for design, role in running[:room]]


def _leader(run: Run, design: Design, role: str) -> Leader:
    setter, offset_bytes = arena_setter(design, run.spec)
    pairs = list(zip(design.points, map(run.step, design.programs), strict=True))
    charts = {
        "label": f"{role}: {named(design, run.spec)}",
        "first": design.points.index(setter),
        "workloads": [_workload(design, point, step) for point, step in pairs],
    }
    sentence = f"In design {design.id}, {setter.workload.name} sets the size of the SRAM's arena"
    sentence += f", above the {offset_bytes:,} bytes of those that it interrupts" * bool(offset_bytes) + "."
    floor = list(floor_blocks(Explanation(run, design).floor, design))
    return Leader(charts, sentence, floor, [_texts(design, point, step) for point, step in pairs])


def _texts(design: Design, point: Point, step: Step) -> dict[str, list[Block]]:
    mode, name = mode_of(design), point.workload.name
    peak: list[Block] = [f"{name} keeps no tensor in SRAM."]
    if arena_bytes := step.footprint.shared_sram_bytes(mode):
        peak = [f"In this design, {name} has an arena of {arena_bytes:,} bytes.", *peak_blocks(peak_of(step, mode))]
    return {"traffic": [traffic_table(design, step)], "peak": peak, "cpu": list(cpu_blocks(point))}


def _workload(design: Design, point: Point, step: Step) -> dict[str, Any]:
    mode = mode_of(design)
    layers = [_layer(layer, design) for layer in layers_of(point, step, design.variant.macs)]
    starts_us = _stage_starts_us(step, {layer["source"]: layer["us"] for layer in layers})
    by_life: dict[tuple[int, int], list[Allocation]] = defaultdict(list)
    for buffer in shared_buffers(step, mode):
        by_life[buffer.first_stage, buffer.last_stage].append(buffer)
    boxes = [box for together in by_life.values() for box in with_slices_joined(together)]
    labels = _labels(boxes, with_slices_joined(peak_of(step, mode).buffers)[:MOST_BUFFERS_SHOWN])
    buffers = [
        {
            "label": labels.get(buffer, ""),
            "name": shortened(buffer.name),
            "address": buffer.address,
            "bytes": buffer.size_bytes,
            "padding": buffer.padding_bytes,
            "from": starts_us[buffer.first_stage],
            "to": starts_us[buffer.last_stage + 1],
            "weights": buffer.holds_weights,
        }
        for buffer in boxes
    ]
    return {
        "name": point.workload.name,
        "layers": layers,
        "memories": memory_labels(design.variant)[: len(step.timing.traffic)],
        "buffers": buffers,
        "peak": starts_us[step.peak_stage : step.peak_stage + 2],
        "arenaBytes": step.footprint.shared_sram_bytes(mode),
    }


def _labels(boxes: Sequence[Allocation], at_peak: Sequence[Allocation]) -> dict[Allocation, str]:
    """For the largest box of each name, with its row in the table of the peak."""
    rows = {buffer.name: f"#{place} " for place, buffer in reversed(list(enumerate(at_peak, 1)))}
    largest = {box.name: box for box in sorted(boxes, key=lambda box: box.size_bytes)}
    return {
        box: rows.get(name, "") + _tail(shortened(name).removeprefix("weights of ")) for name, box in largest.items()
    }


def _tail(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else "\u2026" + name[1 - _LONGEST_LABEL :]


def _stage_starts_us(step: Step, us_by_source: Mapping[int, float]) -> list[float]:
    """And the end of the last. Time is known by source operator, so one with several stages is spread evenly."""
    stages = [range(min(ends), max(ends) + 1) for ends in step.stage_sources]
    shares = Counter(source for stage in stages for source in stage)
    lengths = (sum(us_by_source.get(source, 0) / shares[source] for source in stage) for stage in stages)
    return [round(start, 3) for start in accumulate(lengths, initial=0.0)]


def _layer(layer: Layer, design: Design) -> dict[str, Any]:
    use = "" if layer.mac_utilisation is None else f", MAC use {layer.mac_utilisation:.0%}"
    limiter, cause = limiter_of(layer, design.variant)
    cpu_reason = layer.operator and layer.operator.cpu_reason
    return {
        "source": layer.source,
        "kind": kind_of(layer),
        "name": shortened(layer.operator.name) if layer.operator else "",
        "us": round(layer.cycles / design.metrics["clock"] * 1e6 + layer.cpu_ms * 1e3, 3),
        "limiter": limiter,
        "detail": cpu_reason or f"{layer.cycles:,} cycles{use}{cause}",
        "traffic": list(layer.moved_bytes),
    }
