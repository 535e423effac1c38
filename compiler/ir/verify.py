"""A plain checker of source graphs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.graph import Graph, Node
from compiler.ir.passes import Window
from compiler.ir.tensors import Dims, Tensor


def graph_faults(graph: Graph) -> Iterator[str]:
    known = set(graph.inputs)
    for node in graph.nodes:
        place = f"operator {node.source} ({node.kind})"
        for tensor in node.inputs + node.parameters:
            if not _has_value(tensor, known):
                yield f"{place} reads {tensor.name!r} before anything writes it"
        for tensor in node.outputs:
            if tensor in known or tensor.is_constant:
                yield f"{place} writes {tensor.name!r}, which already has a value"
            known.add(tensor)
        if not _shapes_agree(node):
            shapes = [", ".join(str(list(tensor.shape)) for tensor in side) for side in (node.inputs, node.outputs)]
            yield f"{place} cannot turn {shapes[0] or 'nothing'} into {shapes[1] or 'nothing'}"
    for tensor in graph.outputs:
        if not _has_value(tensor, known):
            yield f"nothing writes the output {tensor.name!r}"


def _has_value(tensor: Tensor, known: set[Tensor]) -> bool:
    return tensor in known or tensor.is_constant or tensor.is_variable or not tensor.elements


def _shapes_agree(node: Node[ops.Operator]) -> bool:
    """Operators that are not listed here have no rule to break."""
    inputs, outputs = ([tensor.shape for tensor in side] for side in (node.inputs, node.outputs))
    match node.op, inputs, outputs:
        case ops.Split(axis), [whole], _:
            return _joins(outputs, axis, whole)
        case op, _, _ if len(outputs) != 1:
            return isinstance(op, ops.Opaque)
        case ops.Concat(axis), _, [whole]:
            return _joins(inputs, axis, whole)
        case ops.Conv() | ops.DepthwiseConv() | ops.TransposeConv() as op, [data, weights, *biases], [output]:
            return _convolves(op, data, weights, output) and all(math.prod(bias) == output[3] for bias in biases)
        case ops.FullyConnected(), [data, (units, depth), *biases], [output]:
            rows_agree = math.prod(data) * units == math.prod(output) * depth
            return rows_agree and output[-1:] == (units,) and all(math.prod(bias) == units for bias in biases)
        case ops.Binary(), [first, second], [output]:
            return _without_leading_ones(_broadcast(first, second)) == _without_leading_ones(output)
        case ops.Where(by_first_axis), [condition, first, second], [output]:
            condition += (1,) * (len(output) - 1) * by_first_axis
            return _without_leading_ones(_broadcast(condition, first, second)) == _without_leading_ones(output)
        case ops.BatchMatMul() as op, [left, right], [output]:
            return _multiplies(op, left, right, output)
        case ops.Lstm(), [(_, _, depth), *rest], [(_, _, units) as output]:
            expected = [(units, depth)] * 4 + [(units, units)] * 4 + [(units,)] * 4
            states = (output[node.op.time_major], units)
            return rest == [*expected, states, states] and inputs[0][:2] == output[:2]
        case ops.Conv() | ops.DepthwiseConv() | ops.TransposeConv() | ops.FullyConnected() | ops.Lstm(), _, _:
            return False
        case op, [data], [output]:
            return _maps(op, data, output)
    return True


def _maps(op: ops.Operator, data: Dims, output: Dims) -> bool:
    """For operators with one input and one output."""
    images = len(data) == len(output) == 4 and data[0] == output[0]
    match op:
        case ops.Unary() | ops.Reshape():
            return math.prod(data) == math.prod(output)
        case ops.MaxPool(window) | ops.AveragePool(window):
            return images and data[3] == output[3] and _slides(window, data, output)
        case ops.Transpose(permutation):
            return sorted(permutation) == list(range(len(data))) and tuple(data[a] for a in permutation) == output
        case ops.Take(picks):
            inside = all(_lies_within(pick, size) for pick, size in zip(picks, data, strict=False))
            return len(picks) == len(data) and inside and math.prod(map(len, picks)) == math.prod(output)
        case ops.Pad(before):
            fits = all(0 <= pad <= total - size for pad, size, total in zip(before, data, output, strict=False))
            return len(before) == len(data) == len(output) and fits
        case ops.DepthToSpace(block):
            return images and _spreads(data, block, output)
        case ops.SpaceToDepth(block):
            return images and _spreads(output, block, data)
        case ops.SpaceToBatch():
            return _batches(op, data, output)
        case ops.BatchToSpace():
            return _batches(op, output, data)
        case ops.Resize():
            return images and data[3] == output[3]
        case ops.ArgMax(axes) | ops.ArgMin(axes) if len(axes) != 1:
            return False
        case ops.Reduce(axes):
            return math.prod(size for axis, size in enumerate(data) if axis not in axes) == math.prod(output)
        case ops.Fill():
            return _broadcast(data, output) == output
    return not isinstance(op, ops.Binary | ops.BatchMatMul)


def _lies_within(pick: Sequence[int], size: int) -> bool:
    """A range may be billions long, and its ends tell."""
    indices = (*pick[:1], *pick[-1:]) if isinstance(pick, range) else pick
    return all(0 <= index < size for index in indices)


def _convolves(op: ops.Conv | ops.DepthwiseConv | ops.TransposeConv, data: Dims, weights: Dims, output: Dims) -> bool:
    if not (len(data) == len(weights) == len(output) == 4 and data[0] == output[0] and data[3] and weights[3]):
        return False
    if isinstance(op, ops.TransposeConv):
        return (weights[0], weights[3]) == (output[3], data[3])
    if isinstance(op, ops.DepthwiseConv):
        channels_agree = weights[0] == 1 and weights[3] == output[3] and output[3] % data[3] == 0
    else:
        channels_agree = weights[0] == output[3] and data[3] % weights[3] == 0 == output[3] % (data[3] // weights[3])
    return channels_agree and _slides(op.window, data, output)


def _slides(window: Window, data: Dims, output: Dims) -> bool:
    """The last window starts inside the data, and the first one reaches it."""
    return all(
        (count - 1) * axis.stride - axis.pad_before < size and axis.pad_before < axis.span
        for axis, size, count in zip((window.y, window.x), data[1:3], output[1:3], strict=True)
    )


def _spreads(deep: Dims, block: int, wide: Dims) -> bool:
    return block > 0 and (deep[1] * block, deep[2] * block, deep[3]) == (wide[1], wide[2], wide[3] * block**2)


def _batches(op: ops.SpaceToBatch | ops.BatchToSpace, spatial: Dims, batched: Dims) -> bool:
    sides = zip(op.blocks, op.before, spatial[1:], batched[1:], strict=False)
    fits = all(block > 0 and 0 <= before <= block * count - size for block, before, size, count in sides)
    ends = (spatial[0] * math.prod(op.blocks), spatial[-1])
    return len(spatial) == len(batched) == len(op.blocks) + 2 and fits and ends == (batched[0], batched[-1])


def _joins(parts: Sequence[Dims], axis: int, whole: Dims) -> bool:
    parts = [part if len(part) == len(whole) else (*part[:axis], 1, *part[axis:]) for part in parts]
    others_agree = all(
        len(part) == len(whole) and (*part[:axis], whole[axis], *part[axis + 1 :]) == whole for part in parts
    )
    return others_agree and sum(part[axis] for part in parts) == whole[axis]


def _multiplies(op: ops.BatchMatMul, left: Dims, right: Dims, output: Dims) -> bool:
    if min(len(left), len(right)) < 2:
        return False
    rows, depth = left[:-3:-1] if op.transpose_left else left[-2:]
    right_depth, columns = right[:-3:-1] if op.transpose_right else right[-2:]
    return depth == right_depth and output[-2:] == (rows, columns) and _broadcast(left[:-2], right[:-2]) == output[:-2]


def _broadcast(*shapes: Dims) -> Dims:
    """A shape that no tensor has, if they do not broadcast."""
    try:
        return tuple(np.broadcast_shapes(*shapes))
    except ValueError:
        return (-1,)


def _without_leading_ones(shape: Dims) -> Dims:
    return _without_leading_ones(shape[1:]) if shape[:1] == (1,) else shape
