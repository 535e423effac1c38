"""TOSA's 32-bit arithmetic, from the few elementwise operations that the NPU has for that width."""

from __future__ import annotations

import numpy as np

from compiler.frontends.tosa.translation import OutputStage
from compiler.ir.builder import Builder
from compiler.ir.passes import Activation, Kind, Rounding, Scale
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.rules.rounding import scale_channels

_LOWEST = -(2**31)


def widen(build: Builder, data: Tensor, zero_point: int = 0, factor: int = 1) -> Tensor:
    """`(data - zero_point) * factor`. The factor must fit the data's type."""
    if data.dtype is DType.INT32:
        return data
    operands = [data, build.constant(factor, data.dtype)]
    return build.compute(Kind.MUL, operands, DType.INT32, input_zero_points=(zero_point, 0))


def narrow(build: Builder, data: Tensor, dtype: DType, zero_point: int = 0) -> Tensor:
    """Saturates."""
    if dtype is DType.INT32:
        return data
    return build.compute(Kind.ADD, [data, build.constant(0, DType.INT32)], dtype, output_zero_point=zero_point)


def apply_stage(build: Builder, data: Tensor, stage: OutputStage) -> Tensor:
    if stage == OutputStage():
        return data
    scales = list(map(Scale, stage.multipliers, stage.shifts))
    return scale_channels(build, data, scales, stage.dtype, stage.rounding, output_zero_point=stage.zero_point)


def shift_rounding(build: Builder, data: Tensor | int, amount: Tensor | int) -> Tensor:
    """To the right, with halves going up."""
    return build.wide(Kind.SHR, data, amount, rounding=Rounding.NATURAL)


def shift_flooring(build: Builder, data: Tensor, amount: Tensor | int) -> Tensor:
    """The NPU always rounds, so half a step is taken off first. Values too low for that share one result anyway."""
    if isinstance(amount, int) or amount.is_constant:
        amounts = np.asarray(amount if isinstance(amount, int) else amount.values, np.int64) & 31
        half = build.constant(1 << amounts >> 1, DType.INT32)
    else:
        # 2**30 - 1 rounds to 0 for an amount of 0, and to the right half for all others but 31.
        most = shift_rounding(build, 2**30 - 1, build.wide(Kind.SUB, 31, amount))
        half = build.wide(Kind.ADD, most, build.wide(Kind.MAX, build.wide(Kind.SUB, amount, 30), 0))
    safe = build.wide(Kind.MAX, data, build.wide(Kind.ADD, half, _LOWEST))
    return shift_rounding(build, build.wide(Kind.SUB, safe, half), amount)


def shift_unsigned(build: Builder, data: Tensor, amount: Tensor, bits: int) -> Tensor:
    """A logical shift of a negative value gives 2**(bits - amount) more than an arithmetic one, unless it is by 0."""
    at_least_one = build.wide(Kind.MAX, amount, 1)
    minus_one = build.wide(Kind.MUL, _sign_mask(build, data), build.wide(Kind.MIN, amount, 1))
    excess = build.wide(Kind.SHL, minus_one, build.wide(Kind.SUB, bits, at_least_one))
    return build.wide(Kind.SUB, shift_flooring(build, data, amount), excess)


def shift_left(build: Builder, data: Tensor, amount: Tensor) -> Tensor:
    """What the NPU does with bits that leave the word is not known, so they are taken off first, as in `wrap`."""
    kept = build.wide(Kind.SUB, 32, build.wide(Kind.MAX, amount, 1))
    high = build.wide(Kind.MUL, shift_rounding(build, data, kept), build.wide(Kind.MIN, amount, 1))
    half = build.wide(Kind.SHL, high, build.wide(Kind.SUB, kept, 1))
    return build.wide(Kind.SHL, build.wide(Kind.SUB, build.wide(Kind.SUB, data, half), half), amount)


def as_unsigned(build: Builder, data: Tensor, bits: int) -> Tensor:
    return build.wide(Kind.SUB, data, build.wide(Kind.MUL, _sign_mask(build, data), 1 << bits))


def wrap(build: Builder, data: Tensor, bits: int) -> Tensor:
    """The low bits, read as signed. The high part is taken off in two halves, as the whole of it may overflow."""
    half = build.wide(Kind.MUL, shift_rounding(build, data, bits), 1 << bits - 1)
    return build.wide(Kind.SUB, build.wide(Kind.SUB, data, half), half)


def multiply_wrapping(build: Builder, first: Tensor, second: Tensor) -> Tensor:
    """The low 32 bits, by long multiplication in 16-bit digits, in which no step overflows."""
    (first_high, first_low), (second_high, second_low) = _digits(build, first), _digits(build, second)
    low = build.wide(Kind.MUL, first_low, second_low)
    carry = shift_flooring(build, low, 16)
    crossed = build.wide(Kind.MUL, first_high, second_low), build.wide(Kind.MUL, first_low, second_high)
    high = wrap(build, build.wide(Kind.ADD, wrap(build, build.wide(Kind.ADD, *crossed), 16), carry), 16)
    rest = build.wide(Kind.SUB, low, build.wide(Kind.MUL, carry, 1 << 16))
    return build.wide(Kind.ADD, build.wide(Kind.MUL, high, 1 << 16), rest)


def _digits(build: Builder, data: Tensor) -> tuple[Tensor, Tensor]:
    """The high and the low one, both signed."""
    if data.is_constant:
        values = np.asarray(data.values, np.int64)
        high = values + (1 << 15) >> 16
        return build.constant(high, DType.INT32), build.constant(values - (high << 16), DType.INT32)
    return shift_rounding(build, data, 16), wrap(build, data, 16)


def exceeds(build: Builder, first: Tensor, second: Tensor, or_equal: bool = False) -> Tensor:
    """An 8-bit 1 or 0: the difference, clamped."""
    flag = Activation(0, 1)
    return build.compute(Kind.SUB, [first, second], DType.INT8, output_zero_point=int(or_equal), activation=flag)


def exceeds_by_parts(build: Builder, first: Tensor, second: Tensor, or_equal: bool = False) -> Tensor:
    """Like `exceeds`, but no step saturates: the high parts decide, and where they are equal the two low bits do."""
    high = build.wide(Kind.SUB, shift_rounding(build, first, 2), shift_rounding(build, second, 2))
    low = build.wide(Kind.SUB, wrap(build, first, 2), wrap(build, second, 2))
    sign = build.wide(Kind.MIN, build.wide(Kind.MAX, high, -1), 1)
    ordered = build.wide(Kind.ADD, build.wide(Kind.MUL, sign, 4), low)
    flag = build.wide(Kind.MIN, build.wide(Kind.MAX, ordered, -int(or_equal)), 1 - or_equal)
    return narrow(build, flag, DType.INT8, int(or_equal))


def _sign_mask(build: Builder, data: Tensor) -> Tensor:
    """-1 for a negative value, else 0."""
    return build.wide(Kind.MIN, build.wide(Kind.MAX, data, -1), 0)
