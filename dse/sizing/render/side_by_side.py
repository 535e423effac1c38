"""The chips of a run side by side, or its NPUs if they are of several families."""

from __future__ import annotations

from collections.abc import Sequence

from dse.designs.design import Design
from dse.designs.ranking import Ranked
from dse.report.sections import Block, Bullets, Section, filled_table
from dse.report.wording import error_text, readable
from dse.runs.run import Run
from dse.sizing.cost_order import cheapest_first
from dse.sizing.render.phrases import design_margin, figure, setting
from dse.spec.axes import npu_order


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
    name, timed = "chip" if axis == "chip" else "NPU", [design for design, _, _ in best if "latency" in design.metrics]
    hardware = [
        (
            *(setting(design, axis), design.id, setting(design, "accelerator") * (axis == "chip")),
            *(figure(design, "sram"), figure(design, "area"), "passes" if rank else "fails"),
        )
        for design, rank, _ in best
    ]
    failures = [f"{setting(design, axis)}: {readable(reason)}." for design, rank, reason in best if not rank]
    return [
        f"The cheapest design that passes on each {name}, or else its nearest miss.",
        filled_table((name, "design", "NPU", "SRAM", "area", "verdict"), hardware, (0, 1, 2, 5)),
        *(_result_blocks(run, axis, name, timed) if timed else ()),
        *([Bullets(failures)] if failures else ()),
    ]


def _result_blocks(run: Run, axis: str, name: str, designs: Sequence[Design]) -> list[Block]:
    fastest: dict[str, Design] = {}
    for design in sorted((design for design, rank, _ in run.ranking if rank), key=lambda each: each.metrics["latency"]):
        fastest.setdefault(design.variant.values[axis], design)
    errors_differ, rows = len(set(map(error_text, designs))) > 1, []
    for design in designs:
        other = fastest.get(design.variant.values[axis], design)
        faster = figure(other, "latency") * (other.metrics["latency"] < design.metrics["latency"])
        times = figure(design, "latency"), faster, error_text(design) * errors_differ
        rows.append((setting(design, axis), *times, figure(design, "energy"), design_margin(design, run.spec)))
    table = filled_table((name, "latency", "fastest", "error", "energy", "margin"), rows)
    key = "The fastest is of any design that passes there. " * ("fastest" in table.headers)
    return [
        table,
        key + ("The error of times is typical, then worst." if errors_differ else "All have the same error."),
    ]
