"""Finds the memories that explain a probe's times, with their bursts and their transactions in flight.

A port is limited by its bandwidth or by its reads in flight, and the other then does not matter. A descent stops on
such a plateau, so there is one from each way in which the ports may be limited.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from compiler.support.arithmetic import FloatArray
from compiler.support.quick_classes import replace
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import Memory, MemoryKind
from compiler.target.platform import Platform
from dse.calibration.least_squares import minimise
from dse.calibration.samples import Sample

_FINEST_NOISE = 0.005  # no closer fit is believed
_ROUGH_NOISE, _ROUGH_REACH = 0.15, 6  # a first descent heeds large errors, and hardly the system that it starts from
# As coordinates: a wide memory with few reads in flight, or a narrow one with many; and short bursts, or long ones.
_LIMITS = ({"bytes_per_cycle": 3.0, "max_reads": -2.0}, {"bytes_per_cycle": -1.5, "max_reads": 1.0})
_BURSTS = ({"burst_bytes": -1.0}, {"burst_bytes": 0.7})
_LATENCY_OFFSET, _OVERHEAD_OFFSET = 8, 100  # in cycles, so that each can start at 0
_LONGEST_BURST_BYTES = 256


class _Setting(NamedTuple):
    """Its value plus `offset` changes by a factor of e for each unit of its coordinate."""

    memory: int | None
    field: str
    start: float
    least: float
    most: float
    offset: float = 0
    is_whole: bool = False

    def value_at(self, coordinate: float) -> float:
        return max((self.start + self.offset) * math.exp(coordinate) - self.offset, self.least)

    def coordinate_of(self, value: float) -> float:
        return math.log((min(max(value, self.least), self.most) + self.offset) / (self.start + self.offset))

    def whole_near(self, coordinate: float) -> list[float]:
        """The nearest first. Hardware has powers of two, but for what the system itself names."""
        choices = {self.coordinate_of(value) for value in (self.start, *(2**bits for bits in range(9)))}
        return sorted(choices, key=lambda choice: (abs(choice - coordinate), choice))


class Found(NamedTuple):
    platform: Platform
    noise: float  # the typical error that is left


def search_memories(samples: Sequence[Sample]) -> Found:
    """Settings that the times do not call for stay as the samples' system has them."""
    search = _Search(samples)
    sides, start = range(len(samples[0].target.platform.memories)), np.zeros(len(search.settings))
    ways = (dict(zip(sides, own, strict=True)) for own in itertools.product(_LIMITS, repeat=len(sides)))
    starts = [start, *(search.limited(start, way) for way in ways)]
    best = min((search.descended(each, _ROUGH_NOISE) for each in starts), key=search.noise)
    for side in sides:
        again = (search.limited(best, {side: limit | burst}) for limit in _LIMITS for burst in _BURSTS)
        best = min(map(search.settled, (best, *again)), key=search.loss)
    for index, setting in enumerate(search.settings):
        # A setting that does not matter goes back to its start.
        for coordinate in dict.fromkeys([0.0, *(setting.whole_near(best[index])[1:3] if setting.is_whole else ())]):
            trial = np.where(np.arange(len(best)) == index, coordinate, best)
            best = min(best, search.polished(trial), key=search.loss)
    return Found(search.platform_at(best, is_final=True), search.noise(best))


class _Search:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples, self._start = samples, samples[0].target.platform
        self._measured = np.log([sample.cycles for sample in samples])
        self.settings = _settings(self._start, samples[0].target.accelerator, min(each.cycles for each in samples))
        self._bounds = np.array([[each.coordinate_of(end) for end in (0, math.inf)] for each in self.settings]).T
        self._is_whole = np.array([setting.is_whole for setting in self.settings])

    def limited(self, at: FloatArray, ways: Mapping[int, Mapping[str, float]]) -> FloatArray:
        """With these coordinates for some settings of some memories."""
        pairs = zip(self.settings, at.tolist(), strict=True)
        moved = [own if each.memory is None else ways.get(each.memory, {}).get(each.field, own) for each, own in pairs]
        return np.asarray(np.clip(moved, *self._bounds))

    def noise(self, at: FloatArray) -> float:
        return math.hypot(_FINEST_NOISE, float(np.sqrt(np.mean(self._errors(at) ** 2))))

    def loss(self, at: FloatArray) -> float:
        """The worse the best fit is, the more the start counts."""
        return 2 * len(self._samples) * math.log(self.noise(at)) + float(at @ at)

    def settled(self, at: FloatArray) -> FloatArray:
        return self.polished(self.rounded(self.descended(at, _ROUGH_NOISE / 4)))

    def descended(self, at: FloatArray, noise: float) -> FloatArray:
        def residuals(scaled: FloatArray) -> FloatArray:
            return self._errors(scaled * _ROUGH_REACH) / noise

        return minimise(residuals, at / _ROUGH_REACH, *(self._bounds / _ROUGH_REACH)) * _ROUGH_REACH

    def polished(self, at: FloatArray) -> FloatArray:
        scale, bounds = self.noise(at) / 2, np.where(self._is_whole, at, self._bounds)
        return minimise(lambda moved: self._errors(moved) / scale, at, *bounds)

    def rounded(self, at: FloatArray) -> FloatArray:
        pairs = zip(self.settings, at.tolist(), strict=True)
        return np.array([each.whole_near(own)[0] if each.is_whole else own for each, own in pairs])

    def platform_at(self, at: FloatArray, *, is_final: bool = False) -> Platform:
        values = [(each, each.value_at(own)) for each, own in zip(self.settings, at.tolist(), strict=True)]
        values = [(each, round(value) if is_final and each.is_whole else value) for each, value in values]

        def changed(side: int, memory: Memory) -> Memory:
            own: dict[str, Any] = {setting.field: value for setting, value in values if setting.memory == side}
            write_latency = own["read_latency_cycles"] * own.pop("write_to_read_latency", 0)
            return replace(memory, **own, write_latency_cycles=write_latency)

        external = self._start.external and changed(1, self._start.external)
        return replace(self._start, sram=changed(0, self._start.sram), external=external, overhead_cycles=values[0][1])

    def _errors(self, at: FloatArray) -> FloatArray:
        platform = self.platform_at(at)
        cycles = [sample.cycles_on(platform) + platform.overhead_cycles for sample in self._samples]
        return np.asarray(np.log(cycles) - self._measured)


def _settings(platform: Platform, accelerator: Accelerator, fewest_cycles: float) -> list[_Setting]:
    settings = [_Setting(None, "overhead_cycles", 0, 0, fewest_cycles, _OVERHEAD_OFFSET)]
    for side, memory in enumerate(platform.memories):
        bus_bytes = accelerator.port_groups[side].ports * accelerator.beat_bytes
        rate, latency = min(memory.bytes_per_cycle, bus_bytes), memory.read_latency_cycles
        bursts_bytes = min(memory.burst_bytes, accelerator.beat_bytes), max(memory.burst_bytes, _LONGEST_BURST_BYTES)
        most_reads = max(memory.max_reads, accelerator.bus.max_reads)
        settings += [
            _Setting(side, "bytes_per_cycle", rate, rate / 1e3, bus_bytes),
            _Setting(side, "read_latency_cycles", latency, 0, latency + 1e4, _LATENCY_OFFSET),
            _Setting(side, "burst_bytes", memory.burst_bytes, *bursts_bytes, is_whole=True),
            _Setting(side, "max_reads", memory.max_reads, 1, most_reads, is_whole=True),
        ]
        if memory.kind is not MemoryKind.FLASH:
            ratio = memory.write_to_read_latency
            settings.append(_Setting(side, "write_to_read_latency", ratio, 0, ratio + 8, 0.25))
    return settings
