"""Chooses each pass's block from its shortlist, together with its neighbours'.

A pass can start under the end of the one before only as far as their two blocks allow. So the best blocks are a
shortest path along the passes.
"""

from __future__ import annotations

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

_WAIT_SHARE = 0.1  # of the fills are exposed anyway, by a wait for DMA


def choose_blocks(problem: Problem, entries: Entries, tiles: Tiles) -> IntArray:
    """The block of each pass, a row each."""
    chosen = zip(problem.costs.shortlists, entries.cut.tolist(), entries.context.tolist(), strict=True)
    places = [(shortlist, (cut, shortlist.column_of[context])) for shortlist, cut, context in chosen]
    figures = np.array([shortlist.figures[place] for shortlist, place in places])
    blocks = np.array([shortlist.blocks[place] for shortlist, place in places])

    passes = tiles.passes
    handovers = 1 + np.flatnonzero(np.diff(passes) == 1)
    handovers = handovers[np.argsort(passes[handovers], kind="stable")]
    consumers, first, counts = np.unique(passes[handovers], return_index=True, return_counts=True)
    others = np.bincount(passes, minlength=len(blocks))
    # The figures are of one stripe, or of a whole pass however it is sliced.
    stripes = np.where(entries.cut < len(STRIPE_ROWS), others, 1)
    others[consumers] -= counts
    own_cycles = stripes[:, None] * (figures[..., CYCLES] + port_penalty(figures))
    own_cycles += others[:, None] * exposed_fill(figures, FREE_OVERLAP_CYCLES)

    handover_cycles = np.zeros((len(blocks), SHORTLIST, SHORTLIST))
    typical = handovers[first + counts // 2]
    fills = _exposed_fills(problem, tiles[typical - 1], tiles[typical], figures, blocks)
    handover_cycles[consumers] = counts[:, None, None] * fills
    chosen_blocks: IntArray = blocks[np.arange(len(blocks)), cheapest_path(own_cycles, handover_cycles)]
    return chosen_blocks


def cheapest_path(own: FloatArray, handover: FloatArray) -> list[int]:
    """A rank for each pass, given `own[pass, rank]` and `handover[pass, rank of the pass before, rank]`."""
    edges = handover + own[:, None, :]
    best, came_from = own[0], []
    for edge in edges[1:]:
        totals = best[:, None] + edge
        came_from.append(totals.argmin(axis=0))
        best = totals.min(axis=0)
    path = [int(best.argmin())]
    for ranks in reversed(came_from):
        path.append(int(ranks[path[-1]]))
    return path[::-1]


def _exposed_fills(problem: Problem, earlier: Tiles, later: Tiles, figures: FloatArray, blocks: IntArray) -> FloatArray:
    """The fill cycles that the earlier does not hide: [pair, rank of the earlier's block, rank of the later's]."""
    producers, consumers = earlier.passes, later.passes
    pair, producer_rank, consumer_rank = np.indices((len(later), SHORTLIST, SHORTLIST)).reshape(3, -1)
    dependencies = block_dependencies(
        problem,
        earlier[pair],
        later[pair],
        blocks[producers[pair], producer_rank],
        blocks[consumers[pair], consumer_rank],
    ).reshape(-1, SHORTLIST, SHORTLIST)
    producer, fill = figures[producers, :, None], figures[consumers, None, :, FILL_CYCLES]
    overlap = np.minimum(dependencies * producer[..., BLOCK_CYCLES], producer[..., FREE_OVERLAP_CYCLES])
    return np.maximum(fill - overlap, fill * _WAIT_SHARE)
