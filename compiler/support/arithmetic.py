"""Rounding to whole units, for integers and for arrays of them. Kernels may call these too."""

from __future__ import annotations

from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from compiler.support.jit.kernels import jit_inlined

IntArray: TypeAlias = NDArray[np.int64]
FloatArray: TypeAlias = NDArray[np.float64]
BoolArray: TypeAlias = NDArray[np.bool_]


@overload
def ceil_div(value: int, divisor: int) -> int: ...
@overload
def ceil_div(value: IntArray, divisor: int | IntArray) -> IntArray: ...
@overload
def ceil_div(value: int, divisor: IntArray) -> IntArray: ...
@jit_inlined
def ceil_div(value: Any, divisor: Any) -> Any:
    return -(-value // divisor)


@overload
def round_up(value: int, multiple: int) -> int: ...
@overload
def round_up(value: IntArray, multiple: int | IntArray) -> IntArray: ...
@overload
def round_up(value: int, multiple: IntArray) -> IntArray: ...
@jit_inlined
def round_up(value: Any, multiple: Any) -> Any:
    return -(-value // multiple) * multiple
