"""report.html"""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path

from dse.page.designs import design_columns, embedded
from dse.page.grid import least_sram_grid
from dse.page.leaders import leaders_of
from dse.page.provenance import provenance_sections
from dse.page.timeline import timeline_drawing
from dse.report.html.page import write_page
from dse.report.sections import Section
from dse.report.wording import counted
from dse.runs.run import Run
from dse.sizing.decision import Sizing, size_run
from dse.sizing.explanation import Explanation
from dse.sizing.render.decision import sensitivity_table, sizing_sections
from dse.sizing.render.explanation import cpu_blocks, floor_blocks
from dse.sizing.render.phrases import spelt
from dse.sizing.timeline import timelines_of
from dse.sizing.verdicts import TimingVerdict

REPORT_NAME = "report.html"


def write_report(run: Run, commands: Sequence[Sequence[str]], path: Path) -> None:
    spec, sizing = run.spec, size_run(run)
    shown = embedded(sizing, spec)
    has_charts = sizing.subject is not None and sizing.subject.has_schedules
    workloads = ", ".join(workload.name for workload in spec.workloads)
    write_page(
        path,
        Path(__file__).with_name("run.html"),
        {"designs": design_columns(run, sizing, shown), "leaders": leaders_of(run, sizing)} if has_charts else {},
        title=f"Ethos-U sizing: {spec.name}" + " (PARTIAL)" * run.provenance.interrupted,
        scope=f"{counted(len(run.designs), 'design')} for {workloads}. Every time, area and energy is an estimate.",
        is_safe=sizing.timing_verdict is TimingVerdict.SAFE,
        has_charts=has_charts,
        decision=sizing_sections(run, sizing),
        timelines=[timeline_drawing(each) for each in timelines_of(run, sizing.subject)] if sizing.subject else [],
        sensitivity=sensitivity_table(sizing, spec),
        objectives=", ".join(map(spelt, spec.objectives)),
        grid=least_sram_grid(sizing, spec),
        floor=_floor_sections(run, sizing) if has_charts else [],
        folding=_folding(len(run.designs), len(sizing.distinct), len(shown)),
        commands=[shlex.join(command) for command in commands if command],
        provenance=provenance_sections(run, sizing),
    )


def _floor_sections(run: Run, sizing: Sizing) -> list[Section]:
    design = sizing.subject
    assert design is not None
    floor = list(floor_blocks(Explanation(run, design).floor, design))
    return [
        Section(f"What sets the SRAM floor of the {'choice' if sizing.choice else 'nearest miss'}", floor),
        *(Section(f"{point.workload.name}: operators on the CPU", list(cpu_blocks(point))) for point in design.points),
    ]


def _folding(designs: int, distinct: int, shown: int) -> str:
    folded = f"{counted(designs - distinct, 'design')} folded away, as more SRAM changes nothing for them. "
    sampled = f"This page holds the best and a sample of the rest, {shown:,} of {distinct:,}. "
    return folded * (distinct < designs) + sampled * (shown < distinct) + "designs.csv has every design."
