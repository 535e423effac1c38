"""Products of matrices. Weights are encoded ahead of time, so two computed matrices go through elementwise MUL."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Axis, Kind, Scale, Weights, Window
from compiler.ir.tensors import Dims, DType, Tensor
from compiler.lowering.numerics.scales import quantize_scale
from compiler.lowering.rule import Rule
from compiler.lowering.rules.elementwise import rescale_wide
from compiler.lowering.rules.limits import NOT_EMPTY, WindowLimits, at_most, plain

_MOST_TERMS = 2**31 // 255**2  # which no sum of 32 bits can overflow
_MOST_MATRICES = 4096  # each may take operations of its own
_FEWEST_LANES = 8


def _scale(node: Node[ops.BatchMatMul]) -> Scale:
    left, right = node.inputs
    return quantize_scale(left.scale * right.scale / node.output.scale)


def _rows(build: Builder, data: Tensor, number: int, transposed: bool) -> Tensor:
    """One matrix of the batch, with the summed axis last."""
    height, width = data.shape[-2:]
    matrices = build.reshape(data, (data.elements // (height * width), height, width))
    if data.is_constant:
        matrix = build.constant(matrices.values[number], data.dtype, data.zero_point)
    else:
        matrix = build.reshape(build.slice(matrices, 0, number, 1), (height, width))
    return build.transpose(matrix, (1, 0)) if transposed else matrix


def _pair_by_pair(node: Node[ops.BatchMatMul], multiply: Callable[[Builder, Tensor, Tensor], Tensor]) -> Replacement:
    build, (left, right), batch = Builder(node), node.inputs, node.output.shape[:-2]
    parts = [
        multiply(
            build,
            _rows(build, left, first, node.op.transpose_left),
            _rows(build, right, second, not node.op.transpose_right),
        )
        for first, second in zip(_matrix_numbers(left, batch), _matrix_numbers(right, batch), strict=True)
    ]
    return build.finish(build.concat(parts, 0))


def _matrix_numbers(data: Tensor, batch: Dims) -> list[int]:
    """Which of its matrices each product takes."""
    numbers = np.arange(math.prod(data.shape[:-2])).reshape(data.shape[:-2])
    return [int(number) for number in np.broadcast_to(numbers, batch).flat]


def constant_as_weights(node: Node[ops.BatchMatMul]) -> Replacement | None:
    """A constant matrix is the weights of a 1x1 convolution. One on the left gives the transposed product."""
    if not any(tensor.is_constant for tensor in node.inputs):
        return None

    def convolve(build: Builder, left: Tensor, right: Tensor) -> Tensor:
        if not right.is_constant:
            return build.transpose(convolve(build, right, left), (1, 0))
        values = np.ascontiguousarray(right.values[:, None, None, :], np.int16) - np.int16(right.zero_point)
        weights = Weights.scaled_alike(values, _scale(node))
        return build.compute(Kind.CONV, [left], node.output, (left.shape[0], len(values)), weights=weights)

    return _pair_by_pair(node, convolve)


def _sizes(node: Node[ops.BatchMatMul]) -> tuple[int, int, int]:
    """Rows, terms of each sum, and columns."""
    return node.output.shape[-2], node.input.shape[-1 - node.op.transpose_left], node.output.shape[-1]


def _products_fit_int16(node: Node[ops.BatchMatMul]) -> bool:
    return math.prod(max(127 - tensor.zero_point, 128 + tensor.zero_point) for tensor in node.inputs) <= 32767


def sum_products_by_window(limits: WindowLimits, node: Node[ops.BatchMatMul]) -> Replacement | None:
    """With the columns as channels and the terms along the width, a window sums 16-bit products in every lane at once.

    Where the products would overflow, the right matrix keeps its zero point, and that times each row's sum is taken
    off afterwards.
    """
    (rows, terms, columns), fits = _sizes(node), _products_fit_int16(node)
    channels_are_better = fits and (node.op.transpose_right or columns > 2 * terms)
    if channels_are_better or columns < _FEWEST_LANES or not 1 < terms <= limits.conv_area:
        return None
    window, shape = Window(x=Axis(terms)), (1, rows, 1, columns)
    ones = Weights.scaled_alike(np.ones((columns, 1, terms, 1), np.int16))

    def multiply(build: Builder, left: Tensor, right: Tensor) -> Tensor:
        operands = [build.reshape(left, (1, rows, terms, 1)), build.transpose(right, (1, 0))]
        zero_points = (left.zero_point, right.zero_point * fits)
        products = build.compute(Kind.MUL, operands, DType.INT16, input_zero_points=zero_points)
        if fits:
            result = build.compute(Kind.AVERAGE_POOL, [products], node.output, shape, window=window, scale=_scale(node))
        else:
            sums = build.compute(Kind.DEPTHWISE, [products], DType.INT32, shape, window=window, weights=ones)
            exact = build.wide(Kind.SUB, sums, _row_sums(build, left, right.zero_point))
            result = rescale_wide(build, exact, _scale(node), node.output)
        return build.reshape(result, (rows, columns))

    return _pair_by_pair(node, multiply)


def _row_sums(build: Builder, matrix: Tensor, factor: int) -> Tensor:
    rows, terms = matrix.shape
    weights = Weights.scaled_alike(np.full((1, 1, 1, terms), factor, np.int16))
    data = build.reshape(matrix, (1, rows, 1, terms))
    return build.compute(Kind.CONV, [data], DType.INT32, (1, rows, 1, 1), weights=weights)


def sum_products_by_channel(node: Node[ops.BatchMatMul]) -> Replacement:
    """Every row is multiplied by every column, and a reduce-sum adds up and rescales each set of products.

    The products have a row for each row of the result, so a cascade keeps only a few of them.
    """
    rows, terms, columns = _sizes(node)

    def multiply(build: Builder, left: Tensor, right: Tensor) -> Tensor:
        operands = [build.reshape(left, (rows, 1, terms)), build.reshape(right, (1, columns, terms))]
        products = build.compute(Kind.MUL, operands, DType.INT16 if _products_fit_int16(node) else DType.INT32)
        sums = build.compute(Kind.REDUCE_SUM, [products], node.output, (rows, columns, 1), scale=_scale(node))
        return build.reshape(sums, (rows, columns))

    return _pair_by_pair(node, multiply)


def rules(limits: WindowLimits) -> tuple[Rule, ...]:
    return (
        Rule(
            operators=(ops.BatchMatMul,),
            names=("BATCH_MATMUL",),
            limits=(
                *plain((DType.INT8,)),
                NOT_EMPTY,
                at_most("the summed axis", _MOST_TERMS, lambda node: _sizes(node)[1]),
                at_most("the number of matrices", _MOST_MATRICES, lambda node: math.prod(node.output.shape[:-2])),
            ),
            rewrites=(constant_as_weights, partial(sum_products_by_window, limits), sum_products_by_channel),
        ),
    )
