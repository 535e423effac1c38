"""Finds the designs of hardware variants: asks the engine for their staircases, and assembles each variant's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence

from compiler.schedule.options import Store
from compiler.support.quick_classes import dataclass
from dse.designs.assembly import Assembly
from dse.designs.design import Design
from dse.designs.placement import Tenant, allowed_memories, placed, within_memories
from dse.engine.backend import ModelFile
from dse.engine.engine import CompilerJob, Engine, Result
from dse.runs.jobs import can_have_banks, compiler_job_for, with_further_steps
from dse.runs.requests import FASTEST, SMALLEST, Requests, with_request
from dse.spec.sweep import Spec, Strategy
from dse.spec.variants import Position, Variant, listed_budgets_bytes, variant_at

Found = Generator[tuple[Position, list[Design]], None, None]


@dataclass(frozen=True, slots=True)
class Evaluator:
    spec: Spec
    models: Mapping[str, ModelFile]  # by the workload's name
    engine: Engine
    on_progress: Callable[[float], None] = lambda variants: None  # called with each further part of a variant done

    def designs(self, variants: Sequence[Variant]) -> Iterator[tuple[Variant, list[Design]]]:
        """Every SRAM size and strategy of each variant, as the variants finish."""
        asked = {placed: variant for variant, placed in self._placed(variants)}
        compiler_jobs = {variant: self.first_compiler_jobs(variant) for variant in asked}
        later: dict[Variant, Requests] = {}
        flat = {
            variant: [compiler_job for group in groups for compiler_job in group]
            for variant, groups in compiler_jobs.items()
        }
        for variant, found in self._gather(flat):
            results = [[found[compiler_job] for compiler_job in group] for group in compiler_jobs[variant]]
            checked, results = within_memories(self.spec, variant, results)
            if variant.compiler.gives_staircase or variant.platform is None:
                yield asked[variant], self._picked(checked, Assembly(self.spec, checked, results))
            else:
                later[variant] = Requests(self.spec, checked, results)
        for variant, found in self._gather({variant: requests.compiler_jobs() for variant, requests in later.items()}):
            yield asked[variant], list(later[variant].designs(found))

    def designs_at(self, positions: Sequence[Position]) -> Found:
        for variant, designs in self.designs([variant_at(self.spec, position) for position in positions]):
            yield variant.position, designs

    def _placed(self, variants: Sequence[Variant]) -> Iterator[tuple[Variant, Variant]]:
        """Each variant, and the same with its constants placed. For that, each workload is tried in each memory."""
        trials = {}
        for variant in variants:
            if variant.memories and variant.stores is None and variant.compiler.gives_staircase:
                trials[variant] = {
                    (load.name, memory): compiler_job_for(
                        self.spec, variant, load, self.models[load.name], (Store(memory),)
                    )
                    for load in self.spec.workloads
                    for memory in allowed_memories(variant, load)
                }
            else:
                yield variant, variant
        for variant, found in self._gather({variant: [*each.values()] for variant, each in trials.items()}):
            tenants = []
            for load in self.spec.workloads:
                outlines = {at: found[trials[variant][load.name, at]].outline for at in allowed_memories(variant, load)}
                if staircases := {at: outline.staircase for at, outline in outlines.items() if outline.staircase}:
                    can_be_split = variant.has_further_regions and can_have_banks(self.models[load.name])
                    tenants.append(Tenant(workload=load, staircases=staircases, can_be_split=can_be_split))
            yield variant, placed(self.spec, variant, tenants)

    def first_compiler_jobs(self, variant: Variant) -> list[list[CompilerJob]]:
        """For each workload, the jobs that depend on no earlier result."""
        if variant.platform is None:
            return [[] for _ in self.spec.workloads]
        models = [self.models[load.name] for load in self.spec.workloads]
        compiler_jobs = [
            compiler_job_for(self.spec, variant, *pair) for pair in zip(self.spec.workloads, models, strict=True)
        ]
        if variant.compiler.gives_staircase:
            is_resident = variant.has_resident_weights and not variant.why_too_small
            is_frugal = Strategy.ENERGY in self.spec.space["strategy"] and variant.platform.external is not None
            return [
                [
                    compiler_job,
                    *[with_further_steps(compiler_job, "resident_weights")] * (is_resident and can_have_banks(model)),
                    *[with_further_steps(compiler_job, "frugal")] * (is_frugal and not variant.why_too_small),
                ]
                for compiler_job, model in zip(compiler_jobs, models, strict=True)
            ]
        return [
            [with_request(compiler_job, SMALLEST), with_request(compiler_job, FASTEST)]
            for compiler_job in compiler_jobs
        ]

    def _picked(self, variant: Variant, assembly: Assembly) -> list[Design]:
        budgets: Sequence[int | None] = listed_budgets_bytes(self.spec, variant)
        budgets = budgets or assembly.auto_budgets_bytes[: 1 if variant.why_too_small else None] or [None]
        return [assembly.design(budget, strategy) for budget in budgets for strategy in self.spec.space["strategy"]]

    def _gather(
        self, wanted: Mapping[Variant, Sequence[CompilerJob]]
    ) -> Iterator[tuple[Variant, dict[CompilerJob, Result]]]:
        waiting: dict[CompilerJob, list[Variant]] = defaultdict(list)
        counts = {}
        for variant, compiler_jobs in wanted.items():
            counts[variant] = len(distinct := dict.fromkeys(compiler_jobs))
            for compiler_job in distinct:
                waiting[compiler_job].append(variant)
            if not compiler_jobs:
                self.on_progress(1)
                yield variant, {}
        found: dict[Variant, dict[CompilerJob, Result]] = defaultdict(dict)
        for result in self.engine.results(waiting):
            for variant in waiting[result.compiler_job]:
                found[variant][result.compiler_job] = result
                is_one_round = variant.compiler.gives_staircase and not variant.memories
                self.on_progress((1 if is_one_round else 0.5) / counts[variant])
                if len(found[variant]) == counts[variant]:
                    yield variant, found.pop(variant)
