"""A list of indices as few evenly spaced runs, each of which is one view."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

_LONGEST_PERIOD = 16


class Run(NamedTuple):
    """Positions `start, start + period, ...` hold the indices `first, first + step, ...`."""

    start: int
    period: int
    length: int
    first: int
    step: int


def find_runs(indices: Sequence[int], labels: Sequence[Hashable] | None = None) -> list[Run]:
    """Few runs that cover all positions, with no step below 0. The positions of a run have one label."""
    if isinstance(indices, range) and indices.step > 0 and labels is None:
        return [Run(0, 1, len(indices), indices.start, indices.step)]
    labels = labels or [None] * len(indices)
    best = list(_runs_of_period(indices, labels, 1))
    for period in range(2, _LONGEST_PERIOD + 1):
        if len(best) <= period:
            break
        best = min(best, list(_runs_of_period(indices, labels, period)), key=len)
    return best


def count_runs(indices: Sequence[int]) -> int:
    """A falling range is a run for each index, and may be too long to list."""
    return len(indices) if isinstance(indices, range) and indices.step < 0 else len(find_runs(indices))


def _runs_of_period(indices: Sequence[int], labels: Sequence[Hashable], period: int) -> Iterator[Run]:
    for start in range(period):
        length, step = 1, 1
        for position in range(start + period, len(indices), period):
            gap = indices[position] - indices[position - period]
            if labels[position] == labels[start] and gap >= 0 and (length == 1 or gap == step):
                length, step = length + 1, gap
            else:
                yield Run(start, period, length, indices[start], step)
                start, length, step = position, 1, 1
        yield Run(start, period, length, indices[start], step)
