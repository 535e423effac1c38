"""One operation of the Ethos-U85, with its registers spelled out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from compiler.npu.u85.registers import AccumulatorStart, ElementwiseMode, ResizeMode, Storage, TableFunction
from compiler.simulator.execution.feature_maps import FeatureMap, Shape, Span, Volume
from compiler.simulator.execution.launches import Kind, Launch, broadcast_volume
from compiler.simulator.execution.scaling import Rounding
from compiler.support.quick_classes import dataclass


class Scale(NamedTuple):
    multiplier: int = 1
    shift: int = 0
    rounding: Rounding = Rounding.DOUBLE
    early_bits: int = 0

    @property
    def is_one(self) -> bool:
        return self[:2] == (1, 0)


class Operand(NamedTuple):
    """An input or the result. Its map has tiles only if it is in memory."""

    map: FeatureMap
    storage: Storage
    buffer: int = 0  # if it is chained
    scalar: int | None = None  # with its zero point
    scale: Scale = Scale()  # of an elementwise input


class Accumulators(NamedTuple):
    bits: int
    start: AccumulatorStart
    has_output: bool


class OutputStage(NamedTuple):
    scale: Scale  # its rounding also holds for scale records
    is_global: bool
    function: TableFunction
    index_type: np.dtype[Any] | None  # of the table
    limits: tuple[int, int] | None  # None if the clamp is off
    axes: tuple[int, int, int]  # the computed axes that become the stored height, width and depth
    reversed_axis: int | None

    @property
    def reorders(self) -> bool:
        return self.axes != (0, 1, 2) or self.reversed_axis is not None


class ResizeAxis(NamedTuple):
    """Output i samples the input at (i * step + offset) / units."""

    units: int
    step: int
    offset: int
    block_step: int  # from a block's first output to its last

    def fetched(self, outputs: Span, size: int) -> Span:
        first, last = ((index * self.step + self.offset) // self.units for index in (outputs[0], outputs[1] - 1))
        return min(max(first, 0), size - 1), min(last + 2, size)


class Resize(NamedTuple):
    mode: ResizeMode
    y: ResizeAxis
    x: ResizeAxis


@dataclass(frozen=True, slots=True, kw_only=True)
class Operation(Launch):
    """A whole chain is its head, with the last member's OFM and the other members' memory operands."""

    shape: Shape  # of the OFM as it is computed
    operands: tuple[Operand, ...]  # the IFM and the IFM2, as far as they are used
    result: Operand
    microblock: Shape
    accumulators: Accumulators
    output: OutputStage
    elementwise: ElementwiseMode | None
    negative_scale: Scale  # of a leaky ReLU
    resize: Resize | None
    has_fast_weights: bool
    has_sparse_weights: bool
    member_inputs: tuple[FeatureMap, ...] = ()

    @property
    def computed_shape(self) -> Shape:
        return self.shape

    @property
    def inputs(self) -> tuple[FeatureMap, ...]:
        return (*(operand.map for operand in self.operands if operand.map.tiles), *self.member_inputs)

    def written_volume(self, block: Volume) -> Volume:
        spans, mirrored = list(block), self.output.reversed_axis
        if mirrored is not None:
            spans[mirrored] = (self.shape[mirrored] - block[mirrored][1], self.shape[mirrored] - block[mirrored][0])
        rows, columns, channels = (spans[axis] for axis in self.output.axes)
        return rows, columns, channels

    def job_channels(self, block: Volume) -> Iterator[Span]:
        """The slices go upwards and downwards in turn, from one depth block to the next."""
        slices = list(Launch.job_channels(self, block))
        return reversed(slices) if block[2][0] // self.block[2] % 2 else iter(slices)

    def read_volume(self, source: FeatureMap, block: Volume, channels: Span) -> Volume | None:
        if self.resize is not None:
            height, width, _ = source.shape
            return self.resize.y.fetched(block[0], height), self.resize.x.fetched(block[1], width), channels
        if source is self.ifm:
            return Launch.read_volume(self, source, block, channels)
        if source is self.ifm2 and self.kind is Kind.MATMUL:
            return (0, 1), block[2], channels
        return broadcast_volume(block, source.shape)

    def reads_in_step(self, source: FeatureMap) -> bool:
        if self.output.reorders or self.resize is not None:
            return False
        if source is self.ifm or (source is self.ifm2 and self.kind is Kind.MATMUL):
            return Launch.reads_in_step(self, source)
        return True
