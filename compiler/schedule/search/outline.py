"""All that the search needs of a model's stages, and that the NPU and the speed of the memories have no part in."""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from compiler.schedule.cost.tables import CONTEXT_BITS, slice_cut
from compiler.schedule.graph.dataflow import IFM, NO_STORAGE, OFM, can_slice
from compiler.schedule.memory.layouts import Forms
from compiler.schedule.memory.stage_memory import StageMemory, least_peak_bytes, stage_memory
from compiler.schedule.records import CHANNELS
from compiler.schedule.stages.candidates import STRIPE_ROWS, WHOLE, Stages
from compiler.schedule.stages.channels import MOST_SLICES
from compiler.support.arithmetic import BoolArray, FloatArray, IntArray

SLICE_DEPTHS = (16, 32, 48, 64, 80, 96, 112, 128, 192, 256, 384, 512, 1024)


class Outline(NamedTuple):
    """The stages and their passes, as a kernel takes them."""

    first: IntArray
    last: IntArray
    height: IntArray
    stripe_rows: IntArray
    slice_depth: IntArray
    first_member: IntArray
    member_stripes: IntArray
    island: IntArray  # of each pass, and so are the rest
    operands: IntArray
    ofm_shapes: IntArray
    ofm_rows: IntArray
    stripe_axes: IntArray
    has_weights: BoolArray
    table_bytes: FloatArray


class Slicings(NamedTuple):
    """The ways to cut a member into slices of channels, in the order of the stages.

    A whole pass has one for each depth. Each member of a cascade of channels has one without and one with buffers.
    """

    stage: IntArray
    member: IntArray
    is_buffered: BoolArray
    cut: IntArray
    tile_shapes: IntArray


class Layouts(NamedTuple):
    """The stages under each policy of forms."""

    memories: list[StageMemory]
    sram_bytes: IntArray  # [policy, stage]; negative if its stripes gain neither a rolling buffer nor an overlap
    contexts: IntArray  # [policy, member], without the bit for buffering
    overhang_bytes: IntArray  # [policy, stage, input | output]; negative where the gaps are not followed
    floors_bytes: list[int]  # the lowest peak of any chain


class Ground(NamedTuple):
    outline: Outline
    slicings: Slicings
    layouts: Layouts


_GROUNDS: WeakKeyDictionary[Forms, Ground] = WeakKeyDictionary()


def ground_of(stages: Stages, forms: Forms) -> Ground:
    """It is remembered as long as the forms are."""
    if forms not in _GROUNDS:
        outline = _outline(stages)
        _GROUNDS[forms] = Ground(outline, _slicings(stages, outline), _layouts(stages, forms))
    return _GROUNDS[forms]


def _outline(stages: Stages) -> Outline:
    flow = stages.flow
    return Outline(
        first=np.ascontiguousarray(stages.first),
        last=np.ascontiguousarray(stages.last),
        height=np.ascontiguousarray(stages.height),
        stripe_rows=np.array(STRIPE_ROWS)[stages.height],
        slice_depth=stages.slice_depth,
        first_member=stages.first_member,
        member_stripes=stages.member_stripes,
        island=flow.island,
        operands=flow.operands,
        ofm_shapes=flow.ofm_shapes,
        ofm_rows=stages.row_graph.ofm_rows,
        stripe_axes=flow.stripe_axes,
        has_weights=np.array([can_slice(each) for each in flow.passes]),
        table_bytes=np.array([len(table or b"") for table in flow.tables], dtype=float),
    )


def _slicings(stages: Stages, outline: Outline) -> Slicings:
    options, depths = np.array(SLICE_DEPTHS), outline.ofm_shapes[stages.first, CHANNELS, None]
    may_slice = stages.is_uncut & outline.has_weights[stages.first]
    alone, option = np.nonzero(may_slice[:, None] & (options < depths) & (depths <= options * MOST_SLICES))
    paired = np.flatnonzero(stages.slice_depth).repeat(4)
    rank, is_buffered = np.divmod(np.arange(len(paired)) % 4, 2)
    rows = np.hstack(
        [
            [alone, stages.first_member[alone], np.ones_like(alone), options[option]],
            [paired, stages.first_member[paired] + rank, is_buffered, stages.slice_depth[paired]],
        ]
    )
    stage, member, is_buffered, depth = rows[:, rows[0].argsort(kind="stable")]
    shapes = outline.ofm_shapes[stages.member_pass[member]]
    shapes[:, CHANNELS] = depth
    return Slicings(stage, member, is_buffered > 0, np.array([*map(slice_cut, depth.tolist())], np.int64), shapes)


def _layouts(stages: Stages, forms: Forms) -> Layouts:
    memories = [stage_memory(stages, forms, policy) for policy in forms.policies()]
    pays = (stages.height == WHOLE) | (np.add.reduceat(stages.member_rolling_rows, stages.first_member[:-1]) > 0)
    return Layouts(
        memories=memories,
        sram_bytes=np.array([np.where(pays | each.shares_bytes, each.sram_bytes, -1) for each in memories]),
        contexts=np.array([each.member_forms @ CONTEXT_BITS for each in memories]),
        overhang_bytes=np.array([_overhang_bytes(stages, forms, each) for each in memories]),
        floors_bytes=[least_peak_bytes(stages, each.sram_bytes) for each in memories],
    )


def _overhang_bytes(stages: Stages, forms: Forms, memory: StageMemory) -> IntArray:
    """Of a lone pass that reads the latest map. An output that overwrites nothing sticks out whole."""
    flow, first = stages.flow, stages.first
    latest, output = flow.operands[first - 1, OFM], flow.operands[first, OFM]
    follows = (first == stages.last) & (flow.operands[first, IFM] == latest) & (flow.born[output] == first)
    shifts = follows & memory.shares_bytes & (stages.height != WHOLE) & (stages.overwritten_input == latest)
    overhang_bytes = np.where(shifts[:, None], memory.overhang_bytes, -1)
    is_apart = follows & ~memory.shares_bytes & (output != NO_STORAGE)
    overhang_bytes[is_apart, 1] = forms.sram_bytes[output, memory.policy[output]][is_apart]
    return overhang_bytes
