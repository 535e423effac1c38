"""Seeded layers for the probe's models. Their results stay spread over the type's range, so a wrong byte shows."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from compiler.formats.tflite.builder import ModelBuilder, Value
from compiler.formats.tosa.model import TosaModel, TosaOperator, TosaTensor, TosaType
from compiler.frontends.tosa.container import TosaContainer
from compiler.frontends.tosa.graph import checked_graph
from compiler.pipeline.model import Model, load_model

SCALE = 1 / 64  # of most tensors
_GAIN = 0.8  # of a layer, on noise


def noise(label: str, shape: Sequence[int], most: int = 127) -> NDArray[np.int8]:
    """The same on every machine, and with every release of NumPy."""
    words = np.frombuffer(hashlib.shake_128(label.encode()).digest(2 * math.prod(shape)), "<u2").astype(np.int32)
    return (words % (2 * most + 1) - most).astype(np.int8).reshape(shape)


class Layers(ModelBuilder):
    def __init__(self) -> None:
        super().__init__()
        self._count = 0

    def image(self, *shape: int, dtype: str = "int8", scale: float = SCALE) -> Value:
        return self.input((1, *shape), dtype, scale)

    def filters(self, *shape: int, most: int = 127) -> NDArray[np.int8]:
        self._count += 1
        return noise(f"filters {self._count}", shape, most)

    def mix(self, source: Value, depth: int, taps: tuple[int, int] = (1, 1), most: int = 127, **settings: Any) -> Value:
        weights = self.filters(depth, *taps, source.shape[-1], most=most)
        return self.conv(source, weights, steady_scale(weights[0]), **settings)

    def blur(self, source: Value) -> Value:
        weights = self.filters(1, 3, 3, source.shape[-1])
        return self.conv(source, weights, steady_scale(weights[..., 0]), depthwise=True)

    def dense(self, source: Value, units: int) -> Value:
        weights = self.filters(units, source.shape[-1])
        return self.fully_connected(source, weights, steady_scale(weights[0]))

    def model(self, *outputs: Value) -> Model:
        return load_model(self.to_bytes(*outputs), "probe.tflite")


def steady_scale(one_filter: NDArray[np.int8]) -> float:
    return _GAIN / math.sqrt(int((one_filter.astype(np.int64) ** 2).sum()))


class TosaLayers:
    """For arithmetic that only TOSA asks for."""

    def __init__(self) -> None:
        self._inputs: list[TosaTensor] = []
        self._operators: list[TosaOperator] = []

    def input(self, *shape: int, element: TosaType = TosaType.INT8) -> TosaTensor:
        self._inputs.append(TosaTensor(f"input_{len(self._inputs)}", shape, element))
        return self._inputs[-1]

    def constant(self, values: ArrayLike, element: TosaType) -> TosaTensor:
        array = np.asarray(values, np.int64)
        return TosaTensor("constant", array.shape, element, array)

    def operator(self, name: str, inputs: Sequence[TosaTensor], element: TosaType, **attributes: Any) -> TosaTensor:
        """The result has the first input's shape."""
        output = TosaTensor(f"tensor_{len(self._operators)}", inputs[0].shape, element)
        self._operators.append(TosaOperator(name, tuple(inputs), (output,), attributes))
        return output

    def model(self, *outputs: TosaTensor) -> Model:
        graph = checked_graph(TosaModel(tuple(self._operators), tuple(self._inputs), outputs))
        return Model(path="probe.tosa", sha256="", container=TosaContainer(graph))
