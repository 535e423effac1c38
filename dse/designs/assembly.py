"""Turns a hardware variant's staircases into its designs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from compiler.support.quick_classes import replace
from dse.designs.design import Design, Point, design_id, variant_label
from dse.designs.figures import cpu_work, program_of, workload_metrics
from dse.designs.physical import energy_uj, physical_metrics
from dse.designs.picking.needs import demands_of, needs_of, rate_weight
from dse.designs.picking.picker import Picker
from dse.designs.picking.picks import Need, Pick, shortfall
from dse.engine.engine import Result
from dse.engine.record import Status
from dse.spec.sweep import Spec, Strategy, Workload
from dse.spec.variants import Variant, resources_of


class Group(NamedTuple):
    """Workloads that share the chip, and so are picked for together."""

    workloads: tuple[int, ...]  # indices in the spec
    picker: Picker

    @property
    def staircase(self) -> list[Pick]:
        """With the reserve, and without regard to the requirements."""
        return self.picker.staircase


class Assembly:
    """Picks among the steps of each workload's results. Our compiler gives one result, and Vela one for each request.

    A workload that did not compile spoils the design, but the others keep their points.
    """

    def __init__(self, spec: Spec, variant: Variant, results: Sequence[Sequence[Result]]) -> None:
        self._spec = spec
        self._variant = variant
        self._label = variant_label(variant)
        self._resources = resources_of(variant)
        self._unfitted = [self._point(*pair) for pair in zip(spec.workloads, results, strict=True)]
        self._steps: dict[int, list[tuple[Result, int]]] = {}  # by the index of each workload that compiled
        self._needs: dict[int, list[Need]] = {}
        self._frugal_needs: dict[int, list[Need]] = {}  # of the last steps, which only Energy picks
        for workload, point in enumerate(self._unfitted):
            if point.status is Status.DOES_NOT_FIT:
                assert variant.platform is not None and point.cpu is not None
                needs = [
                    (result, needs_of(stairs, spec, workload, variant.platform, point.cpu))
                    for result in results[workload]
                    if (stairs := result.outline.staircase)
                ]
                self._steps[workload] = [(result, index) for result, steps in needs for index in range(len(steps))]
                plain = [steps for result, steps in needs if not result.compiler_job.job.options.frugal]
                self._needs[workload] = [need for steps in plain for need in steps]
                self._frugal_needs[workload] = [need for _, steps in needs[len(plain) :] for need in steps]
                least_bytes = min(steps[0].sram_bytes for steps in plain)
                self._unfitted[workload] = replace(point, alone_min_sram_bytes=least_bytes)
        self._failed = [point for point in self._unfitted if point.status is not Status.DOES_NOT_FIT]
        self._energy_pickers: dict[tuple[tuple[int, ...], int], Picker] = {}
        self._fitted: dict[tuple[int, int], Point] = {}
        self._outcomes: dict[tuple[Pick | None, ...], tuple[tuple[Point, ...], Mapping[str, float]]] = {}

    @cached_property
    def groups(self) -> list[Group]:
        """The groups of the workloads that compiled."""
        members = [tuple(self._needs)] if self._spec.together else [(workload,) for workload in self._needs]
        return [
            Group(workloads, self._picker([self._needs[at] for at in workloads])) for workloads in members if workloads
        ]

    @cached_property
    def auto_budgets_bytes(self) -> list[int]:
        """The budgets that `sram: auto` stands for: each SRAM size at which some group's pick changes."""
        budgets: set[int] = set()
        for group in self.groups:
            held = {size for size in group.picker.budgets_bytes() if self._variant.usable_sram_bytes(size) == size}
            budgets |= held or {group.staircase[0].sram_bytes}  # if the chip holds none, that tells what is needed
        return sorted(budgets)

    def design(self, budget_bytes: int | None, strategy: Strategy) -> Design:
        usable_bytes = None if budget_bytes is None else self._variant.usable_sram_bytes(budget_bytes)
        picks = tuple(
            None if budget_bytes is None else self._pick(each, budget_bytes, strategy) for each in self.groups
        )
        least_bytes = max((group.staircase[0].sram_bytes for group in self.groups), default=None)
        points, metrics = self._outcome((None,) * len(picks) if self._variant.why_too_small else picks)
        status, reason = Status.OK, ""
        if self._failed:
            worst = min(self._failed, key=lambda point: point.status is not Status.ERROR)
            status, reason = worst.status, self._variant.why_invalid or f"{worst.workload.name}: {worst.reason}"
        elif self._variant.why_too_small:
            status, reason = Status.DOES_NOT_FIT, self._variant.why_too_small
        elif None in picks:
            assert least_bytes is not None and usable_bytes is not None
            status = Status.DOES_NOT_FIT
            reason = shortfall(least_bytes, usable_bytes)
        if budget_bytes is not None:
            metrics = {**metrics, **physical_metrics(self._spec, self._variant, budget_bytes, points)}
        return Design(
            id=design_id(self._label, budget_bytes, strategy),
            variant=self._variant,
            sram_budget_bytes=budget_bytes,
            strategy=strategy,
            status=status,
            reason=reason,
            min_sram_bytes=least_bytes,
            points=points,
            metrics=metrics,
        )

    def least_need(self, workload: int) -> Need:
        """Of a workload that compiled."""
        return self._needs[workload][0]

    def _pick(self, group: Group, budget_bytes: int, strategy: Strategy) -> Pick | None:
        usable_bytes = self._variant.usable_sram_bytes(budget_bytes)
        if strategy is not Strategy.ENERGY or usable_bytes < group.staircase[0].sram_bytes:
            return group.picker.pick(usable_bytes, strategy)
        # An access to a larger SRAM takes more energy. A joint search is slow, so sizes within an octave share one.
        size_bytes = budget_bytes if len(group.workloads) == 1 else 1 << round(math.log2(max(budget_bytes, 1)))
        if (key := (group.workloads, size_bytes)) not in self._energy_pickers:
            self._energy_pickers[key] = self._picker([self._energy_needs(at, size_bytes) for at in group.workloads])
        return self._energy_pickers[key].pick(usable_bytes, Strategy.PERFORMANCE)

    def _energy_needs(self, workload: int, sram_bytes: int) -> list[Need]:
        """Of all its steps, with picojoules for the cost."""
        needs, weight = [*self._needs[workload], *self._frugal_needs[workload]], rate_weight(self._spec, workload)
        points = (self._fitted_point(workload, step) for step in range(len(needs)))
        energies_uj = (energy_uj(self._spec.technology, self._variant, point, sram_bytes) for point in points)
        return [need._replace(cost=round(1e6 * uj * weight)) for need, uj in zip(needs, energies_uj, strict=True)]

    def _picker(self, needs: Sequence[Sequence[Need]]) -> Picker:
        """The reserve counts as the first workload's own. With a workload missing, no requirement can be judged."""
        first, *others = needs
        first = [need._replace(own_bytes=need.own_bytes + self._spec.sram_reserve_bytes) for need in first]
        return Picker([first, *others], () if self._failed else demands_of(self._spec), self._spec.headroom)

    def _point(self, workload: Workload, results: Sequence[Result]) -> Point:
        if self._variant.platform is None:
            return Point(workload=workload, status=Status.INVALID, reason=self._variant.why_invalid)
        for outline in (result.outline for result in results):
            if outline.staircase is None:
                return Point(workload=workload, status=outline.status, reason=outline.reason)
        staircases = [result.outline.staircase for result in results if result.outline.staircase]
        return Point(
            workload=workload,
            status=Status.DOES_NOT_FIT,
            is_alone=not self._spec.together,
            operators=staircases[0].operators,
            cpu=cpu_work(staircases[0].operators, self._spec.cpu, self._variant.accelerator, self._variant.platform),
        )

    def _outcome(self, picks: tuple[Pick | None, ...]) -> tuple[tuple[Point, ...], Mapping[str, float]]:
        if picks not in self._outcomes:
            points, metrics = list(self._unfitted), dict(self._resources)
            for group, pick in zip(self.groups, picks, strict=True):
                for workload, step in zip(group.workloads, pick.steps, strict=True) if pick else ():
                    points[workload] = self._fitted_point(workload, step)
            if not self._failed and None not in picks:
                assert self._variant.platform is not None
                metrics |= workload_metrics(points, self._spec, self._variant.platform)
                metrics["sram_used"] = max(pick.sram_bytes for pick in picks if pick)
            self._outcomes[picks] = tuple(points), metrics
        return self._outcomes[picks]

    def _fitted_point(self, workload: int, step: int) -> Point:
        point = self._unfitted[workload]
        assert self._variant.platform is not None and point.cpu is not None
        if (workload, step) not in self._fitted:
            program = program_of(*self._steps[workload][step], self._spec, workload, self._variant.platform, point.cpu)
            is_partial = self._failed and self._spec.together
            reason = f"picked without {self._failed[0].workload.name}, which did not compile" if is_partial else ""
            self._fitted[workload, step] = replace(point, status=Status.OK, reason=reason, program=program)
        return self._fitted[workload, step]
