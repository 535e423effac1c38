"""A function of two bytes as a rounded product of two table entries, where one exists."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.support.arithmetic import IntArray

FRACTION_BITS = 22  # of a factor: enough to part any two ratios of bytes, with room for one that saturates
_LARGEST_FACTOR = 256 << FRACTION_BITS


class Factors(NamedTuple):
    """A product is shifted right by `FRACTION_BITS` for each table, and halves go up."""

    of_rows: IntArray
    of_columns: IntArray | None  # None where the columns' own values do


def find_factors(wanted: IntArray, values: IntArray, bounds: tuple[int, int]) -> Factors | None:
    """Each row of `wanted` is about a multiple of `values`, clamped to `bounds`.

    Where a row rounds some halves up and others down, the values are moved a little too.
    """
    of_rows, is_exact = _best_factors(wanted, values, bounds, FRACTION_BITS)
    if is_exact:
        return Factors(of_rows, None)
    of_columns, is_exact = _best_factors(wanted.T, of_rows, bounds, 2 * FRACTION_BITS)
    return Factors(of_rows, of_columns) if is_exact else None


def _best_factors(wanted: IntArray, values: IntArray, bounds: tuple[int, int], shift: int) -> tuple[IntArray, bool]:
    """For each row, midway between the least and the most that its results allow; and whether all come out right."""
    half, divisors = 1 << shift - 1, np.where(values, values, 1)
    # The products that give a result lie between two ends. A clamped one has no end on that side.
    low, high = (wanted << shift) - half, (wanted << shift) + half - 1
    has_low, has_high, rises = (wanted > bounds[0]) & (values != 0), (wanted < bounds[1]) & (values != 0), values > 0
    least = np.where(np.where(rises, has_low, has_high), -(-np.where(rises, low, high) // divisors), -_LARGEST_FACTOR)
    most = np.where(np.where(rises, has_high, has_low), np.where(rises, high, low) // divisors, _LARGEST_FACTOR)
    factors = np.clip((least.max(axis=1) + most.min(axis=1)) // 2, -_LARGEST_FACTOR, _LARGEST_FACTOR)
    return factors, np.array_equal(np.clip((factors[:, None] * values + half) >> shift, *bounds), wanted)
