"""The operators that lowering ends in, beside Reshape and Pad. A format without real scales imports to them."""

from __future__ import annotations

from dataclasses import field
from typing import NamedTuple

from compiler.ir.operators import Operator
from compiler.ir.passes import Activation, Element, Kind, OperandScaling, Rounding, Scale, Weights, Window
from compiler.ir.tensors import Dims
from compiler.support.quick_classes import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Compute(Operator):
    """One kind of NPU operation, on tensors of any rank whose last axis is the channels.

    A window other than the default needs NHWC. Elementwise operands broadcast as in NumPy, and so do the
    leading axes of a product of [..., rows, terms] and [..., columns, terms].
    """

    kind: Kind
    input_zero_points: Dims
    output_zero_point: int
    element: Element  # what the output stage takes the result for; an 8-bit table may change its signedness
    activation: Activation
    window: Window = field(default_factory=Window)
    weights: Weights | None = field(default=None, repr=False)
    scale: Scale = field(default_factory=Scale)
    operand_scaling: OperandScaling = field(default_factory=OperandScaling)
    rounding: Rounding = Rounding.DOUBLE
    saturates: bool = False  # marks a doubling of positive 32-bit data that may overflow, and must not wrap round

    @property
    def is_per_element(self) -> bool:
        """Each result depends on the operands at its own position alone."""
        return self.kind.is_elementwise or (self.kind is Kind.AVERAGE_POOL and self.window == Window())

    @property
    def is_windowed_pool(self) -> bool:
        """Any pool but the 1x1 average, which serves to copy and convert. Arm has these keep their type."""
        return self.kind in (Kind.MAX_POOL, Kind.MIN_POOL, Kind.AVERAGE_POOL) and not self.is_per_element

    @property
    def is_output_stage(self) -> bool:
        """It does nothing but change the zero point and apply its activation."""
        return self.kind is Kind.AVERAGE_POOL and self.window == Window() and self.scale == Scale()


@dataclass(frozen=True, slots=True)
class Select(Operator):
    """A strided view. Output axis k walks along the input axis `axes[k]` in steps of `steps[k]`, which may be 0."""

    start: Dims
    axes: Dims
    steps: Dims


class Place(NamedTuple):
    start: Dims
    steps: Dims
    axes: Dims = ()  # of the whole, as in Select; by default the part has the whole's own

    @property
    def select(self) -> Select:
        """Of the part, from the whole."""
        return Select(self.start, self.axes or tuple(range(len(self.start))), self.steps)


@dataclass(frozen=True, slots=True)
class Assemble(Operator):
    """Each input lies at its place in the output, and together they cover it once."""

    places: tuple[Place, ...]


class Bitcast(Operator):
    """The same bytes as wider elements, which lose the last axis; or as others no wider, which gain one."""


class Store(Operator):
    """Writes its first input into its second, a variable."""


@dataclass(frozen=True, slots=True)
class OnCpu(Operator):
    reason: str
    has_effects: bool
