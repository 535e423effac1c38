"""NPU passes for a computation or a copy whose operands have their views."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from compiler.ir.builder import whole_range
from compiler.ir.passes import BRICK_DEPTH, MAX_MAP_SIZE, Element, FeatureMap, Kind, NpuPass, Scalar, Window
from compiler.ir.primitives import Compute
from compiler.ir.tensors import DType
from compiler.lowering.packing.transposition import picking_weights, transposing_tiles
from compiler.lowering.packing.views import View, frames, merge_axes
from compiler.support.quick_classes import replace

Operand = tuple[View | int, Element]  # an integer is a scalar

# A convolution that picks channels does `channels**2 * step` MACs a pixel, and a copy one channel at a time spends
# about this many on each element.
_MACS_PER_LONE_ELEMENT = 512
_MOST_PLANES = 8


def compute_passes(op: Compute, operands: Sequence[Operand], output: View, sources: Sequence[int]) -> Iterator[NpuPass]:
    order = _operand_order(operands, output) if op.kind.is_elementwise else range(len(operands))
    views = [view for at in order if isinstance(view := operands[at][0], View)]
    for *inputs, target in _operation_frames(op, views, output):
        maps: list[FeatureMap] = [
            view.feature_map(operands[at][1], op.input_zero_points[at]) for view, at in zip(inputs, order, strict=False)
        ]
        ifm2: FeatureMap | Scalar | None = maps[1] if len(maps) == 2 else None
        value, element = operands[order[-1]]
        if isinstance(value, int):
            ifm2 = Scalar(element, op.input_zero_points[order[-1]], value)
        yield NpuPass(
            kind=op.kind,
            ifm=maps[0],
            ifm2=ifm2,
            swap_operands=order[0] == 1,
            ofm=target.feature_map(op.element, op.output_zero_point),
            activation=op.activation,
            window=op.window,
            weights=op.weights,
            ofm_scale=op.scale,
            operand_scaling=op.operand_scaling,
            rounding=op.rounding,
            source=sources[0],
            fused_sources=tuple(sources[1:]),
        )


def copy_passes(origin: View, target: View, dtype: DType, source: int, transposes: bool) -> Iterator[NpuPass]:
    """A copy is a 1x1 average pool. It cares for no axis, so it takes them in whatever order is quickest.
    It `transposes` as it writes if the NPU can. Otherwise convolutions do, or it moves single elements.

    Only elementwise inputs are known to take a stride of 0, so a copy that repeats is a MAX with the lowest value.
    """
    element = Element.INT16 if dtype.size_bytes > 1 else Element.UINT8 if dtype is DType.UINT8 else Element.INT8
    if dtype.size_bytes > 2:
        origin, target = _in_copying_order(origin.in_units_of(2), target.in_units_of(2), transposes)
    op = Compute(
        kind=Kind.AVERAGE_POOL,
        input_zero_points=(0,),
        output_zero_point=0,
        element=element,
        activation=whole_range(element),
    )
    if _picks_channels(origin, target):
        depth, step = origin.shape[-1], origin.strides[-1]
        origin = origin.walked((*origin.shape[:-1], (depth - 1) * step + 1), (*origin.strides[:-1], 1))
        op = replace(op, kind=Kind.CONV, weights=picking_weights(range(0, origin.shape[-1], step), origin.shape[-1]))
    elif not (origin.has_adjacent_channels and target.has_adjacent_channels) or _is_awkward(origin, target):
        origin, target = _in_copying_order(origin, target, transposes)
    if not transposes and op.weights is None and (tiles := transposing_tiles(origin, target)):
        for tile in tiles:
            convolution = replace(op, kind=Kind.CONV, window=tile.window, weights=tile.weights)
            yield from compute_passes(convolution, [(tile.origin, element)], tile.target, [source])
        return
    operands: list[Operand] = [(origin, element)]
    if origin.repeats:
        op = replace(op, kind=Kind.MAX, input_zero_points=(0, 0))
        operands.append((element.lowest, element))
    yield from compute_passes(op, operands, target, [source])


def is_cheap_to_pick_from(depth: int) -> bool:
    return depth <= _MACS_PER_LONE_ELEMENT


def _picks_channels(origin: View, target: View) -> bool:
    """Every few channels of each pixel. The ones between them must belong to that pixel too."""
    if origin.has_adjacent_channels or origin.repeats or not target.has_adjacent_channels:
        return False
    reach = origin.shape[-1] * origin.strides[-1]
    is_innermost = all(stride >= reach for stride in origin.strides[:-1] if stride)
    return is_innermost and is_cheap_to_pick_from(reach)


def is_planar(view: View) -> bool:
    """Its few channels lie apart, as those of an image that was NCHW."""
    return not view.has_adjacent_channels and view.shape[-1] <= _MOST_PLANES and view.adjacent_axis is not None


def _is_awkward(origin: View, target: View) -> bool:
    """Neither side has rows and columns worth keeping."""
    return sum(size > 1 for size in origin.shape[:-1]) > 2 or not (origin.is_whole or target.is_whole)


def _in_copying_order(origin: View, target: View, transposes: bool) -> tuple[View, View]:
    order = sorted(range(len(target.shape)), key=lambda axis: -target.strides[axis])
    origin, target = merge_axes([origin.permuted(order), target.permuted(order)], len(order))
    if origin.has_adjacent_channels and target.has_adjacent_channels:
        return _in_short_pixels(origin, target)
    if transposes and target.has_adjacent_channels and (channels := origin.adjacent_axis) is not None:
        order = [*(axis for axis in range(len(origin.shape)) if axis != channels), channels]
        return origin.permuted(order), target.permuted(order)
    shape = (*origin.shape, 1)
    return origin.walked(shape, (*origin.strides, 0)), target.walked(shape, (*target.strides, 0))


def _in_short_pixels(origin: View, target: View) -> tuple[View, View]:
    """Pixels deeper than a brick are written in short bursts. So a run of many pixels is cut into bricks."""
    *rows, run = target.shape or (1,)
    depth = target.buffer.shape.depth
    if len(rows) > 1 or run % BRICK_DEPTH or run <= depth or (rows and depth != BRICK_DEPTH):
        return origin, target
    shape = (*rows, run // BRICK_DEPTH, BRICK_DEPTH)
    origin, target = (view.walked(shape, (*view.strides[:-1], BRICK_DEPTH, 1)) for view in (origin, target))
    return origin, target


def _operand_order(operands: Sequence[Operand], output: View) -> list[int]:
    """Only the second operand can be a scalar or lack channels, so the fuller one comes first."""

    def fullness(at: int) -> tuple[bool, bool, int, bool]:
        view = operands[at][0]
        if isinstance(view, int):
            return False, False, 0, False
        has_channels = (view.shape or (1,))[-1] == (output.shape or (1,))[-1]
        return True, has_channels, int(np.prod(view.shape)), view.buffer.data is None

    return sorted(range(len(operands)), key=fullness, reverse=True)


def _as_one_row(matrices: View) -> View:
    *batch, rows, columns = matrices.shape
    return matrices.walked((*batch, 1, rows, columns), (*matrices.strides[:-2], 0, *matrices.strides[-2:]))


def can_write_transposed(op: Compute, target: View) -> bool:
    """An operation that tells rows from columns must find its columns side by side. A resize cannot transpose."""
    if op.kind is Kind.MATMUL or op.window != Window():
        return op.kind is not Kind.RESIZE and target.adjacent_axis == len(target.shape) - 2
    return target.adjacent_axis is not None


def _operation_frames(op: Compute, inputs: Sequence[View], output: View) -> Iterator[list[View]]:
    if op.window != Window():
        yield from ([inputs[0].indexed((n,)), output.indexed((n,))] for n in range(output.shape[0]))
        return
    if op.weights and op.weights.computed:
        stream = inputs[1].broadcast((1, 1, *inputs[1].shape))
        yield from ([data, stream, target] for data, target in frames([inputs[0], output]))
        return
    if op.kind is Kind.MATMUL:
        batch = output.shape[:-2]
        matrices = [view.broadcast((*batch, 1, *view.shape[-2:])) for view in map(_as_one_row, (*inputs, output))]
        yield from ([view.indexed(index) for view in matrices] for index in np.ndindex(batch))
        return
    *pixels, depth = output.shape or (1,)
    views = [view.broadcast((*pixels, *(view.shape[-1:] or (1,)))) for view in (*inputs, output)]
    for frame in frames(views):
        if len(inputs) == 2:
            second = frame[1]
            sizes = [size if stride else 1 for size, stride in zip(second.shape, second.strides, strict=True)]
            frame[1] = second.walked(sizes, second.strides)
        if not op.is_per_element:
            yield frame
            continue
        for start in range(0, depth, MAX_MAP_SIZE):
            count = min(depth - start, MAX_MAP_SIZE)
            yield [view.cut(2, start, count) if view.shape[2] > 1 else view for view in frame]
