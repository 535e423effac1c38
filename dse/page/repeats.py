"""The designs that the page holds, and those among them that only repeat another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from dse.designs.design import Design
from dse.designs.effects import has_effect, is_of_a_memory
from dse.designs.ranking import Ranked
from dse.engine.record import Status
from dse.runs.run import Run
from dse.sizing.cost_order import without_repeats
from dse.sizing.decision import Sizing
from dse.spec.axes import PICK_AXES
from dse.spec.sweep import Spec

MOST_DESIGNS = 120_000
_MOST_POINTS = 400_000


def listed(run: Run, sizing: Sizing) -> Sequence[Ranked]:
    """Only spare SRAM is folded away for good. Other repeats stay, since a filter may ask for any of them."""
    strategies = run.spec.space["strategy"]
    if len(strategies) == 1:
        return sizing.distinct
    kept = {ranked.design for ranked in sizing.distinct}
    for strategy in strategies:
        kept |= {each.design for each in without_repeats([it for it in run.ranking if it.design.strategy is strategy])}
    return [ranked for ranked in run.ranking if ranked.design in kept]


def embedded(ranking: Sequence[Ranked], sizing: Sizing, workloads: int) -> Sequence[Ranked]:
    """All of them, or else the best half of the room and an even sample of the rest."""
    room = min(MOST_DESIGNS, _MOST_POINTS // workloads)
    if len(ranking) <= room:
        return ranking
    best, own = room // 2, sizing.subject.variant if sizing.subject else None
    sampled = {best + step * (len(ranking) - best) // (room - best) for step in range(room - best)}
    return [
        ranked
        for index, ranked in enumerate(ranking)
        if index < best or index in sampled or ranked.design.variant is own
    ]


def twins(ranking: Sequence[Ranked], subject: Design | None, spec: Spec) -> list[list[int]]:
    """Sets of rows that run the same programs on the same hardware, each with the best to stand for it first.

    They differ in a strategy, in leave to keep weights resident, or in a memory that they do not use.
    """
    varied = [name for name, values in spec.space.items() if len(values) > 1]
    if not any(name == "strategy" or is_of_a_memory(name) for name in varied):
        return []
    axes = [name for name in varied if name not in (*PICK_AXES, "resident_weights")]
    hardware = {
        variant: tuple(variant.values[name] if has_effect(name, design) else None for name in axes)
        for variant, design in {ranked.design.variant: ranked.design for ranked in ranking}.items()
    }
    sets: dict[Hashable, list[int]] = defaultdict(list)
    for row, (design, rank, _) in enumerate(ranking):
        sets[hardware[design.variant], design.status, rank is None, *(each.id for each in design.programs)].append(row)

    def order(row: int) -> tuple[bool, int, bool]:
        design = ranking[row].design
        size = (design.sram_budget_bytes or 0) * (1 if design.status is Status.OK else -1)
        return design is not subject, size, design.variant.has_resident_weights

    return [sorted(rows, key=order) for rows in sets.values() if len(rows) > 1]
