"""Every way to run a stretch of passes as one stage: whole, in place, or as a cascade of stripes or of slices.

Nothing here depends on the hardware, so all of a model's staircases share it.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import Element, FeatureMap, Kind, NpuPass, Window
from compiler.schedule.graph.dataflow import NO_STORAGE, Dataflow, RunningPass
from compiler.schedule.graph.geometry import Geometry, pass_geometry
from compiler.schedule.graph.row_graph import (
    ORIGIN,
    PASS,
    STORAGE,
    TOP_DOWN,
    UNALIGNED,
    WRITES,
    RowGraph,
    can_stripe,
    row_graph,
)
from compiler.schedule.graph.views import is_whole, row_bytes
from compiler.schedule.records import COLUMNS
from compiler.schedule.stages.channels import slice_depths
from compiler.schedule.stages.rolling import pass_outputs, rolling_buffers
from compiler.schedule.stages.stripes import Overwrite, cascade_needs
from compiler.schedule.stages.wrapping import may_wrap
from compiler.support.arithmetic import BoolArray, IntArray, ceil_div
from compiler.support.quick_classes import dataclass
from compiler.target.uses import HardwareUse, HardwareUses

WHOLE = 0  # as a stripe height
STRIPE_ROWS = (WHOLE, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512)
USUAL_ROWS, TALL_STRIPE_PIXELS = 32, 512  # a taller stripe is tried only if it has no more pixels
LONGEST_CASCADE = 24
# Time and memory grow with the members of all the cascades that are tried. After so many, only short ones are.
MOST_MEMBERS_TRIED, SHORT_CASCADE = 300_000, 4
MOST_STRIPES = 4096  # of one pass; the commands of more would outweigh the rows saved
MOST_STRIPES_OF_A_LINE = 256  # a column saves far fewer bytes than a row, for as many commands
# Of all passes together. Beyond this the tallest get fewer, though never fewer than the second number.
MOST_STRIPES_IN_ALL, ALWAYS_ALLOWED_STRIPES = 1 << 15, 256
_LONGEST_VECTOR = 16
_NO_LEAD = np.zeros((2, 2, 2), dtype=np.int64)
_NOT_ROLLING, _ONE_STRIPE = np.array([0]), np.array([1])


class _Stage(NamedTuple):
    first: int
    last: int
    height: int
    overwritten_input: int = NO_STORAGE
    overwriting_output: int = NO_STORAGE
    rolling_rows: IntArray = _NOT_ROLLING
    lead_bytes: IntArray = _NO_LEAD
    stripes: IntArray = _ONE_STRIPE
    slice_depth: int = 0


@dataclass(frozen=True, slots=True, eq=False)
class Stages:
    """The candidates, sorted by their last pass. A member is one pass of one candidate."""

    flow: Dataflow
    geometry: Geometry
    row_graph: RowGraph
    first: IntArray
    last: IntArray
    height: IntArray  # an index into STRIPE_ROWS
    slice_depth: IntArray  # of a cascade of channels, else 0
    overwritten_input: IntArray  # an input that dies in the stage, and
    overwriting_output: IntArray  # the output that may take over its bytes: in place if WHOLE, else row by row
    lead_bytes: IntArray  # [candidate, direction, input in bricks, output in bricks]: the output's head start
    first_member: IntArray  # of each candidate, and one past the last
    member_stage: IntArray
    member_pass: IntArray
    member_stripes: IntArray  # or slices
    member_rolling: BoolArray  # [member, IFM | IFM2 | OFM]
    member_rolling_rows: IntArray  # of the output; 0 unless it rolls and this pass is its first writer

    @property
    def is_uncut(self) -> BoolArray:
        """Whether each is a whole pass on its own."""
        return np.asarray((self.height == WHOLE) & (self.slice_depth == 0))


def candidate_stages(flow: Dataflow, *, cascading: bool, overlap: bool, lacks: HardwareUses = ()) -> Stages:
    finder = _Finder(flow, overlap, lacks)
    found: list[_Stage] = []
    for first in range(len(flow.passes)):
        found.append(finder.whole(first))
        longest = LONGEST_CASCADE if finder.members_tried < MOST_MEMBERS_TRIED else SHORT_CASCADE
        found += finder.striped(first, longest if cascading else 1)
        found += finder.sliced(first) if cascading else ()
    found.sort(key=lambda stage: stage.last)

    first, last, height, overwritten_input, overwriting_output = np.array([s[:5] for s in found], dtype=np.int64).T
    first_member = np.append(0, np.cumsum(last - first + 1))
    member_stage = np.repeat(np.arange(len(found)), last - first + 1)
    member_pass = first[member_stage] + np.arange(len(member_stage)) - first_member[member_stage]
    operands, stage_of = flow.operands[member_pass], member_stage[:, None]
    inside = (flow.born[operands] >= first[stage_of]) & (flow.dies[operands] <= last[stage_of])
    slice_depth = np.array([stage.slice_depth for stage in found])  # the buffer of a slice never wraps
    can_roll = np.where(slice_depth[stage_of] > 0, finder.is_handed_on[operands], finder.can_roll[operands])
    return Stages(
        flow=flow,
        geometry=pass_geometry(flow),
        row_graph=finder.graph,
        first=first,
        last=last,
        height=height,
        slice_depth=slice_depth,
        overwritten_input=overwritten_input,
        overwriting_output=overwriting_output,
        lead_bytes=np.array([stage.lead_bytes for stage in found]),
        first_member=first_member,
        member_stage=member_stage,
        member_pass=member_pass,
        member_stripes=np.concatenate([stage.stripes for stage in found]),
        member_rolling=inside & can_roll & (operands != NO_STORAGE),
        member_rolling_rows=np.concatenate([stage.rolling_rows for stage in found]),
    )


def _most_stripes(ofm_rows: IntArray) -> int:
    """The most stripes that one pass may have, since each costs time to list and to build."""
    most = MOST_STRIPES
    while most > ALWAYS_ALLOWED_STRIPES and np.minimum(ofm_rows, most).sum() > MOST_STRIPES_IN_ALL:
        most //= 2
    return most


class _Finder:
    def __init__(self, flow: Dataflow, overlap: bool, lacks: HardwareUses) -> None:
        self.flow, self.overlap = flow, overlap
        self.stripes_overlap = overlap and HardwareUse.STRIPE_OVERLAP not in lacks
        self.members_tried = 0
        self.graph = row_graph(flow)
        most_stripes = np.where(flow.stripe_axes == COLUMNS, MOST_STRIPES_OF_A_LINE, _most_stripes(self.graph.ofm_rows))
        self.least_rows = ceil_div(self.graph.ofm_rows, most_stripes).tolist()  # of a stripe
        self.row_pixels = (flow.ofm_shapes[:, :2].prod(axis=1) // self.graph.ofm_rows).tolist()
        self.operands, self.born, self.dies = flow.operands.tolist(), flow.born.tolist(), flow.dies.tolist()
        self.links: list[list[list[int]]] = [[] for _ in flow.storages]
        for link in self.graph.links[TOP_DOWN].tolist():
            self.links[link[STORAGE]].append(link)
        self.stripeable = [isinstance(each, NpuPass) and can_stripe(each) for each in flow.passes]
        self.continues_run = [False, *(_are_steps_on_vectors(*pair) for pair in pairwise(flow.passes)), False]
        is_read = np.array([any(not link[WRITES] for link in links) for links in self.links], dtype=bool)
        self.is_handed_on: BoolArray = ~flow.exposed & is_read & (flow.dies > flow.born)
        self.can_roll: BoolArray = self.is_handed_on & may_wrap(flow, lacks)
        self.pitch_bytes = [(row_bytes(storage, False), row_bytes(storage, True)) for storage in flow.storages]
        self.size_bytes = [storage.size_bytes for storage in flow.storages]
        self.outputs = pass_outputs(flow, self.can_roll, [plain for plain, _ in self.pitch_bytes], self.size_bytes)
        self.rolls_until = self.outputs.rolls_until.tolist()

    def whole(self, index: int) -> _Stage:
        stage = _Stage(index, index, WHOLE)
        each = self.flow.passes[index]
        if self.overlap and isinstance(each, NpuPass):
            overwriting_output = self.flow.number_of[each.ofm.storage]
            for view in each.operands:
                overwritten_input = self.flow.number_of.get(view.storage, NO_STORAGE)
                if (
                    overwritten_input != NO_STORAGE
                    and self._may_overwrite(overwritten_input, overwriting_output, index)
                    and _maps_one_to_one(each, view)
                ):
                    return stage._replace(overwritten_input=overwritten_input, overwriting_output=overwriting_output)
        return stage

    def striped(self, first: int, longest: int) -> Iterator[_Stage]:
        """A run of steps on vectors counts as one pass, and is never cut."""
        most_rows, tallest, length = max(USUAL_ROWS, TALL_STRIPE_PIXELS // self.row_pixels[first]), 0, 0
        heights = [height for height, rows in enumerate(STRIPE_ROWS) if WHOLE < rows <= most_rows]
        if self.continues_run[first] or (longest == 1 and self.continues_run[first + 1]):
            return
        for last in range(first, len(self.flow.passes)):
            tallest, length = max(tallest, int(self.graph.ofm_rows[last])), length + (not self.continues_run[last])
            if not heights or tallest == 1 or length > longest or not self._can_extend(first, last):
                return
            if self.continues_run[last + 1]:
                continue
            least_rows = max(self.least_rows[first : last + 1])
            fitting = [height for height in heights if least_rows <= STRIPE_ROWS[height] < tallest]
            self.members_tried += (last - first + 1) * max(len(fitting), 1)
            for stage, loses in self._measure(first, last, fitting) if fitting else ():
                if loses:
                    heights.remove(stage.height)
                else:
                    yield stage

    def sliced(self, first: int) -> Iterator[_Stage]:
        for depth in slice_depths(self.flow, first):
            slices = np.full(2, ceil_div(int(self.flow.ofm_shapes[first, -1]), depth))
            yield _Stage(first, first + 1, WHOLE, rolling_rows=slices * 0, stripes=slices, slice_depth=depth)

    def _may_overwrite(self, overwritten_input: int, overwriting_output: int, index: int) -> bool:
        return bool(
            overwritten_input != overwriting_output
            and self.dies[overwritten_input] == index == self.born[overwriting_output]
        )

    def _links_between(self, storage: int, first: int, last: int) -> list[list[int]]:
        links, key = self.links[storage], itemgetter(PASS)
        return links[bisect_left(links, first, key=key) : bisect_right(links, last, key=key)]

    def _can_extend(self, first: int, last: int) -> bool:
        """Whether the passes can still be interleaved by rows, once `last` has joined them."""
        if not self.stripeable[last]:
            return False
        for storage in self.operands[last]:
            links = self._links_between(storage, first, last) if storage != NO_STORAGE else []
            writers = [link[PASS] for link in links if link[WRITES]]
            readers = [link[PASS] for link in links if not link[WRITES]]
            if writers and self.flow.persistent[storage] and len(links) > 1:
                return False
            if writers and readers and (max(writers) > min(readers) or not _all_aligned(links)):
                return False
        return True

    def _overwrite(self, first: int, last: int) -> Overwrite:
        """Pair the largest input that dies in the stretch with the largest output that outlives it."""
        born, dies = self.born, self.dies
        touched = dict.fromkeys(s for operands in self.operands[first : last + 1] for s in operands if s != NO_STORAGE)
        inputs = [s for s in touched if born[s] < first and dies[s] <= last]
        outputs = [s for s in touched if born[s] >= first and dies[s] > last]
        inputs, outputs = (
            [s for s in side if _all_aligned(self._links_between(s, first, last))] for side in (inputs, outputs)
        )
        if not (self.stripes_overlap and inputs and outputs):
            return Overwrite()
        overwritten_input, overwriting_output = (
            max(side, key=self.size_bytes.__getitem__) for side in (inputs, outputs)
        )
        return Overwrite(
            overwritten_input,
            overwriting_output,
            self.pitch_bytes[overwritten_input],
            self.pitch_bytes[overwriting_output],
        )

    def _measure(self, first: int, last: int, heights: list[int]) -> Iterator[tuple[_Stage, bool]]:
        """A stage for each stripe height, with whether two shorter cascades beat it. None if stripes save no byte.

        Buffers must do for both directions, since only the allocator knows which one the stage will take.
        """
        overwrite = self._overwrite(first, last)
        if overwrite.overwritten_input == NO_STORAGE and min(self.rolls_until[first : last + 1]) > last:
            return
        needs = cascade_needs(self.graph.between(first, last), [STRIPE_ROWS[height] for height in heights], overwrite)
        rolling_rows, losses = rolling_buffers(self.outputs, first, needs.held_rows)
        for height, loses, *measures in zip(
            heights, losses.tolist(), rolling_rows, needs.lead_bytes, needs.stripes, strict=True
        ):
            yield (
                _Stage(first, last, height, overwrite.overwritten_input, overwrite.overwriting_output, *measures),
                loses,
            )


def _are_steps_on_vectors(*passes: RunningPass) -> bool:
    """Whether they work on a few 32-bit numbers for each row, as a softmax does on its sums. Such runs are long."""
    return all(
        isinstance(each, NpuPass)
        and each.kind.is_elementwise
        and each.ifm.element is each.ofm.element is Element.INT32
        and each.ofm.shape.width == 1
        and each.ofm.shape.depth <= _LONGEST_VECTOR
        for each in passes
    )


def _all_aligned(links: list[list[int]]) -> bool:
    return all(link[ORIGIN] != UNALIGNED for link in links)


def _maps_one_to_one(each: NpuPass, view: FeatureMap) -> bool:
    """Whether each output element would land on the very bytes that it is computed from."""
    copies = each.kind in (Kind.AVERAGE_POOL, Kind.MAX_POOL) and each.window == Window()
    joins_chain = bool(each.chain) and view.storage not in each.chain[0].reads
    pointwise = each.kind.is_elementwise or copies or joins_chain
    views = [other for other in each.operands if other.storage is view.storage]
    same_size = view.element.size_bytes == each.ofm.element.size_bytes
    return pointwise and same_size and all(v.shape == each.ofm.shape and is_whole(v) for v in (*views, each.ofm))
