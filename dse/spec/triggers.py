"""Workloads that are asked for when another one finishes, and the chains that they form."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.support.text import choose, quoted
from compiler.support.units import parse_number
from dse.spec.sweep import Chain, Workload


def trigger_indices(workloads: Sequence[Workload]) -> list[int | None]:
    """For each workload, the index of the one that it comes after."""
    index_of = {workload.name: index for index, workload in enumerate(workloads)}
    return [None if workload.after is None else index_of[workload.after] for workload in workloads]


def mean_rates_hz(workloads: Sequence[Workload]) -> list[float]:
    """How often each workload runs in the long run, with the probabilities. It is 0 for one that runs on demand."""
    by_name = {workload.name: workload for workload in workloads}
    rates_hz = []
    for workload in workloads:
        first, share = workload, 1.0
        while first.after is not None:
            first, share = by_name[first.after], share * first.probability
        rates_hz.append((first.rate_hz or 0.0) * share)
    return rates_hz


def parse_probability(text: str) -> float:
    share = parse_number(text, allow_zero=True)
    if share > 1:
        raise InputError(f"{quoted(text.strip())} is more than the whole; write a share such as 0.02 or 2%")
    return share


def workload_named(text: str, workloads: Sequence[Workload]) -> str:
    names = [workload.name for workload in workloads]
    return text if text in names else choose(text, names, "workload")


def with_trigger(workloads: Sequence[Workload], index: int, after: str) -> Workload:
    """The workload at `index`, to be asked for when `after` finishes. The others must be free of cycles."""
    workload, by_name = workloads[index], {each.name: each for each in workloads}
    if workload.rate_hz:
        raise InputError(f"{workload.name} has a `rate` of its own; give it either that or `after`")
    trail = [workload.name, workload_named(after, workloads)]
    while trail[-1] != workload.name and (earlier := by_name[trail[-1]].after) is not None:
        trail.append(earlier)
    if trail[-1] == workload.name:
        raise InputError(f"{' after '.join(trail)} is a cycle, so nothing starts it")
    return replace(workload, after=trail[1])


def checked_chain(chain: Chain, workloads: Sequence[Workload], others: Sequence[Chain]) -> Chain:
    """With the path spelt as the workloads are. A chain with no name is called after its ends."""
    path = tuple(workload_named(name, workloads) for name in chain.path)
    if not path:
        raise InputError("needs a `path`, such as [person, face]")
    after = {workload.name: workload.after for workload in workloads}
    for earlier, later in pairwise(path):
        if after[later] != earlier:
            stated = f"it comes after {after[later]}" if after[later] else f"give it `after: {earlier}`"
            raise InputError(f"{later} does not come after {earlier}; {stated}")
    name = chain.name or f"{path[0]}_to_{path[-1]}"
    if name in after or any(other.name == name for other in others):
        raise InputError(f"a {'workload' if name in after else 'chain'} is already called {name}; give another `name`")
    return replace(chain, name=name, path=path)
