"""A convolution whose integers are stated, cut into operations by the rules for TensorFlow Lite's convolutions."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Rounding, Weights, Window
from compiler.ir.primitives import Compute
from compiler.ir.tensors import Quantization, Tensor
from compiler.lowering.rule import Rule
from compiler.lowering.rules import convolution


@dataclass(frozen=True, slots=True)
class StatedConv(ops.Operator):
    layer: ops.Conv | ops.DepthwiseConv | ops.TransposeConv
    weights: Weights
    input_zero_point: int
    output_zero_point: int
    rounding: Rounding


def cut_like_tflite(node: Node[StatedConv]) -> Replacement:
    """How a layer is cut does not depend on its scales. With channel numbers for a bias, each part says what it got."""
    layer, values = node.op.layer, node.op.weights.values
    filters = values.transpose(3, 1, 2, 0) if isinstance(layer, ops.DepthwiseConv) else values
    operands = (
        node.input,
        Tensor.constant("weights", filters, Quantization.of(1.0)),
        Tensor.constant("channels", np.arange(len(values), dtype=np.int32)),
    )
    plain = Node(layer, operands, node.outputs, node.source, node.kind, (), node.fused_sources)
    rewrites = next(rule.rewrites for rule in convolution.RULES if type(layer) in rule.operators)
    if isinstance(layer, ops.TransposeConv) and any(a.pad_before >= a.taps for a in (layer.window.y, layer.window.x)):
        rewrites = (convolution.transpose_by_phases,)
    parts = next(filter(None, (rewrite(plain) for rewrite in rewrites)))
    return [replace(part, op=_restated(part.op, node.op)) for part in parts]


def _restated(op: ops.Operator, stated: StatedConv) -> ops.Operator:
    if not isinstance(op, Compute) or op.weights is None:
        return op
    whole, channels = stated.weights, op.weights.bias
    return replace(
        op,
        weights=Weights(op.weights.values, whole.bias[channels], whole.multipliers[channels], whole.shifts[channels]),
        input_zero_points=(stated.input_zero_point,),
        output_zero_point=stated.output_zero_point,
        rounding=stated.rounding,
    )


def _transposed_window(node: Node[StatedConv]) -> Window:
    return node.op.layer.window if isinstance(node.op.layer, ops.TransposeConv) else Window()


RULE = Rule(
    operators=(StatedConv,),
    names=(),
    limits=(convolution.phase_limit(_transposed_window),),
    rewrites=(cut_like_tflite,),
)
