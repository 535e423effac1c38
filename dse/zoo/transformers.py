"""Transformers, in the operators that the TensorFlow Lite converter writes for Keras layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from compiler.formats.tflite.builder import Value
from compiler.support.arithmetic import FloatArray
from dse.zoo.network import Feature, Network, Window, fitted_quantisation, quantised

_EPSILON = 1e-3
_MEL_BINS = 40
_CONVOLUTION_TAPS = 15
_STATISTIC_HEADROOM = 1.5  # a token gives one sample of its mean and variance, and so few do not show their range


def vit(network: Network, width: float, input_size: int, *, layers: int, heads: int, patch: int) -> Value:
    blocks, depth = _Blocks(network, heads), _model_depth(128 * width, heads)
    patch = min(patch, input_size)
    image = network.input(input_size, input_size, 3, whole_probes=True)
    patches = network.conv(image, depth, Window((patch, patch), (patch, patch), padding="VALID"))
    tokens = blocks.with_class_token(network.reshape(patches, [(input_size // patch) ** 2, depth]))
    tokens = network.combine("ADD", tokens, network.learned(tokens.value.shape, 0, 0.5))
    for _ in range(layers):
        tokens = network.combine("ADD", tokens, blocks.attention(blocks.layer_norm(tokens)))
        hidden = blocks.gelu(blocks.dense(blocks.layer_norm(tokens), 2 * depth))
        tokens = network.combine("ADD", tokens, blocks.dense(hidden, depth))
    return network.builder.softmax(network.dense(blocks.first_token(blocks.layer_norm(tokens)), 10).value)


def conformer(network: Network, width: float, input_size: int, *, layers: int, heads: int) -> Value:
    blocks, depth = _Blocks(network, heads), _model_depth(96 * width, heads)
    features = network.input(input_size, _MEL_BINS, 1, whole_probes=True)
    for _ in range(2):
        features = network.conv(features, max(depth // 3, 4), Window((3, 3), (2, 2)), "RELU")
    _, frames, bins, channels = features.value.shape
    tokens = blocks.dense(network.reshape(features, [frames, bins * channels]), depth)
    tokens = network.combine("ADD", tokens, network.learned(tokens.value.shape, 0, 0.5))
    for _ in range(layers):
        for module in (blocks.feed_forward, blocks.attention, blocks.convolution, blocks.feed_forward):
            tokens = network.combine("ADD", tokens, module(blocks.layer_norm(tokens)))
        tokens = blocks.layer_norm(tokens)
    return blocks.dense(tokens, 32).value


def _model_depth(depth: float, heads: int) -> int:
    """Each head has a multiple of 8 channels."""
    return 8 * heads * max(1, round(depth / (8 * heads)))


def _exp_of_negative(values: FloatArray) -> FloatArray:
    """Close enough for probes, and the same on every machine, which a library's is not."""
    powers = np.maximum(1 + values / 256, 0)
    for _ in range(8):
        powers = powers * powers
    return powers


def _logistic(values: FloatArray) -> FloatArray:
    upper = 1 / (1 + _exp_of_negative(-np.abs(values)))
    return np.where(values > 0, upper, 1 - upper)


class _Blocks:
    """All work on tokens, of the shape [1, tokens, depth]."""

    def __init__(self, network: Network, heads: int) -> None:
        self._network, self._builder, self._heads = network, network.builder, heads

    def dense(self, tokens: Feature, units: int) -> Feature:
        return self._network.dense(tokens, units, centred=True)

    def layer_norm(self, tokens: Feature) -> Feature:
        network, mean = self._network, self._mean(tokens)
        squares = self._fitted("SQUARED_DIFFERENCE", [tokens, mean], np.square(tokens.real - mean.real))
        variance = self._mean(squares)
        epsilon = self._builder.constant(np.int8(127), _EPSILON / 255, -128)
        variance = self._fitted("ADD", [variance, epsilon], variance.real + _EPSILON, _STATISTIC_HEADROOM)
        factor = self._fitted(
            "RSQRT", [variance], 1 / np.sqrt(np.maximum(variance.real, _EPSILON)), _STATISTIC_HEADROOM
        )
        gains = network.combine("MUL", factor, network.learned([tokens.depth], 1, 0.25))
        scaled = network.combine("MUL", tokens, gains)
        offsets = self._fitted("MUL", [mean, gains], mean.real * gains.real, _STATISTIC_HEADROOM)
        shift = network.learned([tokens.depth], 0, 0.25)
        shifts = self._fitted("SUB", [shift, offsets], shift.real - offsets.real, _STATISTIC_HEADROOM)
        return network.combine("ADD", scaled, shifts)

    def attention(self, tokens: Feature) -> Feature:
        _, count, depth = tokens.value.shape
        shape = [count, self._heads, depth // self._heads]
        queries, keys, values = (self._network.reshape(self.dense(tokens, depth), shape) for _ in range(3))
        factor = self._builder.constant(np.int8(127), 1 / math.sqrt(shape[2]) / 255, -128)
        queries = self._fitted("MUL", [queries, factor], queries.real / math.sqrt(shape[2]))
        scores = self._product(self._transposed(queries, (0, 2, 1, 3)), self._transposed(keys, (0, 2, 3, 1)))
        mixed = self._product(self._softmax(scores), self._transposed(values, (0, 2, 1, 3)))
        return self.dense(self._network.reshape(self._transposed(mixed, (0, 2, 1, 3)), [count, depth]), depth)

    def feed_forward(self, tokens: Feature) -> Feature:
        return self.dense(self._swish(self.dense(tokens, 4 * tokens.depth)), tokens.depth)

    def convolution(self, tokens: Feature) -> Feature:
        """A gated pointwise layer, and a depthwise convolution over time."""
        network, (_, count, depth) = self._network, tokens.value.shape
        gated = network.combine("MUL", self.dense(tokens, depth), self._sigmoid(self.dense(tokens, depth)))
        filtered = network.depthwise(network.reshape(gated, [count, 1, depth]), Window((_CONVOLUTION_TAPS, 1)))
        return self.dense(self._swish(network.reshape(filtered, [count, depth])), depth)

    def gelu(self, tokens: Feature) -> Feature:
        return self._fitted("GELU", [tokens], tokens.real * _logistic(1.702 * tokens.real))

    def with_class_token(self, tokens: Feature) -> Feature:
        (_, count, depth), value = tokens.value.shape, tokens.value
        learned = self._network.learned([1, 1, depth], 0, 1).real
        stored = np.clip(np.rint(learned / (value.scale or 1)) + value.zero_point, -128, 127).astype(np.int8)
        token = self._builder.constant(stored, value.scale, value.zero_point)
        probes = np.broadcast_to(stored.astype(np.float32) - value.zero_point, (len(tokens.probes), 1, depth))
        joined = self._builder.operator("CONCATENATION", [token, value], (1, count + 1, depth), axis=1)
        return Feature(joined, np.concatenate([probes, tokens.probes], axis=1))

    def first_token(self, tokens: Feature) -> Feature:
        bounds = [[0, 0, 0], [0, 1, 0], [1, 1, 1]]
        masks: dict[str, Any] = {"begin_mask": 5, "end_mask": 5, "shrink_axis_mask": 2}
        value = self._builder.operator("STRIDED_SLICE", [tokens.value, *bounds], (1, tokens.depth), **masks)
        return Feature(value, tokens.probes[:, 0])

    def _fitted(
        self, name: str, inputs: Sequence[Any], real: FloatArray, headroom: float = 1, **options: Any
    ) -> Feature:
        operands = [item.value if isinstance(item, Feature) else item for item in inputs]
        output = fitted_quantisation(real * headroom)
        return quantised(self._builder.operator(name, operands, (1, *real.shape[1:]), **output, **options), real)

    def _mean(self, tokens: Feature) -> Feature:
        real = tokens.probes.sum(axis=-1, dtype=np.float64, keepdims=True) * ((tokens.value.scale or 1) / tokens.depth)
        return self._fitted("MEAN", [tokens, [2]], real, _STATISTIC_HEADROOM, keep_dims=True)

    def _transposed(self, source: Feature, permutation: Sequence[int]) -> Feature:
        shape = [source.value.shape[axis] for axis in permutation]
        value = self._builder.operator("TRANSPOSE", [source.value, list(permutation)], shape)
        return Feature(value, source.probes.transpose(permutation))

    def _product(self, left: Feature, right: Feature) -> Feature:
        sums = left.probes.astype(np.float64) @ right.probes.astype(np.float64)
        return self._fitted("BATCH_MATMUL", [left, right], sums * ((left.value.scale or 1) * (right.value.scale or 1)))

    def _softmax(self, scores: Feature) -> Feature:
        weights = np.rint(2**20 * _exp_of_negative(scores.real - scores.real.max(axis=-1, keepdims=True)))
        return quantised(self._builder.softmax(scores.value), weights / weights.sum(axis=-1, keepdims=True))

    def _sigmoid(self, source: Feature) -> Feature:
        value = self._builder.operator("LOGISTIC", [source.value], scale=1 / 256, zero_point=-128)
        return quantised(value, _logistic(source.real))

    def _swish(self, source: Feature) -> Feature:
        return self._network.combine("MUL", source, self._sigmoid(source))
