"""Operators whose result at one place depends on their operands at that place alone."""

from __future__ import annotations

import numpy as np

from compiler.formats.tosa.model import BITS, RoundingMode, TosaOperator, TosaType
from compiler.simulator.faults import NoReferenceError
from compiler.simulator.memory import Array
from compiler.simulator.tosa.integers import Kernel, limits, low_bits, require, scaled, unsigned, without_overflow


def _rescale(op: TosaOperator, x: Array, multiplier: Array, shift: Array, input_zp: Array, output_zp: Array) -> Array:
    given, source, result = op.attributes, op.inputs[0].type, op.outputs[0].type
    if given["rounding_mode"] == RoundingMode.INEXACT_ROUND:
        raise NoReferenceError("its rounding is left to the implementation")
    if given["input_unsigned"]:
        x, input_zp = unsigned(x, source), unsigned(input_zp, source)
    if given["output_unsigned"]:
        output_zp = unsigned(output_zp, result)
    rounds_twice = given["rounding_mode"] == RoundingMode.DOUBLE_ROUND
    y = scaled(x - input_zp, multiplier, shift, is_32_bit=given["scale32"], rounds_twice=rounds_twice)
    y = np.clip(without_overflow(y + output_zp), *limits(result, given["output_unsigned"]))
    return low_bits(y, result).reshape(x.shape)


def _table(op: TosaOperator, x: Array, table: Array) -> Array:
    if op.inputs[0].type is TosaType.INT8:
        return np.asarray(table[x + 128])
    entry, fraction = np.divmod(x + 32768, 128)
    slope = without_overflow(table[entry + 1] - table[entry], TosaType.INT16)
    return np.asarray(128 * table[entry] + slope * fraction)


def _multiply(op: TosaOperator, a: Array, b: Array, shift: Array) -> Array:
    bits = int(shift.item())
    require(0 <= bits <= 63, "has a shift out of range")
    if bits == 0:
        return low_bits(a * b, TosaType.INT32)
    return without_overflow((((a * b) >> (bits - 1)) + 1) >> 1)


def _divide(op: TosaOperator, a: Array, b: Array) -> Array:
    require(b != 0, "divides by zero")
    return without_overflow(np.sign(a) * np.sign(b) * (np.abs(a) // np.abs(b)))


def _shift(op: TosaOperator, a: Array, b: Array) -> Array:
    element = op.outputs[0].type
    require((b >= 0) & (b < BITS[element]), "has a shift out of range")
    if op.name == "LOGICAL_LEFT_SHIFT":
        return low_bits(a << b, element)
    if op.name == "LOGICAL_RIGHT_SHIFT":
        return low_bits(unsigned(a, element) >> b, element)
    last_bit_out = ((a << 1) >> b) & 1
    return np.asarray((a >> b) + last_bit_out * op.attributes["round"])


def _negate(op: TosaOperator, x: Array, input_zp: Array, output_zp: Array) -> Array:
    return np.asarray(np.clip(without_overflow(input_zp.item() - x) + output_zp.item(), *limits(op.outputs[0].type)))


def _clamp(op: TosaOperator, x: Array) -> Array:
    size_bytes = BITS[op.inputs[0].type] // 8
    stored = (bytes(op.attributes[name][:size_bytes]) for name in ("min_val", "max_val"))
    lowest, highest = (int.from_bytes(data, "little", signed=True) for data in stored)
    return np.clip(x, lowest, highest)


def _cast(op: TosaOperator, x: Array) -> Array:
    return np.asarray(x != 0) if op.outputs[0].type is TosaType.BOOL else low_bits(x, op.outputs[0].type)


def _plain(function: Kernel) -> Kernel:
    return lambda _, *operands: function(*operands)


KERNELS: dict[str, Kernel] = {
    "ABS": lambda _, x: without_overflow(np.abs(x)),
    "ADD": lambda _, a, b: without_overflow(a + b),
    "ARITHMETIC_RIGHT_SHIFT": _shift,
    "BITWISE_AND": _plain(np.bitwise_and),
    "BITWISE_NOT": _plain(np.invert),
    "BITWISE_OR": _plain(np.bitwise_or),
    "BITWISE_XOR": _plain(np.bitwise_xor),
    "CAST": _cast,
    "CLAMP": _clamp,
    "CLZ": lambda _, x: 32 - np.frexp(unsigned(x, TosaType.INT32))[1],
    "EQUAL": _plain(np.equal),
    "GREATER": _plain(np.greater),
    "GREATER_EQUAL": _plain(np.greater_equal),
    "INTDIV": _divide,
    "LOGICAL_AND": _plain(np.logical_and),
    "LOGICAL_LEFT_SHIFT": _shift,
    "LOGICAL_NOT": _plain(np.logical_not),
    "LOGICAL_OR": _plain(np.logical_or),
    "LOGICAL_RIGHT_SHIFT": _shift,
    "LOGICAL_XOR": _plain(np.logical_xor),
    "MAXIMUM": _plain(np.maximum),
    "MINIMUM": _plain(np.minimum),
    "MUL": _multiply,
    "NEGATE": _negate,
    "RESCALE": _rescale,
    "SELECT": _plain(np.where),
    "SUB": lambda _, a, b: without_overflow(a - b),
    "TABLE": _table,
}
