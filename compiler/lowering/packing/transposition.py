"""Transposing copies as convolutions, for an NPU that cannot transpose as it writes.

Copied one by one, each element is a bus transaction on one side. A kernel's taps can walk along any stride, though, and
weights of 0 and 1 turn them into channels. So a convolution reads runs along one axis, and writes runs along another.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from compiler.ir.passes import MAX_MAP_SIZE, Axis, Weights, Window
from compiler.lowering.packing.views import View

_TAPS = 16  # each costs MACs, and makes the written runs longer
_LANES = 8  # input channels that the MAC array takes in one step
_LEAST_ELEMENTS = 64  # of an operation. Fewer are copied in the time that its weights take to arrive


class Tile(NamedTuple):
    origin: View
    target: View
    window: Window
    weights: Weights


def picking_weights(channels: Sequence[int], depth: int) -> Weights:
    """Of a 1x1 convolution whose output channel k is input channel `channels[k]`."""
    values = np.zeros((len(channels), 1, 1, depth), np.int16)
    values[np.arange(len(channels)), 0, 0, np.asarray(channels)] = 1
    return Weights.scaled_alike(values)


def transposing_tiles(origin: View, target: View) -> Iterator[Tile] | None:
    """None unless they pay. The views are in the target's order, and their last axis is the run that both share."""
    *sizes, run = origin.shape
    if not sizes or run > _LANES // 2 or origin.repeats:
        return None
    written = len(sizes) - 1
    if target.strides[written] != run:
        return None
    if run == 1 and 1 < origin.strides[written] <= _LANES and sizes[written] >= _LEAST_ELEMENTS:
        return _planes(origin, target)
    others = sorted(range(written), key=lambda axis: (min(sizes[axis], 4 * _TAPS), -origin.strides[axis]))
    is_turned = any(0 < origin.strides[axis] < origin.strides[written] for axis in others)
    if not is_turned or sizes[others[-1]] * min(sizes[written], _TAPS) < _LEAST_ELEMENTS:
        return None
    order = (*others[:-1], written, others[-1], written + 1)
    return _tiles(origin.permuted(order), target.permuted(order))


def _planes(origin: View, target: View) -> Iterator[Tile]:
    """From a map of few channels. Several pixels are read as one, and a 1x1 convolution picks one channel of each."""
    size, step = origin.shape[-2], origin.strides[-2]
    group = _TAPS if step <= 2 else _LANES
    for index in np.ndindex(origin.shape[:-2]):
        for start, rows, count in ((0, size // group, group), (size - size % group, 1, size % group)):
            if count:
                depth = (count - 1) * step + 1
                read = origin.indexed(index).walked((rows, depth), (count * step, 1), start * step)
                written = target.indexed(index).walked((rows, count), (count, 1), start)
                yield Tile(read, written, Window(), picking_weights(range(0, depth, step), depth))


def _tiles(origin: View, target: View) -> Iterator[Tile]:
    for index in np.ndindex(origin.shape[:-3]):
        read, written = origin.indexed(index), target.indexed(index)
        height, width, _ = read.shape
        for y in range(0, height, _TAPS):
            for x in range(0, width, MAX_MAP_SIZE):
                rows, columns = min(height - y, _TAPS), min(width - x, MAX_MAP_SIZE)
                yield _tile(*(view.cut(0, y, rows).cut(1, x, columns) for view in (read, written)))


def _tile(origin: View, target: View) -> Tile:
    """The rows are the taps. With few of them, neighbouring columns fill the idle lanes."""
    taps, width, run = origin.shape
    are_dense = (origin.strides[1], target.strides[1]) == (run, taps * run)
    most = min(_LANES // run, 4 * _TAPS // (taps * run)) if are_dense else 1
    group = max(count for count in range(1, max(most, 1) + 1) if width % count == 0)
    columns = width // group
    read = origin.walked((1, taps, columns, group * run), (0, origin.strides[0], origin.strides[1] * group, 1))
    written = target.walked((1, 1, columns, group * taps * run), (0, 0, target.strides[1] * group, 1))
    return Tile(read, written, Window(y=Axis(taps)), _weights(taps, group, run))


@cache
def _weights(taps: int, group: int, run: int) -> Weights:
    """Output channel (column, tap, element) is the input channel (column, element) under that tap."""
    count = group * taps * run
    values = np.eye(count, dtype=np.int16).reshape(count, group, taps, run).transpose(0, 2, 1, 3)
    return Weights.scaled_alike(np.ascontiguousarray(values).reshape(count, taps, 1, group * run))
