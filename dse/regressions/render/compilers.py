"""Several compilers in one table, in words and as JSON."""

from __future__ import annotations

from typing import Any

from dse.regressions.compilers import CompilerTable
from dse.regressions.measures import CPU_OPS, CYCLES, MEASURES
from dse.regressions.render.comparison import change_text
from dse.regressions.render.for_machines import run_json
from dse.report.json_output import finite
from dse.report.sections import Bullets, Section, Table
from dse.report.wording import counted


def compiler_sections(table: CompilerTable) -> list[Section]:
    standings, reference = table.standings, table.standings[0].compiler
    cycles = [each.summaries[CYCLES] for each in standings]
    rows = {
        "points that work": [f"{each.working:,}" for each in standings],
        **{
            measure.label: [change_text(each.summaries[index].mean_change) for each in standings]
            for index, measure in enumerate(MEASURES[:CPU_OPS])
        },
        "cycles, at best": [change_text(each.best_change) for each in cycles],
        "cycles, at worst": [change_text(each.worst_change) for each in cycles],
        "points faster": [f"{each.better:,}" for each in cycles],
        "points slower": [f"{each.worse:,}" for each in cycles],
        "points with more on the CPU": [f"{each.summaries[CPU_OPS].worse:,}" for each in standings],
        "points with less on the CPU": [f"{each.summaries[CPU_OPS].better:,}" for each in standings],
    }
    shown = Table(("", *(each.compiler for each in standings)), [(name, *cells) for name, cells in rows.items()])
    scope = (
        f"Changes are geometric means, over the {counted(table.common, 'point')} of {table.points:,} at which every"
        " compiler works."
    )
    budgets = [f"The run has `sram: auto`, so each is read at the budgets of {reference}."] * table.run.is_automatic
    versions = [f"{each.compiler}: {each.version}" for each in standings]
    return [
        Section(f"{len(standings)} compilers against {reference}", [shown, scope, *budgets]),
        Section("Versions", [Bullets([*versions, f"run: {table.run.folder}"])]),
    ]


def compilers_json(table: CompilerTable) -> dict[str, Any]:
    return {
        "run": run_json(table.run),
        "reference": table.standings[0].compiler,
        "points": table.points,
        "common_points": table.common,
        "compilers": {
            each.compiler: {
                "working_points": each.working,
                "measures": {
                    measure.name: {key: finite(value) for key, value in summary._asdict().items()}
                    for measure, summary in zip(MEASURES, each.summaries, strict=True)
                },
            }
            for each in table.standings
        },
    }
