"""A time line as text and as JSON."""

from __future__ import annotations

import math
from collections.abc import Iterator

from compiler.support.units import format_size
from dse.report.json_output import Document
from dse.report.sections import Block, Section, Table, filled_table
from dse.sizing.render.phrases import exact_size
from dse.sizing.timeline import Timeline
from dse.spec.metrics import MILLISECONDS

_COLUMNS = 56
_RUNS, _WAITS, _IDLE = "#-."


def timeline_section(timeline: Timeline) -> Section:
    show = MILLISECONDS.show
    key = (
        f"From {show(timeline.start_ms)} on, {_RUNS} is a turn on the NPU and {_WAITS} a wait."
        " A digit is the SRAM in use, in tenths."
    )
    return Section(timeline_title(timeline), [response_sentence(timeline), key, _chart(timeline), *totals(timeline)])


def timeline_title(timeline: Timeline) -> str:
    return f"The worst case of {timeline.verdict.name}, on a time line"


def response_sentence(timeline: Timeline) -> str:
    show, verdict = MILLISECONDS.show, timeline.verdict
    limit = f", against {show(verdict.deadline_ms)}" if verdict.deadline_ms else ""
    sentence = f"{verdict.name} is asked for at 0 ms and ends at {show(timeline.response_ms)}{limit}."
    if show(timeline.response_ms) != show(verdict.response_ms):
        sentence += f" No order of requests takes more than {show(verdict.response_ms)}, and the verdict uses that."
    return sentence


def totals(timeline: Timeline) -> Iterator[Block]:
    show, rows = MILLISECONDS.show, []
    for task, name in enumerate(timeline.names):
        if turns := [turn for turn in timeline.turns if turn.slot.task == task]:
            waits = timeline.waiting_ms(task)
            row = (
                name,
                str(len(turns)),
                show(sum(turn.slot.end_ms - turn.slot.start_ms for turn in turns)),
                format_size(max(map(timeline.bytes_in_use, turns))),
                ", ".join(f"{timeline.names[other]} {show(time_ms)}" for other, time_ms in waits.items()),
            )
            rows.append(row)
    yield filled_table(("workload", "turns", "time", "SRAM in use", "waits for"), rows, (0, 4))
    peak = max(timeline.turns, key=timeline.bytes_in_use)
    held = f", {peak.held_bytes:,} held at cuts" * bool(peak.held_bytes)
    yield (
        f"The most SRAM in use here is {exact_size(timeline.bytes_in_use(peak))}: {peak.own_bytes:,} for"
        f" {timeline.names[peak.slot.task]}{held}, and {timeline.fixed_bytes:,} that are always taken."
    )


def _chart(timeline: Timeline) -> Table:
    """A column shows whatever touches its stretch of time, so that a short turn is not lost."""
    column_ms = (timeline.response_ms - timeline.start_ms) / _COLUMNS

    def columns(start_ms: float, end_ms: float) -> range:
        first = min(int(round((start_ms - timeline.start_ms) / column_ms, 6)), _COLUMNS - 1)
        return range(first, max(math.ceil(round((end_ms - timeline.start_ms) / column_ms, 6)), first + 1))

    lanes, used = [[_IDLE] * _COLUMNS for _ in timeline.names], [0] * _COLUMNS
    for wait in timeline.waits:
        for column in columns(wait.start_ms, wait.end_ms):
            lanes[wait.task][column] = _WAITS
    for turn in timeline.turns:
        for column in columns(turn.slot.start_ms, turn.slot.end_ms):
            lanes[turn.slot.task][column], used[column] = _RUNS, max(used[column], timeline.bytes_in_use(turn))
    tenths = "".join(str(min(10 * size_bytes // max(timeline.sram_bytes, 1), 9)) for size_bytes in used)
    rows = [(name, "".join(lane)) for name, lane in zip(timeline.names, lanes, strict=True) if _RUNS in lane]
    return Table(("", "time"), [*rows, ("SRAM", tenths)], (0, 1))


def timeline_document(timeline: Timeline) -> Document:
    names = timeline.names
    return {
        "of": timeline.verdict.name,
        "response_ms": timeline.response_ms,
        "bound_ms": timeline.verdict.response_ms,
        "turns": [
            {
                "workload": names[turn.slot.task],
                **{key: getattr(turn.slot, key) for key in ("piece", "asked_ms", "start_ms", "end_ms")},
                "held_bytes": turn.held_bytes,
                "sram_bytes": timeline.bytes_in_use(turn),
            }
            for turn in timeline.turns
        ],
        "waits": [
            {"workload": name, "behind": names[other], "waiting_ms": time_ms}
            for task, name in enumerate(names)
            for other, time_ms in timeline.waiting_ms(task).items()
        ],
    }
