"""The scaling unit: multiply without overflow, round, shift."""

from __future__ import annotations

from enum import Enum, auto

import numpy as np

from compiler.simulator.memory import Array
from compiler.support.arithmetic import IntArray

_SATURATED = 1 << 62  # far beyond every output type


class Rounding(Enum):
    """By meaning. Each family has some of them, under its own numbers."""

    DOUBLE = auto()
    NATURAL = auto()
    DOUBLE_UPWARDS = auto()
    AWAY_FROM_ZERO = auto()
    TRUNCATE = auto()
    FLOOR = auto()


def scale(
    values: IntArray, multiplier: int | IntArray, shift: int | IntArray, rounding: Rounding, early_bits: int = 0
) -> IntArray:
    """Double rounding first rounds at bit 31 - `early_bits`."""
    largest = max(int(values.max()), -int(values.min()), 1) * _largest(multiplier)
    if largest + (1 << _largest(shift) >> 1) + (1 << 31) < 1 << 63:
        return _round_and_shift(values * multiplier, np.asarray(shift), rounding, early_bits)
    # Python's integers are slow, but only extreme values come here.
    exact = values.astype(object) * np.asarray(multiplier, dtype=object)
    shifts = np.atleast_1d(np.asarray(shift, dtype=object))
    return np.asarray(_round_and_shift(exact, shifts, rounding, early_bits).clip(-_SATURATED, _SATURATED), np.int64)


def _largest(value: int | IntArray) -> int:
    return value if isinstance(value, int) else int(value.max())


def _round_and_shift(products: Array, shift: Array, rounding: Rounding, early_bits: int) -> Array:
    """Overwrites `products`."""
    if rounding is Rounding.TRUNCATE:
        return np.where(products < 0, -(-products >> shift), products >> shift)
    offset = (1 << np.maximum(shift - 1, 0)) * (shift > 0) * (rounding is not Rounding.FLOOR)
    if rounding is Rounding.DOUBLE or rounding is Rounding.DOUBLE_UPWARDS:
        nudge = (shift > 31 - early_bits).astype(products.dtype) << (30 - early_bits)
        offset = offset + nudge
        if rounding is Rounding.DOUBLE:  # the first rounding nudges the product away from zero
            products -= (products < 0) * (2 * nudge)
    elif rounding is Rounding.AWAY_FROM_ZERO:
        products -= ((products < 0) & (shift > 0)).astype(products.dtype)
    products += offset
    products >>= shift
    return products
