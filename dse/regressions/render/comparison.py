"""A comparison in words: what differs, the means, then the worst cases."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from compiler.support.units import format_size
from dse.engine.record import Status
from dse.regressions.blame import LayerChange
from dse.regressions.causes import Cause
from dse.regressions.comparison import Comparison, Regression
from dse.regressions.matching import MISSING
from dse.regressions.measures import FLASH, MEASURES
from dse.regressions.saved_run import NO_BUDGET, WRONG, SavedPoint, SavedRun
from dse.report.sections import Bullets, Section, Table
from dse.report.wording import counted

_LOSSES = {
    MISSING: "is missing",
    WRONG: "gives a wrong answer",
    Status.DOES_NOT_FIT: "no longer fits",
    Status.INVALID: "is no longer valid",
    Status.ERROR: "fails",
}
RECOUNTED = (
    "A run of format 1 counted neither the runtime's bytes nor the file's tables, so SRAM and flash are compared "
    "without them. A stated SRAM budget must now hold them; where that moves a point, its cause is a changed input."
)
_MOST_INPUTS = 20
_LONGEST_TEXT = 60


def comparison_sections(comparison: Comparison, most_cases: int, *, rescored: bool) -> list[Section]:
    base, new, inputs = comparison.base, comparison.new, comparison.differences.inputs
    more = [f"and {len(inputs) - _MOST_INPUTS:,} more"] * (len(inputs) > _MOST_INPUTS)
    lists = {
        "Runs": [f"base: {_run_label(base)}", f"new: {_run_label(new)}"],
        "The inputs differ": [*inputs[:_MOST_INPUTS], *more],
        "Notes": list(comparison_notes(comparison, rescored=rescored)),
    }
    sections = [Section(title, [Bullets(lines)]) for title, lines in lists.items() if lines]
    sections.append(Section(f"Change over {counted(len(comparison.pairs), 'point')}", [_summary_table(comparison)]))
    for rank, case in enumerate(comparison.regressions[:most_cases], 1):
        others = f", and {counted(len(case.pairs) - 1, 'more point')}" * (len(case.pairs) > 1)
        sections.append(Section(f"{rank}. {point_label(base, case.base)}{others}", [Bullets(case_lines(case))]))
    hidden = len(comparison.regressions) - most_cases
    unshown = [f"{counted(hidden, 'milder case')} not shown."] * (hidden > 0)
    return [*sections, Section("Verdict", [verdict(comparison), *unshown])]


def verdict_first(sections: Sequence[Section]) -> list[Section]:
    """A terminal is read from its end, and a pull request from its top."""
    runs, *middle, last = sections
    return [last, *middle, runs]


def comparison_notes(comparison: Comparison, *, rescored: bool) -> Iterator[str]:
    if rescored:
        yield "Cycles and traffic are from today's replay of both runs; the layers' figures are as each run saved them."
    elif comparison.differences.estimator_changed:
        yield "The estimator changed. --rescore times both runs' programs with today's."
    if comparison.base.is_recounted or comparison.new.is_recounted:
        yield RECOUNTED
    if any(point.estimator != "replay" for point, _ in comparison.pairs):
        yield "The base run's Ethos-U85 cycles are Vela's own estimates. Run it again to time them with the replay."
    if comparison.new.is_automatic:
        yield "The new run has `sram: auto`, so it is read at the baseline's budgets."
    for side, run in (("base", comparison.base), ("new", comparison.new)):
        if run.is_partial or not run.is_exhaustive:
            yield f"The {side} run was {'interrupted' if run.is_partial else 'sampled'}, so it lacks points."
    if comparison.gained:
        yield f"{counted(comparison.gained, 'point')} that did not fit or failed in the baseline now work."


def verdict(comparison: Comparison) -> str:
    if comparison.passed:
        return "No regression."
    causes: Counter[str] = Counter()
    for case in comparison.regressions:
        causes[f"from a changed {case.cause}" if case.cause else MISSING] += len(case.pairs)
    if comparison.unmatched_faults:
        causes["failed or wrong, among those that the baseline lacks"] = comparison.unmatched_faults
    shares = "; ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
    return f"{counted(causes.total(), 'point')} regressed: {shares}."


def point_label(run: SavedRun, point: SavedPoint) -> str:
    plain = ("accelerator", "system", "memory_mode", "strategy")
    parts = [
        value if axis in plain else f"{axis}={value}"
        for axis, value in zip(run.axes, point.axes, strict=True)
        if axis != "compiler" or len(run.compilers) > 1
    ]
    budget = [] if point.budget_bytes == NO_BUDGET else [f"{format_size(point.budget_bytes)} of SRAM"]
    return f"{point.workload} on {', '.join(parts + budget)}"


def case_lines(case: Regression) -> list[str]:
    base, new = case.base, case.new
    lines = [
        f"{MEASURES[index].label} {base.figures[index]:,.0f} to {new.figures[index]:,.0f} "
        f"({change_text(case.change(index))})"
        for index in case.worsened
    ]
    lines = ["; ".join(lines) or ": ".join(filter(None, (_LOSSES.get(new.status, new.status), new.reason[:300])))]
    if FLASH in case.worsened:
        moved = (f"{part} {size:+,.0f}" for part, size in case.flash_growth._asdict().items() if size)
        lines.append(f"bytes of flash: {', '.join(moved)}")
    if case.cause:
        lines.append(f"cause: {cause_text(case.cause, case.neighbours)}")
    return [*lines, *map(_layer_line, case.layers)]


def cause_text(cause: Cause, neighbours: Sequence[str]) -> str:
    return f"a changed {cause}" + f" in the same SRAM ({', '.join(neighbours)})" * bool(neighbours)


def change_text(change: float | None) -> str:
    if change is None or math.isnan(change):
        return ""
    if math.isinf(change):
        return "from 0"
    return f"{change:+.2%}" if 0 < abs(change) < 0.02 else f"{change:+.1%}" if change else "0%"


def _layer_line(change: LayerChange) -> str:
    before, after, layer = change.before, change.after, change.layer
    name = layer.name if len(layer.name) <= _LONGEST_TEXT else "..." + layer.name[-_LONGEST_TEXT:]
    who = f"layer {change.source} {layer.operator} ({name})" if change.source >= 0 else "commands of no layer"
    parts = [*filter(None, [change.edit])]
    if change.flash_bytes is not None:
        parts.append(f"about {change.flash_bytes:+,} bytes of flash")
    else:
        parts.append(f"{after.cycles - before.cycles:+,} cycles")
        if after.off_chip_bytes != before.off_chip_bytes:
            parts.append(f"{after.off_chip_bytes - before.off_chip_bytes:+,} bytes off chip")
    parts += [f"{decision} from {old or 'none'} to {young or 'none'}" for decision, old, young in change.decisions]
    return f"{who}: {', '.join(parts)}"


def _run_label(run: SavedRun) -> str:
    compilers = ", ".join(name if name == version else f"{name} ({version})" for name, version in run.compilers.items())
    return ", ".join(filter(None, (str(run.folder), run.commit and f"commit {run.commit[:10]}", compilers)))


def _summary_table(comparison: Comparison) -> Table:
    rows = [
        (
            measure.label,
            *map(change_text, (summary.mean_change, summary.best_change, summary.worst_change)),
            *(f"{summary.better:,}", f"{summary.worse:,}"),
            "off" if math.isinf(threshold) else f"{100 * threshold:g}%",
        )
        for measure, summary, threshold in zip(MEASURES, comparison.summaries, comparison.thresholds, strict=True)
    ]
    return Table(("", "geometric mean", "best", "worst", "points better", "points worse", "threshold"), rows)
