"""All the compilers of one run against one of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from dse.regressions.comparison import Pair, Summary, paired, summaries_of
from dse.regressions.matching import with_compiler
from dse.regressions.measures import DEFAULT_THRESHOLDS
from dse.regressions.saved_run import SavedRun


class Standing(NamedTuple):
    compiler: str
    version: str
    working: int  # of the reference's points, those at which it works
    summaries: tuple[Summary, ...]  # as MEASURES, against the reference


@dataclass(frozen=True, slots=True, kw_only=True)
class CompilerTable:
    run: SavedRun
    points: int  # of the reference, whose budgets the others are read at
    common: int  # those at which every compiler works, which are all that the summaries cover
    standings: Sequence[Standing]  # the reference first


def compare_compilers(
    run: SavedRun, reference: str | None, thresholds: Sequence[float] = DEFAULT_THRESHOLDS
) -> CompilerTable:
    """Every mean is over the same points, so that a compiler gains nothing by failing on the hard ones."""
    if len(run.compilers) < 2:
        raise InputError("has only one compiler; name a second run to compare it with", run.folder)
    base = with_compiler(run, next(iter(run.compilers)) if reference is None else reference)
    names = dict.fromkeys([*base.compilers, *run.compilers])
    pairs: dict[str, list[Pair]] = {name: paired(base, with_compiler(run, name)) for name in names}
    is_common = [all(pair.new.is_ok for pair in across) for across in zip(*pairs.values(), strict=True)]
    standings = [
        Standing(
            name,
            run.compilers[name],
            sum(pair.new.is_ok for pair in own),
            summaries_of([pair for pair, counts in zip(own, is_common, strict=True) if counts], thresholds),
        )
        for name, own in pairs.items()
    ]
    return CompilerTable(run=run, points=len(is_common), common=sum(is_common), standings=standings)
