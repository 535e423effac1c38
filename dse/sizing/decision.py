"""Names the cheapest design that meets every requirement, and the evidence that a review wants beside it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any, NamedTuple

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from compiler.target.accelerator import ACCELERATORS, Accelerator
from dse.designs.design import Design
from dse.designs.effects import has_effect
from dse.designs.ranking import Ranked, costs_of
from dse.designs.requirements import misses
from dse.engine.record import Status
from dse.runs.run import Run
from dse.sizing.cost_order import RESOURCES, cheapest_first, without_repeats
from dse.sizing.verdicts import (
    TimingVerdict,
    first_to_pass,
    misses_at_worst,
    timing_verdict,
    tolerated_slowdown,
)
from dse.spec.axes import AXES
from dse.spec.metrics import METRICS
from dse.spec.sweep import NO_HEADROOM, Spec
from dse.spec.variants import Position, Variant, variant_axes

_MOST_UNORDERED_NEIGHBOURS = 3  # on an axis such as `system`, where any other value is a neighbour


class Rival(NamedTuple):
    design: Design
    speed_up: float  # it passes if every time is shorter by this share


@dataclass(frozen=True, slots=True, kw_only=True)
class Sizing:
    distinct: Sequence[Ranked]  # the ranking, without designs that only add unused SRAM
    choice: Design | None = None
    runner_up: Design | None = None
    cheaper_neighbours: Sequence[Ranked] = ()
    variations: Sequence[Ranked] = ()  # the choice, with one axis moved a step
    leanest: Mapping[str, Design] = field(default_factory=dict)  # what passes with less of a resource than the choice
    timing_verdict: TimingVerdict | None = None  # on the choice
    tolerated_slowdown: float | None = None
    safer: Design | None = None  # the cheapest that is safe, if the choice is not
    rival: Rival | None = None  # the cheaper design that is nearest to passing; with no choice, any design
    without_headroom: Design | None = None  # the cheapest that passes as estimated, if the spec has headroom
    nearest_miss: Ranked | None = None  # only if there is no choice

    @property
    def subject(self) -> Design | None:
        """The design that a report is about."""
        return self.choice or (self.nearest_miss.design if self.nearest_miss else None)


def size_run(run: Run) -> Sizing:
    spec, distinct = run.spec, without_repeats(run.ranking)
    by_cost = cheapest_first(distinct, spec)
    passing = [ranked.design for ranked in by_cost if ranked.rank]
    as_estimated = replace(spec, headroom=NO_HEADROOM)
    bare = (
        design
        for design, rank, _ in by_cost
        if spec.headroom != NO_HEADROOM and (rank or not misses(design, as_estimated))
    )
    if not passing:
        nearest = min(by_cost or distinct, key=lambda ranked: _excess(ranked.design, spec), default=None)
        rival = _rival([nearest, *distinct], spec) if nearest else None
        return Sizing(distinct=distinct, nearest_miss=nearest, rival=rival, without_headroom=next(bare, None))
    choice = passing[0]
    cheaper = by_cost[: next(index for index, ranked in enumerate(by_cost) if ranked.rank)]
    verdict = timing_verdict(choice, spec)
    safe = (design for design in passing if not misses_at_worst(design, spec))
    is_cheaper = {ranked.design for ranked in cheaper}
    return Sizing(
        distinct=distinct,
        choice=choice,
        runner_up=_runner_up(passing),
        cheaper_neighbours=list(_cheaper_neighbours(choice, cheaper, spec)),
        variations=list(_variations(choice, run)),
        leanest=_leanest(passing, spec),
        without_headroom=next(bare, None),
        timing_verdict=verdict,
        tolerated_slowdown=tolerated_slowdown(choice, spec),
        safer=None if verdict is TimingVerdict.SAFE else next(safe, None),
        rival=_rival([ranked for ranked in distinct if ranked.design in is_cheaper], spec),
    )


def _excess(design: Design, spec: Spec) -> float:
    return sum(miss.excess for miss in misses(design, spec))


def _rival(failing: Sequence[Ranked], spec: Spec) -> Rival | None:
    found = first_to_pass((ranked.design for ranked in failing), spec)
    return found and Rival(*found)


def _runner_up(passing: Sequence[Design]) -> Design | None:
    """A real alternative, which needs less of something. If there is none, the next in cost with other programs."""
    costs = costs_of(passing, RESOURCES)
    saves = (costs < costs[0]).any(axis=1)
    if saves.any():
        return passing[int(saves.argmax())]
    own = _programs_of(passing[0])
    return next((design for design in passing if _programs_of(design) != own), None)


def _programs_of(design: Design) -> list[object]:
    return [design.variant.platform, *(program.id for program in design.programs)]


def _leanest(passing: Sequence[Design], spec: Spec) -> dict[str, Design]:
    varied = {"sram", *(AXES[name].resource for name, values in spec.space.items() if len(values) > 1)}
    leanest = {}
    for name in (name for name in METRICS if name in varied):
        users = [design for design in passing if has_effect(name, design)]
        if users and (best := users[int(costs_of(users, [name]).argmin())]) is not passing[0]:
            leanest[name] = best
    return leanest


def _cheaper_neighbours(choice: Design, cheaper: Sequence[Ranked], spec: Spec) -> Iterator[Ranked]:
    """On the choice's own hardware and on each next to it, the best that less money buys."""
    by_position: dict[Position, list[Ranked]] = defaultdict(list)
    for ranked in cheaper:
        by_position[ranked.design.variant.position].append(ranked)
    for position in (choice.variant.position, *_adjacent_positions(choice.variant, spec)):
        if candidates := by_position.get(position):
            yield min(candidates, key=lambda ranked: _excess(ranked.design, spec))


def _variations(choice: Design, run: Run) -> Iterator[Ranked]:
    wanted: dict[Position, list[Ranked]] = {position: [] for position in _adjacent_positions(choice.variant, run.spec)}
    for ranked in run.ranking:
        design = ranked.design
        if design.variant.position in wanted and design.strategy is choice.strategy:
            wanted[design.variant.position].append(ranked)
    for candidates in wanted.values():
        within = [each for each in candidates if _budget(each) <= (choice.sram_budget_bytes or 0)]
        found = max(within, key=_budget, default=None) or min(candidates, key=_budget, default=None)
        if found and found.design.status in (Status.OK, Status.DOES_NOT_FIT):
            yield found


def _budget(ranked: Ranked) -> int:
    return ranked.design.sram_budget_bytes or 0


def _adjacent_positions(variant: Variant, spec: Spec) -> Iterator[Position]:
    for axis, (name, values) in enumerate(variant_axes(spec).items()):
        for index in _adjacent_indices(name, values, variant.position[axis]):
            yield (*variant.position[:axis], index, *variant.position[axis + 1 :])


def _adjacent_indices(axis: str, values: Sequence[Any], own: int) -> list[int]:
    if axis == "chip" or len(values) == 1:
        return [index for index in range(len(values)) if index != own]
    if axis == "accelerator":
        return _adjacent_npus([ACCELERATORS[name] for name in values], own)
    if not AXES[axis].takes_ranges:
        return [index for index in range(len(values)) if index != own][:_MOST_UNORDERED_NEIGHBOURS]
    order = sorted(range(len(values)), key=values.__getitem__)
    place = order.index(own)
    return [index for index in order[max(place - 1, 0) : place + 2] if index != own]


def _adjacent_npus(npus: Sequence[Accelerator], own: int) -> list[int]:
    """The next smaller and larger of its own family, and the nearest in size of each other family."""
    sides: dict[tuple[str, bool], list[int]] = defaultdict(list)
    for index in sorted(set(range(len(npus))) - {own}, key=lambda index: (npus[index].macs, npus[index].family)):
        is_kin = npus[index].family is npus[own].family
        sides[npus[index].family, is_kin and npus[index].macs > npus[own].macs].append(index)
    return [min(side, key=lambda index: abs(npus[index].macs - npus[own].macs)) for side in sides.values()]


def design_meant(run: Run, prefix: str | None, *, or_nearest_miss: bool = False) -> Design:
    """The design whose id starts so, or the chosen design if no id is given."""
    if prefix is not None:
        return run.design(prefix)
    sizing = size_run(run)
    design = sizing.subject if or_nearest_miss else sizing.choice
    if design is None:
        raise InputError("no design meets the requirements, so name one; designs.csv lists them", run.store.folder)
    return design
