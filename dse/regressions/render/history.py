"""A history in words, as JSON, and as a page."""

from __future__ import annotations

import os
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from dse.regressions.history import Event, History, Kind
from dse.regressions.matching import MISSING
from dse.regressions.measures import CPU_OPS, MEASURES
from dse.regressions.render.comparison import RECOUNTED, cause_text, change_text
from dse.regressions.render.for_machines import run_json
from dse.regressions.saved_run import WRONG, SavedRun
from dse.report.html.page import write_page
from dse.report.json_output import finite
from dse.report.sections import Bullets, Section, Table
from dse.report.wording import counted

_TRENDS = MEASURES[:CPU_OPS]  # a count that is mostly zero has no ratio


def history_sections(history: History) -> list[Section]:
    findings = [_event_line(event, history) for event in history.events]
    inputs = [
        f"{_label(run, history)}: {text}"
        for run, texts in zip(history.runs, history.inputs, strict=True)
        for text in texts
    ]
    return [
        *(_trend_section(history, compiler) for compiler in history.means),
        Section("Notes", [RECOUNTED] if any(run.is_recounted for run in history.runs) else []),
        Section("Inputs that changed", [Bullets(inputs)] if inputs else []),
        Section("Findings", [Bullets(findings) if findings else "No step and no drift."]),
    ]


def findings_first(history: History) -> list[Section]:
    """For Markdown. Its last line tells a later call that it may replace the file."""
    *others, findings = history_sections(history)
    source = f"From ethosu-dse history, over {counted(len(history.runs), 'run')}."
    folders = [f"{_name(run, history)}: {run.folder}" for run in history.runs]
    return [findings, *others, Section("Runs", [Bullets(folders), source])]


def _trend_section(history: History, compiler: str) -> Section:
    """A run in which nothing could be compared has empty cells."""
    rows = [
        (_name(run, history), run.commit[:10], run.created[:10], *(change_text(ratio - 1) for ratio in ratios))
        for run, ratios in zip(history.runs, history.means[compiler][:, :CPU_OPS].tolist(), strict=True)
    ]
    headers = ("run", "commit", "date", *(measure.label for measure in _TRENDS))
    title = f"Change{f' with {compiler}' * bool(compiler)} since the first run, as a geometric mean"
    return Section(title, [Table(headers, rows, (0, 1, 2))])


def history_json(history: History) -> dict[str, Any]:
    return {
        "runs": [
            run_json(run) | {"changed_inputs": inputs} for run, inputs in zip(history.runs, history.inputs, strict=True)
        ],
        "trends": {
            str(series): {
                measure.name: list(map(finite, trend[:, index].tolist())) for index, measure in enumerate(_TRENDS)
            }
            for series, trend in history.trends.items()
        },
        "events": [_event_json(event, history.runs[event.run]) for event in history.events],
    }


def _event_json(event: Event, run: SavedRun) -> dict[str, Any]:
    return {key: value for key, value in event._asdict().items() if key != "series"} | {
        "workload": event.series.workload or None,
        "compiler": event.series.compiler or None,
        "measure": None if event.measure is None else MEASURES[event.measure].name,
        "change": finite(event.change),
        "folder": str(run.folder),
        "commit": run.commit or None,
    }


def write_history_page(history: History, path: Path) -> None:
    workloads = [
        {
            "name": str(series),
            "ratios": [list(map(finite, ratios)) for ratios in trend.T.tolist()],
            "breaks": [event.run for event in history.events if event.kind is Kind.INPUT and event.series == series],
        }
        for series, trend in history.trends.items()
    ]
    data = {
        "names": [_name(run, history) for run in history.runs],
        "labels": [_label(run, history) for run in history.runs],
        "workloads": workloads,
    }
    title, labels = f"History of {counted(len(history.runs), 'run')}", [measure.label for measure in _TRENDS]
    sections, tables = history_sections(history), len(history.means)
    write_page(
        path,
        Path(__file__).with_name("history.html"),
        data,
        title=title,
        labels=labels,
        above=sections[tables:],
        below=sections[:tables],
    )


def _name(run: SavedRun, history: History) -> str:
    return _names(tuple(history.runs))[run]


@lru_cache(maxsize=1)
def _names(runs: tuple[SavedRun, ...]) -> dict[SavedRun, str]:
    """Each folder's own name, or else the parts of its path that tell the runs apart."""
    paths = [Path(os.path.abspath(run.folder)).parts for run in runs]  # noqa: PTH100 (a link keeps its own name)
    names = [path[-1] for path in paths]
    if len(set(names)) < len(set(paths)):
        start, end = (_shared_count([path[::step] for path in paths]) for step in (1, -1))
        names = ["/".join(path[start : len(path) - end]) or path[-1] for path in paths]
    places = enumerate(zip(runs, names, strict=True), 1)
    return {run: name if names.count(name) == 1 else f"{name} #{place}" for place, (run, name) in places}


def _shared_count(paths: list[tuple[str, ...]]) -> int:
    """Of the parts that all begin with."""
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))


def _label(run: SavedRun, history: History) -> str:
    return _name(run, history) + f" ({run.commit[:10]})" * bool(run.commit)


def _event_line(event: Event, history: History) -> str:
    points = counted(event.points, "point")
    run = history.runs[event.run]
    if event.kind is Kind.UNRELATED:
        return f"{_label(run, history)}: shares no working point with the runs before it, so nothing is compared"
    start = f"{_label(run, history)}: {event.series}"
    if event.status == MISSING:
        is_gone = event.series.workload not in run.model_hashes
        return f"{start}: {'the workload is missing, with its' if is_gone else 'the run lacks'} {points}"
    cause = f", from {cause_text(event.cause, event.neighbours)}" if event.cause else ""
    if event.kind is Kind.INPUT:
        return f"{start}: its inputs changed at {points}, and nothing is compared across that"
    if event.measure is None:
        loss = "gave a wrong answer" if event.status == WRONG else "stopped fitting or working"
        return f"{start}: {points} {loss}{cause}"
    amount = f"{change_text(event.change)} at {'the most changed of ' * (event.points > 1)}{points}"
    if event.kind is Kind.STEP:
        return f"{start}: step in {MEASURES[event.measure].label}, {amount}{cause}"
    since = _label(history.runs[event.since], history)
    return f"{start}: drift in {MEASURES[event.measure].label}, {amount} since {since}, in changes below the threshold"
