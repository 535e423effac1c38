"""Real scales and limits as the integers that TFLite's reference kernels derive from them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from compiler.ir.builder import whole_range
from compiler.ir.operators import Bounds
from compiler.ir.passes import Activation, Scale
from compiler.ir.tensors import Tensor
from compiler.support.arithmetic import IntArray


def round_away(values: ArrayLike) -> NDArray[Any]:
    """C's `round`: halves go away from zero."""
    wide = np.asarray(values, np.float64)
    return np.asarray(np.trunc(wide + np.copysign(0.5, wide)))


def quantize_scales(reals: ArrayLike) -> tuple[IntArray, IntArray]:
    """31-bit multipliers, and their right shifts. A scale below 2**-32 becomes 0."""
    fractions, exponents = np.frexp(np.asarray(reals, np.float64))
    multipliers = round_away(fractions * 2**31).astype(np.int64)
    carried = multipliers == 2**31
    shifts = 31 - exponents.astype(np.int64) - carried
    vanishes = shifts > 62
    return np.where(vanishes, 0, multipliers >> carried), np.where(vanishes, 31, shifts)


def quantize_scale(real: float | np.floating[Any]) -> Scale:
    multiplier, shift = quantize_scales(real)
    return Scale(int(multiplier), int(shift))


def shorten_scales(multipliers: IntArray, shifts: IntArray) -> tuple[IntArray, IntArray]:
    """The 15-bit multipliers that the reference uses on 64-bit accumulators."""
    return np.minimum((multipliers + 2**15) >> 16, 32767), shifts - 16


def averaging_scale(count: int) -> Scale:
    """Divides by `count`. It is a shade too large, which sends halves away from zero."""
    bits = (count - 1).bit_length()
    return Scale((2 ** (31 + bits) + 2**bits) // count, 31 + bits)


def activation_of(bounds: Bounds, output: Tensor) -> Activation:
    """A side without a bound needs no scale, and operators such as a resize never check theirs."""
    widest, steps = whole_range(output.dtype.element), np.array(bounds, np.float32)
    with np.errstate(over="ignore"):
        steps = round_away(np.divide(steps, np.float32(output.scale), out=steps, where=np.isfinite(steps)))
    lowest, highest = np.clip(steps + output.zero_point, widest.lowest, widest.highest)
    return Activation(int(lowest), int(highest))
