"""Checks a TOSA operator's parameters, and that its output has the shape that they imply."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from compiler.formats.tosa.model import ResizeMode, RoundingMode, TosaType
from compiler.frontends.tosa.evaluate import clamp_limits, rescale_zero_points
from compiler.frontends.tosa.nodes import Node
from compiler.ir.passes import MAX_MAP_SIZE

_Shape = tuple[int, ...]
_MAX_RESIZE_NUMERATOR = 1 << 11


def check_node(node: Node) -> None:
    rank = len(node.inputs[0].shape)
    if "axis" in node.parameters:
        node.require(0 <= node["axis"] < rank, f"has axis {node['axis']}, and its input has {rank} axes")
    for name in ("kernel", "stride", "dilation", "size", "multiples"):
        _at_least(node, name, 1)
    for name in ("pad", "padding", "start", "multiplier"):
        _at_least(node, name, 0)
    if node.name != "RESCALE" and node.inputs[0].type is not TosaType.INT8:
        zero_points = [node.parameters.get(name, 0) for name in ("input_zp", "output_zp", "a_zp", "b_zp")]
        node.require(not any(zero_points), "has a zero point, which only 8-bit data may have")
    expected = _RULES.get(node.name, _broadcast)(node)
    actual = node.output.shape
    node.require(expected == actual, f"has an output of shape {list(actual)} where {list(expected)} is due")
    if node.name in ("TILE", "RESIZE"):  # their picks are listed one by one
        node.require(max(actual, default=0) <= MAX_MAP_SIZE, f"has an output side of more than {MAX_MAP_SIZE}")


def _at_least(node: Node, name: str, least: int) -> None:
    values = node.parameters.get(name, ())
    node.require(min(values, default=least) >= least, f"has a {name} of {min(values, default=0)}")


def _count(node: Node, name: str, count: int) -> Sequence[int]:
    values: Sequence[int] = node[name]
    node.require(len(values) == count, f"has {len(values)} values of {name} where {count} are due")
    return values


def _rank(node: Node, shape: _Shape, rank: int) -> _Shape:
    node.require(len(shape) == rank, f"has an operand of shape {list(shape)} where {rank} axes are due")
    return shape


def _broadcast(node: Node) -> _Shape:
    shapes = [_rank(node, tensor.shape, len(node.output.shape)) for tensor in node.inputs]
    axes = list(zip(*shapes, strict=True))
    node.require(all(set(sizes) <= {1, max(sizes)} for sizes in axes), f"cannot broadcast the shapes {shapes}")
    return tuple(map(max, axes))


def _window(node: Node, taps: Sequence[int]) -> _Shape:
    batch, *sizes, _ = _rank(node, node.inputs[0].shape, 4)
    dilations, pad = node.parameters.get("dilation", (1, 1)), node["pad"]
    spans = [(taps[axis] - 1) * dilations[axis] + 1 for axis in (0, 1)]
    travel = [sizes[axis] + pad[2 * axis] + pad[2 * axis + 1] - spans[axis] for axis in (0, 1)]
    return (batch, *(travel[axis] // node["stride"][axis] + 1 for axis in (0, 1)))


def _pool(node: Node) -> _Shape:
    within = all(amount < node["kernel"][side // 2] for side, amount in enumerate(node["pad"]))
    node.require(within, f"has the padding {node['pad']}, which is not smaller than its kernel")
    return (*_window(node, node["kernel"]), node.inputs[0].shape[3])


def _convolution(node: Node) -> _Shape:
    batch, height, width, depth = _rank(node, node.inputs[0].shape, 4)
    weights = _rank(node, node["weight"].shape, 4)
    if node.name == "DEPTHWISE_CONV2D":
        taps, read, written = weights[:2], weights[2], weights[2] * weights[3]
    else:
        taps, read, written = weights[1:3], weights[3], weights[0]
    node.require(read == depth, f"has weights for {read} channels, and an input with {depth}")
    node.require(node["bias"].shape in ((1,), (written,)), f"has {node['bias'].size} biases for {written} channels")
    if node.name != "TRANSPOSE_CONV2D":
        return (*_window(node, taps), written)
    pad = node["out_pad"]
    node.require(all(-amount < taps[side // 2] for side, amount in enumerate(pad)), f"has the out_pad {pad}")
    sizes = (
        (size - 1) * node["stride"][axis] + pad[2 * axis] + pad[2 * axis + 1] + taps[axis]
        for axis, size in enumerate((height, width))
    )
    return (batch, *sizes, written)


def _matmul(node: Node) -> _Shape:
    left, right = (_rank(node, tensor.shape, 3) for tensor in node.inputs)
    node.require((left[0], left[2]) == right[:2], f"cannot multiply the shapes {list(left)} and {list(right)}")
    return (*left[:2], right[2])


def _reduction(node: Node) -> _Shape:
    shape, axis = node.inputs[0].shape, node["axis"]
    return (*shape[:axis], *(() if node.name == "ARGMAX" else (1,)), *shape[axis + 1 :])


def _concat(node: Node) -> _Shape:
    axis, first = node["axis"], node.inputs[0].shape
    shapes = [_rank(node, tensor.shape, len(first)) for tensor in node.inputs]
    node.require(len({shape[:axis] + shape[axis + 1 :] for shape in shapes}) == 1, f"cannot join the shapes {shapes}")
    return (*first[:axis], sum(shape[axis] for shape in shapes), *first[axis + 1 :])


def _gather(node: Node) -> _Shape:
    (batches, rows, depth), indices = _rank(node, node.inputs[0].shape, 3), node["indices"]
    node.require(indices.min() >= 0 and indices.max() < rows, "reads past its input")
    node.require(_rank(node, indices.shape, 2)[0] == batches, f"has indices for {len(indices)} of {batches} batches")
    return (batches, indices.shape[1], depth)


def _pad(node: Node) -> _Shape:
    shape = node.inputs[0].shape
    padding = _count(node, "padding", 2 * len(shape))
    return tuple(size + padding[2 * axis] + padding[2 * axis + 1] for axis, size in enumerate(shape))


def _reshape(node: Node) -> _Shape:
    before, after = node.inputs[0].shape, node.output.shape
    node.require(math.prod(before) == math.prod(after), f"cannot make the shape {list(after)} of {list(before)}")
    return after


def _slice(node: Node) -> _Shape:
    shape = node.inputs[0].shape
    starts, sizes = _count(node, "start", len(shape)), _count(node, "size", len(shape))
    node.require(all(starts[axis] + sizes[axis] <= size for axis, size in enumerate(shape)), "reads past its input")
    return tuple(sizes)


def _tile(node: Node) -> _Shape:
    shape = node.inputs[0].shape
    return tuple(size * times for size, times in zip(shape, _count(node, "multiples", len(shape)), strict=True))


def _transpose(node: Node) -> _Shape:
    shape = node.inputs[0].shape
    node.require(sorted(node["perms"]) == list(range(len(shape))), f"has the permutation {node['perms']}")
    return tuple(shape[axis] for axis in node["perms"])


def _resize(node: Node) -> _Shape:
    batch, *sizes, depth = _rank(node, node.inputs[0].shape, 4)
    scale, offset, border = _count(node, "scale", 4), _count(node, "offset", 2), _count(node, "border", 2)
    node.require(min(scale) > 0 and max(scale[::2]) <= _MAX_RESIZE_NUMERATOR, f"has the scale {scale}")
    inside = all(-n <= offset[axis] < 16 * n and -16 * n <= border[axis] < n for axis, n in enumerate(scale[::2]))
    node.require(inside, f"has the offset {offset} and the border {border}")
    mode = ResizeMode.NEAREST if node.output.type is node.inputs[0].type else ResizeMode.BILINEAR
    node.require(node["mode"] == mode, f"has mode {node['mode']}, and its types ask for {mode.name}")
    spans = [(sizes[axis] - 1) * scale[2 * axis] - offset[axis] + border[axis] for axis in (0, 1)]
    return (batch, spans[0] // scale[1] + 1, spans[1] // scale[3] + 1, depth)


def _rescale(node: Node) -> _Shape:
    source = node.inputs[0]
    channels = (source.shape or (1,))[-1] if node["per_channel"] else 1
    largest, shifts = max(_count(node, "multiplier", channels)), _count(node, "shift", channels)
    node.require(largest < 1 << (31 if node["scale32"] else 15), f"has the multiplier {largest}")
    node.require(min(shifts) >= 2 and max(shifts) <= 62, f"has shifts from {min(shifts)} to {max(shifts)}")
    node.require(node["rounding_mode"] in list(RoundingMode), f"has rounding mode {node['rounding_mode']}")
    node.require(source.type is not TosaType.INT48 or not node["scale32"], "scales 48-bit data by 32-bit multipliers")
    sides = (source.type, node["input_unsigned"]), (node.output.type, node["output_unsigned"])
    for (element, unsigned), zero_point in zip(sides, rescale_zero_points(node), strict=True):
        allowed = element is TosaType.INT8 or zero_point == 0 or (unsigned and zero_point == 32768)
        node.require(allowed, f"has the zero point {zero_point} on {element.name} data")
        node.require(not unsigned or element <= TosaType.INT16, f"takes {element.name} data as unsigned")
    return source.shape


def _clamp(node: Node) -> _Shape:
    lowest, highest = clamp_limits(node)
    node.require(lowest <= highest, f"has the limits {lowest} and {highest}")
    return node.inputs[0].shape


def _mul(node: Node) -> _Shape:
    most = 63 if node.inputs[0].type is TosaType.INT32 else 0
    node.require(0 <= node["shift"] <= most, f"has the shift {node['shift']}")
    return _broadcast(node)


def _table(node: Node) -> _Shape:
    _rank(node, node["table"].shape, 1)
    _count(node, "table", 256 if node.inputs[0].type is TosaType.INT8 else 513)
    return node.inputs[0].shape


_RULES: dict[str, Callable[[Node], _Shape]] = {
    **dict.fromkeys(("CONV2D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D"), _convolution),
    **dict.fromkeys(("AVG_POOL2D", "MAX_POOL2D"), _pool),
    **dict.fromkeys(("ARGMAX", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_SUM"), _reduction),
    "CLAMP": _clamp,
    "CONCAT": _concat,
    "GATHER": _gather,
    "MATMUL": _matmul,
    "MUL": _mul,
    "PAD": _pad,
    "RESCALE": _rescale,
    "RESHAPE": _reshape,
    "RESIZE": _resize,
    "SLICE": _slice,
    "TABLE": _table,
    "TILE": _tile,
    "TRANSPOSE": _transpose,
}
