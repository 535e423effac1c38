"""The tiles for which blocks are searched: one stripe of each height that some stage gives a pass."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.schedule.cost.tables import SLICE_UNITS, full_stripes
from compiler.schedule.graph.dataflow import can_slice
from compiler.schedule.records import CHANNELS
from compiler.schedule.stages.candidates import STRIPE_ROWS, WHOLE, Stages
from compiler.support.arithmetic import FloatArray, IntArray, ceil_div
from compiler.support.batches import distinct_rows


class PassTiles(NamedTuple):
    """Passes of one kind have the same tiles and the same legal blocks. The tiles of a kind follow each other."""

    kind_of: IntArray  # of each pass
    bounds: IntArray  # of each kind's tiles
    needs: IntArray  # of each tile, as are the next
    shapes: IntArray
    cuts: IntArray
    stripes: FloatArray  # so many cost as much as the pass
    slice_units: IntArray  # it also stands for the cuts into slices of the first so many SLICE_UNITS


def pass_tiles(stages: Stages, passes: IntArray, needs: IntArray) -> PassTiles:
    """For the passes with these numbers, each with a row of `needs`."""
    flow = stages.flow
    wanted = np.zeros((len(flow.passes), len(STRIPE_ROWS)), dtype=bool)
    wanted[stages.member_pass, stages.height[stages.member_stage]] = True
    wanted, shapes, axes = wanted[passes], flow.ofm_shapes[passes], flow.stripe_axes[passes]
    sliceable = np.array([can_slice(flow.passes[index]) for index in passes.tolist()], dtype=bool)
    units = np.searchsorted(SLICE_UNITS, shapes[:, CHANNELS]) * sliceable
    firsts, kind_of = distinct_rows(np.column_stack([needs, wanted, shapes, axes, units]))

    kinds, cuts = wanted[firsts].nonzero()
    owners, is_whole = firsts[kinds], cuts == WHOLE
    tile_shapes, along = shapes[owners], (np.arange(len(owners)), axes[owners])
    rows = tile_shapes[along]
    tile_shapes[along] = stripe_rows = np.where(is_whole, rows, np.minimum(np.take(STRIPE_ROWS, cuts), rows))
    return PassTiles(
        kind_of=kind_of,
        bounds=np.searchsorted(kinds, np.arange(len(firsts) + 1)),
        needs=needs[owners],
        shapes=tile_shapes,
        cuts=cuts.copy(),
        stripes=full_stripes(rows, stripe_rows, ceil_div(rows, stripe_rows)),
        slice_units=units[owners] * is_whole,
    )
