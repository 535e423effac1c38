"""Operators that move data, and RESIZE."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from compiler.formats.tosa.model import ResizeMode
from compiler.frontends.tosa import wide
from compiler.frontends.tosa.nodes import RESHAPES, Node
from compiler.frontends.tosa.translation import OutputStage, Translation
from compiler.ir import operators as ops
from compiler.ir.builder import changed
from compiler.ir.passes import Axis, Kind, Rounding, Sampling, Upscale, Window
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.rule import RefusalError
from compiler.lowering.rules.movement import take
from compiler.lowering.rules.resampling import in_lowest_terms, resampled
from compiler.support.arithmetic import IntArray

_LARGEST_BOX = 8  # beyond this factor, two multiplications for each axis cost less than the box filter


def move(into: Translation, node: Node) -> Tensor:
    inputs = [into.read(tensor) for tensor in node.inputs]
    return into.build.add(_mover(node), inputs, inputs[0], node.output.shape)


def pick_part(into: Translation, node: Node) -> Tensor | None:
    """A slice that is one part of a concatenation, as an RNN's last step is. The whole may then never be stored."""
    whole = node.inputs[0]
    writer = into.analysis.writers.get(whole)
    while writer and writer.name in RESHAPES:
        writer = into.analysis.writers.get(writer.inputs[0])
    cut = [axis for axis, size in enumerate(whole.shape) if node.output.shape[axis] != size]
    if writer is None or writer.name != "CONCAT" or len(cut) != 1:
        return None
    # Both must cut the same runs of elements, whatever their shapes.
    if math.prod(whole.shape[: cut[0]]) != math.prod(writer.output.shape[: writer["axis"]]):
        return None
    step, start = math.prod(whole.shape[cut[0] + 1 :]), 0
    wanted = node["start"][cut[0]] * step, node["size"][cut[0]] * step
    for part in writer.inputs:
        count = math.prod(part.shape[writer["axis"] :])
        if (start, count) == wanted:
            data = into.read(part)
            return into.build.add(ops.Reshape(), [data], data, node.output.shape)
        start += count
    return None


def gather(into: Translation, node: Node) -> Tensor:
    """With constant indices it picks rows. Batches that pick alike do so together.

    Converters flatten the data to suit GATHER. That may cost a copy, so the rows are picked before it where possible.
    """
    build, (source,), indices = into.build, node.inputs, node["indices"]
    batches, rows, depth = source.shape
    if (indices != indices[0]).any():
        picks = indices + np.arange(batches)[:, None] * rows
        return take(build, build.reshape(into.read(source), (batches * rows, depth)), 0, picks.ravel().tolist())
    writer = into.analysis.writers.get(source)
    before = writer.inputs[0] if writer and writer.name in RESHAPES else source
    for axis, size in enumerate(before.shape):
        if (math.prod(before.shape[:axis]), size) == (batches, rows):
            return take(build, into.read(before), axis, indices[0].tolist())
    return take(build, into.read(source), 1, indices[0].tolist())


def gather_unflattened(into: Translation, node: Node) -> Tensor | None:
    """The RESHAPE that undoes a converter's flattening after a GATHER: the flat shape is skipped on this side too."""
    writer = into.analysis.private_writer(node.inputs[0])
    return gather(into, writer) if writer and writer.name == "GATHER" else None


def _mover(node: Node) -> ops.Operator:
    shape = node.inputs[0].shape
    picks: list[Sequence[int]] = [range(size) for size in shape]
    match node.name:
        case "CONCAT":
            return ops.Concat(node["axis"])
        case "PAD":
            return ops.Pad(node["padding"][::2], node["pad_const"])
        case "TRANSPOSE":
            return ops.Transpose(node["perms"])
        case "SLICE":
            picks = [range(start, start + size) for start, size in zip(node["start"], node["size"], strict=True)]
        case "REVERSE":
            picks[node["axis"]] = picks[node["axis"]][::-1]
        case "TILE":
            picks = [
                list(pick) * times if times > 1 else pick for pick, times in zip(picks, node["multiples"], strict=True)
            ]
        case _:
            return ops.Reshape()
    return ops.Take(tuple(picks))


def _positions(node: Node, axis: int) -> tuple[IntArray, int]:
    """Where each output lies in the input along the height (1) or the width (2), and in what fractions of a pixel."""
    numerator, denominator = node["scale"][2 * axis - 2 : 2 * axis]
    return np.arange(node.output.shape[axis]) * denominator + node["offset"][axis - 1], numerator


def _pick(into: Translation, data: Tensor, axis: int, indices: IntArray) -> Tensor:
    """Beyond its edge, the input repeats."""
    return take(into.build, data, axis, np.clip(indices, 0, data.shape[axis] - 1).tolist())


def resize_nearest(into: Translation, node: Node) -> Tensor | None:
    """One operation if the NPU resizes, or for plain doubling, which it does as it reads. Else picks of the input."""
    if node["mode"] != ResizeMode.NEAREST:
        return None
    data, picks = into.read(node.inputs[0]), {}
    for axis in (1, 2):
        positions, unit = _positions(node, axis)
        picks[axis] = np.clip((2 * positions + unit) // (2 * unit), 0, data.shape[axis] - 1)
    if samplings := _native_samplings(into, node):
        return resampled(into.build, data, samplings, node.output.shape, interpolates=False)
    if all(np.array_equal(pick, np.arange(2 * data.shape[axis]) // 2) for axis, pick in picks.items()):
        window = Window(upscale=Upscale.NEAREST)
        return into.build.compute(Kind.AVERAGE_POOL, [data], data, node.output.shape, window=window)
    for axis, pick in picks.items():
        data = _pick(into, data, axis, pick)
    return data


def resize_natively(into: Translation, node: Node, stage: OutputStage) -> Tensor | None:
    """The NPU's own interpolation, where the RESCALE only divides by the sum of the weights, a power of two."""
    samplings, weight_sum = _native_samplings(into, node), node["scale"][0] * node["scale"][2]
    if not samplings or not stage.scale or stage.scale.multiplier * weight_sum != 1 << stage.scale.shift:
        return None
    rounds_once = stage.rounding is Rounding.NATURAL or stage.scale.shift <= 31
    if not rounds_once or stage.zero_point or stage.dtype is not into.analysis.tensor(node.inputs[0]).dtype:
        return None
    data = into.read(node.inputs[0])
    return resampled(into.build, data, samplings, node.output.shape, interpolates=True, rounding=Rounding.NATURAL)


def _native_samplings(into: Translation, node: Node) -> list[Sampling] | None:
    samplings = [Sampling(node["scale"][2 * at + 1], node["offset"][at], node["scale"][2 * at]) for at in (0, 1)]
    starts_inside = all(
        each.offset < each.denominator * node.inputs[0].shape[at] for at, each in enumerate(samplings, 1)
    )
    return in_lowest_terms(samplings) if Kind.RESIZE in into.family.further_kinds and starts_inside else None


def resize_by_box(into: Translation, node: Node, stage: OutputStage) -> Tensor | None:
    """Enlarging by a whole factor is repeating each pixel that often, and then a box filter of that size."""
    factors = [divmod(node["scale"][start], node["scale"][start + 1]) for start in (0, 2)]
    if any(rest or factor > _LARGEST_BOX for factor, rest in factors) or node["scale"][1] * node["scale"][3] > 255:
        return None
    data, boxes = into.read(node.inputs[0]), []
    for axis, (factor, _) in enumerate(factors, 1):
        positions, unit = _positions(node, axis)
        steps = (positions[0] + np.arange(unit)) // (unit // factor)
        boxes.append(np.bincount(steps - steps[0]))
        data = _pick(into, data, axis, np.arange(steps[0], steps[-1] + len(positions)) // factor)
    kernel = np.outer(*boxes)
    weights = stage.weights(np.broadcast_to(kernel[..., None], (data.shape[3], *kernel.shape, 1)))
    window = Window(Axis(kernel.shape[0]), Axis(kernel.shape[1]))
    shape = node.output.shape
    return into.build.compute(
        Kind.DEPTHWISE, [data], stage.dtype, shape, weights=weights, window=window, **stage.settings
    )


def resize_by_axes(into: Translation, node: Node, stage: OutputStage) -> Tensor:
    """Any other factor: the two neighbours are picked and weighted along the height, and then along the width."""
    build, data = into.build, into.read(node.inputs[0])
    if data.dtype is DType.INT16 and node["scale"][0] * node["scale"][2] > 2**16:
        raise RefusalError("the numerators of a 16-bit resize must multiply to at most 65536")
    for axis in (1, 2):
        positions, unit = _positions(node, axis)
        before, beyond = np.divmod(positions, unit)
        terms = []
        for indices, shares in ((before, unit - beyond), (before + 1, beyond)):
            factors = build.constant(shares.reshape(changed((1,) * 4, axis, len(shares))), DType.INT32)
            terms.append(build.wide(Kind.MUL, wide.widen(build, _pick(into, data, axis, indices)), factors))
        data = build.wide(Kind.ADD, *terms)
    return wide.apply_stage(build, data, stage)
