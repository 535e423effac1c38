"""What a launch means: one operation or one transfer, with its registers spelled out."""

from __future__ import annotations

from enum import Enum, IntEnum
from typing import Any, NamedTuple

import numpy as np

from compiler.npu.u55_u65.decode.feature_maps import FeatureMap, Shape
from compiler.simulator.memory import Access


class Kind(Enum):
    CONV = "convolution"
    DEPTHWISE = "depthwise convolution"
    MAX_POOL = "max pool"
    AVERAGE_POOL = "average pool"
    REDUCE_SUM = "reduce-sum"
    ELEMENTWISE = "elementwise operation"


class Rounding(IntEnum):
    DOUBLE = 0
    TRUNCATE = 1
    NATURAL = 2


class Upscale(IntEnum):
    NONE = 0
    NEAREST = 1
    ZEROS = 2


class Function(Enum):
    CLAMP = "clamp"
    TANH = "tanh"
    SIGMOID = "sigmoid"
    TABLE = "table"


class Scale(NamedTuple):
    multiplier: int
    shift: int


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


class Operation(NamedTuple):
    kind: Kind
    ifm: FeatureMap
    ifm2: FeatureMap | None
    ofm: FeatureMap
    kernel: Kernel
    elementwise: Elementwise | None
    output: OutputStage
    weights: tuple[Access, ...]  # one for each core with channels to compute
    scale_records: tuple[Access, ...]
    cores: int
    block: Shape
    buffers: Buffers
    block_dependency: int

    @property
    def inputs(self) -> tuple[FeatureMap, ...]:
        return (self.ifm,) if self.ifm2 is None else (self.ifm, self.ifm2)

    @property
    def sums_channels(self) -> bool:
        return self.kind is Kind.CONV or self.kind is Kind.REDUCE_SUM

    @property
    def constants(self) -> tuple[Access, ...]:
        """All that it reads besides feature maps."""
        table = () if self.output.table is None else (self.output.table,)
        return self.weights + self.scale_records + table


class Transfer(NamedTuple):
    source: Access
    destination: Access
