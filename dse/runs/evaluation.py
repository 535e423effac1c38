"""Finds the designs of hardware variants: orders their staircases, and assembles each as soon as it is whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from dse.designs.assembly import Assembly
from dse.designs.design import Design
from dse.engine.backend import Job, ModelFile
from dse.engine.engine import Engine, Order, Result
from dse.runs.requests import FASTEST, SMALLEST, Requests, with_request
from dse.spec.sweep import Spec, Workload
from dse.spec.variants import Variant

_NOMINAL_CLOCK_HZ = 1e9


def order_for(spec: Spec, variant: Variant, workload: Workload, model: ModelFile) -> Order:
    """Leaves out what no cycle count depends on, so that variants which differ only there share their work."""
    assert variant.platform is not None
    platform = replace(variant.platform, clock_hz=_NOMINAL_CLOCK_HZ, overhead_cycles=0.0)
    job = Job(
        model_sha256=model.sha256,
        drop_float_edges=not spec.cpu.keep_float_edges,
        accelerator=variant.accelerator,
        platform=platform if variant.estimator == "vela" else replace(platform, ports_used=(1, 1)),
        options=replace(variant.options, preserve_inputs=workload.preserve_inputs),
    )
    return Order(variant.compiler, job)


@dataclass(frozen=True, slots=True)
class Evaluator:
    spec: Spec
    models: Mapping[str, ModelFile]  # by the workload's name
    engine: Engine
    on_progress: Callable[[float], None] = lambda variants: None  # called with each further part of a variant done

    def designs(self, variants: Sequence[Variant]) -> Iterator[tuple[Variant, list[Design]]]:
        """Every SRAM size and strategy of each variant, as the variants finish."""
        orders = {variant: self._first_orders(variant) for variant in variants}
        later: dict[Variant, Requests] = {}
        flat = {variant: [order for group in groups for order in group] for variant, groups in orders.items()}
        for variant, found in self._gather(flat):
            results = [[found[order] for order in group] for group in orders[variant]]
            if variant.compiler.is_native or variant.platform is None:
                yield variant, self._picked(Assembly(self.spec, variant, results))
            else:
                later[variant] = Requests(self.spec, variant, results)
        for variant, found in self._gather({variant: requests.orders() for variant, requests in later.items()}):
            yield variant, list(later[variant].designs(found))

    def _first_orders(self, variant: Variant) -> list[list[Order]]:
        """For each workload."""
        if variant.platform is None:
            return [[] for _ in self.spec.workloads]
        orders = [order_for(self.spec, variant, load, self.models[load.name]) for load in self.spec.workloads]
        if variant.compiler.is_native:
            return [[order] for order in orders]
        return [[with_request(order, SMALLEST), with_request(order, FASTEST)] for order in orders]

    def _picked(self, assembly: Assembly) -> list[Design]:
        budgets = self.spec.space["sram"]
        if budgets == (None,) and assembly.staircase:
            budgets = tuple(pick.sram_bytes for pick in assembly.staircase)
        return [assembly.design(budget, strategy) for budget in budgets for strategy in self.spec.space["strategy"]]

    def _gather(self, wanted: Mapping[Variant, Sequence[Order]]) -> Iterator[tuple[Variant, dict[Order, Result]]]:
        waiting: dict[Order, list[Variant]] = defaultdict(list)
        counts = {}
        for variant, orders in wanted.items():
            counts[variant] = len(distinct := dict.fromkeys(orders))
            for order in distinct:
                waiting[order].append(variant)
            if not orders:
                self.on_progress(1)
                yield variant, {}
        found: dict[Variant, dict[Order, Result]] = defaultdict(dict)
        for result in self.engine.results(waiting):
            for variant in waiting[result.order]:
                found[variant][result.order] = result
                # Another compiler's variants come here twice.
                self.on_progress((1 if variant.compiler.is_native else 0.5) / counts[variant])
                if len(found[variant]) == counts[variant]:
                    yield variant, found.pop(variant)
