"""From the weights in the order of the decoders' streams to filters. The compiler's order shares nothing with this."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from compiler.simulator.execution.launches import Axis
from compiler.simulator.memory import Array
from compiler.support.arithmetic import ceil_div, round_up
from compiler.support.errors import StreamError

_SUB_KERNEL_EXTENT = 8
_DEALT_CHANNELS = 4  # go to one decoder before the next has its turn
_DEPTHWISE_BATCH_TAPS = 10


class StreamFormat(NamedTuple):
    """Everything, besides the weights, that the streams depend on."""

    is_depthwise: bool
    is_part_kernel: bool
    is_fast: bool
    is_sparse: bool
    macs: int
    decoders: int
    block_depth: int
    group_depth: int  # of the micro-block
    slice_depth: int
    ifm_bytes: int
    y: Axis  # only its stride and dilation count
    x: Axis

    @property
    def lanes(self) -> int:
        """The channels of a group that one decoder has."""
        return self.group_depth // self.decoders

    @property
    def batch_taps(self) -> int:
        """Of the part-kernel order."""
        return 5 if self.ifm_bytes == 1 and not self.is_sparse else 10

    @property
    def turn_weights(self) -> int:
        """What one decoder has of the fast stream before the next has its turn."""
        if not self.is_part_kernel:
            return self.slice_depth * self.lanes
        return self.batch_taps * self.lanes * (8 if self.ifm_bytes == 2 and not self.is_sparse else 16)

    @property
    def depthwise_batch_places(self) -> int:
        if self.macs >= 1024:
            return 16
        return 10 if self.macs <= 256 and self.ifm_bytes == 1 else 12


class _Piece(NamedTuple):
    """One sub-kernel of one IFM slice of one depth block, as a dense array in each stream."""

    filters: range
    channels: range
    taps: list[tuple[int, int]]
    shape: tuple[int, ...]  # IFM part, group, tap, IFM step, lane, IFM channel


def stream_length(shape: tuple[int, ...], stream_format: StreamFormat) -> int:
    """The weights, filler included, that each decoder has for filters of this [O, y, x, I] shape."""
    return sum(prod(piece.shape) for piece in _pieces(shape, stream_format))


def from_streams(streams: Array, shape: tuple[int, ...], stream_format: StreamFormat) -> Array:
    """`streams` has a row of `stream_length` weights for each decoder."""
    filters, at, decoders = np.zeros(shape, np.int16), 0, stream_format.decoders
    for piece in _pieces(shape, stream_format):
        parts, groups, places, steps, lanes, channels = piece.shape
        dealt = (decoders, parts, groups, places, steps, lanes // _DEALT_CHANNELS, _DEALT_CHANNELS, channels)
        values = streams[:, at : at + prod(piece.shape)].reshape(dealt).transpose(2, 5, 0, 6, 3, 1, 4, 7)
        values = values.reshape(groups * lanes * decoders, places, -1)[: len(piece.filters), :, : len(piece.channels)]
        taps = np.arange(len(piece.taps))
        if stream_format.is_depthwise:
            taps += taps // _DEPTHWISE_BATCH_TAPS * (stream_format.depthwise_batch_places - _DEPTHWISE_BATCH_TAPS)
        rows, columns = zip(*piece.taps, strict=True)
        own = filters[piece.filters.start : piece.filters.stop, :, :, piece.channels.start : piece.channels.stop]
        own[:, rows, columns] = values[:, taps]
        at += prod(piece.shape)
    if np.count_nonzero(filters) != np.count_nonzero(streams):
        raise StreamError("the weights have a value other than 0 beyond the real channels or taps")
    return filters


def _pieces(shape: tuple[int, ...], stream_format: StreamFormat) -> Iterator[_Piece]:
    count, height, width, depth = shape
    sub_kernels = list(_sub_kernels(height, width, stream_format))
    slices = _runs(depth, stream_format.slice_depth)
    for number, filters in enumerate(_runs(count, stream_format.block_depth)):
        groups = ceil_div(len(filters), stream_format.group_depth)
        for channels, taps in product(slices[:: -1 if number % 2 else 1], sub_kernels):
            yield _Piece(filters, channels, taps, _piece_shape(groups, len(taps), len(channels), stream_format))


def _piece_shape(groups: int, taps: int, channels: int, stream_format: StreamFormat) -> tuple[int, ...]:
    lanes, run = stream_format.lanes, 16 if stream_format.is_sparse else 8
    if stream_format.is_depthwise:
        return 1, groups, ceil_div(taps, _DEPTHWISE_BATCH_TAPS) * stream_format.depthwise_batch_places, 1, lanes, 1
    places = round_up(taps, stream_format.batch_taps) if stream_format.is_part_kernel else taps
    if stream_format.is_part_kernel and stream_format.ifm_bytes == 2 and not stream_format.is_sparse:
        return ceil_div(channels, run), groups, places, 1, lanes, run
    return 1, groups, places, stream_format.slice_depth // run, lanes, run


def _sub_kernels(height: int, width: int, stream_format: StreamFormat) -> Iterator[list[tuple[int, int]]]:
    """Column by column. The taps of each go in phases of the stride, and each phase is a snake."""
    y, x = stream_format.y, stream_format.x
    has_phases = stream_format.is_part_kernel or stream_format.is_depthwise
    row_phases, column_phases = (y.stride, x.stride) if has_phases else (1, 1)
    for columns in _runs(width, _SUB_KERNEL_EXTENT // x.dilation):
        for rows in _runs(height, _SUB_KERNEL_EXTENT // y.dilation):
            yield [
                (row, column)
                for top, left in product(range(row_phases), range(column_phases))
                for turn, row in enumerate(rows[top::row_phases])
                for column in columns[left::column_phases][:: -1 if turn % 2 else 1]
            ]


def _runs(count: int, most: int) -> list[range]:
    return [range(first, min(first + most, count)) for first in range(0, count, most)]
