"""Extrema that no single operation finds: the largest channel, and the smallest element along any axis."""

from __future__ import annotations

from compiler.ir.builder import Builder
from compiler.ir.passes import BRICK_DEPTH, MAX_MAP_SIZE, Axis, Kind, Window
from compiler.ir.tensors import Tensor
from compiler.support.arithmetic import ceil_div

FEW_PIXELS = 32  # with more, a pool of depth 1 is slower than the launches that halving adds


def extremum_by_halving(build: Builder, data: Tensor, axis: int, kind: Kind) -> Tensor:
    """Compares one half with the other until one element is left. Halves of an odd size share one."""
    while (size := data.shape[axis]) > 1:
        half = ceil_div(size, 2)
        halves = [build.slice(data, axis, start, half) for start in (0, size - half)]
        data = build.compute_raw(kind, halves, data)
    return data


def halve_on_bricks(build: Builder, data: Tensor, most_channels: int) -> Tensor:
    """Keeps the largest of so many channels, or of under 32. Halves start on bricks, so the data may lie in those."""
    while data.shape[-1] > most_channels and (start := data.shape[-1] // (2 * BRICK_DEPTH) * BRICK_DEPTH):
        halves = [build.slice(data, -1, at, data.shape[-1] - start) for at in (0, start)]
        data = build.compute_raw(Kind.MAX, halves, data)
    return data


def channel_maximum(build: Builder, data: Tensor) -> Tensor:
    """With a last axis of size 1. Halving keeps rows and columns, so large maps can still be striped."""
    depth = data.shape[-1]
    pixels = data.elements // depth
    if pixels > FEW_PIXELS or not 2 < depth <= MAX_MAP_SIZE:
        return extremum_by_halving(build, data, -1, Kind.MAX)
    rows = build.reshape(data, (1, pixels, depth, 1))
    largest = build.compute_raw(Kind.MAX_POOL, [rows], data, (1, pixels, 1, 1), window=Window(x=Axis(depth)))
    return build.reshape(largest, (*data.shape[:-1], 1))
