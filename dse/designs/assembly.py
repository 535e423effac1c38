"""Turns a hardware variant's staircases into its designs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from compiler.pipeline.results import Staircase
from dse.designs.design import Design, Point, design_id, variant_label
from dse.designs.figures import counted_footprint, cpu_work, program_of, workload_metrics
from dse.designs.physical import physical_metrics
from dse.designs.picks import Need, Pick, joint_staircase, pick_within, shortfall
from dse.engine.engine import Result
from dse.engine.record import Status
from dse.spec.sweep import Spec, Strategy, Workload
from dse.spec.variants import Variant, resources_of


def needs_of(staircase: Staircase, spec: Spec) -> list[Need]:
    mode, footprints = staircase.mode, (counted_footprint(step.footprint, spec) for step in staircase.steps)
    return [
        Need(footprint.shared_sram_bytes(mode), footprint.own_sram_bytes(mode), step.timing.cycles)
        for footprint, step in zip(footprints, staircase.steps, strict=True)
    ]


class Group(NamedTuple):
    """Workloads that share the chip, and so are picked for together."""

    workloads: tuple[int, ...]  # indices in the spec
    staircase: list[Pick]  # with the reserve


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
        for workload, point in enumerate(self._unfitted):
            if point.status is Status.DOES_NOT_FIT:
                needs = [
                    (result, needs_of(stairs, spec))
                    for result in results[workload]
                    if (stairs := result.outline.staircase)
                ]
                self._steps[workload] = [(result, index) for result, steps in needs for index in range(len(steps))]
                self._needs[workload] = [need for _, steps in needs for need in steps]
        self._failed = [point for point in self._unfitted if point.status is not Status.DOES_NOT_FIT]
        self._fitted: dict[tuple[int, int], Point] = {}
        self._outcomes: dict[tuple[Pick | None, ...], tuple[tuple[Point, ...], Mapping[str, float]]] = {}

    @cached_property
    def groups(self) -> list[Group]:
        """The groups of the workloads that compiled."""
        members = [tuple(self._needs)] if self._spec.together else [(workload,) for workload in self._needs]
        return [Group(workloads, self._joint_staircase(workloads)) for workloads in members if workloads]

    @cached_property
    def auto_budgets_bytes(self) -> list[int]:
        """The budgets that `sram: auto` stands for: each SRAM size at which some group's pick changes."""
        return sorted({pick.sram_bytes for group in self.groups for pick in group.staircase})

    def design(self, budget_bytes: int | None, strategy: Strategy) -> Design:
        usable_bytes = None if budget_bytes is None else self._variant.usable_sram_bytes(budget_bytes)
        picks = tuple(
            None if usable_bytes is None else pick_within(group.staircase, usable_bytes, strategy)
            for group in self.groups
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

    def _joint_staircase(self, workloads: Sequence[int]) -> list[Pick]:
        picks = joint_staircase([self._needs[workload] for workload in workloads])
        picks = [pick._replace(sram_bytes=pick.sram_bytes + self._spec.sram_reserve_bytes) for pick in picks]
        held = [pick for pick in picks if self._variant.usable_sram_bytes(pick.sram_bytes) == pick.sram_bytes]
        return held or picks[:1]  # the smallest stays even if the chip cannot hold it, to tell what is needed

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
            alone_min_sram_bytes=min(needs_of(stairs, self._spec)[0].sram_bytes for stairs in staircases),
        )

    def _outcome(self, picks: tuple[Pick | None, ...]) -> tuple[tuple[Point, ...], Mapping[str, float]]:
        if picks not in self._outcomes:
            points, metrics = list(self._unfitted), dict(self._resources)
            for group, pick in zip(self.groups, picks, strict=True):
                for workload, step in zip(group.workloads, pick.steps, strict=True) if pick else ():
                    points[workload] = self._fitted_point(workload, step)
            if not self._failed and None not in picks:
                assert self._variant.platform is not None
                metrics |= workload_metrics(points, self._variant.platform)
                metrics["sram_used"] = max(pick.sram_bytes for pick in picks if pick)
            self._outcomes[picks] = tuple(points), metrics
        return self._outcomes[picks]

    def _fitted_point(self, workload: int, step: int) -> Point:
        point = self._unfitted[workload]
        assert self._variant.platform is not None and point.cpu is not None
        if (workload, step) not in self._fitted:
            program = program_of(*self._steps[workload][step], self._spec, self._variant.platform, point.cpu)
            is_partial = self._failed and self._spec.together
            reason = f"picked without {self._failed[0].workload.name}, which did not compile" if is_partial else ""
            self._fitted[workload, step] = replace(point, status=Status.OK, reason=reason, program=program)
        return self._fitted[workload, step]
