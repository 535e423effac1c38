"""What a launch means in any family: one operation or one transfer, with its registers spelled out."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import NamedTuple

from compiler.simulator.execution.feature_maps import FeatureMap, Shape
from compiler.simulator.memory import Access, Array
from compiler.support.arithmetic import IntArray

MOST_UNCLAMPED_ELEMENTS = 1 << 18


class Kind(Enum):
    CONV = "convolution"
    DEPTHWISE = "depthwise convolution"
    MAX_POOL = "max pool"
    AVERAGE_POOL = "average pool"
    REDUCE_SUM = "reduce-sum"
    ELEMENTWISE = "elementwise operation"


class Upscale(IntEnum):
    NONE = 0
    NEAREST = 1
    ZEROS = 2


class Axis(NamedTuple):
    """The kernel along the height or the width."""

    extent: int = 1  # after dilation
    stride: int = 1
    dilation: int = 1
    pad_before: int = 0
    pad_after: int = 0

    @property
    def taps(self) -> int:
        return (self.extent - 1) // self.dilation + 1

    def covered(self, outputs: int) -> int:
        """The elements under so many neighbouring windows, padding included."""
        return (outputs - 1) * self.stride + self.extent


class Kernel(NamedTuple):
    y: Axis = Axis()
    x: Axis = Axis()
    upscale: Upscale = Upscale.NONE
    part_kernel: bool = False
    sub_kernel_size: int = 8

    @property
    def padded(self) -> bool:
        return any((self.y.pad_before, self.y.pad_after, self.x.pad_before, self.x.pad_after))

    @property
    def upscale_factor(self) -> int:
        return 1 if self.upscale is Upscale.NONE else 2

    @property
    def pointwise(self) -> bool:
        """Each output position reads the same input position, and no other."""
        return self.y[:2] == self.x[:2] == (1, 1) and not self.padded and self.upscale is Upscale.NONE


@dataclass(frozen=True, slots=True, kw_only=True)
class Launch:
    """An operation's shape and the bytes that it touches. A family's subclass adds its arithmetic."""

    kind: Kind
    ifm: FeatureMap
    ifm2: FeatureMap | None
    ofm: FeatureMap
    kernel: Kernel
    weights: tuple[Access, ...]  # one for each weight decoder that has work
    scale_records: tuple[Access, ...]
    table: Access | None
    block: Shape
    slice_channels: int  # of the IFM, in one job of an operation that sums channels
    block_dependency: int
    subtracts: bool  # which is how the comparison finds the input of a softmax

    @property
    def inputs(self) -> tuple[FeatureMap, ...]:
        return (self.ifm,) if self.ifm2 is None else (self.ifm, self.ifm2)

    @property
    def sums_channels(self) -> bool:
        return self.kind is Kind.CONV or self.kind is Kind.REDUCE_SUM

    @property
    def constants(self) -> tuple[Access, ...]:
        """All that it reads besides feature maps."""
        table = () if self.table is None else (self.table,)
        return self.weights + self.scale_records + table


class Executed(NamedTuple):
    ifm: Array
    ofm: Array
    unclamped: IntArray | None  # the OFM before its zero point and clamp; only for a small one with weights


class Transfer(NamedTuple):
    source: Access
    destination: Access
