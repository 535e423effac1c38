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
    exposed_fill,
    port_penalty,
)
from compiler.schedule.problem import Problem
from compiler.schedule.records import Records
from compiler.schedule.stages.candidates import STRIPE_ROWS
from compiler.schedule.tiling import Tiling
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.jit.kernels import jit_entry

_WAIT_SHARE = 0.1  # of the fills are exposed anyway, by a wait for DMA


def choose_blocks(problem: Problem, choices: Records, tiling: Tiling) -> IntArray:
    """[draft, pass, the block's columns], given `choices[draft, pass]` and the tiles of every draft."""
    shortlists, cuts = problem.costs.shortlists, choices["cut"].ravel()
    columns = shortlists.column_of[np.arange(choices.shape[1]), choices["context"]].ravel()
    entries = columns * shortlists.blocks.shape[1] + cuts
    figures, blocks = (
        table.reshape(-1, *table.shape[2:]).take(entries, axis=0) for table in (shortlists.figures, shortlists.blocks)
    )

    # The passes of all drafts are numbered through. The first of each is the start-up, so none hands over to it.
    passes = tiling.places(choices.shape[1])
    handovers = 1 + (passes[1:] == passes[:-1] + 1).nonzero()[0]
    handovers = handovers[passes[handovers].argsort(kind="stable")]
    counts = np.bincount(passes[handovers], minlength=len(blocks))
    consumers, operations = counts.nonzero()[0], np.bincount(passes, minlength=len(blocks))
    # The figures are of one stripe, or of a whole pass however it is sliced.
    stripes = np.where(cuts < len(STRIPE_ROWS), operations, 1)
    own_cycles = stripes[:, None] * (figures[..., CYCLES] + port_penalty(figures))
    own_cycles += (operations - counts)[:, None] * exposed_fill(figures, FREE_OVERLAP_CYCLES)

    typical = handovers[(counts.cumsum() - (counts + 1) // 2)[consumers]]
    dependencies = block_dependencies(problem, tiling.tiles, typical, blocks, passes)
    handover_cycles = np.zeros((len(blocks), SHORTLIST, SHORTLIST))
    _enter_exposed_fills(figures, consumers, counts, dependencies, handover_cycles)
    ranks = cheapest_paths(
        own_cycles.reshape(*choices.shape, -1), handover_cycles.reshape(*choices.shape, SHORTLIST, -1)
    )
    chosen: IntArray = blocks[np.arange(len(blocks)), ranks.ravel()].reshape(*choices.shape, -1)
    return chosen


def cheapest_paths(own: FloatArray, handover: FloatArray) -> IntArray:
    """[path, pass]: ranks, given `own[path, pass, rank]` and `handover[path, pass, rank of the pass before, rank]`."""
    paths = np.empty(own.shape[:2], dtype=np.int64)
    _find_paths(own, handover, np.empty(own.shape[1:]), np.empty(own.shape[1:], dtype=np.int64), paths)
    return paths


@jit_entry
def _find_paths(own: FloatArray, handover: FloatArray, least: FloatArray, came_from: IntArray, paths: IntArray) -> None:
    count, ranks = least.shape
    for path in range(len(paths)):
        for index in range(count):
            for rank in range(ranks):
                least[index, rank], came_from[index, rank] = np.inf if index else own[path, 0, rank], 0
                for before in range(ranks if index else 0):
                    total = handover[path, index, before, rank] + own[path, index, rank] + least[index - 1, before]
                    if total < least[index, rank]:
                        least[index, rank], came_from[index, rank] = total, before
        best = 0
        for rank in range(ranks):
            best = rank if least[count - 1, rank] < least[count - 1, best] else best
        for index in range(count - 1, -1, -1):
            paths[path, index], best = best, came_from[index, best]


@jit_entry
def _enter_exposed_fills(
    figures: FloatArray, consumers: IntArray, counts: IntArray, dependencies: IntArray, cycles: FloatArray
) -> None:
    """The fill cycles that a producer does not hide: [consumer, rank of the producer's block, rank of its own]."""
    for pair in range(len(consumers)):
        consumer = consumers[pair]
        for before in range(SHORTLIST):
            producer = figures[consumer - 1, before]
            for rank in range(SHORTLIST):
                overlap = min(dependencies[pair, before, rank] * producer[BLOCK_CYCLES], producer[FREE_OVERLAP_CYCLES])
                fill = figures[consumer, rank, FILL_CYCLES]
                cycles[consumer, before, rank] = counts[consumer] * max(fill - overlap, fill * _WAIT_SHARE)
