"""Elementwise operators on their own: as a table where there is one, and otherwise in 32 bits."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from compiler.formats.tosa.model import BITS, TosaType
from compiler.frontends.tosa import wide
from compiler.frontends.tosa.curves import domain_of
from compiler.frontends.tosa.evaluate import apply_scale, clamp_limits, table_slopes
from compiler.frontends.tosa.nodes import Node, limits
from compiler.frontends.tosa.ranges import normalises
from compiler.frontends.tosa.translation import Translation
from compiler.ir.builder import Builder
from compiler.ir.passes import Activation, Element, Function, Kind, Rounding, Scale
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics.tables import segment_table
from compiler.lowering.rules.elementwise import rectify_by_halves
from compiler.target.uses import HardwareUse

_SEGMENT = 128  # inputs for each entry of a 16-bit table


def clamp(into: Translation, node: Node) -> Tensor:
    """An output stage, which later merges with whatever computes its input."""
    data, bounds = into.read(node.inputs[0]), clamp_limits(node)
    if bounds == limits(node.output.type):
        return data
    return into.build.rescale(data, Scale(), data, activation=Activation(*bounds))


def tabulate_bytes(into: Translation, node: Node) -> Tensor | None:
    """Any function of one 8-bit tensor is one table, however many operators spell it."""
    curve = into.curves.of(node.output, TosaType.INT8)
    if curve is None:
        return None
    build, data, dtype = into.build, into.read(curve.root), into.output.dtype
    if (line := curve.as_line()) and line.slope <= 127:
        operands = [data, build.constant(line.slope, DType.INT8)]
        return build.compute(Kind.MUL, operands, dtype, input_zero_points=(line.zero_point, 0))
    if dtype is DType.INT8:
        return build.look_up(data, curve.values.astype(np.int8).tobytes(), dtype)
    activation = Activation(-128, 127, Function.TABLE, curve.values.astype("<i4").tobytes(), Element.INT8)
    entries = build.compute(Kind.ADD, [data, build.constant(0, DType.INT8)], DType.INT32, activation=activation)
    return wide.narrow(build, entries, dtype)


def rectify_words(into: Translation, node: Node) -> Tensor | None:
    """A function of a 16-bit tensor that is one RESCALE of it below zero, and another above, is a leaky ReLU."""
    curve = into.curves.of(node.output, TosaType.INT16)
    if curve is None or node.output.type is not TosaType.INT16:
        return None
    rescales = (reader for reader in into.analysis.readers[curve.root] if reader.name == "RESCALE")
    scales = [Scale(), *(Scale(rescale["multiplier"][0], rescale["shift"][0]) for rescale in rescales)]
    below, above = (
        next((s for s in scales if np.array_equal(apply_scale(inputs, *s, True).clip(-32768, 32767), results)), None)
        for inputs, results in zip(np.split(domain_of(TosaType.INT16), 2), np.split(curve.values, 2), strict=True)
    )
    if below is None or above is None:
        return None
    build, data = into.build, into.read(curve.root)
    if above == Scale():
        return build.compute(Kind.LRELU, [data], data, scale=below)
    return rectify_by_halves(build, data, build.constant(1, DType.INT16), above, below, data)


def tabulate_words(into: Translation, node: Node) -> Tensor | None:
    """A 16-bit TABLE and the RESCALE after it are the NPU's own interpolation, if that is right for every input."""
    curve = into.curves.of(node.output, TosaType.INT16)
    if curve is None or node.output.type is not TosaType.INT16:
        return None
    writer = into.analysis.private_writer(node.inputs[0])
    if writer and writer.name in ("ADD", "SUB", "MUL") and all(map(into.curves.line_of, writer.inputs)):
        return None  # one operation does that without 2 KiB to load
    segments = curve.values.reshape(-1, _SEGMENT)
    bases, steps = segments[:, :1], np.arange(1, _SEGMENT)
    # The least slope that reaches every value of its segment. If it overshoots one, so does any other.
    slopes = (-((64 - _SEGMENT * (segments[:, 1:] - bases)) // steps)).max(axis=1, keepdims=True)
    slopes = np.clip(slopes, *limits(TosaType.INT16))
    if not np.array_equal(bases + (slopes * steps + 64 >> 7), segments[:, 1:]):
        return None
    return into.build.look_up(into.read(curve.root), segment_table(bases.ravel(), slopes.ravel()), DType.INT16)


def table_of_words(into: Translation, node: Node) -> Tensor | None:
    """TOSA keeps the 7 fraction bits that the NPU rounds off. So base, slope and fraction are looked up apart."""
    if node.inputs[0].type is not TosaType.INT16:
        return None
    build, data = into.build, into.read(node.inputs[0])
    bases, slopes = node["table"][:-1], table_slopes(node)
    flat = np.zeros_like(bases)
    base, slope, fraction = (
        build.look_up(data, segment_table(*entries), DType.INT16)
        for entries in ((bases, flat), (slopes, flat), (flat, flat + _SEGMENT))
    )
    rise = build.compute(Kind.MUL, [slope, fraction], DType.INT32)
    return build.wide(Kind.ADD, wide.widen(build, base, factor=_SEGMENT), rise)


def negate(into: Translation, node: Node) -> Tensor:
    """A subtraction from zero, which has the zero points and saturates."""
    build, data = into.build, into.read(node.inputs[0])
    zero_points = {"input_zero_points": (0, node["input_zp"]), "output_zero_point": node["output_zp"]}
    return build.compute(Kind.SUB, [build.constant(0, data.dtype), data], data.dtype, **zero_points)


def cast(into: Translation, node: Node) -> Tensor:
    """Widening keeps the value, narrowing keeps the low bits, and a boolean is 1 for anything but 0."""
    build, data, dtype = into.build, into.read(node.inputs[0]), into.output.dtype
    one = build.constant(1, data.dtype)
    if node.output.type is TosaType.BOOL:
        sign = build.compute(Kind.MUL, [data, one], dtype, activation=Activation(-1, 1))
        return build.compute(Kind.MUL, [sign, sign], dtype)
    if dtype.size_bytes >= data.dtype.size_bytes:
        return build.compute(Kind.MUL, [data, one], dtype)
    return wide.narrow(build, wide.wrap(build, wide.widen(build, data), BITS[node.output.type]), dtype)


def normalise(into: Translation, node: Node) -> Tensor | None:
    """A left shift by one less than the number of leading zeros loses no bit, and so is one operation."""
    if not normalises(node, into.analysis.writers):
        return None
    return into.build.wide(Kind.SHL, *map(into.read, node.inputs))


def overflowing_product(into: Translation, node: Node) -> Tensor | None:
    """Without a shift, TOSA keeps the low 32 bits of a product, where the NPU saturates."""
    first, second = map(into.analysis.ranges.of, node.inputs)
    if node["shift"] or first.times(second).fits(TosaType.INT32):
        return None
    return wide.multiply_wrapping(into.build, *map(into.read, node.inputs))


def in_own_width(into: Translation, node: Node) -> Tensor:
    """Booleans are bytes of 0 and 1, so logic is arithmetic too."""
    return _IN_OWN_WIDTH[node.name](into.build, *map(into.read, node.inputs))


def compare(into: Translation, node: Node) -> Tensor:
    exceeds = wide.exceeds_by_parts if HardwareUse.CLAMPED_DIFFERENCE in into.family.lacks else wide.exceeds
    build, (first, second) = into.build, map(into.read, node.inputs)
    forwards = exceeds(build, first, second, node.name != "GREATER")
    return _native(Kind.MIN, build, forwards, exceeds(build, second, first, True)) if node.name == "EQUAL" else forwards


def in_32_bits(into: Translation, node: Node) -> Tensor:
    """Narrower operands are widened first, and the result fits its type again."""
    operands = [wide.widen(into.build, into.read(tensor)) for tensor in node.inputs]
    return wide.narrow(into.build, _IN_32_BITS[node.name](into.build, node, *operands), into.output.dtype)


def _native(kind: Kind, build: Builder, *operands: Tensor | int) -> Tensor:
    dtype = next(operand.dtype for operand in operands if isinstance(operand, Tensor))
    tensors = [item if isinstance(item, Tensor) else build.constant(item, dtype) for item in operands]
    return build.compute(kind, tensors, dtype)


def _differ(build: Builder, first: Tensor, second: Tensor) -> Tensor:
    difference = _native(Kind.SUB, build, first, second)
    return _native(Kind.MUL, build, difference, difference)


def _shift_left(build: Builder, node: Node, data: Tensor, amount: Tensor) -> Tensor:
    if node.output.type is TosaType.INT32:
        return wide.shift_left(build, data, amount)
    return wide.wrap(build, build.wide(Kind.SHL, data, amount), BITS[node.output.type])


def _select(build: Builder, _: Node, condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    otherwise = build.wide(Kind.MUL, other, build.wide(Kind.SUB, 1, condition))
    return build.wide(Kind.ADD, build.wide(Kind.MUL, chosen, condition), otherwise)


_IN_OWN_WIDTH: dict[str, Callable[..., Tensor]] = {
    "ABS": partial(_native, Kind.ABS),
    "ADD": partial(_native, Kind.ADD),
    "BITWISE_NOT": lambda build, a: _native(Kind.SUB, build, -1, a),
    "CLZ": partial(_native, Kind.CLZ),
    "LOGICAL_AND": partial(_native, Kind.MIN),
    "LOGICAL_NOT": lambda build, a: _native(Kind.SUB, build, 1, a),
    "LOGICAL_OR": partial(_native, Kind.MAX),
    "LOGICAL_XOR": _differ,
    "MAXIMUM": partial(_native, Kind.MAX),
    "MINIMUM": partial(_native, Kind.MIN),
    "SUB": partial(_native, Kind.SUB),
}

_IN_32_BITS: dict[str, Callable[..., Tensor]] = {
    "ARITHMETIC_RIGHT_SHIFT": lambda build, node, a, b: (
        wide.shift_rounding(build, a, b) if node["round"] else wide.shift_flooring(build, a, b)
    ),
    "LOGICAL_LEFT_SHIFT": _shift_left,
    "LOGICAL_RIGHT_SHIFT": lambda build, node, a, b: wide.shift_unsigned(build, a, b, BITS[node.output.type]),
    "MUL": lambda build, node, a, b: build.wide(
        Kind.MUL, a, b, scale=Scale(1, node["shift"]), rounding=Rounding.NATURAL
    ),
    "SELECT": _select,
}

OWN_WIDTH_OPERATORS = tuple(_IN_OWN_WIDTH)
WIDENED_OPERATORS = tuple(_IN_32_BITS)
