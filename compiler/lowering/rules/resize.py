"""Nearest and bilinear resizing. The reference works on the stored values, whatever the output's quantisation."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder, changed
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import MAX_MAP_SIZE, Axis, Kind, Rounding, Sampling, Scale, Upscale, Weights, Window
from compiler.ir.primitives import Place
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics.scales import averaging_scale, round_away
from compiler.lowering.rule import Limit, Rule
from compiler.lowering.rules.limits import NARROW, NOT_EMPTY, at_most, of_one_type, typed
from compiler.lowering.rules.movement import take
from compiler.lowering.rules.pooling import average
from compiler.lowering.rules.runs import Run, find_runs
from compiler.support.arithmetic import IntArray, ceil_div
from compiler.support.quick_classes import dataclass

_PIXEL = 1024  # the reference's positions have 10 fractional bits
_BOX_FACTORS = (2, 4, 8)  # up to the largest padded average pool
_MOST_PHASES = 400
_MOST_WEIGHT_SUM = 256  # of a 2x2 kernel with two taps or more, whose weights then stay within 255
_MOST_SHORT_DENOMINATOR = 2**15  # with more, int16 overflows 32 bits, and the reference's float32 rounds uint8


@dataclass(frozen=True, slots=True)
class _Samples:
    """Where the outputs lie along one axis: `fractions / denominator` of the way from input `lower` to the next."""

    lower: IntArray
    fractions: IntArray
    denominator: int

    def runs(self, *, by_fraction: bool) -> list[Run]:
        labels = self.fractions if by_fraction else self.fractions > 0
        return find_runs(self.lower.tolist(), labels.tolist())

    def is_upscaling(self, factor: int, size: int, *, centred: bool) -> bool:
        """Whether the outputs lie `1 / factor` apart, from the first input or from half a pixel's width before it."""
        halves = 2 * np.arange(len(self.lower)) - (factor - 1) * centred
        positions = self.lower * self.denominator + self.fractions
        expected = halves.clip(0, 2 * factor * (size - 1)) * self.denominator
        return len(self.lower) <= factor * size and np.array_equal(2 * factor * positions, expected)


def laid_lengths(node: Node[ops.Resize], axis: int) -> tuple[int, int]:
    """The lengths of the input and the output that are laid on each other."""
    size, count = node.input.shape[axis], node.output.shape[axis]
    return (size - 1, count - 1) if node.op.align_corners and count > 1 else (size, count)


def nearest_indices(node: Node[ops.Resize], axis: int) -> list[int]:
    size, count = np.array(laid_lengths(node, axis), np.float32)
    offset = np.float32(0.5 * node.op.half_pixel_centers)
    positions = (np.arange(node.output.shape[axis], dtype=np.float32) + offset) * (size / count)
    indices = round_away(positions) if node.op.align_corners else np.floor(positions)
    return [min(int(index), node.input.shape[axis] - 1) for index in indices]


def bilinear_sampling(node: Node[ops.Resize], axis: int) -> Sampling:
    size, count = laid_lengths(node, axis)
    step = (_PIXEL * size + count // 2) // count
    return Sampling(step, (step // 2 - _PIXEL // 2) * node.op.half_pixel_centers, _PIXEL)


def _samples(node: Node[ops.Resize], axis: int) -> _Samples:
    step, first, _ = bilinear_sampling(node, axis)
    positions = (first + step * np.arange(node.output.shape[axis])).clip(0, _PIXEL * (node.input.shape[axis] - 1))
    lower, fractions = np.divmod(positions, _PIXEL)
    unit = math.gcd(_PIXEL, *fractions.tolist())
    return _Samples(lower, fractions // unit, _PIXEL // unit)


def _upscaling_factor(node: Node[ops.Resize], *, centred: bool) -> int | None:
    for factor in _BOX_FACTORS:
        if all(_samples(node, at).is_upscaling(factor, node.input.shape[at], centred=centred) for at in (1, 2)):
            return factor
    return None


def _repeat(build: Builder, data: Tensor, factor: int, plane: tuple[int, ...]) -> Tensor:
    """The first `plane` rows and columns of the data with each element repeated, by a power of two."""
    while factor > 1:
        factor //= 2
        shape = (data.shape[0], *(ceil_div(size, factor) for size in plane), data.shape[3])
        data = build.compute_raw(Kind.AVERAGE_POOL, [data], data, shape, window=Window(upscale=Upscale.NEAREST))
    return data


def _pick(node: Node[Any], rows: list[int], columns: list[int]) -> Replacement:
    build = Builder(node)
    return build.finish(take(build, take(build, node.input, 2, columns), 1, rows))


def repeat_by_upscaling(node: Node[ops.ResizeNearest]) -> Replacement | None:
    """The NPU can repeat each element 2x2 as it reads, so a power of two is a chain of such copies."""
    picks = [nearest_indices(node, axis) for axis in (1, 2)]
    factor = max(indices.count(0) for indices in picks)
    repeats = all(indices == [at // factor for at in range(len(indices))] for indices in picks) if factor > 1 else False
    if not repeats or factor.bit_count() > 1 or node.input.shape[1:3] == (1, 1):
        return None
    build = Builder(node)
    return build.finish(_repeat(build, node.input, factor, node.output.shape[1:3]))


def pick_nearest(node: Node[ops.ResizeNearest]) -> Replacement:
    """Any other size picks columns and then rows, as a gather would."""
    return _pick(node, nearest_indices(node, 1), nearest_indices(node, 2))


def pick_whole_pixels(node: Node[ops.ResizeBilinear]) -> Replacement | None:
    """Where every output lies on an input, as it does from 1x1, nothing is interpolated."""
    y, x = _samples(node, 1), _samples(node, 2)
    return _pick(node, y.lower.tolist(), x.lower.tolist()) if y.denominator == x.denominator == 1 else None


def interpolate_by_box(node: Node[ops.ResizeBilinear]) -> Replacement | None:
    """Repeating each element n times and averaging over n interpolates linearly, for n = 2, 4 or 8.

    The average leaves its padding out, so the last windows see only the last input, as the reference's clamp has it.
    """
    factor = _upscaling_factor(node, centred=False)
    if factor is None:
        return None
    build = Builder(node)
    data = _repeat(build, node.input, factor // 2, tuple(size * factor // 2 for size in node.input.shape[1:3]))
    window = Window(Axis(factor), Axis(factor), Upscale.NEAREST)
    return build.finish(average(build, data, window, node.output.shape, node.output, ops.Bounds()))


def double_by_kernel(node: Node[ops.ResizeBilinear]) -> Replacement | None:
    """Doubling with half-pixel centres spreads the input out with zeros and filters it with (1, 3, 3, 1) both ways.

    The input first gains a copy of each edge. One operation then writes the output, which can therefore be cascaded.
    """
    if _upscaling_factor(node, centred=True) != 2:
        return None
    build, data = Builder(node), node.input
    for axis in (2, 1):
        edges = [build.slice(data, axis, start, 1) for start in (0, data.shape[axis] - 1)]
        data = build.concat([edges[0], data, edges[1]], axis)
    window = Window(Axis(4), Axis(4), Upscale.ZEROS)
    return build.finish(_filter(build, data, np.outer([1, 3, 3, 1], [1, 3, 3, 1]), 16, window, node.output.shape[1:3]))


def _filter(
    build: Builder, data: Tensor, kernel: IntArray, divisor: int, window: Window, plane: tuple[int, ...]
) -> Tensor:
    """One kernel for all channels, with halves rounded away from zero."""
    batch, _, _, depth = data.shape
    values = np.tile(kernel.astype(np.int16)[None, :, :, None], (depth, 1, 1, 1))
    settings = {"window": window, "weights": Weights.scaled_alike(values, averaging_scale(divisor))}
    return build.compute_raw(
        Kind.DEPTHWISE, [data], data, (batch, *plane, depth), rounding=Rounding.NATURAL, **settings
    )


def interpolate_by_phases(node: Node[ops.ResizeBilinear]) -> Replacement | None:
    """Outputs that lie alike between their inputs are one 2x2 depthwise convolution, and these phases interleave."""
    y, x = _samples(node, 1), _samples(node, 2)
    if y.denominator * x.denominator > _MOST_WEIGHT_SUM:
        return None
    rows, columns = y.runs(by_fraction=True), x.runs(by_fraction=True)
    if len(rows) * len(columns) > _MOST_PHASES:
        return None
    build, parts = Builder(node), []
    for row, column in itertools.product(rows, columns):
        data, y_axis, y_taps = _phase(build, node.input, 1, y, row)
        data, x_axis, x_taps = _phase(build, data, 2, x, column)
        kernel = np.outer(y_taps, x_taps)
        if kernel.size > 1:
            data = _filter(build, data, kernel, int(kernel.sum()), Window(y_axis, x_axis), (row.length, column.length))
        parts.append((data, Place((0, row.start, column.start, 0), (1, row.period, column.period, 1))))
    return build.finish(build.assemble(parts, node.output.shape))


def _phase(build: Builder, data: Tensor, axis: int, samples: _Samples, run: Run) -> tuple[Tensor, Axis, list[int]]:
    """The inputs of a run, the window over them, and its weights."""
    fraction = int(samples.fractions[run.start])
    if not fraction:
        return build.slice(data, axis, run.first, run.length, run.step), Axis(), [1]
    inputs = build.slice(data, axis, run.first, (run.length - 1) * run.step + 2)
    return inputs, Axis(2, run.step), [samples.denominator - fraction, fraction]


def interpolate_by_axes(node: Node[ops.ResizeBilinear]) -> Replacement:
    """Any other size: weighted sums along one axis and then the other, in 32 bits, and rounded once at the end."""
    build = Builder(node)
    first, second = sorted((1, 2), key=lambda axis: node.output.shape[axis] / node.input.shape[axis])
    across, along = _samples(node, first), _samples(node, second)
    widen = [node.input, build.constant(1, node.input.dtype)]
    data = build.compute(Kind.MUL, widen, DType.INT32, input_zero_points=(0, 0))
    data = build.assemble(_weighted_sums(build, data, first, across), changed(data.shape, first, len(across.lower)))
    # A shade too large, which sends halves away from zero.
    multiplier = build.constant(2**30 + 1, DType.INT32)
    scale = Scale(1, 29 + (across.denominator * along.denominator).bit_length())
    parts = [
        (build.compute_raw(Kind.MUL, [sums, multiplier], node.output, scale=scale, rounding=Rounding.NATURAL), place)
        for sums, place in _weighted_sums(build, data, second, along)
    ]
    return build.finish(build.assemble(parts, node.output.shape))


def _weighted_sums(build: Builder, data: Tensor, axis: int, samples: _Samples) -> list[tuple[Tensor, Place]]:
    parts = []
    for run in samples.runs(by_fraction=False):
        fractions = samples.fractions[run.start :: run.period][: run.length].reshape(
            changed((1,) * 4, axis, run.length)
        )
        terms = [
            build.wide(
                Kind.MUL,
                build.slice(data, axis, run.first + tap, run.length, run.step),
                build.constant(share, DType.INT32),
            )
            for tap, share in enumerate((samples.denominator - fractions, fractions))
            if share.any()
        ]
        place = Place(changed((0,) * 4, axis, run.start), changed((1,) * 4, axis, run.period))
        parts.append((build.wide(Kind.ADD, *terms) if len(terms) == 2 else terms[0], place))
    return parts


def _inexact_ratio(node: Node[ops.Resize]) -> str | None:
    """For uint8 the reference computes in float32, which agrees with its integer steps only where both are exact."""
    short = _samples(node, 1).denominator * _samples(node, 2).denominator <= _MOST_SHORT_DENOMINATOR
    spans = [laid_lengths(node, axis) for axis in (1, 2) if node.input.shape[axis] > 1]
    dyadic = all(_PIXEL // 2 * size % count == 0 for size, count in spans)
    if node.input.dtype is DType.INT8 or (short and (dyadic or node.input.dtype is DType.INT16)):
        return None
    return " to ".join("x".join(map(str, tensor.shape[1:3])) for tensor in (node.input, node.output))


_LIMITS = (
    typed(NARROW),
    of_one_type(),
    NOT_EMPTY,
    at_most("the output's height and width", MAX_MAP_SIZE, lambda node: max(node.output.shape[1:3])),
)

RULES = (
    Rule(
        operators=(ops.ResizeNearest,),
        names=("RESIZE_NEAREST_NEIGHBOR",),
        limits=_LIMITS,
        rewrites=(repeat_by_upscaling, pick_nearest),
    ),
    Rule(
        operators=(ops.ResizeBilinear,),
        names=("RESIZE_BILINEAR",),
        limits=(
            *_LIMITS,
            at_most("the depth", MAX_MAP_SIZE, lambda node: node.output.shape[3]),
            Limit(
                "uint8 and int16 must be sampled at binary fractions of a pixel, of 15 bits for both axes together",
                _inexact_ratio,
            ),
        ),
        rewrites=(pick_whole_pixels, interpolate_by_box, double_by_kernel, interpolate_by_phases, interpolate_by_axes),
    ),
)
