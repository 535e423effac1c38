"""The two ways in which TensorFlow Lite Micro multiplies an integer by a real factor.

The compiler has arithmetic of its own for this. A check that borrowed it would share its mistakes.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from compiler.support.arithmetic import FloatArray, IntArray


def nearest(reals: ArrayLike) -> FloatArray:
    """Halves go away from zero."""
    wide = np.asarray(reals, np.float64)
    return np.asarray(np.sign(wide) * np.floor(np.abs(wide) + 0.5))


def times(values: IntArray, factor: ArrayLike) -> IntArray:
    """For 32-bit values. It rounds twice: up after the mantissa, then away from zero after the exponent."""
    mantissa, exponent = _parts(factor)
    if exponent.max() > 0:
        values = np.clip(values << np.maximum(exponent, 0), -(2**31), 2**31 - 1)
    return halved(product(values, mantissa), np.maximum(-exponent, 0))


def product(values: IntArray, fraction: IntArray | int) -> IntArray:
    """`fraction` has 31 fraction bits. Halves go up."""
    return (values * fraction + 2**30) >> 31


def halved(values: IntArray, places: IntArray | int) -> IntArray:
    """So many times over, and rounded once. Halves go away from zero."""
    return np.asarray(np.sign(values) * ((np.abs(values) + (1 << places >> 1)) >> places))


def wide_times(values: IntArray, factor: ArrayLike) -> IntArray:
    """For 64-bit sums. It keeps 15 bits of the mantissa, and rounds once."""
    mantissa, exponent = _parts(factor)
    short = np.where(mantissa < 0x7FFF0000, (mantissa + 0x8000) >> 16, 0x7FFF)
    places = 15 - exponent
    return np.asarray((values * short + (1 << places >> 1)) >> places)


def _parts(factor: ArrayLike) -> tuple[IntArray, IntArray]:
    """factor = mantissa * 2**(exponent - 31)"""
    fraction, exponent = np.frexp(np.asarray(factor, np.float64))
    mantissa = nearest(np.ldexp(fraction, 31)).astype(np.int64)
    is_one = mantissa == 2**31
    exponent = exponent.astype(np.int64) + is_one
    is_kept = exponent >= -31
    return np.asarray(np.where(is_one, 2**30, mantissa) * is_kept), np.asarray(exponent * is_kept)
