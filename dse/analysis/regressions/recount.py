"""Compares like with like where one run counts bytes that another left out.

Format 1 counted only a program's own bytes: no runtime in SRAM, and only constants and commands in flash. Beside such
a run, the others are counted in the same way.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from dse.analysis.regressions.measures import FLASH, MIN_SRAM, SRAM
from dse.analysis.regressions.saved_run import SavedPoint, SavedRun


def counted_alike(runs: Sequence[SavedRun]) -> list[SavedRun]:
    are_bare = list(map(_counts_bare_programs, runs))
    if not any(are_bare):
        return list(runs)
    return [run if is_bare else _recounted(run) for run, is_bare in zip(runs, are_bare, strict=True)]


def _counts_bare_programs(run: SavedRun) -> bool:
    """Told from the figures, since `report` writes a format 1 run out again in today's format with its own figures."""
    working = [point for point in run.points if point.is_ok]
    is_bare = all(point.figures[FLASH] <= point.parts.bare_flash_bytes for point in working)
    return bool(working) and is_bare and run.settings["runtime"] == "none"


def _recounted(run: SavedRun) -> SavedRun:
    left_out: Counter[str] = Counter()
    for point in run.points:
        if point.is_ok:
            left_out[point.design] += _extra_sram_bytes(point)
    points = [
        _recounted_point(point, left_out[point.design] if run.is_shared else _extra_sram_bytes(point), run.is_automatic)
        if point.is_ok
        else point
        for point in run.points
    ]
    return replace(run, points=points, is_recounted=True)


def _extra_sram_bytes(point: SavedPoint) -> int:
    return round(point.figures[SRAM] - point.parts.bare_sram_bytes)


def _recounted_point(point: SavedPoint, left_out_bytes: int, is_automatic: bool) -> SavedPoint:
    """An automatic budget is a step, so it shrinks with what is left out. A stated one still has to hold that."""
    figures = list(point.figures)
    figures[MIN_SRAM] -= _extra_sram_bytes(point)
    figures[SRAM], figures[FLASH] = point.parts.bare_sram_bytes, point.parts.bare_flash_bytes
    return point._replace(
        figures=tuple(figures),
        budget_bytes=point.budget_bytes - left_out_bytes * is_automatic,
        least_budget_bytes=point.least_budget_bytes - left_out_bytes,
        uncounted_bytes=0 if is_automatic else left_out_bytes,
    )
