"""One operation's scale records and weights as one block of memory, so that one transfer moves it."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import accumulate

from compiler.npu.codec.arrays import Weights
from compiler.npu.codec.encoder import encode_weights
from compiler.npu.codec.plan import planned_lengths
from compiler.npu.codec.records import SCALE_RECORD_BYTES, RecordField, scale_records
from compiler.npu.u85.weights.fast import encode_fast, fast_length
from compiler.npu.u85.weights.order import WeightFormat, stream_length, to_streams
from compiler.schedule.family import ByteRange, ChannelScales, WeightLayout
from compiler.support.arithmetic import round_up
from compiler.support.quick_classes import dataclass, replace

_SHIFT = RecordField("shift", 0, 63, 2)
_NARROW_RECORD = (RecordField("bias", -(1 << 31), (1 << 31) - 1, 4), RecordField("multiplier", 0, (1 << 31) - 1, 4))
_WIDE_RECORD = (RecordField("bias", -(1 << 47), (1 << 47) - 1, 6), RecordField("multiplier", 0, (1 << 15) - 1, 2))


@dataclass(frozen=True, slots=True)
class Encoding:
    """One list of scale records, and then a stream for each standard decoder or one for the fast decoder."""

    form: WeightFormat
    wide_accumulators: bool
    fast_item_bits: int = 0  # 0 for the standard decoders

    def key(self, channels: int) -> Hashable:
        """All blocks that hold every channel give one order."""
        deepest = round_up(channels, self.form.microblock_depth)
        return self if self.form.block_depth <= deepest else replace(self, form=replace(self.form, block_depth=deepest))

    def scale_bytes(self, channels: int) -> int:
        return round_up(channels, max(self.form.microblock_depth, 16)) * SCALE_RECORD_BYTES

    def layout(self, filters: Weights) -> WeightLayout:
        if self.fast_item_bits:
            lengths = [fast_length(stream_length(filters.shape, self.form), self.fast_item_bits)]
            lengths += [0] * (self.form.decoders - 1)
        else:
            lengths = planned_lengths(to_streams(filters, self.form))
        *offsets, size_bytes = accumulate(lengths, initial=self.scale_bytes(len(filters)))
        return WeightLayout(size_bytes, (ByteRange(0, offsets[0]),), tuple(map(ByteRange, offsets, lengths)))

    def pack(self, filters: Weights, scales: ChannelScales) -> bytes:
        streams, (records,) = to_streams(filters, self.form), self.pack_scales(scales)
        if not self.fast_item_bits:
            return records + b"".join(map(encode_weights, streams))
        in_turns = streams.reshape(len(streams), -1, self.form.turn).swapaxes(0, 1).ravel()
        return records + encode_fast(in_turns, self.fast_item_bits)

    def pack_scales(self, scales: ChannelScales) -> list[bytes]:
        channels, fields = len(scales.bias), (*(_WIDE_RECORD if self.wide_accumulators else _NARROW_RECORD), _SHIFT)
        return [scale_records(channels, scales, fields).tobytes().ljust(self.scale_bytes(channels), b"\0")]
