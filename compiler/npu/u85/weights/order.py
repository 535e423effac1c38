"""Filters [O, y, x, I] to the order in which each decoder reads them."""

from __future__ import annotations

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.npu.codec.arrays import AnyWeights, WeightOrder, Weights, copy_lane
from compiler.support.arithmetic import IntArray, ceil_div, round_up
from compiler.support.jit.kernels import jit_entry
from compiler.support.quick_classes import dataclass

SUB_KERNEL_SPAN = 8
_DEALT_CHANNELS = 4  # that go to one decoder, before the next has its turn
_RUN = 8  # weights that are copied at a time; a lane is 1, 8 or 16 deep
_ROW, _COLUMN, _PLACE = range(3)


@dataclass(frozen=True, slots=True, kw_only=True)
class WeightFormat:
    """Everything, besides the weights, that their order depends on."""

    order: WeightOrder
    block_depth: int
    microblock_depth: int
    decoders: int
    slice_depth: int  # the IFM channels that one piece of the stream covers
    ifm_bytes: int = 1
    sparse: bool = False
    strides: tuple[int, int] = (1, 1)
    dilations: tuple[int, int] = (1, 1)
    depthwise_places: int = 10  # that ten taps take, with their filler

    @property
    def step_depth(self) -> int:
        """The IFM channels that go by before the stream moves to the next tap."""
        return (
            8 if self.order is WeightOrder.PART_KERNEL and self.ifm_bytes == 2 and not self.sparse else self.slice_depth
        )

    @property
    def batch(self) -> tuple[int, int]:
        """How many taps are read together, and the places that they take."""
        if self.order is WeightOrder.DEPTHWISE:
            return 10, self.depthwise_places
        if self.order is WeightOrder.DEPTH_FIRST:
            return 1, 1
        return (10, 10) if self.sparse or self.ifm_bytes == 2 else (5, 5)

    @property
    def turn(self) -> int:
        """The weights that the fast decoder hands to one lane of decoders at a time."""
        return self.batch[1] * self.step_depth * self.microblock_depth // self.decoders


class _Taps(NamedTuple):
    taps: IntArray  # [tap, row | column | place within its sub-kernel]
    bounds: IntArray  # of each sub-kernel's taps
    places: IntArray  # of each sub-kernel, filler included


def to_streams(values: AnyWeights, form: WeightFormat) -> Weights:
    """[decoder, weight], filler included."""
    streams = np.zeros((form.decoders, stream_length(values.shape, form) // form.decoders), np.int16)
    lane_depth = min(form.step_depth, 16 if form.sparse else 8)
    _traverse(
        np.ascontiguousarray(values, np.int16).reshape(-1),
        values.shape,
        streams,
        *_taps(values.shape[1], values.shape[2], form),
        (form.block_depth, form.microblock_depth),
        (form.slice_depth, form.step_depth, lane_depth),
    )
    return streams


def stream_length(shape: tuple[int, ...], form: WeightFormat) -> int:
    """The weights of all decoders together, filler included."""
    channels, height, width, depth = shape
    whole_blocks, rest = divmod(channels, form.block_depth)
    lanes = whole_blocks * round_up(form.block_depth, form.microblock_depth) + round_up(rest, form.microblock_depth)
    return lanes * int(_taps(height, width, form).places.sum()) * round_up(depth, form.step_depth)


def _taps(height: int, width: int, form: WeightFormat) -> _Taps:
    strides = (1, 1) if form.order is WeightOrder.DEPTH_FIRST else form.strides
    return _listed_taps(height, width, strides, form.dilations, form.batch)


@lru_cache(maxsize=1024)
def _listed_taps(
    height: int, width: int, strides: tuple[int, int], dilations: tuple[int, int], batch: tuple[int, int]
) -> _Taps:
    """Sub-kernels come column by column. Within one, each phase of the stride is a snake."""
    most_rows, most_columns = (SUB_KERNEL_SPAN // dilation for dilation in dilations)
    taps: list[tuple[int, int, int]] = []
    bounds, places = [0], []
    for left, top in product(range(0, width, most_columns), range(0, height, most_rows)):
        rows, columns = range(top, height)[:most_rows], range(left, width)[:most_columns]
        snakes = [
            (row, column)
            for y, x in product(*map(range, strides))
            for turn, row in enumerate(rows[y :: strides[0]])
            for column in columns[x :: strides[1]][:: -1 if turn % 2 else 1]
        ]
        taps += [(*tap, at // batch[0] * batch[1] + at % batch[0]) for at, tap in enumerate(snakes)]
        bounds.append(len(taps))
        places.append(ceil_div(len(snakes), batch[0]) * batch[1])
    return _Taps(*(np.array(column, np.int64) for column in (taps, bounds, places)))


@jit_entry
def _traverse(
    filters: NDArray[np.int16],
    shape: tuple[int, ...],
    streams: NDArray[np.int16],
    taps: IntArray,
    bounds: IntArray,
    places: IntArray,
    ofm_depths: tuple[int, int],
    ifm_depths: tuple[int, int, int],
) -> None:
    """Copies each real weight, and steps over the filler. One nest serves every order. `filters` are flat."""
    (channels, height, width, depth), decoders = shape, max(streams.shape[0], 1)
    # A step that might be 0 would make `range` raise.
    block_depth, group_depth = max(ofm_depths[0], 1), max(ofm_depths[1], 1)
    slice_depth, step_depth, lane_depth = max(ifm_depths[0], 1), max(ifm_depths[1], 1), max(ifm_depths[2], 1)
    slices, lanes = (depth - 1) // slice_depth + 1, group_depth // decoders
    at = 0
    for block in range(0, channels, block_depth):
        block_end = min(block + block_depth, channels)
        for number in range(slices):
            ifm_slice = (slices - 1 - number if block // block_depth % 2 else number) * slice_depth
            for sub_kernel in range(len(places)):
                for step in range(ifm_slice, min(ifm_slice + slice_depth, depth), step_depth):
                    for group in range(block, block_end, group_depth):
                        for channel in range(min(group_depth, block_end - group)):
                            deal = channel // _DEALT_CHANNELS
                            stream = streams[deal % decoders]
                            lane = deal // decoders * _DEALT_CHANNELS + channel % _DEALT_CHANNELS
                            for tap in range(bounds[sub_kernel], bounds[sub_kernel + 1]):
                                own = (
                                    ((group + channel) * height + taps[tap, _ROW]) * width + taps[tap, _COLUMN]
                                ) * depth
                                place = at + taps[tap, _PLACE] * step_depth * lanes + lane * lane_depth
                                for index in range(0, min(step_depth, depth - step), _RUN):
                                    offset = index & lane_depth - 1  # within the lane
                                    copy_lane(
                                        filters,
                                        own + step + index,
                                        stream,
                                        place + (index - offset) * lanes + offset,
                                        depth - step - index,
                                    )
                        at += places[sub_kernel] * step_depth * lanes
