"""One operation's scale records and weights as one block of memory, so that one DMA moves it."""

from __future__ import annotations

from collections.abc import Iterable

from numpy.typing import ArrayLike

from compiler.npu.codec.arrays import AnyWeights
from compiler.npu.codec.bitstream import STREAM_ALIGNMENT_BYTES
from compiler.npu.codec.encoder import encode_weights, encoded_length
from compiler.npu.codec.records import SCALE_RECORD_BYTES, RecordField, scale_records
from compiler.npu.u55_u65.weights.order import WeightFormat, to_streams
from compiler.support.arithmetic import round_up
from compiler.support.quick_classes import dataclass

_RECORD = (
    RecordField("bias", -(1 << 39), (1 << 39) - 1, 5),
    RecordField("multiplier", 0, (1 << 32) - 1, 4),
    RecordField("shift", 0, 63, 1),
)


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
    records = scale_records(channels, fields, _RECORD)
    own = (records[core::cores].tobytes() for core in range(cores))
    return [data.ljust(round_up(len(data), STREAM_ALIGNMENT_BYTES), b"\0") for data in own]
