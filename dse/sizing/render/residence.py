"""Latency against SRAM on one design's hardware, with resident weights and without."""

from __future__ import annotations

from collections.abc import Sequence

from dse.designs.design import Design
from dse.engine.record import Status
from dse.report.sections import Section, filled_table
from dse.runs.run import Run
from dse.sizing.render.phrases import figure
from dse.spec.metrics import BYTES

_AXIS = "resident_weights"
_MOST_ROWS = 8


def residence_sections(run: Run, subject: Design) -> list[Section]:
    """None unless some design on that hardware has resident weights."""
    if True not in run.spec.space.get(_AXIS, ()):
        return []
    hardware = {**subject.variant.values, _AXIS: None}
    variants = {variant for variant in run.variants if {**variant.values, _AXIS: None} == hardware}
    ranking = [each for each in run.ranking if each.design.variant in variants and each.design.status is Status.OK]
    passing = [design for design, rank, _ in ranking if rank]
    working = passing or [ranked.design for ranked in ranking]
    plain, resident = (_steps([each for each in working if each.variant.values[_AXIS] is on]) for on in (False, True))
    if not any(design.resident_bytes for design in resident):
        return []
    shown = _spread(resident, _within(resident, subject.metrics["sram"]))
    rows = []
    for design in shown:
        without = _within(plain, design.metrics["sram"])
        held = BYTES.show(design.resident_bytes) if design.resident_bytes else "none"
        before = figure(without, "latency") if without else "fails" * (False in run.spec.space[_AXIS])
        rows.append((figure(design, "sram"), held, before, figure(design, "latency")))
    spans = [(0.0, design.metrics["latency"] / (shown[0].metrics["latency"] or 1)) for design in shown]
    table = filled_table(("SRAM", "resident", "latency without", "latency with"), rows, ())._replace(spans=spans)
    summed = ", summed over the workloads" * (len(subject.points) > 1)
    which = " of a design that passes" * bool(passing)
    note = f"For each SRAM size, the least latency{which}{summed}. All else is as in {subject.id}."
    return [Section("What resident weights buy", [note, table])]


def _steps(designs: Sequence[Design]) -> list[Design]:
    """By SRAM, each faster than the one before."""
    steps: list[Design] = []
    for design in sorted(designs, key=lambda each: (each.metrics["sram"], each.metrics["latency"])):
        if not steps or design.metrics["latency"] < steps[-1].metrics["latency"]:
            steps.append(design)
    return steps


def _within(steps: Sequence[Design], sram_bytes: float) -> Design | None:
    return next((design for design in reversed(steps) if design.metrics["sram"] <= sram_bytes), None)


def _spread(steps: Sequence[Design], wanted: Design | None) -> list[Design]:
    """Both ends, the wanted one, and others at even ratios of SRAM between."""
    least, most = max(steps[0].metrics["sram"], 1), steps[-1].metrics["sram"]
    sizes = (least * (most / least) ** (index / (_MOST_ROWS - 2)) for index in range(_MOST_ROWS - 2))
    kept = {steps[0], steps[-1], wanted, *(_within(steps, size) for size in sizes)}
    return [design for design in steps if design in kept or len(steps) <= _MOST_ROWS]
