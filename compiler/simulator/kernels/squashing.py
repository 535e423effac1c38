"""LOGISTIC and TANH, as Micro computes them: on int8 in 32-bit fixed point, and on int16 between knots.

LiteRT samples the int8 functions in floating point, which now and then rounds one entry the other way.
"""

from __future__ import annotations

import math

import numpy as np

from compiler.formats.tflite.model import TensorType
from compiler.simulator.kernels.call import Call, Operand
from compiler.simulator.kernels.fixed_point import halved, product, times
from compiler.simulator.memory import Array
from compiler.simulator.sigmoid_table import SIGMOID_KNOTS
from compiler.support.arithmetic import IntArray

_ONE = 2**31 - 1  # with 31 fraction bits
_INPUT_FRACTION_BITS = 27


def logistic(call: Call) -> Array | None:
    if call[0].type is TensorType.INT16:
        return call.output.stored(logistic_q15(_steps(call, (-12,))))
    if call[0].type is not TensorType.INT8:
        return None
    sign, distance, is_far = _every_input(call[0])
    upper = np.minimum(2 * _two_over_one_plus(_decay(distance, _INPUT_FRACTION_BITS)), _ONE)
    level = np.select([sign > 0, sign < 0], [upper, _ONE - upper], 2**30)
    return _mapped(call[0], np.where(is_far, 128 * sign, halved(level, 23) - 128))


def tanh(call: Call) -> Array | None:
    if call[0].type is TensorType.INT16:
        return call.output.stored(tanh_q15(_steps(call, (-12, -11))))
    if call[0].type is not TensorType.INT8:
        return None
    sign, distance, is_far = _every_input(call[0])
    level = np.minimum(4 * (_two_over_one_plus(_decay(distance, _INPUT_FRACTION_BITS - 1)) - 2**29), _ONE)
    return _mapped(call[0], sign * np.where(is_far, 128, halved(level, 24)))


def _every_input(data: Operand) -> tuple[IntArray, IntArray, Array]:
    """For each int8: its sign, its distance from 0 in fixed point, and whether that is too large for the format."""
    centred, factor = np.arange(-128, 128) - data.zero_point, data.scale * 2**_INPUT_FRACTION_BITS
    radius = math.floor(math.ldexp(15, _INPUT_FRACTION_BITS - math.frexp(factor)[1]))
    is_far, reals = np.abs(centred) >= radius, times(centred, factor)
    return np.where(is_far, np.where(centred > -radius, 1, -1), np.sign(reals)), np.abs(reals), is_far


def _mapped(data: Operand, table: IntArray) -> Array:
    return np.asarray(np.clip(table, -128, 127).astype(np.int8)[data.values.astype(np.int16) + 128])


def _decay(distance: IntArray, fraction_bits: int) -> IntArray:
    """exp(-distance) with 31 fraction bits: a series about -1/8, times a constant for each bit of whole quarters."""
    quarters, rest = np.divmod(distance - 1, 1 << fraction_bits - 2)
    x = 2**28 - ((rest + 1) << 31 - fraction_bits)
    square = product(x, x)
    higher = product(halved(product(square, square), 2) + product(square, x), _q31(1 / 3))
    result = _q31(math.exp(-1 / 8)) + product(x + halved(higher + square, 1), _q31(math.exp(-1 / 8)))
    for bit in range(33 - fraction_bits):
        result = np.where(quarters >> bit & 1, product(result, _q31(math.exp(-(2**bit) / 4))), result)
    return result


def _two_over_one_plus(values: IntArray) -> IntArray:
    """With 29 fraction bits, by three of Newton's steps."""
    half = (values + 2**31) // 2
    guess = round(48 / 17 * 2**29) + product(half, round(-32 / 17 * 2**29))
    for _ in range(3):
        guess = guess + 4 * product(guess, 2**29 - product(half, guess))
    return guess


def _q31(real: float) -> int:
    return round(real * 2**31)


def _steps(call: Call, exact_powers: tuple[int, ...]) -> IntArray:
    """The input in steps of 1 / (3 * 4096). Micro's 32-bit product overflows at huge scales; this one does not."""
    power = math.log2(call[0].scale)
    if round(power) in exact_powers and abs(power - round(power)) < 1e-3:
        return call[0].centred * (3 << round(power) + 12)
    factor, places = call[0].scale * 4096 * 3, 0
    while factor <= 32767 / 2 and places <= 30:
        factor, places = 2 * factor, places + 1
    return (call[0].centred * int(min(factor, 2**31)) + (1 << places >> 1)) >> places


def logistic_q15(steps: IntArray) -> IntArray:
    level = _between_knots(np.abs(steps), 9, beyond=0x7FFF << 10)
    return np.where(steps >= 0, level + 512, 2**25 - level + 511) >> 10


def tanh_q15(steps: IntArray) -> IntArray:
    level = _between_knots(np.abs(steps), 8, beyond=0xFFFF << 8) - 2**23
    return np.where(steps >= 0, level + 128, 127 - level) >> 8


def _between_knots(distance: IntArray, bits: int, beyond: int) -> IntArray:
    knot, rest = np.divmod(distance, 1 << bits)
    left, right = SIGMOID_KNOTS.take(knot, mode="clip"), SIGMOID_KNOTS.take(knot + 1, mode="clip")
    return np.where(knot < 255, (left << bits) + rest * (right - left), beyond)
