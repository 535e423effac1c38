"""Tells apart a changed input, neighbour, program and estimator."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any

from compiler.support.quick_classes import dataclass
from dse.engine.record import Status
from dse.regressions.measures import CYCLES, MEASURES, MIN_SRAM, SRAM, TRAFFIC
from dse.regressions.neighbours import changed_neighbours, room_bytes, room_explains
from dse.regressions.saved_run import SavedPoint, SavedRun

_OF_THE_PROGRAM = [index for index in range(len(MEASURES)) if index not in (CYCLES, TRAFFIC)]


class Cause(StrEnum):
    INPUT = "input"
    NEIGHBOUR = "neighbour"
    PROGRAM = "program"
    ESTIMATOR = "estimator"
    BOTH = "program and estimator"


@dataclass(frozen=True, slots=True, kw_only=True)
class Differences:
    """What differs between two runs as wholes."""

    base: SavedRun
    new: SavedRun
    inputs: tuple[str, ...]  # in words
    changed_workloads: frozenset[str]  # in their model or their own settings
    changed_systems: frozenset[tuple[str, str]]  # pairs of hashes
    settings_changed: bool
    estimator_changed: bool
    same_code: bool  # the same compiler, but for its timing model, with the same options

    def changes_input(self, base: SavedPoint, new: SavedPoint) -> bool:
        system_changed = (base.system_hash, new.system_hash) in self.changed_systems
        return self.settings_changed or base.workload in self.changed_workloads or system_changed

    def neighbours_to_blame(self, base: SavedPoint, new: SavedPoint) -> tuple[str, ...]:
        """The other workloads whose change gave this point another program, or no room at all."""
        is_moved = new.status == Status.DOES_NOT_FIT or (new.is_ok and new.program_hash != base.program_hash)
        if not (base.is_ok and is_moved) or self.changes_input(base, new):
            return ()
        same_staircase = self.same_code and not self.estimator_changed
        names = changed_neighbours(self.base, self.new, base, new, self.changed_workloads)
        is_explained = same_staircase and base.figures[MIN_SRAM] == new.figures[MIN_SRAM]
        return names if names and (is_explained or room_explains(self.base, self.new, base, new)) else ()

    def cause_of(self, base: SavedPoint, new: SavedPoint) -> Cause:
        """Why the figures of two matching points differ."""
        if self.changes_input(base, new) or self._is_crowded_out(base, new):
            return Cause.INPUT
        if _same_program(base, new):
            return Cause.ESTIMATOR
        if self.neighbours_to_blame(base, new):
            return Cause.NEIGHBOUR
        if base.estimator != new.estimator or base.estimator != "replay":
            return Cause.BOTH
        if not self.estimator_changed:
            return Cause.PROGRAM
        # The scheduler's costs come from the timing model, so a new model alone moves its choices.
        return Cause.ESTIMATOR if self.same_code else Cause.BOTH

    def _is_crowded_out(self, base: SavedPoint, new: SavedPoint) -> bool:
        """Whether a stated budget now has to hold bytes that the base run left out, at this point's expense."""
        if not (self.new.is_recounted and base.is_ok) or self.base.is_recounted or self.new.is_automatic:
            return False
        if new.status == Status.DOES_NOT_FIT:
            alone_bytes = new.figures[MIN_SRAM] + self.new.settings["sram_reserve"]
            least_bytes = new.least_budget_bytes if self.new.is_shared else alone_bytes
            return math.isnan(least_bytes) or least_bytes <= new.budget_bytes
        return new.is_ok and 0 < base.figures[SRAM] - room_bytes(self.new, new) <= new.uncounted_bytes


def differences_between(base: SavedRun, new: SavedRun, pairs: Sequence[tuple[SavedPoint, SavedPoint]]) -> Differences:
    workloads = list(_changed_workloads(base, new))
    changed_workloads = frozenset(name for name, _ in workloads)
    # By their values, since a hash also changes with the format of a run.
    names = {(old.system_hash, young.system_hash): base.value_at(old, "system") for old, young in pairs}
    systems = {
        (old, young): f"the system {name}: {', '.join(changes)}"
        for (old, young), name in sorted(names.items())
        if (changes := list(_changed_values(base.systems.get(old, {}), new.systems.get(young, {}))))
    }
    retimed = any(
        old.figures[CYCLES] != young.figures[CYCLES]
        and old.estimator == young.estimator == "replay"
        and _same_program(old, young)
        and old.workload not in changed_workloads
        and (old.system_hash, young.system_hash) not in systems
        for old, young in pairs
    )
    settings = list(_changed_settings(base, new))
    sides = (("base", base, new), ("new", new, base))
    lone_axes = [
        f"only the {side} run has the axis {axis}, at {', '.join(sorted(run.values_of(axis)))}"
        for side, run, other in sides
        for axis in run.axes
        if axis not in other.axes
    ]
    lone_workloads = [
        f"the workload {name} was {'removed' if run is base else 'added'}"
        for _, run, other in sides
        for name in run.model_hashes
        if name not in other.model_hashes
    ]
    inputs = [*(text for _, text in workloads), *lone_workloads, *systems.values(), *settings, *lone_axes]
    return Differences(
        base=base,
        new=new,
        inputs=tuple(dict.fromkeys(inputs)),
        changed_workloads=changed_workloads,
        changed_systems=frozenset(systems),
        settings_changed=bool(settings),
        estimator_changed=retimed or base.timing_hash != new.timing_hash,
        same_code=(base.codegen_hash, base.compilers) == (new.codegen_hash, new.compilers) and not lone_axes,
    )


def _changed_workloads(base: SavedRun, new: SavedRun) -> Iterator[tuple[str, str]]:
    """Each name, with its change in words."""
    for name in sorted(base.model_hashes.keys() & new.model_hashes.keys()):
        if base.model_hashes[name] != new.model_hashes[name]:
            yield name, f"the model file of {name}: {base.model_hashes[name][:12]} to {new.model_hashes[name][:12]}"
        if (before := base.kept_inputs.get(name)) != (after := new.kept_inputs.get(name)):
            yield name, f"preserve_inputs of {name} from {before} to {after}"


def _changed_settings(base: SavedRun, new: SavedRun) -> Iterator[str]:
    """The settings that differ, without those that cannot show in the figures."""
    settings = dict(base.settings)
    if base.is_recounted != new.is_recounted:
        settings.pop("runtime", None)
    if not (base.is_shared or new.is_shared):
        del settings["together"]
    return _changed_values(settings, new.settings)


def _same_program(base: SavedPoint, new: SavedPoint) -> bool:
    same_size = all(base.figures[index] == new.figures[index] for index in _OF_THE_PROGRAM)
    return base.is_ok and new.is_ok and base.program_hash == new.program_hash and same_size


def _changed_values(before: Mapping[str, Any], after: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in filter(after.__contains__, before):
        if isinstance(before[key], dict) and isinstance(after[key], dict):
            yield from _changed_values(before[key], after[key], f"{prefix}{key}.")
        elif before[key] != after[key]:
            yield f"{prefix}{key} from {before[key]} to {after[key]}"
