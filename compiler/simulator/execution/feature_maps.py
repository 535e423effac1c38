"""Where the elements of a feature map lie: tiles, strides and bricks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from compiler.simulator.memory import (
    Access,
    Array,
    Box,
    ByteState,
    Memory,
    RegionView,
    access_of,
    box_addresses,
    strided_box,
)
from compiler.support.arithmetic import round_up

BRICK_CHANNELS = 16

Shape: TypeAlias = tuple[int, int, int]  # height, width, depth
Span: TypeAlias = tuple[int, int]  # first, and one past the last
Volume: TypeAlias = tuple[Span, Span, Span]


class Tile(NamedTuple):
    rows: Span
    columns: Span
    offset: int  # of its first element, in the region


class Piece(NamedTuple):
    """A part of a map that is one strided array of [row, column, brick, lane]."""

    part: tuple[slice, slice, slice]
    box: Box


class FeatureMap(NamedTuple):
    name: str
    region: RegionView
    shape: Shape
    dtype: np.dtype[Any]
    zero_point: int
    bricks: bool
    strides: Shape  # in bytes, from row to row, column to column and brick to brick
    tiles: tuple[Tile, ...]  # none if it is not in memory

    def pieces(self, volume: Volume | None = None) -> list[Piece]:
        (top, bottom), (left, right), channels = volume or _whole(self.shape)
        size = self.dtype.itemsize
        strides = (*self.strides, size)
        pieces = []
        for tile in self.tiles:
            y0, y1 = max(top, tile.rows[0]), min(bottom, tile.rows[1])
            x0, x1 = max(left, tile.columns[0]), min(right, tile.columns[1])
            if y0 >= y1 or x0 >= x1:
                continue
            corner = self.region.window.start + tile.offset
            corner += (y0 - tile.rows[0]) * strides[0] + (x0 - tile.columns[0]) * strides[1]
            for channel, offset, bricks, lanes in self._channel_runs(*channels):
                part = (slice(y0, y1), slice(x0, x1), slice(channel, channel + bricks * lanes))
                box = strided_box(corner + offset, (y1 - y0, x1 - x0, bricks, lanes), strides, size)
                pieces.append(Piece(part, box))
        return pieces

    def _channel_runs(self, first: int, stop: int) -> Iterator[tuple[int, int, int, int]]:
        """First channel, its offset in bytes, bricks and lanes."""
        size = self.dtype.itemsize
        if not self.bricks:
            yield first, first * size, 1, stop - first
            return
        while first < stop:
            brick, lane = divmod(first, BRICK_CHANNELS)
            lanes = min(BRICK_CHANNELS - lane, stop - first)
            bricks = (stop - first) // lanes if lanes == BRICK_CHANNELS else 1
            yield first, brick * self.strides[2] + lane * size, bricks, lanes
            first += bricks * lanes

    def read_access(self, volume: Volume | None = None) -> Access:
        return access_of(self.name, self.region, [piece.box for piece in self.pieces(volume)])

    def write_access(self, volume: Volume | None = None) -> Access:
        """Nobody knows whether a write spares the unused lanes of its last brick, so they count as written."""
        rows, columns, (first, stop) = volume or _whole(self.shape)
        if self.bricks and stop == self.shape[2]:
            stop = round_up(stop, BRICK_CHANNELS)
        return self.read_access((rows, columns, (first, stop)))

    def addresses(self) -> Array:
        addresses = np.empty(self.shape, dtype=np.int64)
        for part, box in self.pieces():
            addresses[part] = box_addresses(box).reshape(*box.shape[:2], -1)
        return addresses

    def load(self, memory: Memory) -> Array:
        values = np.empty(self.shape, dtype=self.dtype)
        for part, box in self.pieces():
            values[part].reshape(box.shape)[...] = memory.values(box, self.dtype)
        return values

    def store(self, memory: Memory, values: Array) -> None:
        if self.bricks and self.shape[2] % BRICK_CHANNELS:
            memory.set_state(self.write_access().boxes, ByteState.UNUSED_LANE)
        for part, box in self.pieces():
            memory.values(box, self.dtype)[...] = values[part].reshape(box.shape)
            memory.set_state([box], ByteState.VALID)


def _whole(shape: Shape) -> Volume:
    return (0, shape[0]), (0, shape[1]), (0, shape[2])
