"""The 32-bit fixed-point functions of TFLite's integer kernels, on int64 arrays.

A number with n integer bits is its real value times 2**(31 - n).
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from compiler.ir.passes import Scale
from compiler.support.arithmetic import IntArray

ONE = 2**31 - 1  # as near as 0 integer bits come
NEWTON_INTERCEPT = round(48 / 17 * 2**29)
NEWTON_SLOPE = round(-32 / 17 * 2**29)
NEWTON_STEPS = 3


def saturate(values: ArrayLike, bits: int = 32) -> IntArray:
    return np.asarray(np.clip(values, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1), np.int64)


def multiply(first: IntArray, second: IntArray | int) -> IntArray:
    """The product's integer bits are the sum of the factors'."""
    return saturate((first * second + 2**30) >> 31)


def shift_right(values: IntArray, bits: IntArray | int) -> IntArray:
    """Halves go away from zero."""
    return np.asarray(np.sign(values) * ((np.abs(values) + (1 << bits >> 1)) >> bits))


def rescale(values: IntArray, scale: Scale) -> IntArray:
    """Rounds twice: once for the multiplier, and once for what the shift has beyond 31 bits."""
    if scale.shift < 0:  # the product alone saturates every output
        return values * scale.multiplier
    if scale.shift <= 31:
        return (values * scale.multiplier + (1 << scale.shift >> 1)) >> scale.shift
    return shift_right((values * scale.multiplier + 2**30) >> 31, scale.shift - 31)


def exp_of_negative(values: IntArray, integer_bits: int) -> IntArray:
    """A polynomial for the part within a quarter of zero, times a constant for each higher bit."""
    quarter = 1 << 29 - integer_bits
    fraction = (values & quarter - 1) - quarter
    x = saturate(fraction << integer_bits) + 2**28  # the distance from -1/8
    square = multiply(x, x)
    higher = multiply(shift_right(multiply(square, square), 2) + multiply(square, x), _fraction(1 / 3))
    centre = _fraction(math.exp(-1 / 8))
    result = centre + multiply(x + shift_right(higher + square, 1), centre)
    for exponent in range(-2, min(integer_bits, 5)):
        has_bit = (fraction - values) >> (31 - integer_bits + exponent) & 1
        result = np.where(has_bit, multiply(result, _fraction(math.exp(-(2.0**exponent)))), result)
    return np.where(values == 0, ONE, result)


def newton_reciprocal(halves: IntArray) -> IntArray:
    """1 / x with 2 integer bits, for x from 1/2 to 1 with none."""
    estimate = NEWTON_INTERCEPT + multiply(halves, NEWTON_SLOPE)
    for _ in range(NEWTON_STEPS):
        estimate = estimate + saturate(multiply(estimate, 2**29 - multiply(halves, estimate)) << 2)
    return estimate


def logistic(values: IntArray, integer_bits: int) -> IntArray:
    positive = saturate(_two_over_one_plus(exp_of_negative(-np.abs(values), integer_bits)) << 1)
    return np.select([values > 0, values < 0], [positive, ONE - positive], 2**30)


def tanh(values: IntArray, integer_bits: int) -> IntArray:
    exponentials = exp_of_negative(-np.abs(values), integer_bits + 1)
    return np.asarray(np.sign(values) * saturate((_two_over_one_plus(exponentials) - 2**29) << 2))


def leading_zeros(values: IntArray) -> IntArray:
    return np.where(values < 0, 0, 32 - np.frexp(values)[1]).astype(np.int64)


def _two_over_one_plus(values: IntArray) -> IntArray:
    return newton_reciprocal((values + 2**31) >> 1)


def _fraction(real: float) -> int:
    return round(real * 2**31)
