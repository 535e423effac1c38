"""Operators that only move data. Each becomes views, which cost nothing unless packing must copy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder, changed
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import MAX_MAP_SIZE, Kind
from compiler.ir.primitives import Place
from compiler.ir.tensors import Dims, DType, Tensor
from compiler.lowering.numerics.scales import round_away
from compiler.lowering.packing.operations import is_cheap_to_pick_from
from compiler.lowering.packing.placement import MAX_PASSES
from compiler.lowering.packing.transposition import picking_weights
from compiler.lowering.rule import Limit, Rule
from compiler.lowering.rules.limits import (
    NARROW,
    NOT_EMPTY,
    USABLE_SCALE,
    all_tensors,
    at_most,
    first,
    has_usable_scale,
    of_one_type,
    typed,
)
from compiler.lowering.rules.runs import count_runs, find_runs

_FEW_RUNS = 3
_FEW_PIXELS = 16  # with fewer, reading weights takes longer than copying


def _can_convolve(data: Tensor, axis: int, indices: Sequence[int]) -> bool:
    is_cheap = data.dtype in NARROW and is_cheap_to_pick_from(data.shape[-1]) and len(indices) <= MAX_MAP_SIZE
    return axis == len(data.shape) - 1 and is_cheap and not data.is_constant


def take(build: Builder, data: Tensor, axis: int, indices: Sequence[int]) -> Tensor:
    runs, rank = find_runs(indices), len(data.shape)
    shape = changed(data.shape, axis, len(indices))
    is_scattered = len(runs) > _FEW_RUNS and any(run.length == 1 or run.step != 1 or run.period != 1 for run in runs)
    if is_scattered and _can_convolve(data, axis, indices):
        return build.compute_raw(Kind.CONV, [data], data, shape, weights=picking_weights(indices, data.shape[-1]))
    parts = [
        (
            build.slice(data, axis, run.first, run.length, run.step),
            Place(changed((0,) * rank, axis, run.start), changed((1,) * rank, axis, run.period)),
        )
        for run in runs
    ]
    return build.assemble(parts, shape)


def take_by_runs(node: Node[ops.Take]) -> Replacement:
    """Evenly rising indices are one view, and any others are several such views side by side.

    Scattered channels are picked by a 1x1 convolution with weights of 0 and 1.
    """
    build, data = Builder(node), node.input
    for axis in sorted(range(len(data.shape)), key=lambda at: len(node.op.picks[at]) / data.shape[at]):
        data = take(build, data, axis, node.op.picks[axis])
    return build.finish(data)


def transpose_as_view(node: Node[ops.Transpose]) -> Replacement:
    """A view with its strides exchanged. It is copied only if a reader needs other channels next to each other."""
    build = Builder(node)
    return build.finish(build.transpose(node.input, node.op.permutation))


def _with_axis(shape: Dims, axis: int, rank: int) -> Dims:
    return shape if len(shape) == rank else (*shape[:axis], 1, *shape[axis:])


def interleave_channels(node: Node[ops.Concat]) -> Replacement | None:
    """Parts stacked along a new last axis are their channels interleaved, as in a channel shuffle. They are laid side
    by side, and a 1x1 convolution with weights of 0 and 1 reorders them, which is quicker than copying single elements.
    """
    shape, count = node.output.shape, len(node.inputs)
    stacks = node.op.axis == len(shape) - 1 > 1 and shape[-1] == count > 1 and all(t.elements for t in node.inputs)
    if not stacks or node.output.dtype not in (DType.INT8, DType.INT16) or all(t.is_constant for t in node.inputs):
        return None
    depth = shape[-2]
    if depth == 1 or not is_cheap_to_pick_from(depth * count) or math.prod(shape[:-2]) < _FEW_PIXELS:
        return None
    build = Builder(node)
    whole = build.concat([build.reshape(part, shape[:-1]) for part in node.inputs], -1)
    weights = picking_weights([at % count * depth + at // count for at in range(depth * count)], depth * count)
    return build.finish(build.compute_raw(Kind.CONV, [whole], whole, weights=weights))


def concat_in_place(node: Node[ops.Concat]) -> Replacement:
    """Whatever computes a part writes it at its offset in the whole. Only uint8 parts are rescaled, by a table."""
    build, output = Builder(node), node.output
    parts = []
    for part in filter(lambda tensor: tensor.elements, node.inputs):
        if part.dtype is DType.UINT8 and (part.scale, part.zero_point) != (output.scale, output.zero_point):
            factor = np.float32(part.scale) * (np.float32(1) / np.float32(output.scale))
            reals = np.arange(256, dtype=np.float32) * factor + np.float32(-part.zero_point) * factor
            table = np.clip(round_away(reals) + output.zero_point, 0, 255).astype(np.uint8)
            part = build.look_up(part, table.tobytes(), output)
        parts.append(build.reshape(part, _with_axis(part.shape, node.op.axis, len(output.shape))))
    return build.finish(build.concat(parts, node.op.axis))


def split_as_views(node: Node[ops.Split]) -> Replacement:
    """Each part is read at its offset in the whole."""
    build, axis = Builder(node), node.op.axis
    parts, start = [], 0
    for output in node.outputs:
        count = _with_axis(output.shape, axis, len(node.input.shape))[axis]
        parts.append(build.slice(node.input, axis, start, count))
        start += count
    return build.finish(*parts)


def depth_to_space_as_view(node: Node[ops.DepthToSpace]) -> Replacement:
    """A reshape, a transpose and a reshape."""
    build, block = Builder(node), node.op.block
    blocks = build.reshape(node.input, (*node.input.shape[:3], block, block, node.output.shape[3]))
    return build.finish(build.transpose(blocks, (0, 1, 3, 2, 4, 5)))


def space_to_depth_as_view(node: Node[ops.SpaceToDepth]) -> Replacement:
    """A reshape, a transpose and a reshape."""
    build, block = Builder(node), node.op.block
    batch, height, width, _ = node.output.shape
    blocks = build.reshape(node.input, (batch, height, block, width, block, node.input.shape[3]))
    return build.finish(build.transpose(blocks, (0, 1, 3, 2, 4, 5)))


def space_to_batch_as_view(node: Node[ops.SpaceToBatch]) -> Replacement:
    """A pad, a reshape, a transpose and a reshape."""
    build, data, blocks = Builder(node), node.input, node.op.blocks
    sides = list(zip(node.output.shape[1:-1], blocks, strict=True))
    if (padded := (data.shape[0], *map(math.prod, sides), data.shape[-1])) != data.shape:
        data = build.add(ops.Pad((0, *node.op.before, 0), node.output.zero_point), [data], data, padded)
    split = build.reshape(data, (data.shape[0], *(size for side in sides for size in side), data.shape[-1]))
    last = len(split.shape) - 1
    return build.finish(build.transpose(split, (*range(2, last, 2), 0, *range(1, last, 2), last)))


def batch_to_space_as_view(node: Node[ops.BatchToSpace]) -> Replacement:
    """A reshape, a transpose, a reshape and a slice."""
    build, blocks, shape, count = Builder(node), node.op.blocks, node.output.shape, len(node.op.blocks)
    split = build.reshape(node.input, (*blocks, shape[0], *node.input.shape[1:]))
    order = (count, *(axis for at in range(count) for axis in (count + 1 + at, at)), 2 * count + 1)
    sides = (size * block for size, block in zip(node.input.shape[1:-1], blocks, strict=True))
    data = build.reshape(build.transpose(split, order), (shape[0], *sides, shape[-1]))
    for axis, before in enumerate(node.op.before, 1):
        data = build.slice(data, axis, before, shape[axis])
    return build.finish(data)


def fill_as_view(node: Node[ops.Fill]) -> Replacement:
    """A view with strides of 0, or a constant if the value is one."""
    build = Builder(node)
    return build.finish(build.broadcast(node.input, node.output.shape))


def _most_views(node: Node[ops.Take]) -> int:
    """Short lists are within the limit, whatever they hold."""
    picks = [pick for axis, pick in enumerate(node.op.picks) if not _can_convolve(node.input, axis, pick)]
    return max((count_runs(pick) for pick in picks if len(pick) > MAX_PASSES), default=0)


def _bad_fill(node: Node[ops.Pad]) -> int | None:
    element = node.output.dtype.element
    return None if element.lowest <= node.op.value <= element.highest else node.op.value


def _bad_concat_scale(node: Node[Any]) -> object:
    rescales = node.output.dtype is DType.UINT8
    return first(tensor.scale for tensor in all_tensors(node) if rescales and not has_usable_scale(tensor))


_MOVABLE = (typed((*NARROW, DType.INT32)), of_one_type())
_WHOLE = (*_MOVABLE, NOT_EMPTY)

RULES = (
    Rule(operators=(ops.Reshape,), names=("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "SHAPE"), limits=(of_one_type(),)),
    Rule(
        operators=(ops.Take,),
        names=("SLICE", "STRIDED_SLICE", "GATHER", "REVERSE_V2", "TILE", "MIRROR_PAD"),
        limits=(*_WHOLE, at_most("the number of views along one axis", MAX_PASSES, _most_views)),
        rewrites=(take_by_runs,),
    ),
    Rule(operators=(ops.Transpose,), names=("TRANSPOSE",), limits=_WHOLE, rewrites=(transpose_as_view,)),
    Rule(
        operators=(ops.Concat,),
        names=("CONCATENATION", "PACK"),
        limits=(*_MOVABLE, Limit(f"uint8 data must have {USABLE_SCALE}", _bad_concat_scale)),
        rewrites=(interleave_channels, concat_in_place),
    ),
    Rule(operators=(ops.Split,), names=("SPLIT", "SPLIT_V", "UNPACK"), limits=_WHOLE, rewrites=(split_as_views,)),
    Rule(
        operators=(ops.Pad,),
        names=("PAD", "PADV2"),
        limits=(*_WHOLE, Limit("the padding value must fit the type", _bad_fill)),
    ),
    Rule(operators=(ops.DepthToSpace,), names=("DEPTH_TO_SPACE",), limits=_WHOLE, rewrites=(depth_to_space_as_view,)),
    Rule(operators=(ops.SpaceToDepth,), names=("SPACE_TO_DEPTH",), limits=_WHOLE, rewrites=(space_to_depth_as_view,)),
    Rule(
        operators=(ops.SpaceToBatch,), names=("SPACE_TO_BATCH_ND",), limits=_WHOLE, rewrites=(space_to_batch_as_view,)
    ),
    Rule(
        operators=(ops.BatchToSpace,), names=("BATCH_TO_SPACE_ND",), limits=_WHOLE, rewrites=(batch_to_space_as_view,)
    ),
    Rule(operators=(ops.Fill,), names=("FILL", "BROADCAST_TO"), limits=_WHOLE, rewrites=(fill_as_view,)),
)
