"""What a launch means in any family: one operation or one transfer, with its registers spelled out."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, IntEnum
from math import prod
from typing import NamedTuple

from compiler.simulator.execution.feature_maps import FeatureMap, Shape, Span, Volume
from compiler.simulator.faults import CommandError, FaultKind
from compiler.simulator.memory import Access, Array
from compiler.support.arithmetic import IntArray, ceil_div
from compiler.support.quick_classes import dataclass

MOST_UNCLAMPED_ELEMENTS = 1 << 18
_MOST_ELEMENTS = 1 << 30
# A large window is fetched one sub-kernel at a time, so a job starts on its near end only. Vela's Python core relies
# on no more than this height and width being read early, and its streams run on boards.
_EARLY_WINDOW = (32, 64)


class Kind(Enum):
    CONV = "convolution"
    DEPTHWISE = "depthwise convolution"
    MAX_POOL = "max pool"
    AVERAGE_POOL = "average pool"
    REDUCE_SUM = "reduce-sum"
    ELEMENTWISE = "elementwise operation"
    MATMUL = "matrix product"
    SUM_POOL = "sum pool"
    MIN_POOL = "min pool"
    IDLE_POOL = "pool without input"
    ARGMAX_X = "arg-max along the width"
    ARGMAX_Y = "arg-max along the height"
    RESIZE = "resize"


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
    def computed_shape(self) -> Shape:
        """Of the OFM, before the output stage changes the order of its axes."""
        return self.ofm.shape

    @property
    def inputs(self) -> tuple[FeatureMap, ...]:
        """Those in memory."""
        return (self.ifm,) if self.ifm2 is None else (self.ifm, self.ifm2)

    @property
    def sums_channels(self) -> bool:
        return self.kind in (Kind.CONV, Kind.REDUCE_SUM, Kind.MATMUL)

    @property
    def constants(self) -> tuple[Access, ...]:
        """All that it reads besides feature maps."""
        table = () if self.table is None else (self.table,)
        return self.weights + self.scale_records + table

    def written_volume(self, block: Volume) -> Volume:
        """Where in the stored OFM a block goes."""
        return block

    def job_channels(self, block: Volume) -> Iterator[Span]:
        """The IFM channels of each of a block's jobs."""
        if not self.sums_channels:
            return iter([block[2]])
        depth, channels = self.ifm.shape[2], self.slice_channels
        return ((first, min(first + channels, depth)) for first in range(0, depth, channels))

    def read_volume(self, source: FeatureMap, block: Volume, channels: Span) -> Volume | None:
        """What a job reads of one input as it starts, or None if that is all padding."""
        kernel, factor = self.kernel, self.kernel.upscale_factor
        height, width, _ = self.computed_shape if self.kind is Kind.ELEMENTWISE else self.ifm.shape
        rows = _fetched(kernel.y._replace(extent=min(kernel.y.extent, _EARLY_WINDOW[0])), block[0], height, factor)
        columns = _fetched(kernel.x._replace(extent=min(kernel.x.extent, _EARLY_WINDOW[1])), block[1], width, factor)
        if rows[0] >= rows[1] or columns[0] >= columns[1]:
            return None
        return broadcast_volume((rows, columns, channels), source.shape)

    def reads_in_step(self, source: FeatureMap) -> bool:
        """Whether each element of that input is read only for the output element at its position."""
        return self.kind not in (Kind.CONV, Kind.DEPTHWISE, Kind.MATMUL) and self.kernel.pointwise


class Executed(NamedTuple):
    ifm: Array
    ofm: Array
    unclamped: IntArray | None  # the OFM before its zero point and clamp; only for a small one with weights


class Transfer(NamedTuple):
    source: Access
    destination: Access  # with a box for each of the source's
    indices: Access | None = None  # of a gather or scatter


def broadcast_volume(volume: Volume, shape: Shape) -> Volume:
    y, x, c = ((0, 1) if size == 1 else span for span, size in zip(volume, shape, strict=True))
    return y, x, c


def check_size(name: str, *shapes: tuple[int, ...]) -> None:
    if sum(map(prod, shapes)) > _MOST_ELEMENTS:
        raise CommandError(FaultKind.ILLEGAL_OPERATION, f"the {name} has over 2^30 elements to simulate")


def _fetched(axis: Axis, outputs: Span, size: int, factor: int) -> Span:
    first = outputs[0] * axis.stride - axis.pad_before
    stop = axis.covered(outputs[1]) - axis.pad_before
    return max(0, first // factor), min(size, ceil_div(stop, factor))
