"""Products of two computed matrices on the MAC array.

A weight is the right matrix's stored value plus one, and not less its zero point. The rest, which is a constant times
each row's sum, comes from constant weights. They stand first, where the stream needs a constant anyway.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from compiler.ir.builder import Builder
from compiler.ir.graph import Replacement
from compiler.ir.passes import Kind, Scale, Weights
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.rules.matmul import Product, finish_sums, output_stage, pair_by_pair, product_sizes
from compiler.lowering.rules.rows import rows_as_image
from compiler.npu.u55_u65.blocks import LARGEST_BLOCK
from compiler.npu.u55_u65.rules.weight_streams import WEIGHT_OFFSET, Matrix, write_stream
from compiler.npu.u55_u65.weights.computed import LOWEST_WEIGHT, MOST_WEIGHTS, SLICE_TILES, TILE_TERMS, StreamPlan
from compiler.schedule.graph.views import BRICK_DEPTH
from compiler.support.arithmetic import ceil_div, round_up
from compiler.support.quick_classes import replace

# With less, writing the stream takes longer than multiplying element by element.
_FEWEST_ROWS, _FEWEST_MACS = 4, 4096
_MOST_MATRICES = 256  # each takes dozens of operations


def computed_matrix_as_weights(lanes: int, cores: int, node: Product) -> Replacement | None:
    """The NPU writes the right matrix out as an uncompressed weight stream, through a table, and reads it as the
    weights of a 1x1 convolution. Constant weights take off its zero point: over a second copy of short rows, or as one
    32-bit correction for each long row. This is for up to 256 products of 4 rows and 4,096 MACs or more, with sums of
    up to about 1,300 terms, unless the system lacks `computed_weights`.
    """
    (left, right), (rows, terms, columns) = node.inputs, product_sizes(node)
    if left.is_constant or right.is_constant:
        return None
    if right.elements == terms * columns and left.elements > rows * terms and not node.op.transpose_left:
        return _as_one_product(node)
    if rows < _FEWEST_ROWS or rows * terms * columns < _FEWEST_MACS or columns < cores:
        return None
    if math.prod(node.output.shape[:-2]) > _MOST_MATRICES:
        return None
    multiplier = _Multiplier(node, lanes, cores)
    if terms <= 2 * columns and (most := multiplier.most_columns(multiplier.repeated_terms)) >= BRICK_DEPTH:
        return pair_by_pair(node, partial(multiplier.with_repeated_rows, most))
    if (most := multiplier.most_columns(terms) - lanes * cores) >= BRICK_DEPTH:
        return pair_by_pair(node, partial(multiplier.with_correction, most))
    return None


def _as_one_product(node: Product) -> Replacement:
    """A right matrix that the whole batch shares is written out once."""
    build, (left, right) = Builder(node), node.inputs
    rows = math.prod(left.shape[:-1])
    operands = [build.reshape(left, (rows, left.shape[-1])), build.reshape(right, right.shape[-2:])]
    return build.finish(build.add(node.op, operands, node.output, (rows, node.output.shape[-1])))


class _Multiplier:
    def __init__(self, node: Product, lanes: int, cores: int) -> None:
        self._node, self._lanes, self._cores = node, lanes, cores
        self._rows, self._terms, self._columns = product_sizes(node)
        self._left_zero_point, right_zero_point = node.op.requantisation.input_zero_points
        self._excess = right_zero_point + WEIGHT_OFFSET  # of each weight
        # The weights of the earlier copies of a row. One byte cannot hold -128.
        self._constants = [-self._excess] if -self._excess >= LOWEST_WEIGHT else [-self._excess // 2] * 2
        self._copy_terms = round_up(self._terms, TILE_TERMS)
        self.repeated_terms = len(self._constants) * self._copy_terms + self._terms

    def most_columns(self, terms: int) -> int:
        """Of one convolution. They are one block, since the depth of a block changes the order of its weights."""
        groups = MOST_WEIGHTS // (self._lanes * round_up(terms, SLICE_TILES * TILE_TERMS))
        return min(groups * self._lanes * self._cores, LARGEST_BLOCK[2])

    def with_repeated_rows(self, most_columns: int, build: Builder, left: Tensor, right: Tensor) -> Tensor:
        node, first_term = self._node, self.repeated_terms - self._terms
        row = np.pad(np.repeat(self._constants, self._copy_terms), (0, self._terms))
        cuts, streams = self._cuts(most_columns), []
        for cut in cuts:
            matrix = Matrix(build.slice(right, 0, cut.start, len(cut)), node.op.transpose_right, 0, first_term)
            streams.append(self._write(build, np.tile(row, (len(cut), 1)), matrix, self._bias(cut), node.op.scale))
        data, settings = self._repeated(build, left), output_stage(node, self._left_zero_point, 0)
        parts = [
            build.compute(
                Kind.CONV, [data, stream], node.output, (*data.shape[:3], len(cut)), weights=weights, **settings
            )
            for cut, (stream, weights) in zip(cuts, streams, strict=True)
        ]
        return build.reshape(build.concat(parts, 3), (self._rows, self._columns))

    def with_correction(self, most_columns: int, build: Builder, left: Tensor, right: Tensor) -> Tensor:
        node, spare = self._node, self._lanes * self._cores
        data, parts = rows_as_image(build, left), []
        for cut in self._cuts(most_columns):
            constants = np.zeros((spare + len(cut), self._terms), np.int64)
            constants[0] = self._excess
            matrix = Matrix(build.slice(right, 0, cut.start, len(cut)), node.op.transpose_right, spare, 0)
            stream, weights = self._write(build, constants, matrix, np.pad(self._bias(cut), (spare, 0)), Scale())
            shape, zero_points = (*data.shape[:3], len(constants)), (self._left_zero_point, 0)
            sums = build.compute(
                Kind.CONV, [data, stream], DType.INT32, shape, weights=weights, input_zero_points=zero_points
            )
            exact = build.wide(Kind.SUB, build.slice(sums, 3, spare, len(cut)), build.slice(sums, 3, 0, 1))
            parts.append(finish_sums(build, node, exact))
        return build.reshape(build.concat(parts, 3), (self._rows, self._columns))

    def _cuts(self, most_columns: int) -> list[range]:
        """Even shares of the columns, which start on bricks. The last leaves no core without work."""
        columns = self._columns
        count = 1 if columns <= most_columns else ceil_div(columns, most_columns // BRICK_DEPTH * BRICK_DEPTH)
        starts = list(range(0, columns, round_up(ceil_div(columns, count), BRICK_DEPTH)))
        starts[-1] = min(starts[-1], columns - self._cores)
        return [range(start, end) for start, end in zip(starts, [*starts[1:], columns], strict=True)]

    def _bias(self, cut: range) -> np.ndarray:
        return np.array(self._node.op.bias[cut.start : cut.stop] or [0] * len(cut))

    def _write(
        self, build: Builder, constants: np.ndarray, matrix: Matrix, bias: np.ndarray, scale: Scale
    ) -> tuple[Tensor, Weights]:
        columns, terms = constants.shape
        plan = StreamPlan(columns, terms, self._lanes, self._cores)
        weights = Weights.scaled_alike(np.zeros((columns, 1, 1, terms), np.int16), scale, bias)
        return write_stream(build, plan, constants, matrix), replace(weights, computed=plan.streams)

    def _repeated(self, build: Builder, left: Tensor) -> Tensor:
        """Each row several times over, with each copy starting on a tile."""
        data = rows_as_image(build, left)
        gap = build.filled(self._left_zero_point, data, (*data.shape[:3], self._copy_terms - self._terms))
        # As a broadcast it is copied each time, and is never computed in the place that it is then copied from.
        copy = build.slice(data, 0, 0, 1, step=0)
        return build.concat([*[copy, gap] * len(self._constants), copy], 3)
