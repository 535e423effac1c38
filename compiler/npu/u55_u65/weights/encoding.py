"""A weight format with its codec, as the scheduler uses one."""

from __future__ import annotations

from collections.abc import Hashable

from compiler.ir.passes import ComputedStreams
from compiler.npu.codec.arrays import Weights
from compiler.npu.u55_u65.weights.order import WeightFormat
from compiler.npu.u55_u65.weights.packing import pack_records, pack_weights, packed_layout
from compiler.schedule.family import ByteRange, ChannelScales, WeightLayout
from compiler.support.arithmetic import round_up
from compiler.support.quick_classes import dataclass, replace


@dataclass(frozen=True, slots=True)
class Encoding:
    """Each core has one stream of scale records and one of weights."""

    weight_format: WeightFormat

    def key(self, channels: int) -> Hashable:
        """All blocks that hold every channel give one order."""
        deepest, form = round_up(channels, 16), self.weight_format
        return form if form.block_depth <= deepest else replace(form, block_depth=deepest)

    def layout(self, filters: Weights) -> WeightLayout:
        packed = packed_layout(filters, self.weight_format)
        return WeightLayout(
            size_bytes=packed.size_bytes,
            scales=tuple(ByteRange(core.scale_offset, core.scale_length) for core in packed.cores),
            weights=tuple(ByteRange(core.weight_offset, core.weight_length) for core in packed.cores),
        )

    def pack(self, filters: Weights, scales: ChannelScales) -> bytes:
        return pack_weights(filters, scales.bias, scales.multipliers, scales.shifts, self.weight_format)

    def pack_scales(self, scales: ChannelScales) -> list[bytes]:
        return pack_records(len(scales.bias), scales, self.weight_format.cores)


@dataclass(frozen=True, slots=True)
class RecordsOnly:
    """For weights that the NPU computes. Their ranges count from the start of the operand that holds them."""

    streams: ComputedStreams

    def key(self, channels: int) -> Hashable:
        return self

    def layout(self, filters: Weights) -> WeightLayout:
        sizes = [len(records) for records in pack_records(len(filters), (0, 0, 0), len(self.streams))]
        return WeightLayout(
            size_bytes=sum(sizes),
            scales=tuple(ByteRange(sum(sizes[:core]), size) for core, size in enumerate(sizes)),
            weights=tuple(map(ByteRange._make, self.streams)),
        )

    def pack(self, filters: Weights, scales: ChannelScales) -> bytes:
        return b"".join(self.pack_scales(scales))

    def pack_scales(self, scales: ChannelScales) -> list[bytes]:
        return pack_records(len(scales.bias), scales, len(self.streams))
