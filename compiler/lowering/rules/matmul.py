"""Products of matrices, in the ways that every family has: with a constant as weights, or through elementwise MUL."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder, whole_range
from compiler.ir.graph import Graph, Node, Replacement
from compiler.ir.passes import Axis, Kind, Scale, Weights, Window
from compiler.ir.primitives import Select
from compiler.ir.scaled import Requantisation, ScaledMatMul
from compiler.ir.tensors import Dims, DType, Tensor
from compiler.lowering.numerics.scales import quantize_scale
from compiler.lowering.rule import Rule
from compiler.lowering.rules.limits import NOT_EMPTY, WindowLimits, at_most, plain

_MOST_TERMS = 2**31 // 255**2  # which no sum of 32 bits can overflow
_MOST_MATRICES = 4096  # each may take operations of its own
_FEWEST_LANES = 8

Product = Node[ScaledMatMul]


def is_product(node: Node[ops.Operator]) -> bool:
    has_computed_weights = isinstance(node.op, ops.FullyConnected) and not node.inputs[1].is_constant
    return has_computed_weights or isinstance(node.op, ops.BatchMatMul | ScaledMatMul)


def has_products(graph: Graph) -> bool:
    return any(map(is_product, graph.nodes))


def scale_product(node: Node[ops.BatchMatMul]) -> Replacement:
    """The scales become the reference's multiplier."""
    (left, right), output = node.inputs, node.output
    requantisation = Requantisation(
        input_zero_points=(left.zero_point, right.zero_point),
        output_zero_point=output.zero_point,
        activation=whole_range(output.dtype.element),
    )
    scale = quantize_scale(left.scale * right.scale / output.scale)
    return [node.with_op(ScaledMatMul(node.op.transpose_left, node.op.transpose_right, scale, requantisation))]


def product_sizes(node: Product) -> tuple[int, int, int]:
    """Rows, terms of each sum, and columns."""
    return node.output.shape[-2], node.input.shape[-1 - node.op.transpose_left], node.output.shape[-1]


def matrix_of(build: Builder, data: Tensor, number: int, transposed: bool) -> Tensor:
    """One matrix of the batch."""
    height, width = data.shape[-2:]
    index = tuple(map(int, np.unravel_index(number, data.shape[:-2])))
    if data.is_constant:
        matrix = build.constant(data.values[index], data.dtype, data.zero_point)
    else:
        # The axes of the batch stay apart, since to join those of a transposed tensor would copy it.
        rank = len(data.shape)
        select, shape = Select((*index, 0, 0), tuple(range(rank)), (1,) * rank), (*[1] * len(index), height, width)
        matrix = build.reshape(data if shape == data.shape else build.add(select, [data], data, shape), (height, width))
    return build.transpose(matrix, (1, 0)) if transposed else matrix


def pair_by_pair(node: Product, multiply: Callable[[Builder, Tensor, Tensor], Tensor]) -> Replacement:
    """`multiply` is given [rows, terms] and [columns, terms], and gives [rows, columns]."""
    build, (left, right), batch = Builder(node), node.inputs, node.output.shape[:-2]
    parts = [
        multiply(
            build,
            matrix_of(build, left, first, node.op.transpose_left),
            matrix_of(build, right, second, not node.op.transpose_right),
        )
        for first, second in zip(matrix_numbers(left, batch), matrix_numbers(right, batch), strict=True)
    ]
    return build.finish(build.concat(parts, 0))


def matrix_numbers(data: Tensor, batch: Dims) -> list[int]:
    """Which of its matrices each product takes."""
    numbers = np.arange(math.prod(data.shape[:-2])).reshape(data.shape[:-2])
    return [int(number) for number in np.broadcast_to(numbers, batch).flat]


def output_stage(node: Product, *input_zero_points: int) -> dict[str, Any]:
    """For `Builder.compute`, of the operation that ends the product."""
    return node.op.requantisation.settings | {"input_zero_points": input_zero_points}


def finish_sums(build: Builder, node: Product, sums: Tensor) -> Tensor:
    """Scales 32-bit sums that hold their bias. The NPU ignores its own multiplier for those, so it is an operand."""
    multiplier, shift = node.op.scale
    if node.output.dtype is DType.INT32 and node.op.scale == Scale():
        return sums
    operands = [sums, build.constant(multiplier, DType.INT32)]
    return build.compute(Kind.MUL, operands, node.output, scale=Scale(1, shift), **output_stage(node, 0, 0))


def constant_as_weights(node: Product) -> Replacement | None:
    """A constant matrix is the weights of a 1x1 convolution. One on the left gives the transposed product."""
    left_is_constant, right_is_constant = (tensor.is_constant for tensor in node.inputs)
    if not (right_is_constant or (left_is_constant and not node.op.bias)):
        return None
    data_zero_point, zero_point = node.op.requantisation.input_zero_points[:: 1 if right_is_constant else -1]

    def convolve(build: Builder, left: Tensor, right: Tensor) -> Tensor:
        if not right.is_constant:
            return build.transpose(convolve(build, right, left), (1, 0))
        values = np.ascontiguousarray(right.values[:, None, None, :], np.int16) - np.int16(zero_point)
        settings = output_stage(node, data_zero_point)
        weights = Weights.scaled_alike(values, node.op.scale, node.op.bias or 0)
        return build.compute(Kind.CONV, [left], node.output, (left.shape[0], len(values)), weights=weights, **settings)

    return pair_by_pair(node, convolve)


def _products_fit_int16(node: Product) -> bool:
    return math.prod(max(127 - zero, 128 + zero) for zero in node.op.requantisation.input_zero_points) <= 32767


def sum_products_by_window(limits: WindowLimits, node: Product) -> Replacement | None:
    """With the columns as channels and the terms along the width, a window sums 16-bit products in every lane at once.

    Where the products would overflow, the right matrix keeps its zero point, and that times each row's sum is taken
    off afterwards.
    """
    (rows, terms, columns), fits = product_sizes(node), _products_fit_int16(node)
    channels_are_better = fits and (node.op.transpose_right or columns > 2 * terms)
    if channels_are_better or columns < _FEWEST_LANES or not 1 < terms <= limits.conv_area:
        return None
    window, shape = Window(x=Axis(terms)), (1, rows, 1, columns)
    ones = Weights.scaled_alike(np.ones((columns, 1, terms, 1), np.int16), bias=node.op.bias or 0)
    left_zero_point, right_zero_point = node.op.requantisation.input_zero_points

    def multiply(build: Builder, left: Tensor, right: Tensor) -> Tensor:
        operands = [build.reshape(left, (1, rows, terms, 1)), build.transpose(right, (1, 0))]
        zero_points = (left_zero_point, right_zero_point * fits)
        products = build.compute(Kind.MUL, operands, DType.INT16, input_zero_points=zero_points)
        if fits and not node.op.bias and node.output.dtype is not DType.INT32:
            settings = {"window": window, "scale": node.op.scale, **output_stage(node, 0)}
            result = build.compute(Kind.AVERAGE_POOL, [products], node.output, shape, **settings)
        else:
            sums = build.compute(Kind.DEPTHWISE, [products], DType.INT32, shape, window=window, weights=ones)
            if not fits:
                sums = build.wide(Kind.SUB, sums, _row_sums(build, left, left_zero_point, right_zero_point))
            result = finish_sums(build, node, sums)
        return build.reshape(result, (rows, columns))

    return pair_by_pair(node, multiply)


def _row_sums(build: Builder, matrix: Tensor, zero_point: int, factor: int) -> Tensor:
    rows, terms = matrix.shape
    weights = Weights.scaled_alike(np.full((1, 1, 1, terms), factor, np.int16))
    data = build.reshape(matrix, (1, rows, 1, terms))
    return build.compute(
        Kind.CONV, [data], DType.INT32, (1, rows, 1, 1), weights=weights, input_zero_points=(zero_point,)
    )


def sum_products_by_channel(node: Product) -> Replacement:
    """Every row is multiplied by every column, and a reduce-sum adds up and rescales each set of products.

    The products have a row for each row of the result, so a cascade keeps only a few of them.
    """
    rows, terms, columns = product_sizes(node)
    dtype, zero_points = (
        DType.INT16 if _products_fit_int16(node) else DType.INT32,
        node.op.requantisation.input_zero_points,
    )

    def multiply(build: Builder, left: Tensor, right: Tensor) -> Tensor:
        operands = [build.reshape(left, (rows, 1, terms)), build.reshape(right, (1, columns, terms))]
        products = build.compute(Kind.MUL, operands, dtype, input_zero_points=zero_points)
        if not node.op.bias:
            settings = {"scale": node.op.scale, **output_stage(node, 0)}
            sums = build.compute(Kind.REDUCE_SUM, [products], node.output, (rows, columns, 1), **settings)
            return build.reshape(sums, (rows, columns))
        sums = build.reshape(
            build.compute(Kind.REDUCE_SUM, [products], DType.INT32, (rows, columns, 1)), (rows, columns)
        )
        return finish_sums(build, node, build.wide(Kind.ADD, sums, build.constant(node.op.bias, DType.INT32)))

    return pair_by_pair(node, multiply)


def rules(limits: WindowLimits) -> tuple[Rule, ...]:
    return (
        Rule(
            operators=(ops.BatchMatMul,),
            names=("BATCH_MATMUL",),
            limits=(*plain((DType.INT8,)), NOT_EMPTY),
            rewrites=(scale_product,),
            becomes=ScaledMatMul,
        ),
        Rule(
            operators=(ScaledMatMul,),
            names=(),
            limits=(
                at_most("the summed axis", _MOST_TERMS, lambda node: product_sizes(node)[1]),
                at_most("the number of matrices", _MOST_MATRICES, lambda node: math.prod(node.output.shape[:-2])),
            ),
            rewrites=(constant_as_weights, partial(sum_products_by_window, limits), sum_products_by_channel),
        ),
    )
