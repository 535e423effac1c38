"""Finds the other workloads that moved a point to another step of its staircase, by sharing its SRAM."""

from __future__ import annotations

from collections.abc import Collection

from dse.engine.record import Status
from dse.regressions.measures import MIN_SRAM, SRAM
from dse.regressions.saved_run import SavedPoint, SavedRun
from dse.spec.sweep import Strategy


def changed_neighbours(
    base: SavedRun, new: SavedRun, old: SavedPoint, young: SavedPoint, changed_workloads: Collection[str]
) -> tuple[str, ...]:
    """The design's other workloads that came, went, have other inputs, or need other SRAM."""
    if not (base.settings["together"] and new.settings["together"]):
        return ()
    before, after = base.neighbours_of(old), new.neighbours_of(young)
    if not (before or after):
        return ()
    # A neighbour may have moved only to make way for this workload, unless this one's programs are as they were.
    kept_programs = new.has_program(old) and base.has_program(young)

    def has_changed(name: str) -> bool:
        if name not in before or name not in after or name in changed_workloads:
            return True
        if _least_sram_bytes(before[name]) != _least_sram_bytes(after[name]):
            return True
        return kept_programs and after[name].is_ok and not base.has_program(after[name])

    return tuple(filter(has_changed, sorted(before.keys() | after.keys())))


def room_explains(base: SavedRun, new: SavedRun, old: SavedPoint, young: SavedPoint) -> bool:
    """Whether the old program has no room now, or the new one had none before, though the least need is no larger."""
    if young.status == Status.DOES_NOT_FIT:
        return young.figures[MIN_SRAM] <= old.figures[MIN_SRAM]
    if young.figures[MIN_SRAM] != old.figures[MIN_SRAM]:
        return False
    if new.has_program(old) and base.has_program(young):
        return True
    return old.figures[SRAM] > room_bytes(new, young) or young.figures[SRAM] > room_bytes(base, old)


def room_bytes(run: SavedRun, point: SavedPoint) -> float:
    """The most SRAM that the pick could have given to this workload."""
    is_smallest = run.value_at(point, "strategy") == Strategy.SIZE
    total_bytes = point.least_budget_bytes if is_smallest else point.budget_bytes - point.uncounted_bytes
    others = [other for other in run.neighbours_of(point).values() if other.is_ok and run.is_shared]
    taken_bytes = sum(other.figures[SRAM] - other.parts.shared_sram_bytes for other in others)
    return total_bytes - int(run.settings["sram_reserve"]) - taken_bytes


def _least_sram_bytes(point: SavedPoint) -> float | None:
    return point.figures[MIN_SRAM] if point.has_compiled else None
