"""The chips of a run side by side."""

from __future__ import annotations

from dse.designs.ranking import Ranked
from dse.report.sections import Section, filled_table
from dse.runs.run import Run
from dse.sizing.cost_order import cheapest_first
from dse.sizing.render.phrases import design_margin, figure, setting


def best_on_each_chip(run: Run) -> list[Ranked]:
    """Its cheapest design that passes, or else its nearest miss. Those that pass come first, by cost."""
    if not run.spec.chips:
        return []
    passing = [ranked for ranked in cheapest_first(run.ranking, run.spec) if ranked.rank]
    best: dict[str, Ranked] = {}
    for ranked in (*passing, *run.ranking):
        best.setdefault(ranked.design.values["chip"], ranked)
    return list(best.values())


def chip_sections(run: Run) -> list[Section]:
    """None for fewer than two chips."""
    rows = [
        (
            *(setting(design, "chip"), design.id, setting(design, "accelerator")),
            *(figure(design, metric) for metric in ("latency", "energy", "area")),
            *(design_margin(design, run.spec), "passes" if rank else f"fails: {reason}"),
        )
        for design, rank, reason in best_on_each_chip(run)
    ]
    headers = ("chip", "design", "NPU", "latency", "energy", "area", "margin", "verdict")
    return [Section("The chips", [filled_table(headers, rows, (0, 1, 2, 7))])] if len(rows) > 1 else []
