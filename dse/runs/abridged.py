"""A sample of a run, small enough that its report is written within a moment of Ctrl-C."""

from __future__ import annotations

import random

from compiler.support.quick_classes import replace
from dse.runs.run import Run

MOST_POINTS = 4000
MOST_LAYER_ROWS = 8000


def abridged(run: Run) -> Run:
    """The run itself, if it is small. The time that this takes does not grow with the run."""
    count = min(len(run.designs), max(MOST_POINTS // len(run.spec.workloads), 1))
    kept: list[int] = []
    programs: set[str] = set()
    layer_rows = 0
    for index in random.Random(0).sample(range(len(run.designs)), count):
        if layer_rows > MOST_LAYER_ROWS:
            break
        kept.append(index)
        for point in run.designs[index].points:
            if point.program and point.program.id not in programs:
                programs.add(point.program.id)
                layer_rows += len(point.operators)
    if len(kept) == len(run.designs):
        return run
    return replace(run, designs=[run.designs[index] for index in sorted(kept)], sample_of=run)
