"""Softmax, in the integer steps of the reference kernel."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import (
    BRICK_DEPTH,
    MAX_MAP_SIZE,
    Activation,
    Axis,
    Element,
    Function,
    Kind,
    Rounding,
    Scale,
    Weights,
    Window,
)
from compiler.ir.tensors import DType, Quantization, Tensor
from compiler.lowering.numerics import fixed_point
from compiler.lowering.numerics.scales import quantize_scale
from compiler.lowering.numerics.tables import interpolated_table, sample_knots
from compiler.lowering.rule import Limit, Rule
from compiler.lowering.rules.channels import FEW_PIXELS, channel_maximum, halve_on_bricks
from compiler.lowering.rules.limits import NARROW, at_most, quantised, typed
from compiler.lowering.rules.rows import rows_as_image
from compiler.support.arithmetic import IntArray, ceil_div
from compiler.support.quick_classes import dataclass

_DIFFERENCE_BITS = 5  # integer bits of an exponent
_SUM_BITS = 12  # integer bits of a sum of exponentials
_POOLED_SIZES = (9, 18, 27, 36, 54, 81)  # products of the strides 2 and 3
_GROUP_SIZES = (8, 7, 6)
_FEWEST_GROUPED_CLASSES, _FEWEST_GROUPED_TERMS = 32, 2048  # with fewer, the further operations take longer
_SMALL_ELEMENTS = 256  # up to here, keeping 32-bit exponentials costs less than computing them twice


class LargestClass(ops.ReduceMax):
    """The first step of a softmax, on an image. Families differ in the quickest way to it."""


@dataclass(frozen=True, slots=True)
class SumOfTerms(ops.Operator):
    """Over the classes of an image, of a table's entries for their distances below the largest. As vectors."""

    table: bytes


def _exponentials(node: Node[ops.Softmax]) -> IntArray:
    """For the distances 0 to 255 below the largest input."""
    scale = quantize_scale(min(node.op.beta * node.input.scale * 2 ** (31 - _DIFFERENCE_BITS), 2**31 - 1))
    radius = math.floor((2**_DIFFERENCE_BITS - 1) * 2.0 ** (scale.shift - _DIFFERENCE_BITS))
    distances = np.arange(256)
    exponents = fixed_point.rescale(-np.minimum(distances, radius), scale)
    return np.where(distances <= radius, fixed_point.exp_of_negative(exponents, _DIFFERENCE_BITS), 0)


def _shares(exponentials: IntArray, sums: IntArray, output: Element) -> IntArray:
    """The reference's outputs."""
    zeros = fixed_point.leading_zeros(sums)
    reciprocals = fixed_point.saturate(fixed_point.newton_reciprocal(sums << zeros - 1) << 1)
    shifts = _SUM_BITS + 31 - 8 * output.size_bytes - zeros
    shares = (fixed_point.multiply(reciprocals, exponentials) + (1 << shifts - 1)) >> shifts
    return np.minimum(shares + output.lowest, output.highest)


def softmax_of_one(node: Node[ops.Softmax]) -> Replacement | None:
    """A single class always has the highest probability that the type can hold."""
    if node.input.shape[-1:] not in ((), (1,)) or node.input.dtype is DType.INT16:
        return None
    build = Builder(node)
    return build.finish(build.filled(node.output.dtype.element.highest, node.output, node.output.shape))


def softmax_of_two(node: Node[ops.Softmax]) -> Replacement | None:
    """With two 8-bit classes, an output depends only on how far its input is ahead of the other: a table.

    A table has 256 entries and the lead has 511 values. Unless the outputs saturate early enough, one table serves
    the leads below zero and another those above, and the results are added.
    """
    if node.input.shape[-1] != 2 or node.output.dtype.size_bytes > 1:
        return None
    build, output = Builder(node), node.output
    exponentials = _exponentials(node)
    sums = fixed_point.shift_right(exponentials[:1], _SUM_BITS) + fixed_point.shift_right(exponentials, _SUM_BITS)
    behind, ahead = (_shares(own, sums, output.dtype.element) for own in (exponentials, exponentials[:1]))
    weights = Weights.scaled_alike(np.array([[1, -1], [-1, 1]], np.int16).reshape(2, 1, 1, 2))

    def look_up_leads(entries: IntArray, lowest_lead: int) -> Tensor:
        activation = Activation(-128, 127, Function.TABLE, entries.astype(output.dtype).tobytes())
        stage: dict[str, Any] = {
            "activation": activation,
            "element": Element.INT8,
            "output_zero_point": -128 - lowest_lead,
        }
        return build.compute(Kind.CONV, [node.input], output, weights=weights, **stage)

    if (behind[128:] == behind[-1]).all() and (ahead[127:] == ahead[-1]).all():
        return build.finish(look_up_leads(np.concatenate([behind[128:0:-1], ahead[:128]]), -128))
    halves = [look_up_leads(behind[::-1], -255), look_up_leads(ahead, 0)]
    even = int(ahead[0])  # both tables give this for a lead that is not theirs
    return build.finish(build.compute(Kind.ADD, halves, output, input_zero_points=(even, 0), output_zero_point=0))


def softmax_of_bytes(node: Node[ops.Softmax]) -> Replacement | None:
    """The reference's steps in 32-bit arithmetic: a table of exponentials, their sum, and Newton's reciprocal."""
    if node.input.dtype is DType.INT16:
        return None
    build, element = Builder(node), node.output.dtype.element
    data, table = _as_rows(build, node.input), _exponentials(node)
    largest = _largest(build, data)

    exponentials = _look_up(build, _as_bytes(table), data, largest) if data.elements <= _SMALL_ELEMENTS else None
    if exponentials:
        sums = _sums_as_vectors(build, build.wide(Kind.SHR, exponentials, _SUM_BITS, rounding=Rounding.NATURAL))
    else:
        terms = SumOfTerms(_as_bytes(fixed_point.shift_right(table, _SUM_BITS)))
        sums = build.add(terms, [data, largest], DType.INT32, (1, data.shape[1], 1, data.shape[2]))
    zeros = build.wide(Kind.CLZ, sums)
    reciprocals = _newton_reciprocal(build, build.wide(Kind.SHL, sums, build.wide(Kind.SUB, zeros, 1)))
    shifts = build.wide(Kind.SUB, _SUM_BITS + 31 - 8 * element.size_bytes, zeros)
    product_shift = 30
    if not _doubling_is_harmless(table, element):
        reciprocals, product_shift = build.wide(Kind.MUL, reciprocals, 2, saturates=True), 31
    reciprocals, shifts = (build.reshape(vectors, largest.shape) for vectors in (reciprocals, shifts))
    exponentials = exponentials or _look_up(build, _as_bytes(table), data, largest)
    products = build.wide(Kind.MUL, exponentials, reciprocals, scale=Scale(1, product_shift))
    settings: dict[str, Any] = {"rounding": Rounding.NATURAL, "output_zero_point": element.lowest}
    return build.finish(build.compute(Kind.SHR, [products, shifts], node.output, **settings))


def _as_bytes(entries: IntArray) -> bytes:
    """By distance, as `_look_up` takes them."""
    return entries[::-1].astype("<i4").tobytes()


def _look_up(build: Builder, table: bytes, data: Tensor, largest: Tensor) -> Tensor:
    activation = Activation(-128, 127, Function.TABLE, table, Element.INT8)
    stage: dict[str, Any] = {"activation": activation, "input_zero_points": (0, 0), "output_zero_point": 127}
    return build.compute(Kind.SUB, [data, largest], DType.INT32, **stage)


def sum_in_groups(node: Node[SumOfTerms]) -> Replacement | None:
    """A reduce-sum fetches eight 32-bit channels of a pixel at a time. With no more, it reads whole rows at once.

    Classes beyond the last whole group are summed apart. They start on a brick, so that the data may lie in those.
    """
    build, (data, largest), (_, height, width, depth) = Builder(node), node.inputs, node.input.shape
    group = next((size for size in _GROUP_SIZES if depth % size == 0), None)
    grouped, group = (depth, group) if group else (depth - depth % BRICK_DEPTH, _GROUP_SIZES[0])
    pixels = width * grouped // group
    is_worth_it = grouped >= _FEWEST_GROUPED_CLASSES and height * width * grouped >= _FEWEST_GROUPED_TERMS
    if not is_worth_it or pixels > MAX_MAP_SIZE:
        return None

    def terms(start: int, count: int) -> Tensor:
        return _look_up(build, node.op.table, build.slice(data, 3, start, count), largest)

    groups = build.reshape(terms(0, grouped), (1, height, pixels, group))
    parts = build.compute(Kind.REDUCE_SUM, [groups], DType.INT32, (1, height, pixels, 1))
    sums = _sums_as_vectors(build, build.reshape(parts, (1, height, width, grouped // group)))
    if grouped < depth:
        sums = build.wide(Kind.ADD, sums, _sums_as_vectors(build, terms(grouped, depth - grouped)))
    return build.finish(sums)


def sum_at_once(node: Node[SumOfTerms]) -> Replacement:
    """One table and one reduce-sum."""
    build = Builder(node)
    return build.finish(_sums_as_vectors(build, _look_up(build, node.op.table, *node.inputs)))


def _as_rows(build: Builder, data: Tensor) -> Tensor:
    """An image stays one. Anything else becomes one, so that it can be striped."""
    if len(data.shape) == 4 and data.shape[0] == 1 and data.shape[1] >= data.shape[2] // 2:
        return data
    return rows_as_image(build, data)


def _sums_as_vectors(build: Builder, terms: Tensor) -> Tensor:
    """With the columns as channels, since an operation takes as long for one channel as for eight."""
    _, height, width, depth = terms.shape
    is_summed = depth == 1 and terms.dtype is DType.INT32
    sums = terms if is_summed else build.compute(Kind.REDUCE_SUM, [terms], DType.INT32, (1, height, width, 1))
    return build.reshape(sums, (1, height, 1, width))


def _largest(build: Builder, data: Tensor) -> Tensor:
    return build.add(LargestClass((3,)), [data], data, (*data.shape[:3], 1))


def halve_and_pool(node: Node[LargestClass]) -> Replacement:
    """Halving reads many short runs. So it stops at a size that strided pools can finish, reading whole rows."""
    build, data = Builder(node), node.input
    _, height, width, depth = data.shape
    if (
        width == 1
        or depth <= _POOLED_SIZES[0]
        or width * _POOLED_SIZES[-1] > MAX_MAP_SIZE
        or height * width <= FEW_PIXELS
    ):
        return build.finish(channel_maximum(build, data))
    data = halve_on_bricks(build, data, _POOLED_SIZES[-2])
    depth, kept = data.shape[-1], 0
    while kept not in _POOLED_SIZES:
        kept = next((size for size in _POOLED_SIZES if 2 * size >= depth), ceil_div(depth, 2))
        data, depth = (
            build.compute_raw(Kind.MAX, [build.slice(data, 3, at, kept) for at in (0, depth - kept)], data),
            kept,
        )
    data = build.reshape(data, (1, height, width * depth, 1))
    while depth > 1:
        taps = 2 if depth % 3 else 3
        depth //= taps
        window = Window(x=Axis(taps, stride=taps))
        data = build.compute_raw(Kind.MAX_POOL, [data], data, (1, height, width * depth, 1), window=window)
    return build.finish(data)


def _newton_reciprocal(build: Builder, halves: Tensor) -> Tensor:
    def multiply(first: Tensor, second: Tensor | int) -> Tensor:
        return build.wide(Kind.MUL, first, second, scale=Scale(1, 31))

    estimate = build.wide(Kind.ADD, multiply(halves, fixed_point.NEWTON_SLOPE), fixed_point.NEWTON_INTERCEPT)
    for _ in range(fixed_point.NEWTON_STEPS):
        error = build.wide(Kind.SUB, 2**29, multiply(halves, estimate))
        estimate = build.wide(Kind.ADD, estimate, build.wide(Kind.MUL, multiply(estimate, error), 4))
    return estimate


def _doubling_is_harmless(table: IntArray, output: Element) -> bool:
    """Whether the reference's saturating doubling of the reciprocal may become one bit less of the next shift.

    It saturates only for sums at or just above a power of two, so all those are tried with every exponential.
    """
    halves = 2**30 + np.arange(16)
    estimates = fixed_point.newton_reciprocal(halves)[:, None, None]
    shifts = (31 - 8 * output.size_bytes + np.arange(_SUM_BITS))[:, None]
    exact = fixed_point.multiply(fixed_point.saturate(estimates << 1), table)
    merged = fixed_point.saturate((estimates * table + 2**29) >> 30)
    half = 1 << shifts - 1
    return np.array_equal((exact + half) >> shifts, (merged + half) >> shifts)


def softmax_of_words(node: Node[ops.Softmax]) -> Replacement:
    """For int16 the reference interpolates both the exponential and the reciprocal in tables, as the NPU can."""
    build = Builder(node)
    data = _as_rows(build, node.input)
    largest = _largest(build, data)

    def through(knots: IntArray) -> Activation:
        return Activation(-32768, 32767, Function.TABLE, interpolated_table(knots))

    fractions = Quantization.of(2 / 65535)
    exp_knots = sample_knots(np.exp, Quantization.of(10 / 65535, 32767), fractions)  # from -10 to 0
    reciprocal_knots = sample_knots(lambda x: 1 / (1 + x), Quantization.of(1 / 65535, -32768), fractions)  # 0 to 1
    scale = quantize_scale(node.input.scale * node.op.beta / (10 / 65535))
    exponentials = build.compute(
        Kind.SUB, [data, largest], DType.INT16, scale=scale, output_zero_point=32767, activation=through(exp_knots)
    )
    sums = _sums_as_vectors(build, exponentials)
    zeros = build.wide(Kind.CLZ, sums)
    normal = build.wide(Kind.SHL, sums, build.wide(Kind.SUB, zeros, 1))
    centre = build.constant(3 << 29, DType.INT32)
    settings: dict[str, Any] = {
        "scale": Scale(1, 14),
        "rounding": Rounding.NATURAL,
        "activation": through(reciprocal_knots),
    }
    reciprocals = build.compute(Kind.SUB, [normal, centre], DType.INT16, **settings)
    products = build.compute(Kind.MUL, [exponentials, build.reshape(reciprocals, largest.shape)], DType.INT32)
    shifts = build.reshape(build.wide(Kind.SUB, 31, zeros), largest.shape)
    settings = {"rounding": Rounding.NATURAL, "activation": Activation(0, 32767)}
    return build.finish(build.compute(Kind.SHR, [products, shifts], node.output, **settings))


def _bad_types(node: Node[ops.Softmax]) -> str | None:
    types = node.input.dtype, node.output.dtype
    return None if types[0] is types[1] or types == (DType.INT8, DType.INT16) else " to ".join(types)


RULES = (
    Rule(
        operators=(ops.Softmax,),
        names=("SOFTMAX",),
        limits=(
            typed(NARROW),
            quantised(lambda node: node.inputs),
            Limit("the output must have the input's type, or be int16 for int8", _bad_types),
            Limit("beta must be positive", lambda node: None if 0 < node.op.beta < math.inf else node.op.beta),
            at_most("the number of classes", MAX_MAP_SIZE, lambda node: math.prod(node.input.shape[-1:])),
        ),
        rewrites=(softmax_of_one, softmax_of_two, softmax_of_bytes, softmax_of_words),
    ),
    Rule(operators=(LargestClass,), names=(), rewrites=(halve_and_pool,)),
    Rule(operators=(SumOfTerms,), names=(), rewrites=(sum_in_groups, sum_at_once)),
)
