"""Designs that a run did not list: other budgets from its records, and other hardware by compiling."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from dse.designs.design import Design
from dse.engine.cache import user_cache
from dse.engine.engine import Engine, backend_of
from dse.engine.executor import InlineExecutor
from dse.engine.record import Status
from dse.runs.evaluation import Evaluator
from dse.runs.run import Run, stored_engine
from dse.runs.schema.store import Store
from dse.spec.sweep import Compiler, Strategy
from dse.spec.variants import Variant


def stored_designs(run: Run, variant: Variant, budget_bytes: int | None, strategy: Strategy) -> list[Design]:
    """The designs of one of the run's variants at this budget. None stands for `sram: auto`."""
    return _designs(run, stored_engine(run.store, run.provenance), variant, budget_bytes, strategy)


def design_on(run: Run, design: Design, variant: Variant) -> Design:
    """The design on other hardware, with more SRAM if it must. What is compiled for it is not saved in the run."""
    if design.variant.estimator != "replay":
        raise InputError("the run holds Vela's estimates, which cannot be compared with the replay; run it again")
    variant = next((other for other in run.variants if other.values == variant.values), variant)
    with _engine_for(run, variant) as engine:
        found = _designs(run, engine, variant, design.sram_budget_bytes, design.strategy)[0]
        if found.status is Status.DOES_NOT_FIT and not found.variant.why_too_small:
            return _designs(run, engine, variant, found.min_sram_bytes, Strategy.SIZE)[0]
        return found


def _designs(run: Run, engine: Engine, variant: Variant, budget_bytes: int | None, strategy: Strategy) -> list[Design]:
    spec = replace(run.spec, space={**run.spec.space, "sram": (budget_bytes,), "strategy": (strategy,)}, chips={})
    return dict(Evaluator(spec, run.models, engine).designs([variant]))[variant]


def _engine_for(run: Run, variant: Variant) -> AbstractContextManager[Engine]:
    compiler = variant.compiler
    if compiler.gives_staircase and any(other.values == variant.values for other in run.variants):
        return nullcontext(stored_engine(run.store, run.provenance))
    return compiling_engine(run, compiler)


@contextmanager
def compiling_engine(run: Run, compiler: Compiler, *, use_cache: bool = True) -> Iterator[Engine]:
    """For the run's models. It saves nothing in the run."""
    backend = backend_of(compiler)
    with Store(None) as store:
        yield Engine(
            store=store,
            models={model.sha256: model for model in run.models.values()},
            backends={compiler: backend},
            versions={compiler.name: backend.version()},
            executor=InlineExecutor(),
            cache=user_cache() if use_cache else None,
        )
