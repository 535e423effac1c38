"""Builds an int8 model whose activations stay alive, by carrying a few probe inputs through it as it grows.

The probes do what batch normalisation and a converter's calibration do for a trained model: they set each channel's
bias and gain, and each tensor's range. The bytes are the same on every machine, because every sum is of integers that
a float holds exactly, in any order, and all else is single IEEE operations.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler.formats.tflite.builder import ModelBuilder, Value
from compiler.support.arithmetic import FloatArray, ceil_div
from compiler.support.quick_classes import dataclass
from dse.zoo.weights import WeightSource, two_of_four

_PROBES = 8
_LARGEST_PROBE_SIDE = 96
_FLAT_PROBES = 64  # a vector gives one sample of each channel, where an image gives many
_MEAN_DEVIATION = 1.0  # of a channel before its activation, in real units
_MEAN_LEVEL = 0.75  # above 0, since a deep random network with half its units off amplifies every change of input
_HEADROOM = 1.1
_POOLED_HEADROOM = 3  # an image gives one sample of each unit, and so few do not show its range

Pair = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Feature:
    value: Value
    probes: NDArray[np.float32]  # quantised, less the zero point; their height and width may be less than the tensor's

    @property
    def depth(self) -> int:
        return self.value.shape[-1]

    @property
    def real(self) -> FloatArray:
        return self.probes.astype(np.float64) * (self.value.scale or 1)


@dataclass(frozen=True, slots=True)
class Window:
    taps: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: str = "SAME"

    def views(self, images: NDArray[Any]) -> Iterator[NDArray[Any]]:
        """For each tap, what it sees from every output position."""
        pads, picks = [], []
        for size, taps, stride, dilation in zip(images.shape[1:3], self.taps, self.stride, self.dilation, strict=True):
            span = (taps - 1) * dilation + 1
            reach = (ceil_div(size if self.padding == "SAME" else size - span + 1, stride) - 1) * stride + 1
            overhang = max(0, reach + span - 1 - size)
            pads.append((overhang // 2, overhang - overhang // 2))
            picks.append([slice(start, start + reach, stride) for start in range(0, span, dilation)])
        padded = np.pad(images, [(0, 0), *pads, (0, 0)])
        return (padded[:, rows, columns] for rows in picks[0] for columns in picks[1])


class Network:
    def __init__(self, seed: int, sparsity: float = 0, *, sparse_2_4: bool = False) -> None:
        self.builder = ModelBuilder()
        self._source = WeightSource(seed)
        self._sparsity = sparsity
        self._sparse_2_4 = sparse_2_4

    def input(self, *shape: int, zero_point: int = 0, whole_probes: bool = False) -> Feature:
        """The shape is without the batch. The probes are noise, of differing contrast and brightness."""
        count = _PROBES if len(shape) > 1 else _FLAT_PROBES
        sides = (side if whole_probes else min(side, _LARGEST_PROBE_SIDE) for side in shape[:-1])
        noise = self._source.uniform(count, *sides, shape[-1])
        contrast = (np.arange(count, dtype=np.float32) % 4 + 1).reshape(-1, *[1] * len(shape)) / 4
        brightness = self._source.uniform(count, *[1] * (len(shape) - 1), shape[-1])
        probes = np.rint(noise * contrast + brightness * (1 - contrast)) - zero_point
        return Feature(self.builder.input((1, *shape), "int8", 1 / 128, zero_point), probes)

    def learned(self, shape: Sequence[int], centre: float, reach: float) -> Feature:
        """A constant, spread evenly to either side of a centre."""
        real = centre + self._source.uniform(*shape).astype(np.float64) * (reach / 128)
        output = fitted_quantisation(real)
        stored = np.clip(np.rint(real / output["scale"]) + output["zero_point"], -128, 127)
        value = self.builder.constant(stored.astype(np.int8), **output)
        return Feature(value, (stored - value.zero_point).astype(np.float32))

    def conv(self, source: Feature, depth: int, window: Window, activation: str = "NONE") -> Feature:
        taps = window.taps[0] * window.taps[1]
        filters = self._filters(depth, taps, source.depth, per_channel=True)
        by_tap = filters.reshape(depth, taps, source.depth)
        sums = sum(_dot(view, by_tap[:, tap]) for tap, view in enumerate(window.views(source.probes)))
        weights = filters.reshape(depth, *window.taps, source.depth)
        return self._convolved(source, weights, np.asarray(sums), window, activation, depthwise=False)

    def depthwise(self, source: Feature, window: Window, activation: str = "NONE") -> Feature:
        filters = self._source.filters(source.depth, window.taps[0] * window.taps[1], per_channel=True, sparsity=0).T
        sums = sum(view * weights for view, weights in zip(window.views(source.probes), filters, strict=True))
        weights = filters.reshape(1, *window.taps, source.depth)
        return self._convolved(source, weights, np.asarray(sums, np.float64), window, activation, depthwise=True)

    def dense(
        self, source: Feature, units: int, activation: str = "NONE", *, heavy_tails: bool = False, centred: bool = False
    ) -> Feature:
        """One weight scale for all units. Heavy tails are what folding batch normalisation into such a layer gives."""
        filters, real, gain, bias = self.normalised_dense(source, units, heavy_tails=heavy_tails, centred=centred)
        output = fitted_quantisation(real * (_POOLED_HEADROOM if real.size == _PROBES * units else 1), activation)
        if len(source.value.shape) > 2:
            output["keep_num_dims"] = True
        scale = gain / (source.value.scale or 1)
        value = self.builder.fully_connected(source.value, filters, scale, bias, activation=activation, **output)
        return quantised(value, real, activation)

    def filters(self, units: int, depth: int, *, heavy_tails: bool) -> NDArray[np.int8]:
        return self._filters(units, 1, depth, per_channel=not heavy_tails)

    def normalised_dense(
        self, source: Feature, units: int, *, heavy_tails: bool, centred: bool
    ) -> tuple[NDArray[np.int8], FloatArray, FloatArray, FloatArray]:
        """The weights of a dense layer, and then its real results, its gain and its bias."""
        filters, level = self.filters(units, source.depth, heavy_tails=heavy_tails), 0 if centred else _MEAN_LEVEL
        return filters, *_normalised(_dot(source.probes, filters), per_channel=False, level=level)

    def combine(self, name: str, first: Feature, second: Feature, activation: str = "NONE") -> Feature:
        """ADD, SUB or MUL."""
        real = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply}[name](first.real, second.real)
        output = fitted_quantisation(real, activation)
        value = self.builder.operator(name, [first.value, second.value], fused_activation_function=activation, **output)
        return quantised(value, real, activation)

    def global_average(self, source: Feature) -> Feature:
        _, height, width, _ = source.value.shape
        value = self.builder.pool("AVERAGE_POOL_2D", source.value, (height, width), stride=1)
        return Feature(value, np.rint(source.probes.mean(axis=(1, 2), dtype=np.float64, keepdims=True)).astype("f4"))

    def reshape(self, source: Feature, shape: Sequence[int]) -> Feature:
        """To a shape without the batch. The probes must be of the tensor's full size."""
        return Feature(self.builder.reshape(source.value, (1, *shape)), source.probes.reshape(-1, *shape))

    def _filters(self, channels: int, taps: int, depth: int, *, per_channel: bool) -> NDArray[np.int8]:
        filters = self._source.filters(channels, taps * depth, per_channel=per_channel, sparsity=self._sparsity)
        return two_of_four(filters.reshape(-1, depth)).reshape(filters.shape) if self._sparse_2_4 else filters

    def _convolved(
        self, source: Feature, weights: NDArray[np.int8], sums: FloatArray, window: Window, activation: str, **kind: Any
    ) -> Feature:
        real, gains, bias = _normalised(sums, per_channel=True)
        value = self.builder.conv(
            source.value,
            weights,
            gains / (source.value.scale or 1),
            bias,
            stride=window.stride,
            dilation=window.dilation,
            padding=window.padding,
            activation=activation,
            **kind,
            **fitted_quantisation(real, activation),
        )
        return quantised(value, real, activation)


_ACTIVATION_RANGES = {"NONE": (-np.inf, np.inf), "RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def fitted_quantisation(real: FloatArray, activation: str = "NONE") -> dict[str, Any]:
    """The scale and zero point that hold these values, and 0, after the activation."""
    lowest, highest = _ACTIVATION_RANGES[activation]
    low = max(lowest, min(0, float(real.min()) * _HEADROOM))
    high = min(highest, max(0, float(real.max()) * _HEADROOM))
    scale = (high - low or 1) / 255
    return {"scale": scale, "zero_point": -128 - round(low / scale)}


def quantised(value: Value, real: FloatArray, activation: str = "NONE") -> Feature:
    scale, (lowest, highest) = value.scale or 1, _ACTIVATION_RANGES[activation]
    limits = max(lowest / scale, -128 - value.zero_point), min(highest / scale, 127 - value.zero_point)
    return Feature(value, np.rint(np.clip(real / scale, *limits)).astype(np.float32))


def _dot(inputs: NDArray[Any], filters: NDArray[np.int8]) -> FloatArray:
    products = inputs.reshape(-1, inputs.shape[-1]).astype(np.float64, copy=False) @ filters.T.astype(np.float64)
    return np.asarray(products).reshape(*inputs.shape[:-1], len(filters))


def _normalised(
    sums: FloatArray, *, per_channel: bool, level: float = _MEAN_LEVEL
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The real results, and the gain and the integer bias that centre each channel and give it a steady spread."""
    samples = sums.reshape(-1, sums.shape[-1])
    centres = np.rint(samples.mean(axis=0))
    deviations = np.abs(samples - centres)
    spread = np.asarray(deviations.mean())
    if per_channel:  # only half way, since a channel that the probes hardly move may move a lot on other input
        spread = (spread + deviations.mean(axis=0)) / 2
    gains = _MEAN_DEVIATION / np.maximum(spread, 1)
    bias = np.rint(level / gains) - centres
    return (sums + bias) * gains, gains, bias
