"""Designs and their figures in words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from compiler.support.units import format_rate, format_size
from dse.designs.design import Design
from dse.designs.effects import has_effect
from dse.designs.physical import BySource, area_by_source, power_by_source
from dse.engine.record import Status
from dse.report.sections import Table, filled_table
from dse.sizing.verdicts import Verdict, tightest, verdicts_of
from dse.spec.axes import AXES
from dse.spec.metrics import METRICS, MICROJOULES, MILLISECONDS
from dse.spec.sweep import Headroom, Spec

_SPELLINGS = {"sram": "SRAM", "dram": "DRAM", "macs": "MACs", "cpu": "CPU", "accelerator": "NPU", "load": "NPU load"}
_SELF_EVIDENT = ("chip", "system", "memory_mode", "strategy")
_LONGEST_NAME = 44
_LEAST_SHARE = 0.005  # less would show as 0%


def spelt(name: str) -> str:
    """The name of an axis, a metric or a limiter, as prose spells it."""
    return " ".join(_SPELLINGS.get(word, word) for word in name.split("_"))


def shortened(name: str) -> str:
    """Converters join the names of fused tensors, and the end of the first tells most."""
    first = name.split(";")[0] or name
    return first if len(first) <= _LONGEST_NAME else "..." + first[3 - _LONGEST_NAME :]


def setting(design: Design, axis: str) -> str:
    value = design.values[axis]
    text = "none" if value is None else AXES[axis].show(value)
    if axis == "sram":
        return f"{text} SRAM"
    if axis == "resident_weights":
        return "resident weights" if value else "no resident weights"
    return text if axis in ("accelerator", *_SELF_EVIDENT) else f"{spelt(axis).removesuffix(' bandwidth')} {text}"


def varied_axes(spec: Spec) -> list[str]:
    further = (name for name, values in spec.space.items() if _is_further(name, values))
    return [*["chip"] * bool(spec.chips), "accelerator", "sram", *further]


def _is_further(axis: str, values: Sequence[object]) -> bool:
    return len(values) > 1 and axis not in ("chip", "accelerator", "sram")


def described(design: Design, spec: Spec) -> str:
    return ", ".join(setting(design, axis) for axis in varied_axes(spec) if has_effect(axis, design))


def named(design: Design, spec: Spec) -> str:
    return f"{described(design, spec)} ({design.id})"


def figure(design: Design, metric: str) -> str:
    return METRICS[metric].unit.show(design.metrics[metric]) if metric in design.metrics else ""


def percent(share: float, *, signed: bool = False) -> str:
    return f"{share:{'+' * signed},.{0 if abs(share) >= 0.995 else 1}%}"


def exact_size(size_bytes: int) -> str:
    return f"{size_bytes:,} bytes" + (f" ({format_size(size_bytes)})" if size_bytes >= 1024 else "")


def itemised(parts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {size:,}" for name, size in parts.items() if size)


def response_text(verdict: Verdict, *, with_headroom: bool = False) -> str:
    time_ms = verdict.with_headroom_ms if with_headroom else verdict.response_ms
    return "unbounded" if math.isinf(time_ms) else ">" * verdict.is_lower_bound + MILLISECONDS.show(time_ms)


def margin_text(verdict: Verdict | None) -> str:
    if verdict is None or verdict.margin is None:
        return ""
    return "missed" if math.isinf(verdict.margin) else percent(verdict.margin)


def design_margin(design: Design, spec: Spec) -> str:
    return margin_text(tightest(verdicts_of(design, spec)))


def verdict_table(verdicts: Sequence[Verdict]) -> Table:
    headers = ("workload", "rate", "deadline", "alone", "response", "margin", "load", "energy")
    rows = [
        (
            each.name,
            format_rate(each.rate_hz, "Hz") if each.rate_hz else "",
            MILLISECONDS.show(each.deadline_ms) if each.deadline_ms else "",
            MILLISECONDS.show(each.alone_ms),
            response_text(each),
            margin_text(each),
            percent(each.load) if each.load else "",
            MICROJOULES.show(each.energy_uj),
        )
        for each in verdicts
    ]
    return filled_table(headers, rows)


def headroom_text(headroom: Headroom) -> str:
    shares = {"time": headroom.time, "SRAM": headroom.sram, "flash": headroom.flash}
    return ", ".join(f"{share * 100:g}% of {kind}" for kind, share in shares.items() if share)


def source_lines(design: Design, spec: Spec) -> Iterator[str]:
    """The area, and the power if any workload has a rate, by source and with the largest first."""

    def shares(sources: BySource) -> str:
        total = sum(sources.values())
        ordered = sorted(sources.items(), key=lambda source: -source[1])
        return ", ".join(f"{name} {amount / total:.0%}" for name, amount in ordered if amount > _LEAST_SHARE * total)

    if design.status is not Status.OK:
        return
    sram_bytes = design.sram_budget_bytes or 0
    if text := shares(area_by_source(spec.technology, design.variant, sram_bytes, design.points)):
        yield f"Area: {text}."
    has_power = "power" in design.metrics and any(workload.rate_hz for workload in spec.workloads)
    if has_power and (text := shares(power_by_source(spec, design.variant, sram_bytes, design.points))):
        yield f"Power: {text}."


def physical_line(design: Design, spec: Spec) -> str:
    line = f"Area {figure(design, 'area')}"
    if "power" in design.metrics and any(workload.rate_hz for workload in spec.workloads):
        line += f"; NPU load {figure(design, 'load')} and average power {figure(design, 'power')} at the given rates"
    return line + "."
