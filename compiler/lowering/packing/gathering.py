"""A large kernel on a map of few channels, as on a spectrogram, leaves most lanes of the MAC array empty.

So a small convolution first copies the pixels under one or two rows of the kernel into channels. The real one then has
a single column of taps, on full lanes.
"""

from __future__ import annotations

import numpy as np

from compiler.ir.builder import whole_range
from compiler.ir.passes import Axis, FeatureMap, Kind, NpuPass, Shape, Storage, Weights, Window
from compiler.support.arithmetic import ceil_div
from compiler.support.quick_classes import replace

_MOST_CHANNELS = 16  # of the copy
_LARGEST_COPY = 1 / 6  # of the OFM's bytes, so that the OFM can overwrite it at little cost
_PASS_STEPS = 1000  # that one more pass costs, on a large NPU
_WORTH = 0.8  # of the steps without a copy
_LANES, _SUB_KERNEL_SPAN = 8, 8


def gathered(each: NpuPass, rival: NpuPass) -> tuple[NpuPass, NpuPass] | None:
    """The copy and the convolution, if they are clearly quicker than the rival way to run the pass."""
    y, x = each.window.y, each.window.x
    if each.kind is not Kind.CONV or each.has_computed_weights or each.window.upscale or y.dilation > 1:
        return None
    heights = [
        rows for rows in (1, 2) if rows <= y.taps and 1 < rows * x.taps <= _MOST_CHANNELS // each.ifm.shape.depth
    ]
    ofm_bytes = each.ofm.shape.elements * each.ofm.element.size_bytes
    pairs = [
        pair for rows in heights if (pair := _pair(each, rows))[0].ofm.storage.size_bytes <= _LARGEST_COPY * ofm_bytes
    ]
    best = min(pairs, key=lambda pair: sum(map(array_steps, pair)), default=None)
    return best if best and sum(map(array_steps, best)) + _PASS_STEPS < _WORTH * array_steps(rival) else None


def array_steps(each: NpuPass) -> int:
    """A step sums 32 bytes for one pixel and eight channels. The output stage takes as long as two, or three."""
    element_bytes, (height, width, depth) = each.ifm.element.size_bytes, each.ofm.shape
    y, x, channels = each.window.y, each.window.x, each.ifm.shape.depth
    depth_first = y.taps * x.taps * ceil_div(channels * element_bytes, 4 * _LANES)
    part_kernel = ceil_div(channels, _LANES) * sum(
        ceil_div(rows * columns * element_bytes, 4) for rows in _sub_kernels(y) for columns in _sub_kernels(x)
    )
    return height * width * ceil_div(depth, _LANES) * max(min(depth_first, part_kernel), 1 + element_bytes)


def _sub_kernels(axis: Axis) -> list[int]:
    most = _SUB_KERNEL_SPAN // axis.dilation
    return [min(most, axis.taps - first) for first in range(0, axis.taps, most)]


def _pair(each: NpuPass, rows: int) -> tuple[NpuPass, NpuPass]:
    """The copy takes `rows` rows at a time. It pads with the zero point, which stands for 0 in both passes."""
    assert each.weights is not None
    ifm, y, x = each.ifm, each.window.y, each.window.x
    step = rows if y.stride % rows == 0 else 1
    pad = y.pad_before % step if step > 1 else min(y.pad_before, rows - 1)
    shape = Shape(ceil_div(ifm.shape.height + pad, step), each.ofm.shape.width, rows * x.taps * ifm.shape.depth)
    storage = Storage(f"{ifm.storage.name}/gathered", shape, ifm.element.size_bytes)
    view = FeatureMap.dense(storage, ifm.element, ifm.zero_point)
    copy = NpuPass(
        kind=Kind.CONV,
        ifm=ifm,
        ofm=view,
        activation=whole_range(ifm.element),
        source=each.source,
        window=Window(Axis(rows, step, 1, pad), x),
        weights=Weights.scaled_alike(np.eye(shape.depth, dtype=np.int16).reshape(shape.depth, rows, x.taps, -1)),
    )
    down = Axis(ceil_div(y.taps, rows), y.stride // step, rows // step, (y.pad_before - pad) // step)
    values = np.pad(each.weights.values, ((0, 0), (0, -y.taps % rows), (0, 0), (0, 0)))
    weights = replace(each.weights, values=values.reshape(len(values), down.taps, 1, shape.depth))
    return copy, replace(each, ifm=view, window=Window(y=down), weights=weights)
