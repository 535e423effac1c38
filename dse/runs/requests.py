"""Designs from a compiler that answers one budget a run, as Vela does."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from compiler.support.quick_classes import replace
from dse.designs.assembly import Assembly
from dse.designs.design import Design
from dse.engine.backend import Request
from dse.engine.engine import CompilerJob, Result
from dse.engine.record import Status
from dse.spec.sweep import Spec, Strategy
from dse.spec.variants import Variant, listed_budgets_bytes

SMALLEST = Request("Size", 0)
FASTEST = Request("Performance", None)
_AUTO_BUDGETS = 8
_BUDGET_GRAIN_BYTES = 1024


def with_request(compiler_job: CompilerJob, request: Request) -> CompilerJob:
    return replace(compiler_job, job=replace(compiler_job.job, request=request))


class Requests:
    """Given each workload's smallest and fastest result, finds what else to ask for, and then the designs."""

    def __init__(self, spec: Spec, variant: Variant, ends: Sequence[Sequence[Result]]) -> None:
        self._spec = spec
        self._variant = variant
        self._ends = ends
        self._smallest = Assembly(spec, variant, [[smallest] for smallest, _ in ends])
        self._fastest = Assembly(spec, variant, [[fastest] for _, fastest in ends])
        self.budgets = listed_budgets_bytes(spec, variant) or self._auto_budgets()

    def compiler_jobs(self) -> list[CompilerJob]:
        ends = [result.compiler_job for results in self._ends for result in results]
        if self._spec.space["strategy"] == (Strategy.SIZE,):
            return ends
        return ends + [compiler_job for budget in self.budgets for compiler_job in self._compiler_jobs_at(budget)]

    def designs(self, results: Mapping[CompilerJob, Result]) -> Iterator[Design]:
        for budget in self.budgets:
            for strategy in self._spec.space["strategy"]:
                design = self._smallest.design(budget, strategy)
                if strategy is not Strategy.SIZE and (compiler_jobs := self._compiler_jobs_at(budget)):
                    design = self._tuned(design, [results[compiler_job] for compiler_job in compiler_jobs])
                yield design

    def _tuned(self, smallest: Design, results: Sequence[Result]) -> Design:
        may_be_smallest = smallest.strategy is not Strategy.PERFORMANCE
        choices = [[ends[0]] * may_be_smallest + [result] for ends, result in zip(self._ends, results, strict=True)]
        design = Assembly(self._spec, self._variant, choices).design(smallest.sram_budget_bytes, smallest.strategy)
        reason = f"the compiler overran the budget: it {design.reason}"
        overran = design.status is Status.DOES_NOT_FIT and smallest.status is Status.OK
        points = tuple(
            replace(point, alone_min_sram_bytes=least.alone_min_sram_bytes)
            for point, least in zip(design.points, smallest.points, strict=True)
        )
        return replace(
            design,
            reason=reason if overran else design.reason,
            min_sram_bytes=smallest.min_sram_bytes,
            points=points,
        )

    def _compiler_jobs_at(self, budget_bytes: int | None) -> list[CompilerJob]:
        """One for each workload, or none if not even one group's smallest schedules fit."""
        budget_bytes = budget_bytes and self._variant.usable_sram_bytes(budget_bytes)
        fitting = [
            group
            for group in self._smallest.groups
            if budget_bytes is not None and group.staircase[0].sram_bytes <= budget_bytes
        ]
        if budget_bytes is None or not fitting:
            return []
        compiler_jobs = [smallest.compiler_job for smallest, _ in self._ends]
        for group in fitting:
            own_bytes = sum(self._smallest.least_need(workload).own_bytes for workload in group.workloads)
            room_bytes = max(self._spec.headroom.usable_sram_bytes(budget_bytes), group.staircase[0].sram_bytes)
            shared_bytes = room_bytes - self._spec.sram_reserve_bytes - own_bytes
            for workload in group.workloads:
                compiler_jobs[workload] = self._compiler_job_within(workload, shared_bytes)
        return compiler_jobs

    def _compiler_job_within(self, workload: int, shared_bytes: int) -> CompilerJob:
        smallest, fastest = self._ends[workload]
        if fastest.outline.staircase is None:
            return fastest.compiler_job
        least, most = self._smallest.least_need(workload), self._fastest.least_need(workload)
        if not least.shared_bytes and most.own_bytes > least.own_bytes:
            return smallest.compiler_job  # its arena is its own, and the budget was shared out with its smallest
        if most.shared_bytes > shared_bytes:
            return with_request(fastest.compiler_job, Request("Performance", shared_bytes))
        return fastest.compiler_job

    def _auto_budgets(self) -> Sequence[int | None]:
        """The budgets for `sram: auto`, spread evenly between each group's smallest and fastest schedules."""
        budgets, both = set(), Assembly(self._spec, self._variant, self._ends)
        largest = {group.workloads: group.staircase[-1] for group in both.groups}
        needed = self._spec.headroom.needed_sram_bytes
        for group in self._smallest.groups:
            smallest = group.staircase[0]
            least, most = needed(smallest.sram_bytes), needed(largest.get(group.workloads, smallest).sram_bytes)
            budgets.add(smallest.sram_bytes)
            most = min(most, max(least, self._variant.usable_sram_bytes(most)))
            between = (least + (most - least) * index // (_AUTO_BUDGETS - 1) for index in range(1, _AUTO_BUDGETS - 1))
            budgets |= {least, most, *(max(least, size - size % _BUDGET_GRAIN_BYTES) for size in between)}
        return sorted(budgets) or [None]
