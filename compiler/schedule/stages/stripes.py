"""Simulates a cascade row by row, to find the order of its stripes and the rows that it must hold.

A pass runs a stripe only when a consumer cannot go on without it, so buffers hold as little as they can.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compiler.schedule.graph.dataflow import IFM, IFM2, NO_STORAGE, OFM
from compiler.schedule.graph.row_graph import (
    ANY_PARITY,
    CUT_PARITY,
    DIRECTIONS,
    END_LINK,
    FIRST_LINK,
    NO_LINK,
    ORIGIN,
    PAD,
    PASS,
    ROWS,
    SPAN,
    STORAGE,
    STORAGE_ROWS,
    STRIDE,
    TOP_DOWN,
    UPSHIFT,
    WRITES,
    RowGraph,
)
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner

# What a walk knows of each pass, mostly in rows; and a stack of the passes that wait for another.
_DONE, _LEFT, _NEXT, _FULL, _LEAD, _DRIVES, _NEWEST, _HELD, _STRIPES, _STACK, _STATE_ROWS = range(11)
_NOBODY = -1
_NO_LEAD_BYTES = -(1 << 62)


class Overwrite(NamedTuple):
    """An output that takes over the bytes of an input, row by row."""

    overwritten_input: int = NO_STORAGE
    overwriting_output: int = NO_STORAGE
    input_pitch_bytes: tuple[int, ...] = (0, 0)  # linear, and in bricks
    output_pitch_bytes: tuple[int, ...] = (0, 0)


class Needs(NamedTuple):
    """What a cascade needs, for each of several stripe heights."""

    stripes: IntArray  # [height, pass]
    held_rows: IntArray  # [height, pass]: the most rows of its output that either direction needs at once
    lead_bytes: IntArray  # [height, direction, input in bricks, output in bricks]: the output's head start


def list_stripes(cascade: RowGraph, direction: int, stripe_rows: int) -> IntArray:
    """In order: pass, first row, end row."""
    most_stripes = int(cascade.ofm_rows.sum()) // stripe_rows + 2 * len(cascade.ofm_rows)
    stripes = np.empty((most_stripes, 3), dtype=np.int64)
    states, _ = _run(cascade, [(direction, stripe_rows)], Overwrite(), stripes)
    return stripes[: states[0, _STRIPES].sum()]


def cascade_needs(cascade: RowGraph, stripe_rows: Sequence[int], overwrite: Overwrite) -> Needs:
    runs = [(direction, rows) for rows in stripe_rows for direction in DIRECTIONS]
    states, leads = _run(cascade, runs, overwrite, np.empty((0, 3), dtype=np.int64))
    states = states.reshape(len(stripe_rows), len(DIRECTIONS), _STATE_ROWS, -1)
    stripes = states[:, TOP_DOWN, _STRIPES].copy()  # a view would keep all the states alive
    return Needs(stripes, states[:, :, _HELD].max(axis=1), leads.reshape(-1, 2, 2, 2))


def _run(
    cascade: RowGraph, runs: list[tuple[int, int]], overwrite: Overwrite, stripes: IntArray
) -> tuple[IntArray, IntArray]:
    states = np.zeros((len(runs), _STATE_ROWS, len(cascade.ofm_rows)), dtype=np.int64)
    leads = np.full((len(runs), 2, 2), 0 if overwrite.overwriting_output == NO_STORAGE else _NO_LEAD_BYTES)
    _walk_each(*cascade, np.array(runs), overwrite, states, leads, stripes)
    return states, leads


@jit_inner
def _end_row(links: IntArray, link: int, ofm_end: int) -> int:
    """In the view: one past the last row needed for the OFM rows below `ofm_end`, padding included."""
    reach = (ofm_end - 1) * links[link, STRIDE] - links[link, PAD] + links[link, SPAN] - 1
    return int(reach >> links[link, UPSHIFT]) + 1


@jit_inner
def _oldest_row(links: IntArray, of_link: int, state: IntArray, oldest: int) -> int:
    """The first row of a link's storage that a pass with rows left will still read or write."""
    for link in range(links[of_link, FIRST_LINK], links[of_link, END_LINK]):
        user = links[link, PASS]
        if state[_LEFT, user] > 0:
            row = max(0, state[_DONE, user] * links[link, STRIDE] - links[link, PAD]) >> links[link, UPSHIFT]
            oldest = min(oldest, links[link, ORIGIN] + row)
    return oldest


@jit_inner
def _phase(links: IntArray, output: int, stripe_rows: int, state: IntArray) -> None:
    """Shorten a pass's first stripe, so that all later ones end just where those of its most demanding reader do."""
    index, parity = links[output, PASS], links[output, CUT_PARITY]
    lead, state[_DRIVES, index] = 0, 1
    for link in range(links[output, FIRST_LINK], links[output, END_LINK]):
        reader = links[link, PASS]
        if index < reader and not links[link, WRITES]:
            wanted = links[link, ORIGIN] + _end_row(links, link, state[_LEAD, reader]) - links[output, ORIGIN]
            lead, state[_DRIVES, index] = max(lead, -(-wanted // links[output, STRIDE])), 0
    if lead == 0:
        lead = stripe_rows
    if parity != ANY_PARITY:
        stripe_rows += stripe_rows % 2
        lead += (lead + parity) % 2
    state[_LEAD, index], state[_FULL, index], state[_NEXT, index] = lead, stripe_rows, (lead - 1) % stripe_rows + 1


@jit_inner
def _most_urgent(ofm_rows: IntArray, state: IntArray) -> int:
    """Passes that feed no other drive the cascade, the furthest behind first. Then the rest finish."""
    root, urgency = _NOBODY, 0.0
    for index in range(len(ofm_rows) - 1, -1, -1):
        score = state[_DRIVES, index] + state[_LEFT, index] / ofm_rows[index]
        if state[_LEFT, index] > 0 and score > urgency:
            root, urgency = index, score
    return root


@jit_inner
def _lagging_writer(links: IntArray, read: int, ofm_end: int, state: IntArray) -> int:
    """A pass that has yet to write rows which a stripe reads."""
    if read != NO_LINK:
        wanted = links[read, ORIGIN] + min(links[read, ROWS], _end_row(links, read, ofm_end))
        for link in range(links[read, FIRST_LINK], links[read, END_LINK]):
            writer = links[link, PASS]
            written = links[link, ORIGIN] + state[_DONE, writer] * links[link, STRIDE]
            if links[link, WRITES] and state[_LEFT, writer] > 0 and written < wanted:
                return int(writer)
    return _NOBODY


@jit_inner
def _note_write(
    links: IntArray, output: int, end: int, input_link: int, overwrite: Overwrite, state: IntArray, leads: IntArray
) -> None:
    """Record the rows that a stripe needs in its rolling buffer, and how far ahead of the input it writes."""
    index, first_writer = links[output, PASS], links[links[output, FIRST_LINK], PASS]
    written = links[output, ORIGIN] + end * links[output, STRIDE]
    newest = state[_NEWEST, first_writer] = max(state[_NEWEST, first_writer], written)
    state[_HELD, index] = max(state[_HELD, index], newest - _oldest_row(links, output, state, newest))
    if links[output, STORAGE] == overwrite.overwriting_output:
        finished = _oldest_row(links, input_link, state, links[input_link, STORAGE_ROWS])
        for input_form in range(2):
            for output_form in range(2):
                lead = (
                    newest * overwrite.output_pitch_bytes[output_form]
                    - finished * overwrite.input_pitch_bytes[input_form]
                )
                leads[input_form, output_form] = max(leads[input_form, output_form], lead)


@jit_inner
def _walk(
    links: IntArray,
    pass_links: IntArray,
    ofm_rows: IntArray,
    overwrite: Overwrite,
    state: IntArray,
    leads: IntArray,
    stripes: IntArray,
) -> None:
    count = depth = input_link = 0
    while input_link < len(links) - 1 and links[input_link, STORAGE] != overwrite.overwritten_input:
        input_link += 1
    while True:
        index = state[_STACK, depth - 1] if depth else _most_urgent(ofm_rows, state)
        if index == _NOBODY:
            return
        if depth == 0:
            state[_STACK, 0], depth = index, 1
        start = state[_DONE, index]
        end = start + min(state[_NEXT, index], state[_LEFT, index])
        writer = _lagging_writer(links, pass_links[index, IFM], end, state)
        if writer == _NOBODY:
            writer = _lagging_writer(links, pass_links[index, IFM2], end, state)
        if writer != _NOBODY:
            state[_STACK, depth] = writer
            depth += 1
            continue

        _note_write(links, pass_links[index, OFM], end, input_link, overwrite, state, leads)
        if count < len(stripes):
            stripes[count, 0], stripes[count, 1], stripes[count, 2] = index, start, end
        state[_DONE, index], state[_NEXT, index] = end, state[_FULL, index]
        state[_LEFT, index] -= end - start
        state[_STRIPES, index] += 1
        count, depth = count + 1, depth - 1


@jit_entry
def _walk_each(
    links: IntArray,
    pass_links: IntArray,
    ofm_rows: IntArray,
    runs: IntArray,
    overwrite: Overwrite,
    states: IntArray,
    leads: IntArray,
    stripes: IntArray,
) -> None:
    for run in range(len(runs)):
        directed, state = links[runs[run, 0]], states[run]
        for index in range(len(ofm_rows) - 1, -1, -1):
            _phase(directed, pass_links[index, OFM], runs[run, 1], state)
            state[_LEFT, index] = ofm_rows[index]
        _walk(directed, pass_links, ofm_rows, overwrite, state, leads[run], stripes)
