"""Functions of one operand. On 8 bits, any function is a table of the reference's own results."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import MAX_MAP_SIZE, Activation, Function, Kind, Rounding, Scale, Weights
from compiler.ir.tensors import DType, Quantization, Tensor
from compiler.lowering.numerics import curves
from compiler.lowering.numerics.scales import activation_of, quantize_scale
from compiler.lowering.numerics.tables import interpolated_table, sample_knots
from compiler.lowering.rule import Limit, Rule
from compiler.lowering.rules.elementwise import rectify_by_halves, rescale_wide
from compiler.lowering.rules.limits import (
    EIGHT_BIT,
    NARROW,
    USABLE_SCALE,
    all_tensors,
    at_most,
    first,
    has_usable_scale,
    plain,
    typed,
)

_NATIVE_STEPS_PER_UNIT = 3 * 4096  # of the input of the NPU's tanh and sigmoid


def requantise(node: Node[ops.Convert]) -> Replacement:
    """A 1x1 average pool rescales as the reference does. From int32 it takes a MUL, and to int32 a depthwise filter."""
    build, data, output = Builder(node), node.input, node.output
    scale = quantize_scale(data.scale / output.scale)
    if data.dtype is DType.INT32:
        return build.finish(rescale_wide(build, data, scale, output))
    if output.dtype is not DType.INT32:
        return build.finish(build.rescale(data, scale, output))
    weights = Weights.scaled_alike(np.ones((math.prod(data.shape[-1:]), 1, 1, 1), np.int16), scale, -data.zero_point)
    return build.finish(build.compute_raw(Kind.DEPTHWISE, [data], output, weights=weights))


def rescale_and_clamp(node: Node[ops.Relu]) -> Replacement:
    """A rescaling with a clamp. As in TFLite Micro, RELU6 keeps the input's quantisation, whatever the output's."""
    build, data, output = Builder(node), node.input, node.output
    if node.op.bounds == (0, 6) and data.dtype is not DType.UINT8:
        return build.finish(build.rescale(data, Scale(), data, activation=activation_of(node.op.bounds, data)))
    scale = quantize_scale(data.scale / output.scale)
    return build.finish(build.rescale(data, scale, output, activation=activation_of(node.op.bounds, output)))


def _slope_scale(node: Node[ops.LeakyRelu]) -> Scale:
    return quantize_scale(node.input.scale * abs(node.op.alpha) / node.output.scale)


def native_leaky_relu(node: Node[ops.LeakyRelu]) -> Replacement | None:
    """The NPU's own leaky ReLU rescales only the negative side, which is all that int16 of one scale needs."""
    if node.input.dtype is not DType.INT16 or node.input.scale != node.output.scale or node.op.alpha < 0:
        return None
    build = Builder(node)
    return build.finish(build.compute(Kind.LRELU, [node.input], node.output, scale=_slope_scale(node)))


def leaky_relu_by_halves(node: Node[ops.LeakyRelu]) -> Replacement:
    """As PRELU, with a constant slope. On 8 bits the steps then merge into one table."""
    build, data = Builder(node), node.input
    sign = build.constant(0, data.dtype, 1) if data.dtype is DType.UINT8 else build.constant(-1, data.dtype)
    sign = sign if node.op.alpha < 0 else build.constant(1, data.dtype)
    above = quantize_scale(data.scale / node.output.scale)
    return build.finish(rectify_by_halves(build, data, sign, above, _slope_scale(node), node.output))


def native_abs(node: Node[ops.Abs]) -> Replacement:
    """One operation, with the reference's multiplier."""
    build = Builder(node)
    scale = quantize_scale(node.input.scale / node.output.scale)
    return build.finish(build.compute(Kind.ABS, [node.input], node.output, scale=scale))


def byte_table(node: Node[ops.Unary]) -> Replacement | None:
    """8 bits: a table of what the reference gives for each of the 256 inputs."""
    if node.input.dtype not in EIGHT_BIT:
        return None
    if node.op == ops.RealFunction(ops.Curve.SQRT):
        table = curves.square_root(node.input, node.output)
    elif isinstance(node.op, ops.RealFunction):
        table = curves.sampled(curves.real_function(node.op.curve, node.output), node.input, node.output)
    else:
        table = _BYTE_TABLES[type(node.op)](node.input, node.output)
    build = Builder(node)
    return build.finish(build.look_up(node.input, table, node.output))


_BYTE_TABLES = {
    ops.Logistic: curves.logistic,
    ops.Tanh: curves.tanh,
    ops.HardSwish: curves.hard_swish,
    ops.Rsqrt: curves.rsqrt,
}


def squash(build: Builder, data: Tensor, function: Function, input_scale: float) -> Tensor:
    """Tanh or sigmoid of int16, in steps of 2**-15."""
    fraction, exponent = math.frexp(input_scale * _NATIVE_STEPS_PER_UNIT)
    shift = min(max(15 - exponent, 0), 31)
    scale = Scale(min(int(math.ldexp(fraction, exponent + shift)), 2**31 - 1), shift)
    activation = Activation(-32768, 32767, function)
    return build.compute(
        Kind.AVERAGE_POOL, [data], DType.INT16, scale=scale, rounding=Rounding.NATURAL, activation=activation
    )


def native_squashing(node: Node[ops.Logistic | ops.Tanh]) -> Replacement:
    """int16: the NPU's own tanh and sigmoid interpolate the same knots as the reference."""
    build, scale, is_tanh = Builder(node), node.input.scale, isinstance(node.op, ops.Tanh)
    for exponent in (-12, -11) if is_tanh else (-12,):  # the reference takes scales near these for exact
        scale = 2.0**exponent if abs(math.log2(scale) - exponent) < 1e-3 else scale
    return build.finish(squash(build, node.input, Function.TANH if is_tanh else Function.SIGMOID, scale))


def _knots(node: Node[ops.RealFunction]) -> np.ndarray:
    source, target = (Quantization.of(tensor.scale) for tensor in (node.input, node.output))
    return sample_knots(curves.real_function(node.op.curve, node.output), source, target)


def negate_words(node: Node[ops.RealFunction]) -> Replacement | None:
    """NEG of int16 is a MUL by -1."""
    if node.op.curve is not ops.Curve.NEG:
        return None
    build, scale = Builder(node), quantize_scale(node.input.scale / node.output.scale)
    return build.finish(
        build.compute(Kind.MUL, [node.input, build.constant(-1, DType.INT16)], node.output, scale=scale)
    )


def word_table(node: Node[ops.RealFunction]) -> Replacement:
    """int16: the NPU interpolates between the 513 knots that the reference uses."""
    build = Builder(node)
    return build.finish(build.look_up(node.input, interpolated_table(_knots(node)), node.output))


def rsqrt_by_newton(node: Node[ops.Rsqrt]) -> Replacement:
    """int16: no interpolated table is exact, so the reference's five Newton steps run in 32-bit arithmetic."""
    build, data, output = Builder(node), node.input, node.output

    def multiply(first: Tensor, second: Tensor | int) -> Tensor:
        return build.wide(Kind.MUL, first, second, scale=Scale(1, 31))

    one = build.constant(1, DType.INT16)
    values = build.compute(Kind.MUL, [build.compute(Kind.MAX, [data, one], data), one], DType.INT32)
    # So many pairs of bits bring a value to between 1/4 and 1. From here on, numbers have 28 fraction bits.
    pairs = build.wide(Kind.SHR, build.wide(Kind.SUB, build.wide(Kind.CLZ, values), 4), 1, rounding=Rounding.NATURAL)
    halves = build.wide(Kind.SHL, values, build.wide(Kind.SUB, build.wide(Kind.MUL, pairs, 2), 2))
    root = build.constant(2**28, DType.INT32)
    for _ in range(5):
        cube = build.wide(Kind.MUL, multiply(multiply(root, root), root), 2**6)
        root = build.wide(Kind.MUL, build.wide(Kind.SUB, multiply(root, 3 << 27), multiply(halves, cube)), 2**3)
    operands = multiply(root, round(2**30.5)), build.wide(Kind.SUB, 22, pairs)
    roots = build.wide(Kind.SHR, *operands, rounding=Rounding.NATURAL)
    multiplier, shift = quantize_scale(1 / (math.sqrt(data.scale) * output.scale))
    result = rescale_wide(build, roots, Scale(multiplier, shift + 20), output)
    highest_at_zero = build.compute(Kind.SUB, [one, data], output, scale=Scale(32767))
    return build.finish(build.compute(Kind.MAX, [result, highest_at_zero], output))


def _bad_word_table(node: Node[ops.RealFunction]) -> object:
    if node.input.dtype is not DType.INT16 or node.op.curve is ops.Curve.NEG:
        return None
    if node.op.curve not in (ops.Curve.EXP, ops.Curve.LOG, ops.Curve.GELU, ops.Curve.GELU_TANH):
        return node.kind
    steepest = int(np.abs(np.diff(_knots(node))).max())
    return f"a step of {steepest}" if steepest > 32767 else None


def _bad_conversion_scale(node: Node[Any]) -> object:
    """Unlike other operators, this one meets int16 with a zero point, after a softmax."""
    for tensor in all_tensors(node):
        element = tensor.dtype.element
        has_one_scale = tensor.quantization and len(tensor.quantization.scales) == 1 and has_usable_scale(tensor)
        fits = element.lowest <= tensor.zero_point <= element.highest and not (
            element.size_bytes > 2 and tensor.zero_point
        )
        if not (has_one_scale and fits):
            return f"{tensor.name!r}, with {tensor.quantization or 'no quantisation'}"
    return None


def _depth_widened(node: Node[ops.Convert]) -> int:
    widens = node.output.dtype is DType.INT32 and node.input.dtype is not DType.INT32
    return math.prod(node.input.shape[-1:]) if widens else 0


RULES = (
    Rule(
        operators=(ops.Convert,),
        names=("QUANTIZE", "DEQUANTIZE"),
        limits=(
            typed((*NARROW, DType.INT32)),
            Limit(f"the data must have {USABLE_SCALE}, and int32 no zero point", _bad_conversion_scale),
            at_most("the depth of a conversion to int32", MAX_MAP_SIZE, _depth_widened),
        ),
        rewrites=(requantise,),
    ),
    Rule(
        operators=(ops.Relu,),
        names=("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"),
        limits=plain(),
        rewrites=(rescale_and_clamp,),
    ),
    Rule(
        operators=(ops.LeakyRelu,),
        names=("LEAKY_RELU",),
        limits=(*plain(), Limit("alpha must be finite", lambda n: None if math.isfinite(n.op.alpha) else n.op.alpha)),
        rewrites=(native_leaky_relu, leaky_relu_by_halves),
    ),
    Rule(
        operators=(ops.Power,),
        names=("POW",),
        limits=(Limit("it must be part of a table between DEQUANTIZE and QUANTIZE", lambda node: "on its own"),),
    ),
    Rule(operators=(ops.Abs,), names=("ABS",), limits=plain(), rewrites=(native_abs,)),
    Rule(
        operators=(ops.Logistic, ops.Tanh),
        names=("LOGISTIC", "TANH"),
        limits=plain(),
        rewrites=(byte_table, native_squashing),
    ),
    Rule(
        operators=(ops.HardSwish,),
        names=("HARD_SWISH",),
        limits=(
            *plain(EIGHT_BIT),
            Limit(
                "the input's scale must be less than 128 times the output's",
                lambda node: first(f"{r:g} times" for r in [node.input.scale / node.output.scale] if r >= 128),
            ),
        ),
        rewrites=(byte_table,),
    ),
    Rule(
        operators=(ops.Rsqrt,),
        names=("RSQRT",),
        limits=plain((DType.INT8, DType.INT16)),
        rewrites=(byte_table, rsqrt_by_newton),
    ),
    Rule(
        operators=(ops.RealFunction,),
        names=tuple(curve.name for curve in ops.Curve if curve is not ops.Curve.GELU_TANH),
        limits=(
            *plain(),
            Limit("int16 needs NEG, or EXP, LOG or GELU with steps between knots that fit 16 bits", _bad_word_table),
        ),
        rewrites=(byte_table, negate_words, word_table),
    ),
)
