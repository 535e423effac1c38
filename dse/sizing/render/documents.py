"""The JSON of `size` and `explain`. A key ends in its unit, and an unknown or unbounded value is null."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

from compiler.simulator.timing.accuracy import FVP_ERROR, SILICON_ERROR, U85_FVP_ERROR
from compiler.support.quick_classes import replace
from dse.designs.design import Design, Point
from dse.designs.estimate_errors import VELA_U85_ERROR, design_accuracy
from dse.designs.holdings import weights_in
from dse.designs.physical import area_by_source, power_by_source
from dse.designs.requirements import misses
from dse.engine.record import Status
from dse.report.json_output import Document, finite
from dse.runs.render.remarks import remarks_on
from dse.runs.run import Run
from dse.sizing.decision import Sizing
from dse.sizing.explanation import Explanation
from dse.sizing.layers import layers_of
from dse.sizing.memory import provision
from dse.sizing.render.decision import technology_note
from dse.sizing.render.memories import limits_document, memories_document
from dse.sizing.render.side_by_side import best_on_each_chip
from dse.sizing.render.timeline import timeline_document
from dse.sizing.render.timing import parts_document
from dse.sizing.timeline import timelines_of
from dse.sizing.verdicts import Verdict, tightest, verdicts_of
from dse.spec.axes import AXES, cell_of
from dse.spec.metrics import METRICS
from dse.spec.sweep import NO_HEADROOM


def axis_values(design: Design) -> dict[str, str | float | None]:
    """The design's axes, named as in designs.csv."""
    values: dict[str, str | float | None] = {}
    for name, value in design.values.items():
        is_plain = value is None or type(value) in (int, float, bool)
        cell = value if is_plain else float(cell_of(value)) if AXES[name].takes_ranges else cell_of(value)
        values[AXES[name].column_for(value)] = cell
    return values


def metric_values(design: Design) -> dict[str, float]:
    return {METRICS[name].column: design.metrics[name] for name in METRICS if name in design.metrics}


def _sources_document(run: Run, design: Design) -> Document:
    spec, hardware = run.spec, (design.variant, design.sram_budget_bytes or 0, design.points)
    return {
        "area_by_source_mm2": area_by_source(spec.technology, *hardware) if "area" in design.metrics else None,
        "power_by_source_mw": power_by_source(spec, *hardware) if "power" in design.metrics else None,
    }


def design_document(run: Run, design: Design) -> Document:
    verdicts, reasons = verdicts_of(design, run.spec), [miss.reason for miss in misses(design, run.spec)]
    tight = tightest(verdicts)
    return {
        "design": design.id,
        **metric_values(design),
        **axis_values(design),
        "min_sram_bytes": design.min_sram_bytes,
        "feasible": not reasons,
        "reason": "; ".join(reasons),
        "margin": finite(tight.margin) if tight else None,
        **_sources_document(run, design),
        "memories": memories_document(design),
        "workloads": [_workload_document(each, design) for each in verdicts if not each.is_chain],
        "chains": [
            {"chain": each.name, "path": [point.workload.name for point in each.points], **_timing_document(each)}
            for each in verdicts
            if each.is_chain
        ],
    }


def _timing_document(verdict: Verdict) -> Document:
    return {
        "deadline_ms": verdict.deadline_ms,
        "latency_ms": verdict.alone_ms,
        "response_ms": finite(verdict.response_ms),
        "response_with_headroom_ms": finite(verdict.with_headroom_ms),
        "margin": finite(verdict.margin),
        "energy_uj": verdict.energy_uj,
        "latency_is_lower_bound": verdict.is_lower_bound,
    }


def _workload_document(verdict: Verdict, design: Design) -> Document:
    (point,) = verdict.points
    assert point.program is not None and point.cpu is not None
    return {
        "workload": verdict.name,
        "rate_hz": point.workload.rate_hz,
        "after": point.workload.after,
        "probability": point.workload.probability,
        "mean_rate_hz": verdict.rate_hz,
        **_timing_document(verdict),
        "npu_load": verdict.load,
        "cpu_ms": point.cpu.milliseconds,
        "pieces_ms": list(point.program.pieces_ms),
        "weights_in": weights_in(design.variant, point.program.footprint),
        "resident_bytes": point.program.footprint.resident_bytes,
    }


def _provision_document(run: Run, design: Design | None) -> Document | None:
    if design is None or design.status is not Status.OK:
        return None
    return {
        kind: {"total_bytes": sum(parts.values()), **{f"{part}_bytes": size for part, size in parts.items()}}
        for kind, parts in provision(run, design).items()
    }


def _accuracy_document(design: Design | None) -> Document | None:
    accuracy = design and design_accuracy(design)
    return {"kind": accuracy.kind, "checked": accuracy.is_checked, **accuracy.error._asdict()} if accuracy else None


def sizing_document(run: Run, sizing: Sizing) -> Document:
    def full(design: Design | None) -> Document | None:
        return design_document(run, design) if design else None

    rival, as_estimated = sizing.rival, replace(run, spec=replace(run.spec, headroom=NO_HEADROOM))
    return {
        "design": sizing.choice and sizing.choice.id,
        "run": str(run.store.folder),
        "exhaustive": run.is_exhaustive,
        "choice": full(sizing.choice),
        "provision": _provision_document(run, sizing.choice),
        "headroom": asdict(run.spec.headroom),
        "without_headroom": sizing.without_headroom and design_document(as_estimated, sizing.without_headroom),
        "runner_up": full(sizing.runner_up),
        "cheaper_neighbours": [full(ranked.design) for ranked in sizing.cheaper_neighbours],
        "chips": [full(ranked.design) for ranked in best_on_each_chip(run)],
        "nearest_miss": full(sizing.nearest_miss.design) if sizing.nearest_miss else None,
        "timing_error": {
            "verdict": sizing.timing_verdict,
            "tolerated_slowdown": sizing.tolerated_slowdown,
            "flipping_speed_up": rival.speed_up if rival else None,
            "flips_to": rival.design.id if rival else None,
            "safer_design": sizing.safer and sizing.safer.id,
            "workloads": parts_document(sizing.choice, run.spec) if sizing.choice else [],
            "measured": {
                "simulator": FVP_ERROR._asdict(),
                "simulator_u85": U85_FVP_ERROR._asdict(),
                "silicon": SILICON_ERROR._asdict(),
                "system": _accuracy_document(sizing.subject),
                "vela_u85": VELA_U85_ERROR._asdict(),
            },
        },
        "notes": [technology_note(run.spec.technology), *remarks_on(run)],
    }


def explanation_document(explanation: Explanation, points: Sequence[Point]) -> Document:
    run, design, floor = explanation.run, explanation.design, explanation.floor
    return {
        **design_document(run, design),
        "provision": _provision_document(run, design),
        "timelines": [timeline_document(each) for each in timelines_of(run, design)],
        "layers": [row for point in points for row in _layer_documents(run, design, point)],
        "read_limits": limits_document(design.variant),
        "floor": {
            "min_sram_bytes": floor.sram_bytes,
            "workload": floor.point.workload.name,
            "arena_bytes": floor.arena_bytes,
            "peak_live_bytes": floor.peak.live_bytes,
            "lower_bound_bytes": floor.lower_bound_bytes,
            "tensors": [
                {key: getattr(buffer, key) for key in ("name", "address", "size_bytes", "padding_bytes")}
                for buffer in floor.peak.buffers
            ],
        },
        "what_if": [
            {"change": change, "result": other and design_document(run, other), "reason": why_not}
            for change, other, why_not in explanation.what_ifs
        ],
    }


def _layer_documents(run: Run, design: Design, point: Point) -> list[Document]:
    if point.program is None:
        return []
    return [
        {
            "workload": point.workload.name,
            "source": layer.source,
            "operator": layer.operator and layer.operator.kind,
            "name": layer.operator and layer.operator.name,
            "cycles": layer.cycles,
            "limiter": layer.limiter,
            "mac_utilisation": layer.mac_utilisation,
            "cpu_ms": layer.cpu_ms,
            "cpu_reason": layer.operator and layer.operator.cpu_reason,
            **{f"{kind}_traffic_bytes": count for kind, count in layer.traffic_bytes.items()},
            **(asdict(layer.decision) if layer.decision else {}),
        }
        for layer in layers_of(point, run.step(point.program), design.variant.macs)
    ]
