"""Cuts stages into tiles."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from compiler.schedule.records import CHANNELS, Records, Tiles
from compiler.schedule.stages.candidates import WHOLE, Stages
from compiler.schedule.stages.stripes import list_stripes
from compiler.support.arithmetic import IntArray
from compiler.support.batches import joined

_PASS, _START, _END = 0, slice(1, 4), slice(4, 7)


class Tiling(NamedTuple):
    """The tiles of several schedules, one after another. Each schedule's are in the order in which they run."""

    tiles: Tiles
    streams: IntArray  # of each tile, and so is the next
    rows: IntArray  # the number of its schedule here
    drafts: IntArray  # of each schedule: its number among the drafts
    bounds: IntArray  # the first tile of each schedule, and one past the last

    @staticmethod
    def of(tiles: Tiles, streams: IntArray, drafts: IntArray, counts: IntArray) -> Tiling:
        return Tiling(tiles, streams, np.arange(len(counts)).repeat(counts), drafts, np.append(0, counts.cumsum()))

    @staticmethod
    def of_versions(versions: Sequence[tuple[Tiles, IntArray]], draft: int) -> Tiling:
        """Several ways to cut one draft, each with the stream of each tile."""
        tiles, streams = zip(*versions, strict=True)
        return Tiling.of(joined(tiles), joined(streams), np.full(len(tiles), draft), np.array([*map(len, tiles)]))

    def places(self, pass_count: int) -> IntArray:
        """Of each tile's pass, in a flattened table by draft and pass."""
        return self.drafts[self.rows] * pass_count + self.tiles.passes


class TileCutter:
    """Remembers the stripes of each cascade, which many schedules of one model have in common."""

    def __init__(self, stages: Stages) -> None:
        self._flow, self._row_graph = stages.flow, stages.row_graph
        self._stripes = cache(self._list_stripes)

    def tiling(self, stages: Records, drafts: IntArray) -> Tiling:
        """Of some rows of `stages[draft, stage]`. The passes of a stage without stripes take turns, slice by slice."""
        flat = stages.take(drafts, axis=0).ravel()
        first, first_tick = flat["first_pass"], flat["first_tick"]
        lengths, is_striped = flat["last_pass"] - first + 1, flat["stripe_rows"] != WHOLE
        counts = lengths * (flat["last_tick"] - first_tick + 1) * (self._flow.island[first] >= 0)
        keys = (flat[name][is_striped].tolist() for name in ("first_pass", "last_pass", "stripe_rows", "bottom_up"))
        stripes = [*map(self._stripes, *keys)]
        counts[is_striped] = [*map(len, stripes)]

        stage = np.arange(len(flat)).repeat(counts)
        is_stripe = is_striped[stage]
        turn, member = np.divmod(
            (np.arange(len(stage)) - (counts.cumsum() - counts)[stage]) * ~is_stripe, lengths[stage]
        )
        passes, slice_depth = first[stage] + member, flat["slice_depth"][stage]
        start, end = np.zeros((len(stage), 3), dtype=np.int64), self._flow.ofm_shapes.take(passes, axis=0)
        start[:, CHANNELS] = turn * slice_depth
        np.minimum(end[:, CHANNELS], (turn + 1) * slice_depth, out=end[:, CHANNELS], where=slice_depth > 0)
        if stripes:
            rows, at = np.concatenate(stripes), is_stripe.nonzero()[0]
            passes[at], start[at], end[at] = rows[:, _PASS], rows[:, _START], rows[:, _END]
        tiles = Tiles(passes=passes, start=start, end=end, ticks=first_tick[stage] + turn)
        return Tiling.of(tiles, self._flow.island[passes], drafts, counts.reshape(len(drafts), -1).sum(axis=1))

    def _list_stripes(self, first: int, last: int, stripe_rows: int, bottom_up: int) -> IntArray:
        """A row for each tile."""
        cascade = self._row_graph.between(first, last)
        members, first_rows, end_rows = list_stripes(cascade, bottom_up, stripe_rows).T
        if bottom_up:
            first_rows, end_rows = cascade.ofm_rows[members] - end_rows, cascade.ofm_rows[members] - first_rows
        rows, passes = np.zeros((len(members), _END.stop), dtype=np.int64), first + members
        rows[:, _PASS], rows[:, _END] = passes, self._flow.ofm_shapes[passes]
        cut = np.arange(len(passes)), self._flow.stripe_axes[passes]
        rows[:, _START][cut], rows[:, _END][cut] = first_rows, end_rows
        return rows
