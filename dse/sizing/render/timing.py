"""The one verdict on whether the choice can be relied on, and the uncertainties behind it."""

from __future__ import annotations

import math
from collections.abc import Iterator

from dse.designs.design import Design
from dse.designs.estimate_errors import (
    CPU_ASSUMED,
    CPU_PROFILED,
    CPU_UNKNOWN,
    GIVEN,
    NPU_ASSUMED_MEMORY,
    NPU_REPLAY,
    NPU_VELA,
)
from dse.report.json_output import Document, finite
from dse.report.sections import Block, Bullets, Table
from dse.report.wording import accuracy_note
from dse.sizing.decision import Sizing
from dse.sizing.render.phrases import named, percent
from dse.sizing.uncertainty import longest_ms, time_parts
from dse.sizing.verdicts import TimingVerdict, misses_at_worst
from dse.spec.metrics import MILLISECONDS
from dse.spec.sweep import Spec

_PART_NAMES = {
    NPU_REPLAY: "NPU, our replay",
    NPU_ASSUMED_MEMORY: "NPU, on an unmeasured DRAM",
    NPU_VELA: "NPU, Vela's estimate",
    CPU_PROFILED: "CPU, profiled rates",
    CPU_ASSUMED: "CPU, assumed rates",
    CPU_UNKNOWN: "CPU, unknown cost",
    GIVEN: "as you gave it",
}
_MOST_KINDS_NAMED = 4


def verdict_sentence(sizing: Sizing, choice: Design, spec: Spec) -> str:
    if sizing.timing_verdict is TimingVerdict.SAFE:
        return "It is safe: it passes with every estimate at its worst."
    if sizing.timing_verdict is TimingVerdict.UNKNOWN:
        kinds = [*dict.fromkeys(each.kind for point in choice.points if point.cpu for each in point.cpu.unknown)]
        listed = ", ".join(kinds[:_MOST_KINDS_NAMED]) + " and more" * (len(kinds) > _MOST_KINDS_NAMED)
        return f"It is NOT assured: the CPU's time for {listed} is unknown. Give it in cpu.cycles."
    worst = max(misses_at_worst(choice, spec))
    remedy = (
        f"The cheapest that is safe is {named(sizing.safer, spec)}"
        if sizing.safer
        else "No design that was tried is safe"
    )
    return f"It is NOT assured: with every estimate at its worst, {worst.reason}. {remedy}."


def timing_blocks(sizing: Sizing, choice: Design, spec: Spec) -> Iterator[Block]:
    if sizing.tolerated_slowdown is None:
        yield "It would pass even if inferences took a thousand times as long."
        yield accuracy_note(choice)
        return
    rows = [
        (
            point.workload.name,
            _PART_NAMES[allowance],
            MILLISECONDS.show(time_ms),
            "unbounded" if math.isinf(allowance.factor) else f"x {allowance.factor:.3g}",
            "" if math.isinf(allowance.factor) else MILLISECONDS.show(time_ms * allowance.factor),
        )
        for point in choice.points
        for allowance, time_ms in time_parts(choice, point, spec).items()
    ]
    yield Table(("workload", "part of its time", "estimate", "allowance", "at worst"), rows, (0, 1))
    yield Bullets(list(_tolerances(sizing, choice, spec)))


def _tolerances(sizing: Sizing, choice: Design, spec: Spec) -> Iterator[str]:
    parts = {allowance for point in choice.points for allowance in time_parts(choice, point, spec)}
    has_rough_rates = bool(parts & {CPU_PROFILED, CPU_ASSUMED})
    if sizing.tolerated_slowdown:
        start = "With the CPU's estimates at their worst, it" if has_rough_rates else "It"
        yield f"{start} fails if inferences take over {percent(sizing.tolerated_slowdown)} longer, or grow that much."
    elif has_rough_rates and sizing.timing_verdict is TimingVerdict.AT_RISK:
        yield "The error of the CPU's estimates alone can fail it. Measure those operators, and give cpu.cycles."
    if (rival := sizing.rival) and CPU_UNKNOWN not in parts:
        yield f"If inferences take {percent(rival.speed_up)} less, the cheaper {named(rival.design, spec)} passes."
    yield accuracy_note(choice)


def parts_document(choice: Design, spec: Spec) -> list[Document]:
    documents: list[Document] = []
    for point in choice.points:
        parts = time_parts(choice, point, spec)
        listed = [
            {"part": allowance.name, "estimate_ms": time_ms, "factor": finite(allowance.factor)}
            for allowance, time_ms in parts.items()
        ]
        documents.append({"workload": point.workload.name, "longest_ms": finite(longest_ms(parts)), "parts": listed})
    return documents
