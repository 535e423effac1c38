"""The arithmetic and the SHRAM layout of one operation, with its registers spelled out."""

from __future__ import annotations

from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from compiler.simulator.execution.launches import Launch
from compiler.simulator.execution.scaling import Rounding
from compiler.simulator.memory import Access
from compiler.support.quick_classes import dataclass


class Function(Enum):
    CLAMP = "clamp"
    TANH = "tanh"
    SIGMOID = "sigmoid"
    TABLE = "table"


class Scale(NamedTuple):
    multiplier: int
    shift: int


class Elementwise(NamedTuple):
    mode: int  # an ElementwiseMode
    scalar: int | None = None  # less its zero point
    swapped: bool = False
    scaled_operand: int = 0  # for ADD and SUB: 1 is A, 2 is B, 0 is both, by 16-bit factors
    operand_rounding: Rounding = Rounding.DOUBLE
    scale_a: Scale = Scale(1, 0)
    factor_b: int = 1


class OutputStage(NamedTuple):
    rounding: Rounding
    scale: Scale | None  # None unless the operation uses the global scale
    function: Function
    clip_type: np.dtype[Any]
    minimum: int
    maximum: int
    table: Access | None


class Buffers(NamedTuple):
    """The layout of SHRAM, in banks."""

    inputs_end: int
    ifm2_start: int | None
    accumulators_start: int
    accumulator_bits: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Operation(Launch):
    elementwise: Elementwise | None
    output: OutputStage
    cores: int
    buffers: Buffers
