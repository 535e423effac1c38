"""What makes one design cheaper than another, and which designs add nothing."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from dse.designs.ranking import Ranked, costs_of, log_costs
from dse.engine.record import Status
from dse.spec.sweep import Spec

# What a chip pays for besides area, in the order in which it breaks ties.
RESOURCES = (
    *("flash_bandwidth", "clock", "dram_bandwidth", "sram_bandwidth", "bus_share"),
    *("flash_latency", "dram_latency", "sram_latency", "sram", "macs", "memory_size"),
)


def cheapest_first(ranking: Sequence[Ranked], spec: Spec) -> list[Ranked]:
    """By area, or by the product of the weighted metrics, each raised to its weight.

    Of equals, those lead whose firmware has no weights to copy, and of those the fastest.
    A design that lacks a figure which the cost needs is left out.
    """
    needed = {"area", *RESOURCES, *spec.weights}
    priced = [ranked for ranked in ranking if needed <= ranked.design.metrics.keys()]
    designs = [ranked.design for ranked in priced]
    is_resident = [any(program.footprint.resident_bytes for program in design.programs) for design in designs]
    latencies_ms = [design.metrics.get("latency", np.inf) for design in designs]
    keys = [*costs_of(designs, ("area", *RESOURCES)).T, is_resident, latencies_ms]
    if spec.weights:
        keys.insert(0, (log_costs(costs_of(designs, list(spec.weights))) @ list(spec.weights.values())).round(9))
    return [priced[index] for index in np.lexsort(keys[::-1]).tolist()]


def without_repeats(ranking: Sequence[Ranked]) -> list[Ranked]:
    """Folds away designs that run the same programs as one with no more SRAM. Of those too small, the largest stays."""
    kept: dict[Hashable, tuple[int, int]] = {}
    for index, (design, rank, _) in enumerate(ranking):
        key = (design.variant, design.status, rank is None, *(program.id for program in design.programs))
        size = (design.sram_budget_bytes or 0) * (1 if design.status is Status.OK else -1)
        if key not in kept or size < kept[key][0]:
            kept[key] = size, index
    return [ranking[index] for index in sorted(index for _, index in kept.values())]
