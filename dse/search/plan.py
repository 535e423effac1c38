"""How a spec's space will be searched, and how much of it."""

from __future__ import annotations

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from dse.spec.sweep import Sampler, Spec
from dse.spec.variants import count_variants, every_variant

DEFAULT_TRIALS = 5000
MAX_POINTS = 5_000_000
_MOST_VARIANTS_CHECKED = 5000


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    sampler: Sampler  # never auto
    variants: int  # in the space
    designs_per_variant: int  # an estimate under `sram: auto`
    most_trials: int
    most_variants: int


def plan_search(spec: Spec) -> Plan:
    """The grid spends one trial on a variant, so `auto` takes it whenever the budget covers every variant."""
    search, variants = spec.search, count_variants(spec)
    budgets = spec.steps if spec.has_auto_sram else len(spec.space["sram"])
    sampler = search.sampler
    trials = search.trials or (variants if sampler is Sampler.GRID else max(DEFAULT_TRIALS, search.variants or 0))
    most_variants = min(variants, trials, search.variants or variants)
    if sampler is Sampler.AUTO:
        sampler = Sampler.GRID if most_variants == variants else Sampler.NSGA2
    plan = Plan(
        sampler=sampler,
        variants=variants,
        designs_per_variant=budgets * len(spec.space["strategy"]),
        most_trials=trials,
        most_variants=most_variants,
    )
    if (points := most_variants * plan.designs_per_variant * len(spec.workloads)) > MAX_POINTS:
        cure = "list fewer values, or lower search.trials"
        raise InputError(f"the sweep could record {points:,} points; the limit is {MAX_POINTS:,}: {cure}", spec.path)
    if variants <= _MOST_VARIANTS_CHECKED and not any(variant.platform for variant in every_variant(spec)):
        raise InputError(f"no design of this space can exist: {next(every_variant(spec)).why_invalid}", spec.path)
    return plan
