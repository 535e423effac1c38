"""Picks the best few of the blocks that were tried."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.schedule.cost.tables import (
    CUTS,
    CYCLES,
    FIGURES,
    OVERLAP_CYCLES,
    SHORTLIST,
    SLICE_UNITS,
    Shortlists,
    exposed_fill,
    port_penalty,
)
from compiler.schedule.family import Trials
from compiler.schedule.records import CHANNELS
from compiler.schedule.stages.candidates import STRIPE_ROWS
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner

_FIRST_SLICE_CUT, _SLICE_UNITS = len(STRIPE_ROWS), np.array(SLICE_UNITS)


class Aims(NamedTuple):
    """What each trial is for. The trials of a column follow each other."""

    columns: IntArray
    opens_column: IntArray
    cuts: IntArray  # this and the next two as in `PassTiles`
    stripes: FloatArray
    slice_units: IntArray


def fill_shortlists(trials: Trials, aims: Aims, figures: FloatArray, shortlists: Shortlists) -> None:
    """`figures` has a row for each operation of the trials. A cut without a trial gets its column's first block."""
    scratch = np.empty(len(figures)), np.empty(SHORTLIST, np.int64)
    _fill(trials.spans, trials.blocks, aims, figures, shortlists.figures, shortlists.blocks, *scratch)


@jit_entry
def _fill(
    spans: IntArray,
    all_blocks: IntArray,
    aims: Aims,
    all_figures: FloatArray,
    listed_figures: FloatArray,
    listed_blocks: IntArray,
    scores: FloatArray,
    best: IntArray,
) -> None:
    first = 0
    for trial in range(len(spans)):
        blocks, column = all_blocks[spans[trial, 0] : spans[trial, 1]], aims.columns[trial]
        figures = all_figures[first : first + len(blocks)]
        first += len(blocks)
        for at in range(len(blocks)):
            own = figures[at]
            scores[at] = aims.stripes[trial] * (own[CYCLES] + exposed_fill(own, OVERLAP_CYCLES) + port_penalty(own))
        for cut in range(CUTS):
            unit = cut - _FIRST_SLICE_CUT
            if cut == aims.cuts[trial] or 0 <= unit < aims.slice_units[trial]:
                found = _rank(scores, blocks, _SLICE_UNITS[unit] if unit >= 0 else 0, best)
            else:
                found, best[0] = aims.opens_column[trial], 0
            for rank in range(SHORTLIST if found else 0):
                at = best[rank] = best[rank if rank < found else rank - found]  # a short list is gone through again
                for figure in range(FIGURES):
                    listed_figures[column, cut, rank, figure] = figures[at, figure]
                for size in range(blocks.shape[1]):
                    listed_blocks[column, cut, rank, size] = blocks[at, size]


@jit_inner
def _rank(scores: FloatArray, blocks: IntArray, slice_depth: int, best: IntArray) -> int:
    """Lists the best of the blocks whose depth divides `slice_depth`, and counts them. Of equals, the earlier wins."""
    found, limit = 0, np.inf
    for at in range(len(blocks)):
        if scores[at] < limit and slice_depth % blocks[at, CHANNELS] == 0:
            found = min(found + 1, SHORTLIST)
            rank = found - 1
            while rank and scores[at] < scores[best[rank - 1]]:
                best[rank] = best[rank - 1]
                rank -= 1
            best[rank] = at
            if found == SHORTLIST:
                limit = scores[best[found - 1]]
    return found
