"""A history in words, as JSON, and as a page."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from compiler.arithmetic import FloatArray
from dse.analysis.regressions.history import Event, History, Kind
from dse.analysis.regressions.measures import CPU_OPS, MEASURES
from dse.analysis.regressions.saved_run import SavedRun
from dse.report.html.page import write_page
from dse.report.json_output import finite
from dse.report.regressions.comparison import change_text
from dse.report.regressions.for_machines import run_json
from dse.report.sections import Bullets, Section, Table
from dse.report.wording import counted

_TRENDS = MEASURES[:CPU_OPS]  # a count that is mostly zero has no ratio


def history_sections(history: History) -> list[Section]:
    mean = _mean_trend(history)
    rows = [
        (
            _name(run, history),
            run.commit[:10],
            run.created[:10],
            *(change_text(ratio - 1) for ratio in ratios[:CPU_OPS]),
        )
        for run, ratios in zip(history.runs, mean.tolist(), strict=True)
    ]
    findings = [_event_line(event, history) for event in history.events]
    inputs = [
        f"{_label(run, history)}: {text}"
        for run, texts in zip(history.runs, history.inputs, strict=True)
        for text in texts
    ]
    headers = ("run", "commit", "date", *(measure.label for measure in _TRENDS))
    return [
        Section("Change since the first run, as a geometric mean", [Table(headers, rows, (0, 1, 2))]),
        Section("Inputs that changed", [Bullets(inputs)] if inputs else []),
        Section("Findings", [Bullets(findings) if findings else "No step and no drift."]),
    ]


def history_json(history: History) -> dict[str, Any]:
    return {
        "runs": [
            run_json(run) | {"changed_inputs": inputs} for run, inputs in zip(history.runs, history.inputs, strict=True)
        ],
        "trends": {
            workload: {
                measure.name: list(map(finite, trend[:, index].tolist())) for index, measure in enumerate(_TRENDS)
            }
            for workload, trend in history.trends.items()
        },
        "events": [
            event._asdict()
            | {
                "measure": None if event.measure is None else MEASURES[event.measure].name,
                "change": finite(event.change),
            }
            | {"folder": str(history.runs[event.run].folder), "commit": history.runs[event.run].commit or None}
            for event in history.events
        ],
    }


def write_history_page(history: History, path: Path) -> None:
    workloads = [
        {
            "name": name,
            "ratios": [list(map(finite, ratios)) for ratios in trend.T.tolist()],
            "breaks": [event.run for event in history.events if event.kind is Kind.INPUT and event.workload == name],
        }
        for name, trend in history.trends.items()
    ]
    data = {
        "names": [_name(run, history) for run in history.runs],
        "labels": [_label(run, history) for run in history.runs],
        "workloads": workloads,
    }
    title, labels = f"History of {counted(len(history.runs), 'run')}", [measure.label for measure in _TRENDS]
    write_page(path, "history.html", data, title=title, labels=labels, sections=history_sections(history))


def _mean_trend(history: History) -> FloatArray:
    """Chained from run to run, so that a workload which comes or goes moves nothing."""
    steps = np.diff(np.log(np.array(list(history.trends.values()))), axis=1, prepend=0)
    mean = np.nansum(steps, axis=0) / np.maximum((~np.isnan(steps)).sum(axis=0), 1)
    return np.asarray(np.exp(np.cumsum(mean, axis=0)).round(9), dtype=np.float64)


def _name(run: SavedRun, history: History) -> str:
    is_unique = sum(other.folder.name == run.folder.name for other in history.runs) == 1
    return run.folder.name if is_unique and run.folder.name else str(run.folder)


def _label(run: SavedRun, history: History) -> str:
    return _name(run, history) + f" ({run.commit[:10]})" * bool(run.commit)


def _event_line(event: Event, history: History) -> str:
    points = counted(event.points, "point")
    start = f"{_label(history.runs[event.run], history)}: {event.workload}"
    if event.kind is Kind.INPUT:
        return f"{start}: its inputs changed at {points}, and nothing is compared across that"
    if event.measure is None:
        return f"{start}: {points} stopped fitting or working"
    amount = f"{change_text(event.change)} at {'the most changed of ' * (event.points > 1)}{points}"
    if event.kind is Kind.STEP:
        return f"{start}: step in {MEASURES[event.measure].label}, {amount}, from a changed {event.cause}"
    since = _label(history.runs[event.since], history)
    return f"{start}: drift in {MEASURES[event.measure].label}, {amount} since {since}, in changes below the threshold"
