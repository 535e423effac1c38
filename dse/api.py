"""What `run`, `size` and `compile` do, for notebooks and scripts.

What is named here keeps working in every later release; all else is private. docs/api.md has examples.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from compiler.frontends.tflite.edits import Edits
from compiler.pipeline.provision import Parts, memory_parts
from compiler.schedule.options import Options
from compiler.support.errors import InputError, blamed_on
from compiler.support.units import parse_size_bytes
from compiler.target.hardware import MemoryKind
from compiler.target.resolve import resolve_target
from dse.designs.ranking import Ranked
from dse.engine.models import read_model
from dse.runs.run import Run
from dse.sizing.decision import size_run
from dse.sizing.memory import provision
from dse.sizing.render.documents import axis_values, metric_values
from dse.sizing.verdicts import verdicts_of
from dse.spec.amend import Amendments
from dse.spec.models import workloads_of
from dse.spec.reader import read_spec, spec_from_document
from dse.spec.sweep import Spec, strategy_for_one_model
from dse.sweep.runner import RunOptions
from dse.sweep.sources import run_of_sources, swept
from dse.sweep.watcher import Watcher
from dse.vela_compat.executorch import stand_in_for_vela
from dse.vela_compat.single import DoesNotFitError, compile_single, open_model

__all__ = [
    "CompiledModel",
    "Design",
    "DoesNotFitError",
    "InputError",
    "Sizing",
    "compile_model",
    "run",
    "size",
    "use_in_executorch",
]

_Path = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Design:
    id: str
    rank: int | None  # 1 is the Pareto front; None if the design is infeasible
    reason: str  # why it is
    columns: Mapping[str, Any]  # its axes and figures, named as in designs.csv
    response_ms: Mapping[str, float]  # the worst, by workload; empty if the design does not run
    # By workload: the budget with which `compile_model` gives its program. The SRAM holds the runtime's bytes too.
    arena_cache_bytes: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Sizing:
    design: Design | None  # the cheapest that meets every requirement
    runner_up: Design | None
    nearest_miss: Design | None  # only if no design passes
    tolerated_slowdown: float | None  # 0.2 if it still passes with every time 20% longer; None if time does not matter
    provision_bytes: Mapping[str, int]  # by memory: sram, flash, dram
    timing_verdict: str | None = None  # on the design: safe, at_risk or unknown
    safer_design: Design | None = None  # the cheapest that is safe, if the design is not


@dataclass(frozen=True, kw_only=True)
class CompiledModel:
    data: bytes = field(repr=False)  # the deployable .tflite file
    sram_bytes: int  # the program's own, which is what the budget limits; `provision_bytes` adds the runtime's
    provision_bytes: Mapping[str, int]  # by memory: sram, flash, dram
    cycles: int  # of the NPU; an estimate
    latency_ms: float  # with the CPU's share


def run(spec: _Path | Mapping[str, Any], *, out: _Path | None = None, jobs: int = 0) -> list[Design]:
    """Sweeps a spec, given as a file or as a mapping of the same shape. The designs come best first.

    The run's folder is written only if `out` names one. With `jobs` above 0, that many processes compile.
    """
    with _swept(_spec_of(spec), out=out, jobs=jobs) as result:
        return [_design(result, ranked) for ranked in result.ranking]


def size(
    *sources: _Path | Mapping[str, Any],
    deadline: str | None = None,
    headroom: str | None = None,
    out: _Path | None = None,
    jobs: int = 0,
) -> Sizing:
    """Takes one run's folder, one spec, or models. A `deadline`, such as "10 ms", holds for every workload.

    `headroom` is spelt as the flag's value, such as "none" or "time=10%,sram=30%".
    """
    deadlines, headrooms = (() if text is None else (str(text),) for text in (deadline, headroom))
    amendments = Amendments(deadlines=deadlines, headrooms=headrooms)
    sweep = partial(_swept, out=out, jobs=jobs)
    paths = [os.fspath(source) for source in sources if not isinstance(source, Mapping)]
    opened: AbstractContextManager[Run]
    if len(paths) == len(sources):
        opened = run_of_sources(paths, {}, amendments, sweep)
    elif len(sources) == 1:
        opened = sweep(amendments.apply(_spec_of(sources[0])))
    else:
        raise InputError("give one run, or one spec, or only models")
    with opened as result:
        sizing = size_run(result)
        wanted = (sizing.choice, sizing.runner_up, sizing.subject, sizing.safer)
        found = {ranked.design.id: _design(result, ranked) for ranked in sizing.distinct if ranked.design in wanted}
        memories = provision(result, sizing.choice) if sizing.choice else {}
    return Sizing(
        design=found[sizing.choice.id] if sizing.choice else None,
        runner_up=found[sizing.runner_up.id] if sizing.runner_up else None,
        nearest_miss=found[sizing.nearest_miss.design.id] if sizing.nearest_miss else None,
        tolerated_slowdown=sizing.tolerated_slowdown,
        provision_bytes=_totals(memories),
        timing_verdict=sizing.timing_verdict.value if sizing.timing_verdict else None,
        safer_design=found[sizing.safer.id] if sizing.safer else None,
    )


def compile_model(
    model: _Path,
    accelerator: str,
    *,
    system: str | None = None,
    memory_mode: str | None = None,
    config: _Path | Iterable[_Path] = (),
    strategy: str = "Performance",
    arena_cache_bytes: int | None = None,
) -> CompiledModel:
    """Compiles a file or a `zoo:NAME`. Raises DoesNotFitError, which has `needed_bytes`, if the budget is too small."""
    workloads = workloads_of([os.fspath(model)])
    if len(workloads) != 1:
        raise InputError(f"matches {len(workloads)} models, not one", model)
    files = [config] if isinstance(config, str | os.PathLike) else config
    target = resolve_target(accelerator, system, memory_mode, files)
    chosen = strategy_for_one_model(strategy, "strategy")
    opened = open_model(read_model(workloads[0]), Edits(), drop_float_edges=False)
    program = compile_single(opened, target, chosen, arena_cache_bytes, Options())
    return CompiledModel(
        data=program.data,
        sram_bytes=program.step.footprint.without_runtime().sram_bytes(target.platform.mode),
        provision_bytes=_totals(memory_parts([program.step.footprint], target.platform)),
        cycles=program.step.timing.cycles,
        latency_ms=program.latency_ms,
    )


def use_in_executorch(*, strategy: str | None = None, arena_cache_bytes: int | None = None) -> None:
    """Makes ExecuTorch compile its Ethos-U delegates with our compiler, for the rest of this process.

    The strategy and the budget hold for each delegate, and overrule the flags of the `EthosUCompileSpec`. A later call
    replaces both. Lowering then raises DoesNotFitError if the budget is too small, and InputError for other failures.
    """
    flags = [] if strategy is None else [f"--optimise={strategy_for_one_model(strategy, 'strategy')}"]
    if arena_cache_bytes is not None:
        with blamed_on("arena_cache_bytes"):
            flags.append(f"--arena-cache-size={parse_size_bytes(str(arena_cache_bytes), allow_zero=True)}")
    stand_in_for_vela(flags)


def _totals(memories: Mapping[MemoryKind, Parts]) -> dict[str, int]:
    return {kind.value: sum(parts.values()) for kind, parts in memories.items()}


def _spec_of(spec: _Path | Mapping[str, Any]) -> Spec:
    return spec_from_document(spec, "spec") if isinstance(spec, Mapping) else read_spec(Path(spec))


def _swept(spec: Spec, *, out: _Path | None, jobs: int) -> AbstractContextManager[Run]:
    if jobs < 0:
        raise InputError("jobs must be zero or more")
    return swept(spec, None if out is None else Path(out), RunOptions(jobs=jobs), (), Watcher())


def _design(result: Run, ranked: Ranked) -> Design:
    design = ranked.design
    return Design(
        id=design.id,
        rank=ranked.rank,
        reason=ranked.reason,
        columns={**metric_values(design), **axis_values(design), "min_sram_bytes": design.min_sram_bytes},
        response_ms={verdict.name: verdict.response_ms for verdict in verdicts_of(design, result.spec)},
        arena_cache_bytes={
            point.workload.name: point.program.step.footprint.arena_cache_bytes(platform.mode)
            for point in design.points
            if point.program and (platform := design.variant.platform)
        },
    )
