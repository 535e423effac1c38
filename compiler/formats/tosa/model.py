"""What a .tosa file holds, as plain records. Operators name their tensors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler.support.quick_classes import dataclass


class TosaType(IntEnum):
    BOOL = 1
    INT4 = 2
    INT8 = 3
    INT16 = 4
    INT32 = 5
    INT48 = 6
    FP32 = 7
    FP16 = 8
    BF16 = 9
    SHAPE = 10
    FP8E4M3 = 11
    FP8E5M2 = 12

    @property
    def is_float(self) -> bool:
        return "F" in self.name


# Of the integer types, as they are stored.
BITS = {
    TosaType.BOOL: 8,
    TosaType.INT4: 4,
    TosaType.INT8: 8,
    TosaType.INT16: 16,
    TosaType.INT32: 32,
    TosaType.INT48: 48,
    TosaType.SHAPE: 64,
}


class RoundingMode(IntEnum):
    SINGLE_ROUND = 1
    INEXACT_ROUND = 2
    DOUBLE_ROUND = 3


class ResizeMode(IntEnum):
    NEAREST = 1
    BILINEAR = 2


@dataclass(frozen=True, slots=True, eq=False)
class TosaTensor:
    """A shape operand is a tensor too, of type SHAPE."""

    name: str
    shape: tuple[int, ...]
    type: TosaType
    values: NDArray[np.signedinteger[Any]] | None = field(default=None, repr=False)  # set for an integer constant


@dataclass(frozen=True, slots=True, eq=False)
class TosaOperator:
    name: str  # such as CONV2D
    inputs: tuple[TosaTensor, ...]
    outputs: tuple[TosaTensor, ...]
    attributes: Mapping[str, Any]  # named as in the specification


@dataclass(frozen=True, slots=True, eq=False)
class TosaModel:
    """The main block, with each operator after those that it reads from."""

    operators: tuple[TosaOperator, ...]
    inputs: tuple[TosaTensor, ...]
    outputs: tuple[TosaTensor, ...]
