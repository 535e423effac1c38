"""Runs a cascade on paper, row by row, to find the order of its stripes and the rows that it must hold.

Bottom-up is the same walk over a mirror image of the graph.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.arithmetic import IntArray
from compiler.ir.passes import Axis, FeatureMap, NpuPass, Upscale
from compiler.isa.jit.kernels import jit_entry, jit_inner
from compiler.schedule.dataflow import NO_STORAGE, OFM, Dataflow
from compiler.schedule.views import first_row

# A link ties the rows of a pass's OFM to the rows of a storage that it reads or writes.
PASS, STORAGE, WRITES, ORIGIN, ROWS, STRIDE, PAD, SPAN, UPSHIFT = range(9)
UNALIGNED = -1  # as an origin: the view's rows are not the storage's
ANY_PARITY = -1
# What a walk knows of each pass, in rows; and a stack of the passes that wait for another.
_DONE, _LEFT, _NEXT, _FULL, _LEAD, _DRIVES, _HELD, _STACK, _STATE_ROWS = range(9)


class RowGraph(NamedTuple):
    links: IntArray  # sorted by storage
    first_link: IntArray  # of each storage, and one past the last
    pass_links: IntArray  # [pass, IFM | IFM2 | OFM]; -1 for none
    ofm_rows: IntArray
    cut_parity: IntArray  # an upscaling pass can start only on the first of two doubled rows
    storage_rows: IntArray


class Walk(NamedTuple):
    stripes: IntArray  # in order: pass, first row, end row
    held_rows: IntArray  # for each pass of the cascade: the most rows of its output that are needed at once
    written_rows: IntArray  # at each write to the watched output: the rows written, and
    finished_rows: IntArray  # the rows of the watched input that no stripe needs any more


def row_graph(flow: Dataflow, bottom_up: bool) -> RowGraph:
    links, slots = [], []
    ofm_rows = flow.ofm_shapes[:, 0].copy()
    cut_parity = np.full(len(flow.passes), ANY_PARITY)
    for index, each in enumerate(flow.passes):
        if not isinstance(each, NpuPass):
            continue
        if each.window.upscale is not Upscale.NONE:
            cut_parity[index] = (ofm_rows[index] * bottom_up + each.window.y.pad_before) % 2
        for slot, view in (*enumerate(each.operands), (OFM, each.ofm)):
            if (storage := int(flow.operands[index, slot])) != NO_STORAGE:
                links.append((index, storage, slot == OFM, *_row_mapping(each, view, slot == OFM, bottom_up)))
                slots.append(slot)

    table = np.array(links, dtype=np.int64).reshape(-1, UPSHIFT + 1)
    by_storage = np.argsort(table[:, STORAGE], kind="stable")
    table = table[by_storage]
    pass_links = np.full((len(flow.passes), 3), -1)
    pass_links[table[:, PASS], np.array(slots, dtype=np.int64)[by_storage]] = np.arange(len(table))
    first_link = np.searchsorted(table[:, STORAGE], np.arange(len(flow.storages) + 1))
    storage_rows = np.array([storage.shape.height for storage in flow.storages], dtype=np.int64)
    return RowGraph(table, first_link, pass_links, ofm_rows, cut_parity, storage_rows)


def can_stripe(each: NpuPass) -> bool:
    """Every stripe must read a real row, and none may depend on another of the same pass."""
    axis, upscaled = each.window.y, each.window.upscale is not Upscale.NONE
    overhang = axis.overhang(each.ofm.shape.height, each.ifm.shape.height << upscaled)
    only_padding = max(axis.pad_before, overhang) >= axis.span
    return not only_padding and each.ofm.storage not in each.reads and not (upscaled and axis.stride > 1)


def walk_cascade(
    graph: RowGraph, first: int, last: int, stripe_rows: int, watched_input: int = -1, watched_output: int = -1
) -> Walk:
    """A pass runs a stripe only when a consumer cannot go on without it, so buffers hold as little as they can."""
    most_stripes = int(graph.ofm_rows[first : last + 1].sum()) // stripe_rows + 2 * (last - first + 1)
    state = np.zeros((_STATE_ROWS, len(graph.ofm_rows)), dtype=np.int64)
    stripes, watch = np.empty((most_stripes, 3), dtype=np.int64), np.empty((2, most_stripes), dtype=np.int64)
    newest = np.zeros_like(graph.storage_rows)
    counts = _walk(*graph, first, last, stripe_rows, watched_input, watched_output, state, newest, stripes, watch)
    count, watched = divmod(counts, 1 << 32)
    return Walk(stripes[:count], state[_HELD, first : last + 1], watch[0, :watched], watch[1, :watched])


def _row_mapping(each: NpuPass, view: FeatureMap, is_written: bool, bottom_up: bool) -> tuple[int, ...]:
    rows, origin = view.shape.height, first_row(view)
    upshift = not is_written and each.window.upscale is not Upscale.NONE
    moves = int(rows == each.ofm.shape.height)  # a broadcast row never moves on
    axis = Axis(stride=moves) if is_written or each.kind.is_elementwise else each.window.y
    pad = axis.overhang(each.ofm.shape.height, rows << upshift) if bottom_up else axis.pad_before
    if origin is not None and bottom_up:
        origin = view.storage.shape.height - origin - rows
    return (UNALIGNED if origin is None else origin, rows, axis.stride, pad, axis.span, upshift)


@jit_inner
def _end_row(links: IntArray, link: int, ofm_end: int) -> int:
    """In the view: one past the last row needed for the OFM rows below `ofm_end`, padding included."""
    reach = (ofm_end - 1) * links[link, STRIDE] - links[link, PAD] + links[link, SPAN] - 1
    return int(reach >> links[link, UPSHIFT]) + 1


@jit_inner
def _oldest_row(links: IntArray, first_link: IntArray, storage: int, state: IntArray, oldest: int) -> int:
    """The first row of a storage that a pass with rows left will still read or write."""
    for link in range(first_link[storage], first_link[storage + 1]):
        user = links[link, PASS]
        if state[_LEFT, user] > 0:
            row = max(0, state[_DONE, user] * links[link, STRIDE] - links[link, PAD]) >> links[link, UPSHIFT]
            oldest = min(oldest, links[link, ORIGIN] + row)
    return oldest


@jit_inner
def _phase(
    links: IntArray, first_link: IntArray, output: int, parity: int, last: int, stripe_rows: int, state: IntArray
) -> None:
    """Shorten a pass's first stripe, so that all later ones end just where its hungriest reader's needs do."""
    index, storage = links[output, PASS], links[output, STORAGE]
    lead, state[_DRIVES, index] = 0, 1
    for link in range(first_link[storage], first_link[storage + 1]):
        reader = links[link, PASS]
        if index < reader <= last and not links[link, WRITES]:
            wanted = links[link, ORIGIN] + _end_row(links, link, state[_LEAD, reader]) - links[output, ORIGIN]
            lead, state[_DRIVES, index] = max(lead, wanted), 0
    if lead == 0:
        lead = stripe_rows
    if parity != ANY_PARITY:
        stripe_rows += stripe_rows % 2
        lead += (lead + parity) % 2
    state[_LEAD, index], state[_FULL, index], state[_NEXT, index] = lead, stripe_rows, (lead - 1) % stripe_rows + 1


@jit_inner
def _most_urgent(ofm_rows: IntArray, first: int, last: int, state: IntArray) -> int:
    """Passes that feed no other drive the cascade, the furthest behind first. Then the rest finish. -1 at the end."""
    root, urgency = -1, 0.0
    for index in range(last, first - 1, -1):
        score = state[_DRIVES, index] + state[_LEFT, index] / ofm_rows[index]
        if state[_LEFT, index] > 0 and score > urgency:
            root, urgency = index, score
    return root


@jit_inner
def _lagging_writer(links: IntArray, first_link: IntArray, read: int, ofm_end: int, state: IntArray) -> int:
    """A pass that has yet to write rows which a stripe reads, or -1."""
    if read >= 0:
        wanted = links[read, ORIGIN] + min(links[read, ROWS], _end_row(links, read, ofm_end))
        for link in range(first_link[links[read, STORAGE]], first_link[links[read, STORAGE] + 1]):
            writer = links[link, PASS]
            if links[link, WRITES] and state[_LEFT, writer] > 0 and links[link, ORIGIN] + state[_DONE, writer] < wanted:
                return int(writer)
    return -1


@jit_entry
def _walk(
    links: IntArray,
    first_link: IntArray,
    pass_links: IntArray,
    ofm_rows: IntArray,
    cut_parity: IntArray,
    storage_rows: IntArray,
    first: int,
    last: int,
    stripe_rows: int,
    watched_input: int,
    watched_output: int,
    state: IntArray,
    newest: IntArray,
    stripes: IntArray,
    watch: IntArray,
) -> int:
    """The number of stripes in the upper 32 bits, and of watched writes in the lower."""
    for index in range(last, first - 1, -1):
        _phase(links, first_link, pass_links[index, 2], cut_parity[index], last, stripe_rows, state)
        state[_LEFT, index] = ofm_rows[index]
    count = watched = depth = 0
    while True:
        index = state[_STACK, depth - 1] if depth else _most_urgent(ofm_rows, first, last, state)
        if index < 0:
            return count << 32 | watched
        if depth == 0:
            state[_STACK, 0], depth = index, 1
        start = state[_DONE, index]
        end = start + min(state[_NEXT, index], state[_LEFT, index])
        writer = _lagging_writer(links, first_link, pass_links[index, 0], end, state)
        if writer < 0:
            writer = _lagging_writer(links, first_link, pass_links[index, 1], end, state)
        if writer >= 0:
            state[_STACK, depth] = writer
            depth += 1
            continue

        storage = links[pass_links[index, 2], STORAGE]
        newest[storage] = max(newest[storage], links[pass_links[index, 2], ORIGIN] + end)
        held = newest[storage] - _oldest_row(links, first_link, storage, state, newest[storage])
        state[_HELD, index] = max(state[_HELD, index], held)
        if storage == watched_output:
            watch[0, watched] = newest[storage]
            watch[1, watched] = _oldest_row(links, first_link, watched_input, state, storage_rows[watched_input])
            watched += 1
        stripes[count, 0], stripes[count, 1], stripes[count, 2] = index, start, end
        state[_DONE, index], state[_NEXT, index] = end, state[_FULL, index]
        state[_LEFT, index] -= end - start
        count, depth = count + 1, depth - 1
