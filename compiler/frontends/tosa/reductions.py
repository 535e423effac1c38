"""Sums and extremes along an axis."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from compiler.formats.tosa.model import RoundingMode, TosaTensor, TosaType
from compiler.frontends.tosa.curves import Curves
from compiler.frontends.tosa.nodes import Node
from compiler.frontends.tosa.translation import OutputStage, Translation
from compiler.ir import operators as ops
from compiler.ir.passes import Kind
from compiler.ir.scaled import ScaledSum
from compiler.ir.tensors import Dims, DType, Tensor
from compiler.lowering.rules.channels import extremum_by_halving
from compiler.support.quick_classes import replace


def scaled_sum(into: Translation, node: Node, stage: OutputStage) -> Tensor | None:
    """A mean is spelt as widening, a sum along one axis or two, and a RESCALE."""
    axes, source = {node["axis"]}, node.inputs[0]
    earlier = into.analysis.private_writer(source)
    if earlier and earlier.name == "REDUCE_SUM" and abs(earlier["axis"] - node["axis"]) == 1:
        axes, source = axes | {earlier["axis"]}, earlier.inputs[0]
    line, first, last = into.curves.line_of(source), min(axes), max(axes)
    height, width = source.shape[first] if first < last else 1, source.shape[last]
    if not (line and line.slope == 1 and stage.scale) or stage.dtype is DType.INT32:
        return None
    outer, inner = math.prod(source.shape[:first]), math.prod(source.shape[last + 1 :])
    shape: Dims
    summed: Dims
    if inner == 1:
        shape, summed = (outer, 1, height * width), (2,)
    elif outer > 1 or height == 1:
        shape, summed = (1, outer, height * width, inner), (2,)
    else:
        shape, summed = (1, height, width, inner), (1, 2)
    op = ScaledSum(summed, stage.scale, stage.requantisation(line.zero_point))
    result = tuple(1 if axis in summed else size for axis, size in enumerate(shape))
    return into.fuse(op, [(line.root, shape)], stage.dtype, result)


def sum_in_32_bits(into: Translation, node: Node) -> Tensor:
    """The NPU sums channels. Along any other axis, one half is added to the other until one element is left."""
    build, data, axis = into.build, into.read(node.inputs[0]), node["axis"]
    if math.prod(data.shape[axis + 1 :]) == 1:
        pixels = data.shape[:axis]
        return build.compute(Kind.REDUCE_SUM, [build.reshape(data, (*pixels, data.shape[axis]))], data, (*pixels, 1))
    left_over = []
    while (size := data.shape[axis]) > 1:
        if size % 2:
            left_over.append(build.slice(data, axis, size - 1, 1))
        data = build.wide(Kind.ADD, *(build.slice(data, axis, start, size // 2) for start in (0, size // 2)))
    for part in left_over:
        data = build.wide(Kind.ADD, data, part)
    return data


def extremum(into: Translation, node: Node) -> Tensor:
    """On booleans, ANY is the largest and ALL the smallest."""
    data, is_largest = into.read(node.inputs[0]), node.name in ("REDUCE_MAX", "REDUCE_ANY")
    if data.dtype is DType.INT32:
        return extremum_by_halving(into.build, data, node["axis"], Kind.MAX if is_largest else Kind.MIN)
    kind = ops.ReduceMax if is_largest else ops.ReduceMin
    return into.build.add(kind((node["axis"],)), [data], data, node.output.shape)


def arg_max(into: Translation, node: Node) -> Tensor:
    return into.build.add(ops.ArgMax((node["axis"],)), [into.read(node.inputs[0])], DType.INT32, node.output.shape)


def narrow_distances(nodes: Sequence[Node]) -> Iterator[Node]:
    """A softmax starts by taking the largest element off widened 8-bit data. The result is between -255 and 0.

    Passing it through 8 bits changes nothing, and lets the exponential that follows become one table.
    """
    curves, writers = Curves(nodes), {node.output: node for node in nodes}
    for node in nodes:
        largest = writers.get(node.inputs[-1])
        if node.name == "SUB" and largest and largest.name == "REDUCE_MAX" and largest.inputs[0] is node.inputs[0]:
            line = curves.line_of(node.inputs[0]) if node.output.values is None else None
            if line and line.slope == 1 and (line.root.type, line.root.shape) == (TosaType.INT8, node.output.shape):
                yield from _distances(node, largest, line.root)
                continue
        yield node


def _distances(node: Node, largest: Node, data: TosaTensor) -> list[Node]:
    def step(name: str, inputs: list[TosaTensor], element: TosaType, **parameters: object) -> Node:
        output = TosaTensor(f"{node.output.name}/{name.lower()}", inputs[0].shape, element)
        return Node(node.source, name, tuple(inputs), output, parameters)

    keep = {"multiplier": (4,), "shift": (2,), "scale32": True, "rounding_mode": RoundingMode.SINGLE_ROUND}
    keep |= {"input_unsigned": False, "output_unsigned": False}
    narrow_largest = replace(largest, inputs=(data,), output=replace(largest.output, type=TosaType.INT8))
    widened = [step("CAST", [tensor], TosaType.INT32) for tensor in (data, narrow_largest.output)]
    difference = step("SUB", [each.output for each in widened], TosaType.INT32)
    narrowed = step("RESCALE", [difference.output], TosaType.INT8, input_zp=0, output_zp=127, **keep)
    restored = step("RESCALE", [narrowed.output], TosaType.INT32, input_zp=127, output_zp=0, **keep)
    return [narrow_largest, *widened, difference, narrowed, replace(restored, output=node.output)]
