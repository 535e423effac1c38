"""Runs a sweep, from a spec to a Run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from compiler.support.cores import available_cores
from compiler.support.quick_classes import dataclass
from dse.designs.picking.kernels import compile_search_ahead
from dse.engine.backend import Backend
from dse.engine.cache import user_cache
from dse.engine.engine import Engine, backend_of, maker_of
from dse.engine.executor import Executor, InlineExecutor
from dse.engine.models import read_models
from dse.engine.pool import ProcessPool
from dse.runs.evaluation import Evaluator
from dse.runs.run import Run, provenance_of
from dse.runs.schema.store import Store
from dse.runs.schema.summary import Summary, save_summary
from dse.search.loop import Exploration
from dse.search.plan import Plan, plan_search
from dse.spec.sweep import Compiler, Spec
from dse.sweep.watcher import Watcher


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    """How a sweep is run. None of it changes a result."""

    jobs: int | None = None  # worker processes: None for one a core, and 0 to compile in this process
    scheduler: str | None = None  # the address of a Dask scheduler
    use_cache: bool = True


@contextmanager
def run_sweep(
    spec: Spec,
    folder: Path | None,
    run_options: RunOptions,
    watcher: Watcher | None = None,
    backends: Mapping[Compiler, Backend] | None = None,
) -> Iterator[tuple[Run, Evaluator]]:
    """The folder stays locked, and the workers stay up, until the block ends. With no folder, nothing is saved.

    Ctrl-C ends the search early and still gives a Run. The folder's own run stays until `write_folder` replaces it.
    """
    watcher = watcher or Watcher()
    plan = plan_search(spec)
    models = read_models(spec.workloads)
    compile_search_ahead(spec)
    backends = backends or {compiler: backend_of(compiler) for compiler in spec.space["compiler"]}
    versions = {compiler.name: backend.version() for compiler, backend in backends.items()}
    cache = user_cache() if run_options.use_cache else None
    with closing(_executor(spec, plan, run_options)) as executor, Store(folder) as store:
        store.resume({maker_of(version) for version in versions.values()})
        by_hash = {model.sha256: model for model in models.values()}
        engine = Engine(
            store=store, models=by_hash, backends=backends, versions=versions, executor=executor, cache=cache
        )
        exploration = Exploration(Evaluator(spec, models, engine, watcher.advanced), plan, watcher.found)
        interrupted = False
        try:
            watcher.started(plan)
            exploration.run()
        except KeyboardInterrupt:
            interrupted = True
            executor.close()
        finally:
            watcher.finished(engine.tally, interrupted)
            if cache:
                cache.trim()
        provenance = provenance_of(engine, plan.sampler, exploration.trials, interrupted)
        run = Run(spec=spec, models=models, designs=exploration.designs, provenance=provenance, store=store)
        summary = Summary(spec=spec, models=models, variants=run.variants, provenance=provenance)
        run.ready.update(exploration.ready)
        save_summary(store, summary, engine.keys, run.ready.entries)
        yield run, Evaluator(spec, models, engine)


def _executor(spec: Spec, plan: Plan, run_options: RunOptions) -> Executor:
    if run_options.scheduler:
        from dse.engine.cluster import DaskExecutor

        return DaskExecutor(run_options.scheduler, spec.compile_timeout_s)
    if run_options.jobs == 0:
        return InlineExecutor()
    workers = run_options.jobs or available_cores()
    return ProcessPool(workers, spec.compile_timeout_s, plan.most_variants * len(spec.workloads))
