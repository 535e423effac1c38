"""One operation's scale records and weights as one block of memory, so that one DMA moves it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from compiler.npu.codec.arrays import AnyWeights
from compiler.npu.codec.bitstream import STREAM_ALIGNMENT_BYTES
from compiler.npu.codec.encoder import encode_weights, encoded_length
from compiler.npu.u55_u65.weights.order import WeightFormat, to_streams
from compiler.support.arithmetic import round_up

SCALE_RECORD_BYTES = 10
_FIELD_RANGES = {"bias": (-(1 << 39), (1 << 39) - 1), "multiplier": (0, (1 << 32) - 1), "shift": (0, 63)}


@dataclass(frozen=True, slots=True)
class CoreLayout:
    """Bytes from the start of the block. All are multiples of 16; a core with no channel has lengths of 0."""

    scale_offset: int
    scale_length: int
    weight_offset: int
    weight_length: int


@dataclass(frozen=True, slots=True)
class PackedLayout:
    cores: tuple[CoreLayout, ...]

    @property
    def size_bytes(self) -> int:
        return self.cores[-1].weight_offset + self.cores[-1].weight_length


def packed_layout(values: AnyWeights, weight_format: WeightFormat) -> PackedLayout:
    """Where `pack_weights` puts each part. `values` is [O, y, x, I], with just the channels of one operation."""
    cores, offset = [], 0
    for core, stream in enumerate(to_streams(values, weight_format)):
        channels = len(range(core, len(values), weight_format.cores))
        scale_length = round_up(channels * SCALE_RECORD_BYTES, STREAM_ALIGNMENT_BYTES)
        weight_length = encoded_length(stream) if channels else 0
        cores.append(CoreLayout(offset, scale_length, offset + scale_length, weight_length))
        offset += scale_length + weight_length
    return PackedLayout(tuple(cores))


def pack_weights(
    values: AnyWeights, bias: ArrayLike, multipliers: ArrayLike, shifts: ArrayLike, weight_format: WeightFormat
) -> bytes:
    """For each core its records, then its weights. Bias, multipliers and shifts are one a channel, or one for all."""
    records = pack_records(len(values), (bias, multipliers, shifts), weight_format.cores)
    streams = to_streams(values, weight_format)
    return b"".join(own + encode_weights(stream) for own, stream in zip(records, streams, strict=True) if own)


def pack_records(channels: int, fields: Iterable[ArrayLike], cores: int) -> list[bytes]:
    """Each core's scale records. `fields` are the bias, the multipliers and the shifts."""
    records = _scale_records(channels, fields)
    own = (records[core::cores].tobytes() for core in range(cores))
    return [data.ljust(round_up(len(data), STREAM_ALIGNMENT_BYTES), b"\0") for data in own]


def _scale_records(channels: int, fields: Iterable[ArrayLike]) -> NDArray[np.uint8]:
    columns = []
    for field, (name, (lowest, highest)) in zip(fields, _FIELD_RANGES.items(), strict=True):
        column = np.broadcast_to(np.asarray(field), channels).astype("<i8").reshape(channels, 1)
        if ((column < lowest) | (column > highest)).any():
            raise ValueError(f"a scale record's {name} must lie between {lowest} and {highest}")
        columns.append(column.view(np.uint8)[:, : (highest.bit_length() + 7) // 8])
    return np.hstack(columns)
