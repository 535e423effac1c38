"""The reference kernels' results for every 8-bit input of a function, from the lowest input up."""

from __future__ import annotations

import math
from collections.abc import Callable
from types import MappingProxyType

import numpy as np

from compiler.ir.operators import Curve
from compiler.ir.passes import Scale
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics import fixed_point
from compiler.lowering.numerics.fixed_point import saturate, shift_right
from compiler.lowering.numerics.scales import quantize_scale, round_away
from compiler.lowering.numerics.tables import RealMap, all_values, in_single_precision
from compiler.support.arithmetic import IntArray

_SQUASHING_INPUT_BITS = 4  # integer bits

REAL_FUNCTIONS: MappingProxyType[Curve, RealMap] = MappingProxyType(
    {
        Curve.EXP: np.exp,
        Curve.LOG: np.log,
        Curve.SQRT: np.sqrt,
        Curve.ELU: lambda x: np.where(x < 0, np.expm1(x), x),
        Curve.GELU: lambda x: x / 2 * np.vectorize(math.erfc)(-x / math.sqrt(2)),
        Curve.GELU_TANH: lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
        Curve.NEG: np.negative,
        Curve.SQUARE: np.square,
        Curve.SIN: np.sin,
        Curve.COS: np.cos,
        Curve.FLOOR: np.floor,
        Curve.CEIL: np.ceil,
        Curve.ROUND: np.rint,
    }
)


def real_logistic(reals: np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + np.exp(-reals)))


def centred_values(data: Tensor) -> IntArray:
    return all_values(data.dtype.element) - data.zero_point


def table_of(centred: np.ndarray, output: Tensor) -> bytes:
    """`centred` lacks the zero point. Where the function is undefined, the table holds the lowest value."""
    element = output.dtype.element
    entries = np.clip(np.nan_to_num(centred, nan=-np.inf) + output.zero_point, element.lowest, element.highest)
    return bytes(entries.astype(output.dtype).tobytes())


def sampled(function: RealMap, data: Tensor, output: Tensor) -> bytes:
    results = in_single_precision(function, np.float32(data.scale) * centred_values(data).astype(np.float32))
    with np.errstate(all="ignore"):
        return table_of(round_away(results * (np.float32(1) / np.float32(output.scale))), output)


def square_root(data: Tensor, output: Tensor) -> bytes:
    """Unlike the other functions, it is rounded towards zero."""
    roots = in_single_precision(np.sqrt, np.float32(data.scale) * centred_values(data).astype(np.float32))
    return table_of(np.trunc(roots / np.float32(output.scale)), output)


def real_function(curve: Curve, output: Tensor) -> RealMap:
    """For the integer kernels, whose logarithm of a number that has none is the lowest output."""
    lowest = np.float32(output.scale) * np.float32(output.dtype.element.lowest - output.zero_point)
    return (lambda x: np.where(x > 0, np.log(x), lowest)) if curve is Curve.LOG else REAL_FUNCTIONS[curve]


def logistic(data: Tensor, output: Tensor) -> bytes:
    if data.dtype is DType.UINT8:
        return sampled(real_logistic, data, output)
    return _clipped_bytes(_squashed(fixed_point.logistic, data, 23, 0, 256) - 128)


def tanh(data: Tensor, output: Tensor) -> bytes:
    if data.dtype is DType.UINT8:
        return sampled(np.tanh, data, output)
    return _clipped_bytes(_squashed(fixed_point.tanh, data, 24, -128, 128))


def _squashed(function: Callable[[IntArray, int], IntArray], data: Tensor, shift: int, low: int, high: int) -> IntArray:
    """Inputs too large for the fixed-point format give `low` or `high`."""
    scale = quantize_scale(data.scale * 2 ** (31 - _SQUASHING_INPUT_BITS))
    radius = math.floor((2**_SQUASHING_INPUT_BITS - 1) * 2.0 ** (scale.shift - _SQUASHING_INPUT_BITS))
    values = centred_values(data)
    inside = function(fixed_point.rescale(np.clip(values, -radius, radius), scale), _SQUASHING_INPUT_BITS)
    return np.select([values <= -radius, values >= radius], [low, high], shift_right(inside, shift))


def _clipped_bytes(entries: IntArray) -> bytes:
    return saturate(entries, 8).astype(np.int8).tobytes()


def hard_swish(data: Tensor, output: Tensor) -> bytes:
    """In 16-bit fixed point: the input on the output's scale, times a gate that rises from 0 at -3 to 1 at 3."""

    def split(real: float) -> tuple[int, int]:
        multiplier, shift = quantize_scale(real)
        return min((multiplier + 2**15) >> 16, 32767), 31 - shift

    def multiply(values: IntArray, factor: int) -> IntArray:
        return (values * factor + 2**14) >> 15

    fine = centred_values(data) << 7
    factor, exponent = split(data.scale / 128 / (3 / 32768))
    gate = multiply(saturate(fine << min(max(exponent - 1, 0), 16), 16), factor)
    gate = saturate(gate << 1, 16) if exponent > 0 else shift_right(gate, -exponent)
    factor, exponent = split(data.scale / 128 / output.scale)
    product = ((gate + 2**15) >> 1) * multiply(fine, factor)
    return table_of(shift_right(np.sign(product) * (np.abs(product) >> 15), -exponent), output)


def rsqrt(data: Tensor, output: Tensor) -> bytes:
    """The root with 20 fraction bits, rescaled. Zero gives the highest value, and so does anything below it here."""
    values = centred_values(data)
    roots = round_away(2**20 / np.sqrt(np.maximum(values, 1))).astype(np.int64)
    multiplier, shift = quantize_scale(1 / (math.sqrt(data.scale) * output.scale))
    return table_of(np.where(values > 0, fixed_point.rescale(roots, Scale(multiplier, shift + 20)), 256), output)
