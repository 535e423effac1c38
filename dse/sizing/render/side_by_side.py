"""The chips of a run side by side, or its NPUs if they are of several families."""

from __future__ import annotations

from collections.abc import Sequence

from dse.designs.ranking import Ranked
from dse.report.sections import Block, Bullets, Section, filled_table
from dse.report.wording import error_text, readable
from dse.runs.run import Run
from dse.sizing.cost_order import cheapest_first
from dse.sizing.render.phrases import design_margin, figure, setting
from dse.spec.axes import npu_order
from dse.spec.metrics import MILLISECONDS


def best_on_each_chip(run: Run) -> list[Ranked]:
    """Its cheapest design that passes, or else its nearest miss. Those that pass come first, by cost."""
    return _best_on_each("chip", run) if run.spec.chips else []


def _best_on_each(axis: str, run: Run) -> list[Ranked]:
    passing = [ranked for ranked in cheapest_first(run.ranking, run.spec) if ranked.rank]
    best: dict[str, Ranked] = {}
    for ranked in (*passing, *run.ranking):
        best.setdefault(ranked.design.variant.values[axis], ranked)
    return list(best.values())


def side_by_side_sections(run: Run) -> list[Section]:
    if len(chips := best_on_each_chip(run)) > 1:
        return [Section("The chips", _blocks(run, "chip", chips))]
    if len({variant.family for variant in run.variants}) < 2:
        return []
    npus = sorted(_best_on_each("accelerator", run), key=lambda ranked: npu_order(ranked.design.variant.accelerator))
    return [Section("The families", _blocks(run, "accelerator", npus))]


def _blocks(run: Run, axis: str, best: Sequence[Ranked]) -> list[Block]:
    """Figures that would not fit on a line of the terminal go into a second table."""
    fastest_ms: dict[str, float] = {}
    for design in (design for design, rank, _ in run.ranking if rank):
        key, latency_ms = design.variant.values[axis], design.metrics["latency"]
        fastest_ms[key] = min(latency_ms, fastest_ms.get(key, latency_ms))
    errors_differ = len({error_text(design) for design, _, _ in best if "latency" in design.metrics}) > 1
    name, hardware, results = "chip" if axis == "chip" else "NPU", [], []
    for design, rank, _ in best:
        label, fastest = setting(design, axis), fastest_ms.get(design.variant.values[axis])
        npu = setting(design, "accelerator") * (axis == "chip")
        verdict = "passes" if rank else "fails"
        hardware.append((label, design.id, npu, figure(design, "sram"), figure(design, "area"), verdict))
        if "latency" in design.metrics:
            times = figure(design, "latency"), "" if fastest is None else MILLISECONDS.show(fastest)
            results.append(
                (
                    label,
                    *times,
                    error_text(design) * errors_differ,
                    figure(design, "energy"),
                    design_margin(design, run.spec),
                )
            )
    blocks: list[Block] = [
        f"The cheapest design that passes on each {name}, or else its nearest miss.",
        filled_table((name, "design", "NPU", "SRAM", "area", "verdict"), hardware, (0, 1, 2, 5)),
    ]
    if results:
        error = "The error of times is typical, then worst." if errors_differ else "All have the same error of times."
        blocks.append(filled_table((name, "latency", "fastest", "error", "energy", "margin"), results))
        blocks.append(f"The fastest is of any design that passes there. {error}")
    failures = [f"{setting(design, axis)}: {readable(reason)}." for design, rank, reason in best if not rank]
    return blocks + ([Bullets(failures)] if failures else [])
