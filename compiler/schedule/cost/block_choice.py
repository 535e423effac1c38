"""Chooses each pass's block from its shortlist, together with its neighbours'.

A pass can start under the end of the one before only as far as their two blocks allow. So the best blocks are a
shortest path along the passes.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.schedule.cost.block_dependency import block_dependencies
from compiler.schedule.cost.tables import (
    BLOCK_CYCLES,
    CYCLES,
    FILL_CYCLES,
    FREE_OVERLAP_CYCLES,
    SHORTLIST,
    Entries,
    exposed_fill,
    port_penalty,
)
from compiler.schedule.problem import Problem
from compiler.schedule.records import Tiles
from compiler.schedule.stages.candidates import STRIPE_ROWS
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.batches import distinct_rows, joined, offsets

_WAIT_SHARE = 0.1  # of the fills are exposed anyway, by a wait for DMA


def choose_blocks(problem: Problem, entries: Sequence[Entries], tiles_of_each: Sequence[Tiles]) -> IntArray:
    """[schedule, pass, the block's columns], for several schedules at once."""
    shortlists, tiles = problem.costs.shortlists, joined(tiles_of_each)
    cuts, contexts = np.array(entries).swapaxes(0, 1)
    places = shortlists.column_of[np.arange(cuts.shape[1]), contexts].ravel(), cuts.ravel()
    figures, blocks = shortlists.figures[places], shortlists.blocks[places]

    # The passes of all schedules are numbered through. The first of each is the start-up, so none hands over to it.
    passes = tiles.passes + offsets([cuts.shape[1]] * len(cuts), [len(each) for each in tiles_of_each])
    handovers = 1 + np.flatnonzero(np.diff(passes) == 1)
    handovers = handovers[np.argsort(passes[handovers], kind="stable")]
    consumers, first, counts = np.unique(passes[handovers], return_index=True, return_counts=True)
    others = np.bincount(passes, minlength=len(blocks))
    # The figures are of one stripe, or of a whole pass however it is sliced.
    stripes = np.where(cuts.ravel() < len(STRIPE_ROWS), others, 1)
    others[consumers] -= counts
    own_cycles = stripes[:, None] * (figures[..., CYCLES] + port_penalty(figures))
    own_cycles += others[:, None] * exposed_fill(figures, FREE_OVERLAP_CYCLES)

    handover_cycles = np.zeros((len(blocks), SHORTLIST, SHORTLIST))
    typical = handovers[first + counts // 2]
    fills = _exposed_fills(problem, tiles[typical - 1], tiles[typical], consumers, figures, blocks)
    handover_cycles[consumers] = counts[:, None, None] * fills
    ranks = cheapest_paths(own_cycles.reshape(*cuts.shape, -1), handover_cycles.reshape(*cuts.shape, SHORTLIST, -1))
    chosen: IntArray = blocks[np.arange(len(blocks)), ranks.ravel()].reshape(*cuts.shape, -1)
    return chosen


def cheapest_paths(own: FloatArray, handover: FloatArray) -> IntArray:
    """[path, pass]: ranks, given `own[path, pass, rank]` and `handover[path, pass, rank of the pass before, rank]`."""
    totals, best = handover + own[:, :, None, :], own[:, 0]
    for total in totals.swapaxes(0, 1)[1:]:
        total += best[..., None]
        best = total.min(axis=1)
    paths = [[rank] for rank in best.argmin(axis=1).tolist()]
    for path, came_from in zip(paths, totals[:, :0:-1].argmin(axis=2).tolist(), strict=True):
        for ranks in came_from:
            path.append(ranks[path[-1]])
    return np.array(paths)[:, ::-1]


def _exposed_fills(
    problem: Problem, earlier: Tiles, later: Tiles, consumers: IntArray, figures: FloatArray, blocks: IntArray
) -> FloatArray:
    """The fill cycles that the earlier does not hide: [pair, rank of the earlier's block, rank of the later's]."""
    producers = consumers - 1
    # Most pairs come up in several schedules.
    columns = (later.passes[:, None], earlier.start, earlier.end, later.start, later.end)
    pairs = np.hstack([*columns, *(blocks[each].reshape(-1, blocks[0].size) for each in (producers, consumers))])
    distinct, copy_of = distinct_rows(pairs)
    pair, producer_rank, consumer_rank = np.indices((len(distinct), SHORTLIST, SHORTLIST)).reshape(3, -1)
    pair = distinct[pair]
    dependencies = block_dependencies(
        problem,
        earlier[pair],
        later[pair],
        blocks[producers[pair], producer_rank],
        blocks[consumers[pair], consumer_rank],
    ).reshape(-1, SHORTLIST, SHORTLIST)[copy_of]
    producer, fill = figures[producers, :, None], figures[consumers, None, :, FILL_CYCLES]
    overlap = np.minimum(dependencies * producer[..., BLOCK_CYCLES], producer[..., FREE_OVERLAP_CYCLES])
    return np.maximum(fill - overlap, fill * _WAIT_SHARE)
