"""The scaling unit: multiply without overflow, round, shift."""

from __future__ import annotations

import numpy as np

from compiler.npu.u55_u65.decode.operations import Rounding
from compiler.simulator.memory import Array
from compiler.support.arithmetic import IntArray

_SATURATED = 1 << 62  # far beyond every output type


def scale(values: IntArray, multiplier: int | IntArray, shift: int | IntArray, rounding: Rounding) -> IntArray:
    largest = max(int(values.max()), -int(values.min()), 1) * _largest(multiplier)
    if largest + (1 << _largest(shift) >> 1) + (1 << 31) < 1 << 63:
        return _round_and_shift(values * multiplier, np.asarray(shift), rounding)
    # Python's integers are slow, but only extreme values come here.
    exact = values.astype(object) * np.asarray(multiplier, dtype=object)
    shifts = np.atleast_1d(np.asarray(shift, dtype=object))
    return np.asarray(_round_and_shift(exact, shifts, rounding).clip(-_SATURATED, _SATURATED), dtype=np.int64)


def _largest(value: int | IntArray) -> int:
    return value if isinstance(value, int) else int(value.max())


def _round_and_shift(products: Array, shift: Array, rounding: Rounding) -> Array:
    """Overwrites `products`."""
    if rounding is Rounding.TRUNCATE:
        return np.where(products < 0, -(-products >> shift), products >> shift)
    offset = (1 << np.maximum(shift - 1, 0)) * (shift > 0)
    if rounding is Rounding.DOUBLE:
        # The first rounding, at bit 31, nudges the product away from zero.
        nudge = (shift > 31).astype(products.dtype) << 30
        offset = offset + nudge
        products -= (products < 0) * (2 * nudge)
    products += offset
    products >>= shift
    return products
