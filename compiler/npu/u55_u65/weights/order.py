"""Filters [O, y, x, I] to the order in which each core reads them, and back."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from compiler.npu.codec.arrays import AnyWeights, WeightOrder, Weights
from compiler.npu.u55_u65.weights.traversal import IFM_MICROBLOCK_DEPTH, traverse
from compiler.support.arithmetic import ceil_div, round_up
from compiler.support.errors import StreamError
from compiler.support.quick_classes import dataclass

SUBKERNEL_EXTENT = 8


@dataclass(frozen=True, slots=True)
class WeightFormat:
    """Everything, besides the weights, that the stream depends on."""

    order: WeightOrder
    block_depth: int  # of the OFM block, both cores together
    microblock_depth: int
    cores: int = 1
    ifm_bytes: int = 1
    dilation_y: int = 1
    dilation_x: int = 1

    @property
    def slice_depth(self) -> int:
        """The IFM channels that one piece of the stream covers."""
        if self.order is WeightOrder.DEPTHWISE:
            return 1
        return 32 if self.order is WeightOrder.DEPTH_FIRST and self.ifm_bytes == 1 else 16

    @property
    def tap_multiple(self) -> int:
        """Each sub-kernel's taps are filled up to a multiple of this."""
        if self.order is WeightOrder.DEPTH_FIRST:
            return 1
        return 2 if self.order is WeightOrder.PART_KERNEL and self.ifm_bytes == 2 else 4

    @property
    def subkernel(self) -> tuple[int, int]:
        return SUBKERNEL_EXTENT // self.dilation_y, SUBKERNEL_EXTENT // self.dilation_x


def to_streams(values: AnyWeights, weight_format: WeightFormat) -> tuple[Weights, ...]:
    """Each core's weights in stream order, filler included. A core with no channel gets an empty stream."""
    streams = []
    for core in range(weight_format.cores):
        filters = np.ascontiguousarray(values[core :: weight_format.cores], np.int16)
        stream = np.zeros(stream_length(filters.shape, weight_format), np.int16)
        _copy(filters, stream, weight_format, to_stream=True)
        streams.append(stream)
    return tuple(streams)


def from_streams(streams: Sequence[AnyWeights], shape: Sequence[int], weight_format: WeightFormat) -> Weights:
    """The filters of the given [O, y, x, I] shape. Streams that were made for another shape are refused."""
    values = np.zeros(shape, np.int16)
    for core, stream in zip(range(weight_format.cores), streams, strict=True):
        filters = np.zeros(values[core :: weight_format.cores].shape, np.int16)
        expected = stream_length(filters.shape, weight_format)
        if len(stream) != expected:
            raise StreamError(f"core {core}'s stream holds {len(stream)} weights, but the operation reads {expected}")
        _copy(filters, np.array(stream, np.int16), weight_format, to_stream=False)
        if np.count_nonzero(filters) != np.count_nonzero(stream):
            raise StreamError(f"core {core}'s stream has a weight other than 0 beyond the real channels or taps")
        values[core :: weight_format.cores] = filters
    return values


@functools.lru_cache(maxsize=4096)
def stream_length(shape: tuple[int, ...], weight_format: WeightFormat) -> int:
    """The weights, filler included, in the stream of one core whose own filters have this shape."""
    channels, height, width, depth = shape
    whole_blocks, rest = divmod(channels, _core_block_depth(weight_format))
    group = weight_format.microblock_depth
    lanes = whole_blocks * round_up(_core_block_depth(weight_format), group) + round_up(rest, group)
    most_rows, most_columns = weight_format.subkernel
    taps = sum(
        round_up(min(most_rows, height - top) * min(most_columns, width - left), weight_format.tap_multiple)
        for top in range(0, height, most_rows)
        for left in range(0, width, most_columns)
    )
    return lanes * taps * round_up(depth, _step_depth(weight_format))


def _core_block_depth(weight_format: WeightFormat) -> int:
    return ceil_div(weight_format.block_depth, weight_format.cores)


def _step_depth(weight_format: WeightFormat) -> int:
    """The IFM channels that go by before the stream moves to the next tap."""
    return IFM_MICROBLOCK_DEPTH if weight_format.order is WeightOrder.PART_KERNEL else weight_format.slice_depth


def _copy(filters: Weights, stream: Weights, weight_format: WeightFormat, *, to_stream: bool) -> None:
    if weight_format.order is WeightOrder.DEPTHWISE and filters.shape[3] != 1:
        raise ValueError(f"depthwise filters have one input channel, not {filters.shape[3]}")
    traverse(filters.reshape(-1), filters.shape, stream, to_stream, *_loop_bounds(weight_format))


@functools.lru_cache(maxsize=4096)
def _loop_bounds(weight_format: WeightFormat) -> tuple[tuple[int, int], tuple[int, int], tuple[int, int, int]]:
    return (
        (_core_block_depth(weight_format), weight_format.microblock_depth),
        (weight_format.slice_depth, _step_depth(weight_format)),
        (*weight_format.subkernel, weight_format.tap_multiple),
    )
