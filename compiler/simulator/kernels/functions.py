"""Operators without weights, in the cases where LiteRT's result is not the one that the compiler promises."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from compiler.formats.tflite.builder import ModelBuilder
from compiler.formats.tflite.model import TensorType
from compiler.simulator.kernels.call import SIGNED_TYPES, Call, Kernel
from compiler.simulator.kernels.fixed_point import halved, nearest, product, times
from compiler.simulator.kernels.litert import run_on_litert
from compiler.simulator.memory import Array
from compiler.support.arithmetic import FloatArray, IntArray


def same_values(call: Call) -> Array | None:
    return call[0].values if call[0].type is call.output.type else None


def broadcast(call: Call) -> Array:
    return np.broadcast_to(call[0].values, call.output.values.shape)


def quantisation(call: Call) -> Array | None:
    """Of a float beyond 32-bit integers, which C leaves undefined. An Arm core saturates, and makes 0 of a NaN."""
    if call[0].type is not TensorType.FLOAT32 or not len(call.output.scales):
        return None
    steps = call[0].values / np.float32(call.output.scale)
    if (np.abs(steps) < 2**30).all():
        return None
    return call.output.stored(nearest(np.clip(np.nan_to_num(steps), -(2**30), 2**30)).astype(np.int64))


def relu6(call: Call) -> Array | None:
    """Micro clamps the stored values, whatever the output's quantisation."""
    data = call[0]
    if data.type not in SIGNED_TYPES:
        return None
    return np.asarray(np.clip(data.values.astype(np.int64), data.zero_point, data.quantised(6)), data.values.dtype)


def saturating(operation: Callable[[IntArray, IntArray], IntArray]) -> Kernel:
    """For int32, which is not rescaled. An overflow is undefined in Micro; here it saturates."""

    def kernel(call: Call) -> Array | None:
        if call.output.type is not TensorType.INT32 or call.activation or len(call.output.scales):
            return None
        return call.output.stored(operation(call[0].values.astype(np.int64), call[1].values.astype(np.int64)))

    return kernel


def sum_or_difference(operation: Callable[[IntArray, IntArray], IntArray]) -> Kernel:
    """On int16, LiteRT takes a coarser way where the scales are powers of two. Micro does not."""

    def kernel(call: Call) -> Array | None:
        if call.output.type is not TensorType.INT16 or not len(call.output.scales):
            return saturating(operation)(call)
        common_scale = 2 * max(call[0].scale, call[1].scale)
        first, second = (times(each.centred << 15, each.scale / common_scale) for each in (call[0], call[1]))
        result = times(operation(first, second), common_scale / (2**15 * call.output.scale))
        return call.output.stored(result, call.activation)

    return kernel


def inverse_root(call: Call) -> Array | None:
    """On int16, LiteRT interpolates a table. Micro iterates with 28 fraction bits, and keeps 20 of them."""
    if call[0].type is not TensorType.INT16:
        return None
    values = np.maximum(call[0].centred, 1)
    quarterings = (29 - np.frexp(values)[1].astype(np.int64)) // 2
    halves, roots = values << 2 * quarterings - 2, np.full_like(values, 1 << 28)
    for _ in range(5):
        roots = product(roots, 3 << 27) - product(halves, product(product(roots, roots), roots) << 6) << 3
    roots = halved(product(roots, round(2**31 / 2**0.5)), 22 - quarterings)
    factor = 2**-20 / (np.sqrt(call[0].scale) * call.output.scale)
    return call.output.stored(np.where(call[0].centred > 0, times(roots, factor), 2**15))


def division(call: Call) -> Array | None:
    """LiteRT stops at a divisor of zero. Here that quotient saturates, and LiteRT gives the others."""
    if call.output.type not in (TensorType.INT8, TensorType.UINT8) or call[1].centred.all():
        return None
    model, divisor, is_zero = ModelBuilder(), call[1], call[1].centred == 0
    operands = [
        model.input(each.values.shape, each.values.dtype, each.scale, each.zero_point) for each in (call[0], divisor)
    ]
    result = model.operator("DIV", operands, scale=call.output.scale, zero_point=call.output.zero_point, **call.options)
    (others,) = run_on_litert(model.to_model(result), [[call[0].values, np.asarray(divisor.values ^ is_zero)]])
    return np.where(is_zero, call.output.stored(256 * call[0].centred, call.activation), others)


def squared_difference(call: Call) -> Array | None:
    if call[0].type is not TensorType.INT16:
        return None
    common_scale = 2 * max(call[0].scale, call[1].scale)
    first, second = (times(each.centred, each.scale / common_scale) for each in (call[0], call[1]))
    return call.output.stored(times((first - second) ** 2, common_scale**2 / call.output.scale))


def softmax(call: Call) -> Array | None:
    """On int16, Micro's two tables span one step less than LiteRT's."""
    if call[0].type is not TensorType.INT16:
        return None
    logits = call[0].centred
    below = times(logits - logits.max(axis=-1, keepdims=True), call[0].scale * call.options["beta"] / (10 / 65535))
    powers = _looked_up(below + 32767, _table(np.exp, 10, 32767))
    total = powers.sum(axis=-1, keepdims=True)
    bits = np.frexp(total)[1].astype(np.int64)
    fraction = ((total << (31 - bits)) + 2**13) >> 14
    reciprocal = _looked_up(fraction - 3 * 2**15, _table(_one_over_one_plus, 1, -32768))
    return call.output.stored((powers * reciprocal + (1 << (bits - 2))) >> (bits - 1))


def _one_over_one_plus(reals: FloatArray) -> FloatArray:
    return 1 / (1 + reals).astype(np.float32).astype(np.float64)


@cache
def _table(function: Callable[[FloatArray], FloatArray], span: int, zero_point: int) -> IntArray:
    """513 knots for results from -1 to 1, with every step in single precision as in Micro."""
    single = np.float32
    input_scale, output_scale = single(span) / single(65535), single(2) / single(65535)
    first, last = input_scale * single(-32768 - zero_point), input_scale * single(32767 - zero_point)
    gain = single(65536) / (output_scale * single(32767) - output_scale * single(-32768))
    step = (last - first) / single(512)

    def scaled(real: np.float32) -> np.float32:
        return single(function(np.asarray(real, np.float64))) * gain

    knots = []
    for number in range(512):
        start = first + single(number) * step
        knot = nearest(scaled(start))
        chord = nearest((scaled(first + single(number + 1) * step) + single(knot)) / single(2))
        knots.append(knot - nearest((chord - nearest(scaled(start + step / single(2)))) / 2))
    return np.asarray(np.clip([*knots, nearest(scaled(last))], -32768, 32767), np.int64)


def _looked_up(values: IntArray, knots: IntArray) -> IntArray:
    knot, rest = np.divmod(np.clip(values, -32768, 32767) + 32768, 128)
    return np.asarray(knots[knot] + (((knots[knot + 1] - knots[knot]) * rest + 64) >> 7))


def negation(call: Call) -> Array | None:
    """Micro has no quantised kernel, and LiteRT's ignores the quantisation. This negates the real value."""
    if call[0].type is TensorType.INT16 and len(call[0].scales):
        return call.output.stored(times(-call[0].centred, call[0].scale / call.output.scale))
    return rounded(np.negative)(call)


def rounded(function: Callable[[FloatArray], FloatArray]) -> Kernel:
    """For 8 bits where neither runtime has a kernel: the real function, between conversions in single precision."""

    def kernel(call: Call) -> Array | None:
        if call[0].type not in (TensorType.INT8, TensorType.UINT8) or not len(call[0].scales):
            return None
        reals = np.float32(call[0].scale) * call[0].centred.astype(np.float32)
        steps = function(reals.astype(np.float64)).astype(np.float32) * (np.float32(1) / np.float32(call.output.scale))
        return call.output.stored(nearest(np.clip(steps, -512, 512)).astype(np.int64))

    return kernel
