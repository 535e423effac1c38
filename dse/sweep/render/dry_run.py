"""What a spec resolves to, and how much work it is."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from dse.engine.models import read_models
from dse.report.console import note, open_console, printable
from dse.report.wording import counted, describe_platform
from dse.runs.render.remarks import setting_remarks
from dse.search.plan import Plan, plan_search
from dse.spec.axes import AXES
from dse.spec.metrics import METRICS, MILLISECONDS
from dse.spec.sweep import Spec, Workload
from dse.spec.variants import Variant, count_variants, every_variant, variant_at, variant_axes

_MOST_VALUES_SHOWN = 8
_MOST_VARIANTS_READ = 5000


def print_dry_run(spec: Spec) -> None:
    plan, models = plan_search(spec), read_models(spec.workloads)
    variants = _variants_read(spec)
    lines = [f"name: {spec.name}", "workloads:"]
    lines += [f"  {_workload(workload)}, {len(models[workload.name].data):,} bytes" for workload in spec.workloads]
    lines += ["space:", *(f"  {name}: {_values(name, values, variants)}" for name, values in spec.space.items())]
    lines += ["systems:", *_systems(variants), *_requirements(spec), *_size(spec, plan)]
    console = open_console()
    for line in lines:
        console.print(printable(line))
    for remark in setting_remarks(spec, variants):
        note(remark)


def _variants_read(spec: Spec) -> list[Variant]:
    """The variants to check. A large space is sampled, since its first few share one accelerator and system."""
    if count_variants(spec) <= _MOST_VARIANTS_READ:
        return list(every_variant(spec))
    generator, lengths = random.Random(0), [len(values) for values in variant_axes(spec).values()]
    positions = {tuple(map(generator.randrange, lengths)) for _ in range(_MOST_VARIANTS_READ)}
    return [variant_at(spec, position) for position in sorted(positions)]


def _workload(workload: Workload) -> str:
    parts = [workload.model, *(f"{key} {value:g}" for key, value in workload.zoo_parameters.items())]
    parts += [f"rate {workload.rate_hz:g} Hz"] if workload.rate_hz else []
    parts += [f"deadline {MILLISECONDS.show(workload.deadline_s * 1e3)}"] if workload.deadline_s else []
    parts += [f"after {workload.probability * 100:g}% of {workload.after}"] if workload.after else []
    parts += ["interruptible"] * workload.interruptible
    return f"{workload.name}: {', '.join(parts + ['inputs preserved'] * workload.preserve_inputs)}"


def _values(name: str, values: Sequence[Any], variants: Sequence[Variant]) -> str:
    if name == "sram" and variants[0].chip:
        shown = list(dict.fromkeys(f"{variant.chip.sram_bytes} B" for variant in variants if variant.chip))
    elif name == "sram":
        shown = ["auto" if size is None else f"{size} B" for size in values]
    elif values == (None,):
        shown = list(dict.fromkeys(variant.values[name] for variant in variants))
    else:
        shown = [AXES[name].show(value) for value in values]
    if len(shown) > _MOST_VALUES_SHOWN:
        return f"{', '.join(shown[:3])}, ..., {shown[-1]} ({len(shown):,} values)"
    return ", ".join(shown)


def _systems(variants: Sequence[Variant]) -> Iterator[str]:
    lines = dict.fromkeys(
        f"  {variant.values['system']}, {variant.values['memory_mode']}: "
        + (
            describe_platform(variant.platform, variant.memories)
            if variant.platform
            else f"invalid: {variant.why_invalid}"
        )
        for variant in variants
    )
    yield from islice(lines, _MOST_VALUES_SHOWN)
    if len(lines) > _MOST_VALUES_SHOWN:
        yield "  ..."


def _requirements(spec: Spec) -> Iterator[str]:
    for chain in spec.chains:
        deadline = f", deadline {MILLISECONDS.show(chain.deadline_s * 1e3)}" if chain.deadline_s else ""
        yield f"chain {chain.name}: {', then '.join(chain.path)}{deadline}"
    yield f"headroom: {', '.join(f'{kind} {share * 100:g}%' for kind, share in asdict(spec.headroom).items())}"
    yield f"sram_reserve: {spec.sram_reserve_bytes} B"
    yield f"objectives: {', '.join(spec.objectives)}"
    for limit in spec.constraints:
        yield f"constraint: {limit.metric} {limit.comparison} {METRICS[limit.metric].unit.show(limit.limit)}"


def _size(spec: Spec, plan: Plan) -> Iterator[str]:
    designs, workloads = plan.variants * plan.designs_per_variant, len(spec.workloads)
    about = "about " if spec.has_auto_sram else ""
    size = f"{counted(designs, 'design')}, {counted(designs * workloads, 'point')}"
    yield f"size: {counted(plan.variants, 'hardware variant')}, {about}{size}"
    staircases = counted(plan.most_variants * workloads, "staircase")
    yield f"search: {plan.sampler}, seed {spec.search.seed}, at most {staircases} to compile"
