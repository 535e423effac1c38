"""Which rows of which storage each row of a pass needs. Bottom-up is the mirror image of top-down.

The rows of a pass are its columns, if it is cut between those.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.ir.passes import FeatureMap, NpuPass, Upscale
from compiler.schedule.graph.dataflow import IFM, NO_STORAGE, OFM, Dataflow
from compiler.schedule.graph.reach import Reach, reach_of
from compiler.schedule.graph.views import row_count, steps_of, stripe_axis
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry

TOP_DOWN, BOTTOM_UP = DIRECTIONS = (0, 1)
# A link ties the rows of a pass's OFM to the rows of a storage that it reads or writes, and counts in the storage's.
PASS, STORAGE, STORAGE_ROWS, WRITES, CUT_PARITY, ORIGIN, ROWS, STRIDE, PAD, SPAN, UPSHIFT = range(11)
FIRST_LINK, END_LINK, _LINK_COLUMNS = range(UPSHIFT + 1, UPSHIFT + 4)  # the links of its storage
NO_LINK = -1
UNALIGNED = -1  # as an origin: the view's rows are not the storage's
ANY_PARITY = -1


class RowGraph(NamedTuple):
    links: IntArray  # [direction, link, column], sorted by storage and then by pass
    pass_links: IntArray  # [pass, IFM | IFM2 | OFM]
    ofm_rows: IntArray

    def between(self, first: int, last: int) -> RowGraph:
        """Only these passes, numbered from 0."""
        own = self.pass_links[first : last + 1].copy()
        links = np.empty((len(DIRECTIONS), np.count_nonzero(own != NO_LINK), _LINK_COLUMNS), dtype=np.int64)
        _narrow(self.links, first, own, links)
        return RowGraph(links, own, self.ofm_rows[first : last + 1])


def row_graph(flow: Dataflow) -> RowGraph:
    uses = sorted(
        (storage, index, slot, each, view)
        for index, each in enumerate(flow.passes)
        if isinstance(each, NpuPass)
        for slot, view in (*enumerate(each.operands), (OFM, each.ofm))
        if (storage := int(flow.operands[index, slot])) != NO_STORAGE
    )
    links = np.zeros((len(DIRECTIONS), len(uses), _LINK_COLUMNS), dtype=np.int64)
    pass_links = np.full((len(flow.passes), 3), NO_LINK)
    for link, (storage, index, slot, each, view) in enumerate(uses):
        pass_links[index, slot], shared = link, (index, storage, row_count(view.storage), slot == OFM)
        axis = int(flow.stripe_axes[index])
        links[:, link, :FIRST_LINK] = [
            (*shared, _cut_parity(each, axis, bottom_up), *mapping)
            for bottom_up, mapping in zip((False, True), _row_mappings(each, axis, view, slot), strict=True)
        ]
    # Narrowing to all passes gives each link the range of its storage.
    return RowGraph(links, pass_links, flow.ofm_rows).between(0, len(flow.passes) - 1)


def can_stripe(each: NpuPass) -> bool:
    """Every stripe must read a real row, and none may depend on another of the same pass."""
    axis = stripe_axis(each.ofm)
    reach = reach_of(each, IFM)[axis]
    only_padding = max(reach.pad, reach.overhang(each.ofm.shape[axis], each.ifm.shape[axis])) >= reach.span
    moves_on = reach.stride == 1 if reach.upshift else reach.stride > 0
    return not only_padding and each.ofm.storage not in each.reads and moves_on


@jit_entry
def _narrow(whole: IntArray, first_pass: int, pass_links: IntArray, links: IntArray) -> None:
    """Copies the links that `pass_links` name, in their order, and renumbers them."""
    count = 0
    for index in range(len(pass_links)):
        for slot in range(pass_links.shape[1]):
            if pass_links[index, slot] != NO_LINK:
                place = count  # an insertion sort of their old numbers and slots, in two columns that are filled later
                while place and links[TOP_DOWN, place - 1, FIRST_LINK] > pass_links[index, slot]:
                    for column in range(FIRST_LINK, END_LINK + 1):
                        links[TOP_DOWN, place, column] = links[TOP_DOWN, place - 1, column]
                    place -= 1
                links[TOP_DOWN, place, FIRST_LINK], links[TOP_DOWN, place, END_LINK] = pass_links[index, slot], slot
                count += 1
    first = 0
    for link in range(count):
        old, slot = links[TOP_DOWN, link, FIRST_LINK], links[TOP_DOWN, link, END_LINK]
        pass_links[whole[TOP_DOWN, old, PASS] - first_pass, slot] = link
        first = first if whole[TOP_DOWN, old, STORAGE] == links[TOP_DOWN, first, STORAGE] else link
        for direction in range(len(links)):
            for column in range(FIRST_LINK):
                links[direction, link, column] = whole[direction, old, column] - first_pass * (column == PASS)
            links[direction, link, FIRST_LINK] = first
    for link in range(count - 1, -1, -1):
        goes_on = link + 1 < count and links[TOP_DOWN, link + 1, FIRST_LINK] <= link
        for direction in range(len(links)):
            links[direction, link, END_LINK] = links[TOP_DOWN, link + 1, END_LINK] if goes_on else link + 1


def _cut_parity(each: NpuPass, axis: int, bottom_up: bool) -> int:
    """An upscaling pass can start only on the first of two doubled rows."""
    if each.window.upscale is Upscale.NONE:
        return ANY_PARITY
    return (each.ofm.shape[axis] * bottom_up + (each.window.y, each.window.x)[axis].pad_before) % 2


def _row_mappings(each: NpuPass, axis: int, view: FeatureMap, slot: int) -> list[tuple[int, ...]]:
    """From ORIGIN to UPSHIFT, for each direction."""
    steps, reach = steps_of(view), Reach(1) if slot == OFM else reach_of(each, slot)[axis]
    if steps is None or (steps.axis != axis and slot == OFM) or (steps.rows > 1 and reach.upshift):
        return [(UNALIGNED, view.shape[axis], *reach)] * len(DIRECTIONS)
    size, scale = view.shape[steps.axis], steps.rows
    if steps.axis != axis:
        reach = Reach(0, span=size)
    origins = (steps.first_row, row_count(view.storage) - steps.first_row - size * scale)
    pads = (reach.pad, reach.overhang(each.ofm.shape[axis], size))
    return [
        (origin, size * scale, reach.stride * scale, pad * scale, reach.span * scale, reach.upshift)
        for origin, pad in zip(origins, pads, strict=True)
    ]
