"""The constants: weights, tables and constant operands. Scheduling needs only their sizes; bytes are made on export."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.ir.passes import Weights
from compiler.schedule.family import ChannelScales, WeightEncoding, WeightLayout
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.support.arithmetic import round_up


class WeightSlice(NamedTuple):
    """The output channels of one operation."""

    weights: Weights
    first_channel: int
    end_channel: int
    encoding: WeightEncoding

    @property
    def key(self) -> Hashable:
        """Equal for slices whose filters encode alike."""
        encoding = self.encoding.key(self.end_channel - self.first_channel)
        return self.weights.filters_digest, self.first_channel, self.end_channel, encoding

    @property
    def filters(self) -> NDArray[np.int16]:
        return self.weights.values[self.first_channel : self.end_channel]

    @property
    def scales(self) -> ChannelScales:
        weights, channels = self.weights, slice(self.first_channel, self.end_channel)
        return ChannelScales(weights.bias[channels], weights.multipliers[channels], weights.shifts[channels])

    def pack(self) -> bytes:
        return self.encoding.pack(self.filters, self.scales)


class WeightSizes:
    """Remembers exact encoded sizes, which many schedules and accelerators have in common."""

    def __init__(self) -> None:
        self._layouts: dict[object, WeightLayout] = {}

    def layout(self, part: WeightSlice) -> WeightLayout:
        key = part.key
        if (layout := self._layouts.get(key)) is None:
            layout = self._layouts[key] = part.encoding.layout(part.filters)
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

    def add(self, part: WeightSlice | bytes, size_bytes: int, *, with_own_scales: bool = False) -> int:
        address = self._addresses.setdefault(part if isinstance(part, bytes) else part.key, self._size_bytes)
        if with_own_scales and isinstance(part, WeightSlice) and not self._has_scales_of(part, address):
            address = self._addresses.setdefault((part.key, part.weights.digest), self._size_bytes)
        if address == self._size_bytes:
            self._parts[address] = part
            self._size_bytes += round_up(size_bytes, ALIGNMENT_BYTES)
        return address

    def scales_apart(self, part: WeightSlice, address: int) -> list[int] | None:
        """The addresses of the scale records, or None if the slice stored at `address` has the same ones.

        An unrolled RNN uses one set of filters with other scales at each time step.
        """
        if self._has_scales_of(part, address):
            return None
        return [self.add(records, len(records)) if records else 0 for records in part.encoding.pack_scales(part.scales)]

    def _has_scales_of(self, part: WeightSlice, address: int) -> bool:
        stored = self._parts.get(address, part)
        return isinstance(stored, WeightSlice) and stored.weights.digest == part.weights.digest

    def finish(self) -> Constants:
        return Constants(tuple(self._parts.values()), self._size_bytes)
