"""Look-up tables of real functions, sampled in single precision as TFLite's kernels sample them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from compiler.ir.passes import Element
from compiler.ir.tensors import Quantization
from compiler.lowering.numerics.fixed_point import saturate
from compiler.lowering.numerics.scales import round_away
from compiler.support.arithmetic import IntArray

RealMap: TypeAlias = Callable[..., Any]


def all_values(element: Element) -> IntArray:
    return np.arange(element.lowest, element.highest + 1, dtype=np.int64)


def in_single_precision(function: RealMap, *operands: NDArray[Any]) -> NDArray[np.float32]:
    """Evaluated in double precision and rounded, which unlike NumPy's single precision is the same on every CPU."""
    with np.errstate(all="ignore"):
        return np.asarray(function(*(reals.astype(np.float64) for reals in operands))).astype(np.float32)


def sample_knots(function: RealMap, source: Quantization, target: Quantization) -> IntArray:
    """The 513 knots of an int16 table. Each is moved by half the error that interpolation leaves in its segment."""
    single = np.float32
    limits = np.array([-32768, 32767])
    low, high = single(source.scales[0]) * (limits - source.zero_points[0]).astype(single)
    out_low, out_high = single(target.scales[0]) * (limits - target.zero_points[0]).astype(single)
    step, gain = (high - low) / single(512), single(65536) / (out_high - out_low)
    starts = low + np.arange(513, dtype=single) * step
    with np.errstate(all="ignore"):
        samples = in_single_precision(function, np.append(starts[:-1], high)) * gain
        following = in_single_precision(function, starts[1:]) * gain
        middles = round_away(in_single_precision(function, starts[:-1] + step / single(2)) * gain)
        knots = round_away(samples)
        errors = round_away((following + knots[:-1].astype(single)) / single(2)) - middles
        knots[:-1] -= round_away(errors / 2)
    return saturate(np.nan_to_num(knots, nan=-32768), 16)


def interpolated_table(knots: IntArray) -> bytes:
    return segment_table(knots[:-1], np.diff(knots))


def segment_table(bases: IntArray, slopes: IntArray) -> bytes:
    """An int16 table as the NPU reads it: a base and a slope for each of 512 segments."""
    return np.stack([bases, slopes], axis=1).astype("<i2").tobytes()
