"""report.html"""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dse.engine.record import Status
from dse.page.designs import design_columns
from dse.page.grid import least_sram_grid
from dse.page.leaders import Leader, leaders_of
from dse.page.provenance import provenance_sections
from dse.page.repeats import embedded, listed
from dse.page.timeline import timeline_drawing
from dse.report.html.page import write_page
from dse.report.wording import counted
from dse.runs.run import Run
from dse.sizing.decision import size_run
from dse.sizing.explanation import Explanation
from dse.sizing.render.budgets import memory_map_sections, source_sections
from dse.sizing.render.commands import next_steps
from dse.sizing.render.decision import sensitivity_table, sizing_sections
from dse.sizing.render.explanation import floor_blocks
from dse.sizing.render.phrases import spelt
from dse.sizing.timeline import timelines_of
from dse.sizing.verdicts import TimingVerdict

REPORT_NAME = "report.html"


def write_report(run: Run, commands: Sequence[Sequence[str]], path: Path) -> None:
    spec, sizing = run.spec, size_run(run)
    subject, ranking = sizing.subject, listed(run, sizing)
    shown = embedded(ranking, sizing, len(spec.workloads))
    data: dict[str, Any] = {}
    leaders: list[Leader] = []
    if subject and subject.has_schedules:
        columns = design_columns(run, sizing, shown)
        repeats = {row for rows in columns["twins"] for row in rows[1:]}
        leaders = leaders_of(run, sizing, (ranked for row, ranked in enumerate(shown) if row not in repeats))
        data = {"designs": columns, "leaders": [leader.charts for leader in leaders]}
    workloads = ", ".join(workload.name for workload in spec.workloads)
    works = subject is not None and subject.status is Status.OK
    write_page(
        path,
        Path(__file__).with_name("run.html"),
        data,
        title=f"Ethos-U sizing: {spec.name}" + " (PARTIAL)" * run.provenance.interrupted,
        scope=f"{counted(len(run.designs), 'design')} for {workloads}. Every time, area and energy is an estimate.",
        amended_by=shlex.join(run.amended_by),
        is_safe=sizing.timing_verdict is TimingVerdict.SAFE,
        has_charts=bool(data),
        subject_name="the choice" if sizing.choice else "the nearest miss",
        decision=sizing_sections(run, sizing),
        next_steps=next_steps(run, sizing),
        memory_maps=list(memory_map_sections(subject, spec)) if subject and works else [],
        sources=list(source_sections(subject, spec)) if subject and works else [],
        timelines=[timeline_drawing(each) for each in timelines_of(run, subject)] if subject else [],
        sensitivity=sensitivity_table(sizing, spec),
        objectives=", ".join(map(spelt, spec.objectives)),
        grid=None if spec.chips else least_sram_grid(sizing, spec),
        leaders=leaders,
        floor=list(floor_blocks(Explanation(run, subject).floor, subject)) if subject and data and not works else [],
        sampling=_sampling(len(ranking), len(shown)),
        commands=[shlex.join(command) for command in commands if command],
        provenance=provenance_sections(run, sizing),
    )


def _sampling(listed_count: int, shown_count: int) -> str:
    sampled = f"This page holds the best and a sample of the rest, {shown_count:,} of {listed_count:,}. "
    return sampled * (shown_count < listed_count)
