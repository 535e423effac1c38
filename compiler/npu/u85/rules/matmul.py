"""Products of two computed matrices, by the NPU's own operation."""

from __future__ import annotations

from typing import Any

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import MAX_MAP_SIZE, Kind, Rounding, Scale
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics.scales import quantize_scales, shorten_scales
from compiler.lowering.rules.matmul import Product, finish_sums, output_stage, product_sizes


def native_product(node: Product) -> Replacement | None:
    """Two computed matrices take one operation for each pair, which reads both with the summed axis last.

    Whatever computes a matrix that lies the other way writes it transposed. A bias is added to the 32-bit sums.
    """
    if node.inputs[1].is_constant or max(product_sizes(node)) > MAX_MAP_SIZE:
        return None
    if node.input.is_constant and not node.op.bias:
        return None
    build, op = Builder(node), node.op
    operands = _with_terms_last(build, node)
    zero_points, shape = op.requantisation.input_zero_points, node.output.shape
    if not op.bias:
        settings = output_stage(node, *zero_points)
        return build.finish(build.compute(Kind.MATMUL, operands, node.output, shape, scale=op.scale, **settings))
    sums = build.compute(Kind.MATMUL, operands, DType.INT32, shape, input_zero_points=zero_points)
    return build.finish(finish_sums(build, node, build.wide(Kind.ADD, sums, build.constant(op.bias, DType.INT32))))


def product_of_words(node: Node[ops.BatchMatMul]) -> Replacement | None:
    """Products of int16 are summed in 48 bits, and scaled by the reference's multiplier of 15 bits."""
    if node.input.dtype is not DType.INT16:
        return None
    build, (left, right) = Builder(node), node.inputs
    multiplier, shift = shorten_scales(*quantize_scales(left.scale * right.scale / node.output.scale))
    scaling: dict[str, Any] = {"scale": Scale(int(multiplier), int(shift)), "rounding": Rounding.NATURAL}
    operands = _with_terms_last(build, node)
    return build.finish(build.compute(Kind.MATMUL, operands, node.output, node.output.shape, **scaling))


def _with_terms_last(build: Builder, node: Product | Node[ops.BatchMatMul]) -> list[Tensor]:
    left, right = node.inputs
    return [
        _turned(build, left) if node.op.transpose_left else left,
        right if node.op.transpose_right else _turned(build, right),
    ]


def _turned(build: Builder, matrices: Tensor) -> Tensor:
    *batch, rows, columns = range(len(matrices.shape))
    return build.transpose(matrices, (*batch, columns, rows))
