"""Compares like with like where one run counts bytes that another left out.

Format 1 counted only a program's own bytes: no runtime in SRAM, and only constants and commands in flash. Beside such
a run, the others are counted in the same way.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from compiler.support.quick_classes import replace
from dse.regressions.measures import FLASH, MIN_SRAM, SRAM
from dse.regressions.saved_run import SavedPoint, SavedRun


def counted_alike(runs: Sequence[SavedRun]) -> list[SavedRun]:
    if all(run.format_version > 1 for run in runs):
        return list(runs)
    return [run if run.format_version == 1 else _recounted(run) for run in runs]


def _recounted(run: SavedRun) -> SavedRun:
    # A point that does not fit has no program, so it borrows from one that does. NaN if there is none.
    known = {(point.workload, point.system_hash): _extra_sram_bytes(point) for point in run.points if point.is_ok}
    extras = [
        _extra_sram_bytes(point) if point.is_ok else known.get((point.workload, point.system_hash), math.nan)
        for point in run.points
    ]
    of_design: dict[str, float] = defaultdict(float)
    for point, extra_bytes in zip(run.points, extras, strict=True):
        of_design[point.design] += extra_bytes if point.has_compiled else 0
    points = [
        _recounted_point(
            point, extra_bytes, of_design[point.design] if run.is_shared else extra_bytes, run.is_automatic
        )
        for point, extra_bytes in zip(run.points, extras, strict=True)
    ]
    return replace(run, points=points, is_recounted=True)


def _extra_sram_bytes(point: SavedPoint) -> float:
    return point.figures[SRAM] - point.parts.bare_sram_bytes


def _recounted_point(point: SavedPoint, own_bytes: float, design_bytes: float, is_automatic: bool) -> SavedPoint:
    """An automatic budget is a step, so it shrinks by what is left out. A stated one still has to hold that."""
    figures = list(point.figures)
    figures[MIN_SRAM] -= own_bytes
    figures[SRAM], figures[FLASH] = point.parts.bare_sram_bytes, point.parts.bare_flash_bytes
    point = point._replace(figures=tuple(figures), least_budget_bytes=point.least_budget_bytes - design_bytes)
    if math.isnan(design_bytes):
        return point
    if is_automatic:
        return point._replace(budget_bytes=point.budget_bytes - round(design_bytes))
    return point._replace(uncounted_bytes=round(design_bytes))
