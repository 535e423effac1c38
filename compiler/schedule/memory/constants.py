"""Region 0: weights, tables and constant operands. Scheduling needs only their sizes; the bits are made on export."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.ir.passes import Weights
from compiler.npu.u55_u65.weights.order import WeightFormat
from compiler.npu.u55_u65.weights.packing import PackedLayout, pack_records, pack_weights, packed_layout
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.support.arithmetic import IntArray, round_up


class WeightSlice(NamedTuple):
    """The output channels of one operation."""

    weights: Weights
    first_channel: int
    end_channel: int
    weight_format: WeightFormat

    @property
    def key(self) -> tuple[bytes, int, int, WeightFormat]:
        """Equal for slices whose filters encode alike. All blocks that hold the whole slice give one order."""
        deepest = round_up(self.end_channel - self.first_channel, 16)
        form = self.weight_format
        form = form if form.block_depth <= deepest else replace(form, block_depth=deepest)
        return self.weights.filters_digest, self.first_channel, self.end_channel, form

    @property
    def filters(self) -> NDArray[np.int16]:
        return self.weights.values[self.first_channel : self.end_channel]

    def pack(self) -> bytes:
        bias, multipliers, shifts = self._per_channel()
        return pack_weights(self.filters, bias, multipliers, shifts, self.weight_format)

    def records(self) -> list[bytes]:
        """Of each core."""
        return pack_records(len(self.filters), self._per_channel(), self.weight_format.cores)

    def _per_channel(self) -> list[IntArray]:
        weights = self.weights
        return [
            field[self.first_channel : self.end_channel]
            for field in (weights.bias, weights.multipliers, weights.shifts)
        ]


class WeightSizes:
    """Remembers exact encoded sizes, which many schedules and accelerators have in common."""

    def __init__(self) -> None:
        self._layouts: dict[object, PackedLayout] = {}

    def layout(self, part: WeightSlice) -> PackedLayout:
        key = part.key
        if (layout := self._layouts.get(key)) is None:
            layout = self._layouts[key] = packed_layout(part.filters, part.weight_format)
        return layout


@dataclass(frozen=True, slots=True)
class Constants:
    parts: tuple[WeightSlice | bytes, ...]
    size_bytes: int

    def pack(self) -> bytes:
        packed = (part if isinstance(part, bytes) else part.pack() for part in self.parts)
        return b"".join(part.ljust(round_up(len(part), ALIGNMENT_BYTES), b"\0") for part in packed)


class ConstantPool:
    """Lays constants out in the order in which they are added, and equal ones once."""

    def __init__(self) -> None:
        self._addresses: dict[object, int] = {}
        self._parts: dict[int, WeightSlice | bytes] = {}  # by address
        self._size_bytes = 0

    def add(self, part: WeightSlice | bytes, size_bytes: int) -> int:
        address = self._addresses.setdefault(part if isinstance(part, bytes) else part.key, self._size_bytes)
        if address == self._size_bytes:
            self._parts[address] = part
            self._size_bytes += round_up(size_bytes, ALIGNMENT_BYTES)
        return address

    def records_apart(self, part: WeightSlice, address: int) -> list[int] | None:
        """Each core's records, unless the slice stored at `address` has them. Unrolled RNNs rescale at every step."""
        stored = self._parts[address]
        if isinstance(stored, WeightSlice) and stored.weights.digest == part.weights.digest:
            return None
        return [self.add(records, len(records)) if records else 0 for records in part.records()]

    def finish(self) -> Constants:
        return Constants(tuple(self._parts.values()), self._size_bytes)
