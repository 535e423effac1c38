"""A Spec as plain values, with every default and unit resolved. The reader gives the same Spec back."""

from __future__ import annotations

import shlex
from dataclasses import asdict
from typing import Any

from compiler.support.units import tidy
from dse.spec.axes import exact_text
from dse.spec.memories import by_memory, memory_and_figure
from dse.spec.metrics import METRICS
from dse.spec.sweep import Compiler, Spec, Workload


def spec_document(spec: Spec) -> dict[str, Any]:
    constraints: dict[str, list[str]] = {}
    for constraint in spec.constraints:
        limit = exact_text(constraint.limit) + METRICS[constraint.metric].unit.suffix
        constraints.setdefault(constraint.metric, []).append(f"{constraint.comparison} {limit}")
    search, cpu = spec.search, spec.cpu
    memories = by_memory({name: [*map(_value, values)] for name, values in spec.space.items()})
    return {
        "name": spec.name,
        "workloads": [_workload(workload) for workload in spec.workloads],
        "chains": [
            _given(name=chain.name, path=list(chain.path), deadline=_seconds(chain.deadline_s)) for chain in spec.chains
        ],
        "headroom": {kind: f"{exact_text(tidy(share * 100))}%" for kind, share in asdict(spec.headroom).items()},
        "pick_for": spec.pick_for.value,
        "config": list(spec.config_texts),
        **_given(chips={name: chip.written for name, chip in spec.chips.items()} or None),
        "sram_reserve": spec.sram_reserve_bytes,
        "together": spec.together,
        **_given(runtime=spec.runtime and spec.runtime.value),
        "space": {
            name: [_value(value) for value in values]
            for name, values in spec.space.items()
            if (values != (None,) or name == "sram") and not memory_and_figure(name)
        },
        **_given(memories=memories or None),
        "objectives": list(spec.objectives),
        "constraints": constraints,
        "weights": dict(spec.weights),
        "technology": asdict(spec.technology),
        "search": _given(
            sampler=search.sampler,
            trials=search.trials,
            variants=search.variants,
            time=_seconds(search.time_s),
            seed=search.seed,
        ),
        "cpu": _given(
            clock=cpu.clock_hz,
            cycles=dict(cpu.cycles),
            allow_fallback=cpu.allow_fallback,
            keep_float_edges=cpu.keep_float_edges,
        ),
        "steps": spec.steps,
        "compile_timeout": _seconds(spec.compile_timeout_s),
    }


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _seconds(seconds: float | None) -> str | None:
    return None if seconds is None else f"{exact_text(seconds)} s"


def _workload(workload: Workload) -> dict[str, Any]:
    return _given(
        name=workload.name,
        model=workload.model,
        **workload.zoo_parameters,
        rate=workload.rate_hz,
        deadline=_seconds(workload.deadline_s),
        preserve_inputs=workload.preserve_inputs,
        after=workload.after,
        probability=None if workload.after is None else workload.probability,
        interruptible=workload.interruptible,
        weights_in=list(workload.weights_in) or None,
    )


def _value(value: Any) -> Any:
    if isinstance(value, Compiler) and (value.executable or value.flags):
        given = {"name": value.name, "path": value.executable, "flags": shlex.join(value.flags)}
        return {key: setting for key, setting in given.items() if setting}
    if value is None:
        return "auto"
    return value if isinstance(value, int | float) else exact_text(value)
