"""A time line, laid out for the SVG of timeline.html."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from compiler.support.units import format_size
from dse.sizing.render.timeline import response_sentence, timeline_title, totals
from dse.sizing.timeline import Timeline
from dse.spec.metrics import MILLISECONDS

_LEFT, _WIDTH, _TOP, _LANE, _SRAM_HEIGHT = 130, 900, 22, 26, 110  # pixels
_LONGEST_LABEL = 16
_MOST_TICKS = 10


class Bar(NamedTuple):
    style: str
    x: float
    y: float
    width: float
    height: float
    hint: str


def timeline_drawing(timeline: Timeline) -> dict[str, Any]:
    """The deadline is in the picture unless it lies far to the right."""
    show, names, deadline_ms = MILLISECONDS.show, timeline.names, timeline.verdict.deadline_ms or math.inf
    has_deadline = deadline_ms < 2.5 * timeline.response_ms
    start_ms, end_ms = timeline.start_ms, max(timeline.response_ms, deadline_ms if has_deadline else 0)
    tasks = sorted({turn.slot.task for turn in timeline.turns})
    lanes = {task: _TOP + row * _LANE for row, task in enumerate(tasks)}
    floor = _TOP + (len(tasks) + 0.5) * _LANE + _SRAM_HEIGHT

    def x_of(time_ms: float) -> float:
        return round(_LEFT + _WIDTH * (time_ms - start_ms) / (end_ms - start_ms), 2)

    def bar(style: str, from_ms: float, to_ms: float, y: float, height: float, hint: str) -> Bar:
        width, span = max(x_of(to_ms) - x_of(from_ms), 0.5), f"{show(from_ms)} to {show(to_ms)}"
        return Bar(style, x_of(from_ms), round(y, 2), round(width, 2), round(height, 2), f"{hint}, {span}")

    bars = [
        bar("waits", from_ms, to_ms, lanes[task] + 8, 6, f"{names[task]} waits for {names[behind]}")
        for task, behind, from_ms, to_ms in timeline.waits
    ]
    for turn in timeline.turns:
        task, piece, _, from_ms, to_ms = turn.slot
        bars.append(bar("runs", from_ms, to_ms, lanes[task] + 2, 18, f"{names[task]}, piece {piece + 1}"))
        y = floor
        for style, size_bytes, what in (
            ("fixed", timeline.fixed_bytes, "always taken"),
            ("held", turn.held_bytes, "held at cuts"),
            ("own", turn.own_bytes, f"for {names[task]}"),
        ):
            height = _SRAM_HEIGHT * size_bytes / max(timeline.sram_bytes, 1)
            y -= height
            bars += [bar(style, from_ms, to_ms, y, height, f"{format_size(size_bytes)} {what}")] * bool(size_bytes)

    step_ms = _tick_ms(end_ms - start_ms)
    ticks = range(math.ceil(start_ms / step_ms), math.floor(round(end_ms / step_ms, 6)) + 1)
    labels = [(_shortened(names[task]), y + 16) for task, y in lanes.items()]
    top = floor - _SRAM_HEIGHT
    return {
        "title": timeline_title(timeline),
        "sentence": response_sentence(timeline),
        "blocks": list(totals(timeline)),
        "bars": bars,
        "labels": [*labels, (format_size(timeline.sram_bytes), top + 4), ("SRAM in use", floor - _SRAM_HEIGHT / 2 + 4)],
        "ticks": [(f"{number * step_ms:g} ms", x_of(number * step_ms)) for number in ticks],
        "deadline": x_of(deadline_ms) if has_deadline else None,
        "frame": {"left": _LEFT, "right": _LEFT + _WIDTH, "top": _TOP, "sram": top, "floor": floor},
    }


def _tick_ms(span_ms: float) -> float:
    unit_ms = 10.0 ** math.floor(math.log10(span_ms / _MOST_TICKS))
    return next(unit_ms * factor for factor in (1, 2, 5, 10, 20) if span_ms <= _MOST_TICKS * unit_ms * factor)


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
