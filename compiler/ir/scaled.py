"""Operators that state their arithmetic in integers, whatever their tensors' quantisation.

TOSA spells these integers out, and TensorFlow Lite's reference kernels derive them from real scales. Both formats meet
here, so that each rewrite and each proof exists once.
"""

from __future__ import annotations

from dataclasses import field
from typing import Any

from compiler.ir.operators import Operator, Reduce
from compiler.ir.passes import Activation, Kind, Rounding, Scale, Weights, Window
from compiler.ir.tensors import Dims
from compiler.support.quick_classes import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Requantisation:
    """All around an operator's arithmetic but its scales."""

    input_zero_points: Dims
    output_zero_point: int
    activation: Activation
    rounding: Rounding = Rounding.DOUBLE

    @property
    def settings(self) -> dict[str, Any]:
        """For `Builder.compute`."""
        return {
            "input_zero_points": self.input_zero_points,
            "output_zero_point": self.output_zero_point,
            "activation": self.activation,
            "rounding": self.rounding,
        }


@dataclass(frozen=True, slots=True)
class ScaledLayer(Operator):
    """Reads only its data. The weights hold the bias and the scale of each output channel."""

    window: Window
    weights: Weights = field(repr=False)
    requantisation: Requantisation


class ScaledConv(ScaledLayer):
    pass


class ScaledDepthwiseConv(ScaledLayer):
    pass


class ScaledTransposeConv(ScaledLayer):
    pass


class ScaledFullyConnected(ScaledLayer):
    pass


@dataclass(frozen=True, slots=True)
class ScaledAdd(Operator):
    """Scales two operands of at most 16 bits, adds or subtracts them, and scales the result.

    An operand's scale without a shift is a whole factor. Any other rounds twice, after `headroom_bits` are shifted in.
    """

    kind: Kind  # ADD or SUB
    operand_scales: tuple[Scale, Scale]
    scale: Scale
    gains: tuple[float, float]  # output steps for each step of an operand, which the scales approximate
    requantisation: Requantisation


@dataclass(frozen=True, slots=True)
class ScaledSum(Reduce):
    """The exact sum of data of at most 16 bits, scaled once."""

    scale: Scale
    requantisation: Requantisation


@dataclass(frozen=True, slots=True)
class ScaledMatMul(Operator):
    """The exact products of two batches of int8 matrices, plus a bias for each column, scaled once."""

    transpose_left: bool
    transpose_right: bool
    scale: Scale
    requantisation: Requantisation
    bias: tuple[int, ...] = field(default=(), repr=False)  # empty for none
