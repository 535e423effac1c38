"""What a node of the source graph computes. Unless it says otherwise, that is what TFLite's reference kernel does.

Parameters that a file keeps in constant tensors, such as axes and paddings, are fields here, and axes are never
negative. Sizes that follow from the output's shape are left out.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import field
from enum import StrEnum, auto
from typing import NamedTuple

from compiler.ir.passes import Window
from compiler.ir.tensors import Dims
from compiler.support.quick_classes import dataclass


class Bounds(NamedTuple):
    """A fused activation: real limits of the result."""

    lowest: float = -math.inf
    highest: float = math.inf


@dataclass(frozen=True, slots=True)
class Operator:
    pass


@dataclass(frozen=True, slots=True)
class Opaque(Operator):
    """Known by name only. It reads all its inputs, and may have side effects."""

    reason: str
    has_effects: bool = True


@dataclass(frozen=True, slots=True, kw_only=True)
class Activated(Operator):
    bounds: Bounds = field(default_factory=Bounds)


@dataclass(frozen=True, slots=True)
class Conv(Activated):
    """Reads NHWC data, weights [output channel, y, x, input channel within its group], and perhaps a bias."""

    window: Window


@dataclass(frozen=True, slots=True)
class DepthwiseConv(Activated):
    """Reads NHWC data, weights [1, y, x, output channel], and perhaps a bias."""

    window: Window


@dataclass(frozen=True, slots=True)
class TransposeConv(Activated):
    """With the operands of Conv. Tap t of input i adds to output `i * stride + t - pad_before`."""

    window: Window


@dataclass(frozen=True, slots=True)
class FullyConnected(Activated):
    """Reads data, weights [output channel, input channel], and perhaps a bias."""


@dataclass(frozen=True, slots=True)
class MaxPool(Activated):
    window: Window


@dataclass(frozen=True, slots=True)
class AveragePool(Activated):
    window: Window


@dataclass(frozen=True, slots=True)
class Binary(Activated):
    """Elementwise, with NumPy's broadcasting."""


class Add(Binary):
    pass


class Sub(Binary):
    pass


class Mul(Binary):
    pass


class Minimum(Binary):
    pass


class Maximum(Binary):
    pass


class SquaredDifference(Binary):
    pass


class Divide(Binary):
    pass


class Power(Binary):
    pass


class Equal(Binary):
    pass


class NotEqual(Binary):
    pass


class Greater(Binary):
    pass


class GreaterEqual(Binary):
    pass


class Less(Binary):
    pass


class LessEqual(Binary):
    pass


class LogicalAnd(Binary):
    pass


class LogicalOr(Binary):
    pass


@dataclass(frozen=True, slots=True)
class Where(Operator):
    """Reads a condition, what it gives where that holds, and what it gives elsewhere. All three broadcast."""

    by_first_axis: bool = False  # the condition is a vector along that


class Prelu(Binary):
    """The second operand is the slope below zero."""


class Unary(Operator):
    """Elementwise."""


class Convert(Unary):
    """The same real numbers in the output's type: quantise, dequantise or requantise."""


class Cast(Unary):
    """The stored values in the output's type, as C converts them."""


class LogicalNot(Unary):
    pass


@dataclass(frozen=True, slots=True)
class Relu(Unary):
    bounds: Bounds


@dataclass(frozen=True, slots=True)
class LeakyRelu(Unary):
    alpha: float


class Abs(Unary):
    pass


class Logistic(Unary):
    pass


class Tanh(Unary):
    pass


class HardSwish(Unary):
    pass


class Rsqrt(Unary):
    pass


class Curve(StrEnum):
    EXP = auto()
    LOG = auto()
    SQRT = auto()
    ELU = auto()
    GELU = auto()
    GELU_TANH = auto()
    NEG = auto()
    SQUARE = auto()
    SIN = auto()
    COS = auto()
    FLOOR = auto()
    CEIL = auto()
    ROUND = auto()


@dataclass(frozen=True, slots=True)
class RealFunction(Unary):
    """A function that the reference evaluates in floating point, whatever the type."""

    curve: Curve


@dataclass(frozen=True, slots=True)
class Softmax(Unary):
    """Along the last axis."""

    beta: float


class Reshape(Operator):
    """The same bytes in the output's shape."""


@dataclass(frozen=True, slots=True)
class Transpose(Operator):
    permutation: Dims  # the input axis of each output axis


@dataclass(frozen=True, slots=True)
class Take(Operator):
    """Picks indices along each axis, then reshapes: all slices, gathers, reversals, tilings and mirror pads."""

    picks: tuple[Sequence[int], ...]


@dataclass(frozen=True, slots=True)
class Concat(Operator):
    """An input that lacks the axis counts as having size 1 there."""

    axis: int


@dataclass(frozen=True, slots=True)
class Split(Operator):
    """The reverse of Concat."""

    axis: int


@dataclass(frozen=True, slots=True)
class Pad(Operator):
    before: Dims
    value: int  # quantised


@dataclass(frozen=True, slots=True)
class DepthToSpace(Operator):
    block: int


@dataclass(frozen=True, slots=True)
class SpaceToDepth(Operator):
    block: int


@dataclass(frozen=True, slots=True)
class SpaceToBatch(Operator):
    """Pads the axes after the batch, and gives each place within a block a batch entry of its own."""

    blocks: Dims
    before: Dims  # the padding


@dataclass(frozen=True, slots=True)
class BatchToSpace(Operator):
    """The reverse of SpaceToBatch."""

    blocks: Dims
    before: Dims  # what is cropped


class Fill(Operator):
    """Broadcasts its one input to the output's shape."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Resize(Operator):
    align_corners: bool
    half_pixel_centers: bool


class ResizeNearest(Resize):
    pass


class ResizeBilinear(Resize):
    pass


@dataclass(frozen=True, slots=True)
class Reduce(Operator):
    """The output may keep the axes, with size 1, or drop them."""

    axes: Dims  # in rising order


class Mean(Reduce):
    pass


class Sum(Reduce):
    pass


class ReduceMax(Reduce):
    pass


class ReduceMin(Reduce):
    pass


class ReduceAny(Reduce):
    pass


class ReduceAll(Reduce):
    pass


class ArgMax(Reduce):
    """The first index of the largest element, along one axis."""


class ArgMin(Reduce):
    pass


@dataclass(frozen=True, slots=True)
class BatchMatMul(Operator):
    transpose_left: bool
    transpose_right: bool


@dataclass(frozen=True, slots=True)
class Lstm(Operator):
    """Reads a sequence, four input weights, four recurrent weights, four biases, the hidden state and the cell state.

    The gates come in the order input, forget, cell, output.
    """

    time_major: bool
    cell_clip: float  # 0 for none
