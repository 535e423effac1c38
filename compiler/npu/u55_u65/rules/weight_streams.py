"""The operations that write a computed matrix out as a weight stream. Each byte is written once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from compiler.ir.builder import Builder
from compiler.ir.passes import Activation, Axis, Function, Kind, Weights, Window
from compiler.ir.primitives import Place, Select
from compiler.ir.tensors import Dims, DType, Tensor
from compiler.npu.u55_u65.weights.computed import HEAD_BYTES, SLICE_TILES, TILE_TERMS, StreamPlan, weight_bytes
from compiler.support.arithmetic import BoolArray, IntArray

WEIGHT_OFFSET = 1  # the stored value k becomes the weight k + 1, since a byte holds the weights from -127 to 128
_TABLE = weight_bytes(np.arange(-128, 128) + WEIGHT_OFFSET).tobytes()
_ROW_BYTES = 256  # constants are cut into rows, and equal rows are stored once

_Part = tuple[Tensor, Place]


class Matrix(NamedTuple):
    """A computed matrix [columns, terms], and its corner among the weights, which is that of a tile."""

    values: Tensor
    terms_are_adjacent: bool  # in memory; if not, the columns are
    first_column: int
    first_term: int


class _Line(NamedTuple):
    """Tiles of one size that are evenly spaced, in the matrix and in the stream."""

    start: tuple[int, int]  # a column and a term of the matrix
    axis: int
    step: int
    tiles: int
    lanes: int
    terms: int
    offset: int
    stride: int


def write_stream(build: Builder, plan: StreamPlan, constants: IntArray, matrix: Matrix) -> Tensor:
    """`constants` are all weights, with zeros in the matrix's place."""
    template = plan.template(constants)
    computed = [_encode(build, plan, matrix, line) for core in range(plan.cores) for line in _lines(plan, matrix, core)]
    is_constant = np.ones(len(template), dtype=bool)
    for part, place in computed:
        as_strided(is_constant[place.start[0] :], part.shape, place.steps)[...] = False
    return build.assemble([*computed, *_constant_parts(build, plan, template, is_constant)], template.shape)


def _lines(plan: StreamPlan, matrix: Matrix, core: int) -> Iterator[_Line]:
    """Each rectangle of equal tiles is cut along the axis that gives fewer lines."""
    columns, terms = matrix.values.shape
    first_group, first_tile = matrix.first_column // plan.group_columns, matrix.first_term // TILE_TERMS
    own_columns = len(range(core, columns, plan.cores))
    for (groups, lanes), (tiles, depth) in product(_cut(own_columns, plan.lanes), _cut(terms, TILE_TERMS)):
        down = [(groups[0], tile, 0, len(groups)) for tile in tiles]
        across = [
            (group, t, 1, len(tiles[at::SLICE_TILES])) for group in groups for at, t in enumerate(tiles[:SLICE_TILES])
        ]
        for group, tile, axis, count in min(down, across, key=len):
            place = np.array([first_group + group, first_tile + tile])
            offset, following = (
                plan.offset(core, *at.tolist()) for at in (place, place + [(1, 0), (0, SLICE_TILES)][axis])
            )
            step = (plan.group_columns, SLICE_TILES * TILE_TERMS)[axis]
            start = (group * plan.group_columns + core, tile * TILE_TERMS)
            yield _Line(start, axis, step, count, lanes, depth, offset, following - offset)


def _cut(size: int, unit: int) -> list[tuple[range, int]]:
    """The whole units and the rest, each as their numbers and their size."""
    whole, rest = divmod(size, unit)
    return [
        (numbers, length)
        for numbers, length in ((range(whole), unit), (range(whole, whole + 1), rest))
        if numbers and length
    ]


def _encode(build: Builder, plan: StreamPlan, matrix: Matrix, line: _Line) -> _Part:
    """Whole runs of terms go through the table as they are. Otherwise a convolution with weights of 0 and 1 reorders
    each tile on its way there, which is several times quicker than copying single bytes.
    """

    def tiles(axes: Dims, steps: Dims, shape: Dims) -> Tensor:
        select = Select(line.start, (line.axis, *axes), (line.step, *steps))
        return build.add(select, [matrix.values], matrix.values, (line.tiles, *shape))

    if matrix.terms_are_adjacent and line.terms == TILE_TERMS:
        encoded = build.look_up(tiles((0, 1), (plan.cores, 1), (line.lanes, TILE_TERMS)), _TABLE, DType.INT8)
        return encoded, Place((line.offset,), (line.stride, TILE_TERMS, 1), (0, 0, 0))

    span = (line.lanes - 1) * plan.cores + 1
    picks = np.einsum("lc,tk->ltck", np.eye(span)[:: plan.cores], np.eye(TILE_TERMS, line.terms))
    picks = picks.reshape(-1, 1, span, line.terms)
    if not matrix.terms_are_adjacent:
        picks = picks.transpose(0, 1, 3, 2)
    data = tiles((0, 1) if matrix.terms_are_adjacent else (1, 0), (1, 1), picks.shape[2:])
    encoded = build.compute(
        Kind.CONV,
        [build.reshape(data, (1, *data.shape))],
        DType.INT8,
        (1, line.tiles, 1, len(picks)),
        weights=Weights.scaled_alike(np.ascontiguousarray(picks, np.int16)),
        window=Window(x=Axis(picks.shape[2])),
        input_zero_points=(-WEIGHT_OFFSET,),
        output_zero_point=-WEIGHT_OFFSET,  # so that a term beyond the matrix becomes the weight 0
        activation=Activation(-128, 127, Function.TABLE, _TABLE),
    )
    return encoded, Place((line.offset,), (0, line.stride, 0, 1), (0, 0, 0, 0))


def _constant_parts(
    build: Builder, plan: StreamPlan, template: NDArray[np.uint8], is_constant: BoolArray
) -> Iterator[_Part]:
    """One copy for each series of equal rows that are evenly spaced."""
    cuts = {0, len(template), *(np.flatnonzero(np.diff(is_constant)) + 1).tolist()}
    for start, size_bytes in plan.streams:
        cuts.update(range(start + HEAD_BYTES + _ROW_BYTES, start + size_bytes - _ROW_BYTES // 2, _ROW_BYTES))
    starts_of: dict[bytes, list[int]] = defaultdict(list)
    for start, end in pairwise(sorted(cuts)):
        if is_constant[start]:
            starts_of[template[start:end].tobytes()].append(start)
    for content, starts in starts_of.items():
        row = build.constant(np.frombuffer(content, np.int8), DType.INT8)
        while starts:
            steps = np.diff(starts).tolist() or [0]
            count = 1 + next((at for at, step in enumerate(steps) if step != steps[0]), len(starts) - 1)
            rows = build.broadcast(row, (count, 1, len(content)))
            yield rows, Place((starts[0],), (steps[0], 0, 1), (0, 0, 0))
            starts = starts[count:]
