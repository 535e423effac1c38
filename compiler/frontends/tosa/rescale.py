"""RESCALE: fused into what computes its input wherever that is exact, and otherwise an operation of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from compiler.formats.tosa.model import BITS, TosaType
from compiler.frontends.tosa import arithmetic, layers, movement, reductions, sums, wide
from compiler.frontends.tosa.evaluate import rescale_zero_points, rounds_twice
from compiler.frontends.tosa.nodes import NARROW, RESHAPES, Node, limits
from compiler.frontends.tosa.translation import DTYPES, OutputStage, Translation
from compiler.ir.passes import Kind, Rounding
from compiler.ir.tensors import DType, Tensor

_Producer: TypeAlias = Callable[[Translation, Node, OutputStage], Tensor | None]

_CONVOLUTIONS = ("CONV2D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D")
# The operators that can end in a stage. The first way that applies is taken.
PRODUCERS: dict[str, tuple[_Producer, ...]] = {
    **dict.fromkeys(_CONVOLUTIONS, (layers.convolve,)),
    **dict.fromkeys(("ADD", "SUB"), (sums.add_scaled, sums.add_and_shift)),
    **dict.fromkeys(("MINIMUM", "MAXIMUM"), (arithmetic.compare,)),
    "MATMUL": (layers.matmul_by_constant, layers.matmul_by_products),
    "MUL": (arithmetic.multiply,),
    "REDUCE_SUM": (reductions.scaled_sum,),
    "RESIZE": (movement.resize_natively, movement.resize_by_box, movement.resize_by_axes),
}


def _stage_of(node: Node) -> OutputStage:
    rounding = Rounding.DOUBLE if rounds_twice(node) else Rounding.NATURAL
    return OutputStage(
        DTYPES[node.output.type], node["multiplier"], node["shift"], rounding, rescale_zero_points(node)[1]
    )


def produce(into: Translation, node: Node, stage: OutputStage | None = None) -> Tensor | None:
    """Without a stage, the result stays as it is."""
    results = (producer(into, node, stage or OutputStage()) for producer in PRODUCERS[node.name])
    return next(filter(None, results), None)


def fuse_into_producer(into: Translation, node: Node) -> Tensor | None:
    """The wide result is then never stored. A reshape in between is no obstacle, unless it mixes up the channels."""
    stage, source = _stage_of(node), node.inputs[0]
    if source.type in NARROW or node["output_unsigned"]:
        return None
    if stage.scale:
        stage = stage._replace(multipliers=stage.multipliers[:1], shifts=stage.shifts[:1])
    writer = into.analysis.private_writer(source)
    while writer and writer.name in RESHAPES:
        writer = into.analysis.private_writer(writer.inputs[0])
    if writer is None or writer.name not in PRODUCERS:
        return None
    # Only an operation with weights has a multiplier on the way to 32 bits.
    if stage.dtype is DType.INT32 and writer.name not in _CONVOLUTIONS and source.type is not TosaType.INT48:
        return None
    return produce(into, writer, stage) if stage.scale or writer.output.shape[-1:] == source.shape[-1:] else None


def requantise(into: Translation, node: Node) -> Tensor | None:
    """Between narrow types it is a 1x1 pool, or a 1x1 depthwise convolution if the channels differ."""
    if node.inputs[0].type not in NARROW or node.output.type not in NARROW or node["output_unsigned"]:
        return None
    if node["input_unsigned"] and into.analysis.tensor(node.inputs[0]).dtype is not DType.UINT8:
        return None
    data, stage = into.read(node.inputs[0]), _stage_of(node)
    settings = {"input_zero_points": rescale_zero_points(node)[:1], **stage.settings}
    if stage.scale:
        return into.build.rescale(data, stage.scale, stage.dtype, **settings)
    weights = stage.weights(np.ones((data.shape[-1], 1, 1, 1), np.int64))
    return into.build.compute(Kind.DEPTHWISE, [data], stage.dtype, weights=weights, **settings)


def widen_words(into: Translation, node: Node) -> Tensor | None:
    """From 16 to 32 bits by a whole factor, it is one product."""
    line = into.curves.line_of(node.output)
    if node.output.type is not TosaType.INT32 or not line or line.root.type is not TosaType.INT16:
        return None
    return wide.widen(into.build, into.read(line.root), factor=line.slope) if line.slope < 2**15 else None


def rescale_in_32_bits(into: Translation, node: Node) -> Tensor:
    """The general case. The NPU has no unsigned 16-bit type, so unsigned data is converted by arithmetic."""
    build, data, stage = into.build, into.read(node.inputs[0]), _stage_of(node)
    zero_point = rescale_zero_points(node)[0]
    if node["input_unsigned"]:
        data = wide.as_unsigned(build, wide.widen(build, data), BITS[node.inputs[0].type])
        data = build.wide(Kind.SUB, data, zero_point)
    else:
        data = wide.widen(build, data, zero_point)
    if not node["output_unsigned"]:
        return wide.apply_stage(build, data, stage)
    scaled = wide.apply_stage(build, data, stage._replace(dtype=DType.INT32, zero_point=0))
    lowest, highest = (limit - stage.zero_point for limit in limits(node.output.type, unsigned=True))
    clamped = build.wide(Kind.MIN, build.wide(Kind.MAX, scaled, lowest), highest)
    stored = wide.wrap(build, build.wide(Kind.ADD, clamped, stage.zero_point), BITS[node.output.type])
    return wide.narrow(build, stored, stage.dtype)
