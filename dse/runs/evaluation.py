"""Finds the designs of hardware variants: asks the engine for their staircases, and assembles each variant's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from dse.designs.assembly import Assembly
from dse.designs.design import Design
from dse.engine.backend import Job, ModelFile
from dse.engine.engine import CompilerJob, Engine, Result
from dse.runs.requests import FASTEST, SMALLEST, Requests, with_request
from dse.spec.sweep import Spec, Workload
from dse.spec.variants import Variant

_NOMINAL_CLOCK_HZ = 1e9


def compiler_job_for(spec: Spec, variant: Variant, workload: Workload, model: ModelFile) -> CompilerJob:
    """Leaves out what no cycle count depends on, so that variants which differ only there share their work."""
    assert variant.platform is not None
    platform = replace(variant.platform, clock_hz=_NOMINAL_CLOCK_HZ, overhead_cycles=0.0, device=None)
    job = Job(
        model_sha256=model.sha256,
        drop_float_edges=not spec.cpu.keep_float_edges,
        accelerator=variant.accelerator,
        platform=platform if variant.estimator == "vela" else replace(platform, ports_used=(1, 1)),
        options=replace(variant.options, preserve_inputs=workload.preserve_inputs),
    )
    return CompilerJob(variant.compiler, job)


@dataclass(frozen=True, slots=True)
class Evaluator:
    spec: Spec
    models: Mapping[str, ModelFile]  # by the workload's name
    engine: Engine
    on_progress: Callable[[float], None] = lambda variants: None  # called with each further part of a variant done

    def designs(self, variants: Sequence[Variant]) -> Iterator[tuple[Variant, list[Design]]]:
        """Every SRAM size and strategy of each variant, as the variants finish."""
        compiler_jobs = {variant: self._first_compiler_jobs(variant) for variant in variants}
        later: dict[Variant, Requests] = {}
        flat = {
            variant: [compiler_job for group in groups for compiler_job in group]
            for variant, groups in compiler_jobs.items()
        }
        for variant, found in self._gather(flat):
            results = [[found[compiler_job] for compiler_job in group] for group in compiler_jobs[variant]]
            if variant.compiler.gives_staircase or variant.platform is None:
                yield variant, self._picked(Assembly(self.spec, variant, results))
            else:
                later[variant] = Requests(self.spec, variant, results)
        for variant, found in self._gather({variant: requests.compiler_jobs() for variant, requests in later.items()}):
            yield variant, list(later[variant].designs(found))

    def _first_compiler_jobs(self, variant: Variant) -> list[list[CompilerJob]]:
        """For each workload, the jobs that depend on no earlier result."""
        if variant.platform is None:
            return [[] for _ in self.spec.workloads]
        compiler_jobs = [
            compiler_job_for(self.spec, variant, load, self.models[load.name]) for load in self.spec.workloads
        ]
        if variant.compiler.gives_staircase:
            return [[compiler_job] for compiler_job in compiler_jobs]
        return [
            [with_request(compiler_job, SMALLEST), with_request(compiler_job, FASTEST)]
            for compiler_job in compiler_jobs
        ]

    def _picked(self, assembly: Assembly) -> list[Design]:
        budgets = self.spec.space["sram"]
        if budgets == (None,) and assembly.auto_budgets_bytes:
            budgets = tuple(assembly.auto_budgets_bytes)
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
                # A compiler that gives no staircase is asked in two rounds.
                self.on_progress((1 if variant.compiler.gives_staircase else 0.5) / counts[variant])
                if len(found[variant]) == counts[variant]:
                    yield variant, found.pop(variant)
