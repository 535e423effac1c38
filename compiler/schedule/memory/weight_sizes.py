"""Slices of a layer's weights, and their exact sizes once encoded."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.ir.passes import Weights
from compiler.schedule.family import ChannelScales, WeightEncoding, WeightLayout
from compiler.support.quick_classes import dataclass


@dataclass(frozen=True, slots=True, eq=False)
class WeightSlice:
    """The output channels of one operation."""

    weights: Weights
    first_channel: int
    end_channel: int
    encoding: WeightEncoding

    @property
    def filters(self) -> NDArray[np.int16]:
        return self.weights.values[self.first_channel : self.end_channel]

    @property
    def scales(self) -> ChannelScales:
        weights, channels = self.weights, slice(self.first_channel, self.end_channel)
        return ChannelScales(weights.bias[channels], weights.multipliers[channels], weights.shifts[channels])

    def pack(self) -> bytes:
        return self.encoding.pack(self.filters, self.scales)


class SizedSlice(NamedTuple):
    part: WeightSlice
    layout: WeightLayout
    key: int  # equal for slices whose filters encode alike


class WeightSizes:
    """Remembers exact encoded sizes, which many schedules and accelerators have in common."""

    def __init__(self) -> None:
        self._layouts: dict[Hashable, tuple[WeightLayout, int]] = {}

    def sized(self, part: WeightSlice) -> SizedSlice:
        encoding = part.encoding.key(part.end_channel - part.first_channel)
        key = part.weights.filters_digest, part.first_channel, part.end_channel, encoding
        if (found := self._layouts.get(key)) is None:
            found = self._layouts[key] = part.encoding.layout(part.filters), len(self._layouts)
        return SizedSlice(part, *found)
