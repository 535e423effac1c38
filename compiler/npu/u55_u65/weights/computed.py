"""The bytes of a weight stream that the NPU writes for itself.

In an uncompressed slice without a palette each weight is one byte, so every weight has a fixed place. The order is
depth-first, for a 1x1 kernel and one block that holds all channels. Its unit is a tile: eight terms for each lane of
the MAC array.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from compiler.ir.passes import ComputedStreams
from compiler.npu.codec.bitstream import STREAM_ALIGNMENT_BYTES, WDIV_UNCOMPRESSED, ZDIV_NO_RUNS
from compiler.support.arithmetic import IntArray, ceil_div, round_up
from compiler.support.quick_classes import dataclass

TILE_TERMS = 8
SLICE_TILES = 4
HEAD_BYTES = 9  # two headers. The first weight lies between them, so it has to be a constant
LOWEST_WEIGHT, HIGHEST_WEIGHT = -127, 128
MOST_WEIGHTS = 32768 - STREAM_ALIGNMENT_BYTES  # of one slice, so that two streams are one map

_HEADER_BITS = 36
_END_MARK = 0xFF


def weight_bytes(weights: IntArray | int) -> NDArray[np.uint8]:
    """Byte b is code b + 1, and a code is a magnitude and a sign. Zero is minus zero."""
    return np.asarray(2 * np.abs(weights) - (np.asarray(weights) > 0), np.uint8)


def _header(count: int) -> int:
    """The fields are ZDIV, the count, WDIV, WTRUNC, NEWPAL, DIROFS, PALSIZE and PALBITS."""
    fields = ((ZDIV_NO_RUNS, 3), (count - 1, 15), (WDIV_UNCOMPRESSED, 3), (0, 1), (1, 1), (1, 5), (0, 5), (6, 3))
    bits = 0
    for value, width in reversed(fields):
        bits = bits << width | value
    return bits


@dataclass(frozen=True, slots=True)
class StreamPlan:
    """Where the weights of [columns, terms] lie. The cores take the columns in turn, and their streams are adjacent."""

    columns: int
    terms: int
    lanes: int
    cores: int

    @property
    def group_columns(self) -> int:
        """The columns that fill one tile on each core."""
        return self.lanes * self.cores

    @property
    def tile_bytes(self) -> int:
        return self.lanes * TILE_TERMS

    @property
    def streams(self) -> ComputedStreams:
        sizes = [round_up(HEAD_BYTES + self._count(core) + 1, STREAM_ALIGNMENT_BYTES) for core in range(self.cores)]
        return tuple((sum(sizes[:core]), size) for core, size in enumerate(sizes))

    def groups(self, core: int) -> int:
        return ceil_div(len(range(core, self.columns, self.cores)), self.lanes)

    def offset(self, core: int, group: int, tile: int) -> int:
        """Of a tile, which is counted along the terms."""
        depth_slice, within = divmod(tile, SLICE_TILES)
        number = (depth_slice * self.groups(core) + group) * SLICE_TILES + within
        return self.streams[core][0] + HEAD_BYTES + number * self.tile_bytes

    def template(self, constants: IntArray) -> NDArray[np.uint8]:
        """The whole streams for these weights, of the shape [columns, terms]."""
        parts = []
        for core, (_, size_bytes) in enumerate(self.streams):
            own, groups = constants[core :: self.cores], self.groups(core)
            filled = np.zeros((groups * self.lanes, self._count(core) // (groups * self.lanes)), np.int64)
            filled[: len(own), : self.terms] = own
            tiles = filled.reshape(groups, self.lanes, -1, SLICE_TILES, TILE_TERMS).transpose(2, 0, 3, 1, 4)
            body = weight_bytes(tiles).tobytes()
            head = _header(1) | body[0] << _HEADER_BITS | _header(len(body) - 1) << _HEADER_BITS + 8
            stream = head.to_bytes(HEAD_BYTES + 1, "little") + body[1:]
            parts.append(stream.ljust(size_bytes, bytes([_END_MARK])))
        return np.frombuffer(b"".join(parts), np.uint8)

    def _count(self, core: int) -> int:
        return self.groups(core) * self.lanes * round_up(self.terms, SLICE_TILES * TILE_TERMS)
