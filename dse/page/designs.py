"""A run's designs as the columns that the page's charts and table read."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from dse.designs.design import Design
from dse.designs.effects import has_effect, is_of_a_memory
from dse.designs.ranking import Ranked
from dse.designs.requirements import responses_ms
from dse.designs.tasks import tasks_of
from dse.engine.record import Status
from dse.page.repeats import twins
from dse.report.wording import error_sentence, readable
from dse.runs.run import Run
from dse.sizing.decision import Sizing
from dse.sizing.render.commands import command_for
from dse.sizing.render.phrases import spelt
from dse.sizing.verdicts import tightest, verdicts_of
from dse.spec.axes import AXES, npu_order
from dse.spec.metrics import METRICS
from dse.spec.sweep import Spec
from dse.spec.variants import Variant

# By the end of a column's name: the unit in the page, and how many of the column's units make one.
_UNITS = {
    "_bytes_per_s": ("MB/s", 1e6),
    "_bytes": ("KiB", 1024),
    "_hz": ("MHz", 1e6),
    "_ms": ("ms", 1),
    "_ns": ("ns", 1),
    "_mm2": ("mm\u00b2", 1),
    "_uj": ("\u00b5J", 1),
    "_mw": ("mW", 1),
    "_share": ("%", 0.01),
    "_load": ("%", 0.01),
    "macs": ("per cycle", 1),
}
_LABELS = {"flash": "flash used", "dram": "DRAM used", "traffic": "external traffic", "bandwidth": "external bandwidth"}
_SWITCHED = {False: "no", True: "yes"}
_Column = dict[str, Any]


def design_columns(run: Run, sizing: Sizing, ranking: Sequence[Ranked]) -> dict[str, Any]:
    spec, designs = run.spec, [ranked.design for ranked in ranking]
    assert sizing.subject is not None
    figures = [*_metric_figures(designs, spec), *_response_figures(designs, spec), *_sram_figures(designs, spec)]
    names = [figure["name"] for figure in figures]
    tight = tightest(verdicts_of(sizing.subject, spec))
    response = f"response {tight.name if tight else spec.workloads[0].name}"
    across = next((name for name in spec.objectives if name != "latency"), "sram")
    up = (
        "latency"
        if "latency" in spec.objectives
        else next(name for name in (*spec.objectives, "latency") if name != across)
    )
    return {
        "ids": [design.id for design in designs],
        "ranks": [ranked.rank for ranked in ranking],
        "reasons": [ranked.reason and readable(ranked.reason) for ranked in ranking],
        "errors": _texts(_errors(designs)),
        "explainable": [int(design.has_schedules) for design in designs],
        "twins": twins(ranking, sizing.subject, spec),
        "axes": [_axis_column(name, designs, names) for name in spec.space if name != "sram"],
        "figures": figures,
        "subject": designs.index(sizing.subject),
        "choice": designs.index(sizing.choice) if sizing.choice else None,
        "tightest": response if response in names and (tight or len(spec.workloads) == 1) else "latency",
        "firstView": [across, up],
        "commands": {name: command_for(name, run) for name in ("explain", "export")},
    }


def _axis_column(name: str, designs: Sequence[Design], figures: Sequence[str]) -> _Column:
    axis = AXES[name]
    values = [design.strategy if name == "strategy" else design.variant.values[name] for design in designs]
    distinct = sorted(set(values), key=npu_order if name == "accelerator" else None if axis.takes_ranges else axis.show)
    places = {value: index for index, value in enumerate(distinct)}
    unused = _without_effect(name, designs)
    return {
        "name": name,
        "label": spelt(name),
        "labels": [_SWITCHED[value] if isinstance(value, bool) else axis.show(value) for value in distinct],
        "indices": [places[value] for value in values],
        "unused": [int(design.variant in unused) for design in designs] if unused else None,
        "figure": name in figures,  # a figure says the same, as a number
    }


def _without_effect(name: str, designs: Sequence[Design]) -> set[Variant]:
    by_variant = {design.variant: design for design in designs} if is_of_a_memory(name) else {}
    return {variant for variant, design in by_variant.items() if not has_effect(name, design)}


def _texts(texts: Iterable[str]) -> _Column:
    """Each text once, and its index for each design."""
    places: dict[str, int] = {}
    indices = [places.setdefault(text, len(places)) for text in texts]
    return {"labels": list(places), "indices": indices}


def _errors(designs: Sequence[Design]) -> Iterator[str]:
    """Which memories the programs read decides it, so neighbouring SRAM sizes share one."""
    known: dict[object, str] = {}
    for design in designs:
        if (key := (design.variant, design.points if design.variant.memories else design.status)) not in known:
            known[key] = error_sentence(design) if design.status is Status.OK else ""
        yield known[key]


def _sram_figures(designs: Sequence[Design], spec: Spec) -> Iterator[_Column]:
    floors = (design.min_sram_bytes and design.min_sram_bytes / 1024 for design in designs)
    yield _figure("floor", "least SRAM that fits", "KiB", floors)
    if True in spec.space.get("resident_weights", ()):
        held = (each.resident_bytes / 1024 if each.status is Status.OK else None for each in designs)
        yield _figure("resident", "weights kept in SRAM", "KiB", held)


def _metric_figures(designs: Sequence[Design], spec: Spec) -> Iterator[_Column]:
    """Those that tell the designs apart, and those that the spec names."""
    varied_axes = [name for name, values in spec.space.items() if len(values) > 1 and name in METRICS]
    named = ["sram", *varied_axes, "latency", "area", *spec.objectives, *spec.weights]
    named += [limit.metric for limit in spec.constraints]
    has_rates = any(workload.rate_hz for workload in spec.workloads)
    for name in dict.fromkeys([*named, *METRICS]):
        values = [design.metrics.get(name) for design in designs]
        if name not in named and len(set(values)) < 2:
            continue
        if (name in varied_axes or (name in AXES and name not in named)) and (unused := _without_effect(name, designs)):
            values = [
                None if design.variant in unused else value for design, value in zip(designs, values, strict=True)
            ]
        if name not in named and (len(set(values) - {None}) < 2 or (name == "power" and not has_rates)):
            continue
        unit, scale = next((unit for end, unit in _UNITS.items() if METRICS[name].column.endswith(end)), ("", 1))
        label = "summed latency" if name == "latency" and len(spec.workloads) > 1 else _LABELS.get(name, spelt(name))
        limits = [each.limit for each in spec.constraints if each.metric == name and each.comparison.startswith("<")]
        yield {
            **_figure(name, label, unit, (None if value is None else value / scale for value in values)),
            "inTable": name != "macs" and name in (*named, "energy"),
            "isTime": name == "latency",
            "limit": min(limits, default=None),
        }


def _response_figures(designs: Sequence[Design], spec: Spec) -> Iterator[_Column]:
    deadlines = [path.deadline_ms for path in tasks_of(spec).paths]
    if len(deadlines) == 1 and math.isinf(deadlines[0]):
        return
    responses = [responses_ms(each, spec) if each.status is Status.OK else None for each in designs]
    names = [each.name for each in spec.workloads] + [each.name for each in spec.chains]
    for index, (name, deadline_ms) in enumerate(zip(names, deadlines, strict=True)):
        values = (each and each[index] for each in responses)
        figure = _figure(f"response {name}", f"worst response of {name}", "ms", values)
        yield figure | {"isTime": True, "limit": None if math.isinf(deadline_ms) else deadline_ms}
    if timed := [index for index, deadline_ms in enumerate(deadlines) if math.isfinite(deadline_ms)]:
        margins = (each and 100 * min(1 - each[index] / deadlines[index] for index in timed) for each in responses)
        yield _figure("margin", "margin", "%", margins) | {"inTable": True}


def _figure(name: str, label: str, unit: str, values: Iterable[Any]) -> _Column:
    raw = list(values)
    short = {value: float(f"{value:.7g}") for value in set(raw) if value is not None and math.isfinite(value)}
    return {"name": name, "label": label, "unit": unit, "values": [short.get(value) for value in raw]}
