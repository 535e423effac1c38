"""The loop nest in which a core reads its weights. One nest serves all three orders."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from compiler.npu.codec.arrays import copy_lane
from compiler.support.jit.kernels import jit_entry

IFM_MICROBLOCK_DEPTH = 8


@jit_entry
def traverse(
    filters: NDArray[np.int16],
    shape: tuple[int, ...],
    stream: NDArray[np.int16],
    to_stream: bool,
    ofm_depths: tuple[int, int],
    ifm_depths: tuple[int, int],
    subkernel: tuple[int, int, int],
) -> None:
    """Copy each real weight one way or the other, and step over the filler. `filters` are flat."""
    channels, height, width, depth = shape
    block_depth, group_depth = ofm_depths
    slice_depth, step_depth = ifm_depths
    most_rows, most_columns, tap_multiple = subkernel
    # A step that might be 0 would make `range` raise.
    block_depth, group_depth, slice_depth = max(block_depth, 1), max(group_depth, 1), max(slice_depth, 1)
    step_depth, most_rows, most_columns = max(step_depth, 1), max(most_rows, 1), max(most_columns, 1)
    lane_depth = min(step_depth, IFM_MICROBLOCK_DEPTH)
    at, channel_size = 0, height * width * depth
    for block in range(0, channels, block_depth):
        block_end = min(block + block_depth, channels)
        for ifm_slice in range(0, depth, slice_depth):
            for top in range(0, height, most_rows):
                for left in range(0, width, most_columns):
                    bottom, right = min(top + most_rows, height), min(left + most_columns, width)
                    filler_taps = -(bottom - top) * (right - left) % tap_multiple
                    for step in range(ifm_slice, min(ifm_slice + slice_depth, depth), step_depth):
                        for group in range(block, block_end, group_depth):
                            for y in range(top, bottom):
                                for x in range(left, right):
                                    first, end = step, step + step_depth
                                    while first < end:
                                        own = group * channel_size + (y * width + x) * depth + first
                                        count = min(lane_depth, depth - first)
                                        for lane in range(min(group_depth, block_end - group)):
                                            weight, place = own + lane * channel_size, at + lane * lane_depth
                                            if to_stream:
                                                copy_lane(filters, weight, stream, place, count)
                                            else:
                                                copy_lane(stream, place, filters, weight, count)
                                        first, at = first + lane_depth, at + group_depth * lane_depth
                            at += filler_taps * group_depth * step_depth
