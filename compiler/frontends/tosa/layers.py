"""Convolutions, pools and matrix products. Those with a wide result take the RESCALE after them as their stage."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.frontends.tosa import wide
from compiler.frontends.tosa.nodes import Node
from compiler.frontends.tosa.translation import OutputStage, Translation
from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.passes import Axis, Kind, Rounding, Scale, Window
from compiler.ir.scaled import ScaledConv, ScaledDepthwiseConv, ScaledLayer, ScaledMatMul, ScaledTransposeConv
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.rule import RefusalError
from compiler.support.arithmetic import ceil_div


def convolve(into: Translation, node: Node, stage: OutputStage) -> Tensor:
    """The NPU has a multiplier and a shift for each channel, and both of TOSA's roundings."""
    build, data, values = into.build, into.read(node.inputs[0]), node["weight"] - node["weight_zp"]
    if node.name == "DEPTHWISE_CONV2D":
        values = values.reshape(*values.shape[:2], -1).transpose(2, 0, 1)[..., None]
    layer: type[ScaledLayer]
    if node.name == "TRANSPOSE_CONV2D":
        data, window = _transposed_window(build, node, data, values.shape[1:3])
        layer = ScaledTransposeConv
    else:
        data, window = _padded_window(build, node, data, values.shape[1:3])
        layer = ScaledConv if node.name == "CONV2D" else ScaledDepthwiseConv
    op = layer(window, stage.weights(values, node["bias"]), stage.requantisation(node["input_zp"]))
    return build.add(op, [data], stage.dtype, node.output.shape)


def _padded_window(build: Builder, node: Node, data: Tensor, taps: Sequence[int]) -> tuple[Tensor, Window]:
    """The NPU cannot have a window of nothing but padding, so that much padding is written out."""
    window, pad = _window(node, taps), node["pad"]
    if max(pad[:2]) < window.y.span and max(pad[2:]) < window.x.span:
        return data, window
    unpadded = Window(window.y._replace(pad_before=0), window.x._replace(pad_before=0))
    return _padded(build, data, pad, node["input_zp"]), unpadded


def _window(node: Node, taps: Sequence[int]) -> Window:
    dilations = node.parameters.get("dilation", (1, 1))
    y, x = (Axis(taps[axis], node["stride"][axis], dilations[axis], node["pad"][2 * axis]) for axis in (0, 1))
    return Window(y, x)


def _transposed_window(build: Builder, node: Node, data: Tensor, taps: Sequence[int]) -> tuple[Tensor, Window]:
    """Outputs before the first tap of the first input come from inputs of zero that are put in front."""
    strides, before = node["stride"], node["out_pad"][::2]
    extra = [ceil_div(max(amount, 0), stride) for amount, stride in zip(before, strides, strict=True)]
    y, x = (Axis(taps[axis], strides[axis], 1, extra[axis] * strides[axis] - before[axis]) for axis in (0, 1))
    return _padded(build, data, (extra[0], 0, extra[1], 0), node["input_zp"]), Window(y, x)


def _padded(build: Builder, data: Tensor, pad: Sequence[int], value: int) -> Tensor:
    batch, height, width, depth = data.shape
    shape = (batch, height + sum(pad[:2]), width + sum(pad[2:]), depth)
    return build.add(ops.Pad((0, pad[0], pad[2], 0), value), [data], data, shape) if any(pad) else data


def max_pool(into: Translation, node: Node) -> Tensor:
    data = into.read(node.inputs[0])
    return into.build.compute(Kind.MAX_POOL, [data], data, node.output.shape, window=_window(node, node["kernel"]))


def average_pool(into: Translation, node: Node) -> Tensor:
    """TOSA's reciprocal is a shade too large. That sends halves away from zero, as the NPU's padded average does."""
    data, count = into.read(node.inputs[0]), node["kernel"][0] * node["kernel"][1]
    bits = (count - 1).bit_length()
    return into.build.compute(
        Kind.AVERAGE_POOL,
        [data],
        data,
        node.output.shape,
        window=_window(node, node["kernel"]),
        scale=Scale(((2**30 + 1) << bits) // count, 30 + bits),
        rounding=Rounding.NATURAL,
        input_zero_points=(node["input_zp"],),
        output_zero_point=node["output_zp"],
    )


def matmul_by_constant(into: Translation, node: Node, stage: OutputStage) -> Tensor | None:
    """A 1x1 convolution for each batch, if the right operand fits the NPU's 9-bit weights."""
    right = node.inputs[1].values
    if right is None or np.abs(values := right.astype(np.int64) - node["b_zp"]).max() > 255:
        return None
    build, left = into.build, into.read(node.inputs[0])
    settings = {"input_zero_points": (node["a_zp"],), **stage.settings}
    shape = (1, *node.output.shape[1:])
    parts = []
    for batch, matrix in enumerate(values):
        weights = stage.weights(matrix.T[:, None, None, :])
        rows = build.slice(left, 0, batch, 1)
        parts.append(build.compute(Kind.CONV, [rows], stage.dtype, shape, weights=weights, **settings))
    return build.concat(parts, 0)


def matmul_by_products(into: Translation, node: Node, stage: OutputStage) -> Tensor:
    """A stage whose channels differ follows the product as operations of its own."""
    build, (left, right) = into.build, map(into.read, node.inputs)
    if left.dtype is not DType.INT8:
        raise RefusalError("a 16-bit product needs a constant right operand between -255 and 255")
    own = stage if stage.scale else OutputStage()
    op = ScaledMatMul(False, False, own.scale or Scale(), own.requantisation(node["a_zp"], node["b_zp"]))
    product = build.add(op, [left, right], own.dtype, node.output.shape)
    return product if stage.scale else wide.apply_stage(build, product, stage)
