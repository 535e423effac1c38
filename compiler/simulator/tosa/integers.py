"""TOSA's integer arithmetic. Every value is held as an int64."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from compiler.formats.tosa.model import BITS, TosaType
from compiler.simulator.memory import Array

Kernel: TypeAlias = Callable[..., Array]  # takes the operator, and then the values of its operands


class UndefinedError(Exception):
    """The specification gives no result for these values, so any result is right."""


def require(condition: Any, otherwise: str) -> None:
    if not np.all(condition):
        raise UndefinedError(otherwise)


def limits(element: TosaType, is_unsigned: bool = False) -> tuple[int, int]:
    half = 1 << (BITS[element] - 1)
    return (0, 2 * half - 1) if is_unsigned else (-half, half - 1)


def without_overflow(values: Array, element: TosaType = TosaType.INT32) -> Array:
    lowest, highest = limits(element)
    require(lowest <= values.min() and values.max() <= highest, "overflows")
    return values


def low_bits(values: Array, element: TosaType) -> Array:
    """As a signed number."""
    spare = 64 - BITS[element]
    return values << spare >> spare


def unsigned(values: Array, element: TosaType) -> Array:
    return values & limits(element, is_unsigned=True)[1]


def scaled(values: Array, multiplier: Array, shift: Array, *, is_32_bit: bool, rounds_twice: bool = False) -> Array:
    """`apply_scale_32` or `apply_scale_16`, by the multiplier's width."""
    require((multiplier >= 0) & (shift >= 2) & (shift <= 62), "has a scale out of range")
    half = 1 << (shift - 1)
    if is_32_bit:
        require((-half <= values) & (values < half), "gets a value too large for its shift")
    if rounds_twice:
        half = half + (shift > 31) * np.where(values < 0, -(1 << 30), 1 << 30)
    return without_overflow((values * multiplier + half) >> shift)
