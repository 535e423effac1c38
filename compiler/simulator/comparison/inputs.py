"""Seeded inputs for a comparison.

Noise over a type's whole range drives many networks into saturation, and leaves many channels dead. So the inputs
differ in strength, level and smoothness.
"""

from __future__ import annotations

import numpy as np

from compiler.formats.tflite.model import Subgraph, Tensor, TfliteModel
from compiler.simulator.interpreter import Interpreter
from compiler.simulator.memory import Array, Tensors
from compiler.support.arithmetic import FloatArray
from compiler.support.errors import InputError

_CANDIDATES_PER_INPUT = 3
_STRENGTHS = (1.0, 0.25, 0.5, 0.06)  # as shares of the type's range
_FEWEST_INPUTS, _MOST_INPUTS = 2, 32
_BUDGET_BYTES = 1 << 22  # of the model's tensors over all inputs, which is what the time grows with
_OPERATOR_BYTES = 1 << 13  # take as long as an operator's fixed cost


def affordable_inputs(tensor_bytes: int, operator_count: int) -> int:
    size_bytes = tensor_bytes + _OPERATOR_BYTES * operator_count
    return min(max(_BUDGET_BYTES // max(size_bytes, 1), _FEWEST_INPUTS), _MOST_INPUTS)


def random_inputs(model: TfliteModel, generator: np.random.Generator) -> list[Array]:
    """Noise over the whole range."""
    return [_noise(model.main.tensors[index], generator) for index in model.main.inputs]


def varied_inputs(model: TfliteModel, generator: np.random.Generator, count: int) -> list[Tensors]:
    inferences: list[Tensors] = [random_inputs(model, generator)]
    for number in range(count - 1):
        strength = _STRENGTHS[number % len(_STRENGTHS)]
        inferences.append([_patches(model.main, index, strength, generator) for index in model.main.inputs])
    return inferences


def unsaturated_inputs(model: TfliteModel, generator: np.random.Generator, count: int) -> list[Tensors]:
    """The noise, and those of several times as many others that leave the most outputs between their type's ends."""
    noise, *candidates = varied_inputs(model, generator, 1 + _CANDIDATES_PER_INPUT * (count - 1))
    candidates.sort(key=lambda inputs: sum(map(_saturated_count, Interpreter(model).run(inputs))))
    return [noise, *candidates[: count - 1]]


def awakened(tensor: Tensor, values: Array, generator: np.random.Generator) -> Array:
    """A draw from a layer's own values, without its zeros. No weight that reads it is then hidden by a dead channel."""
    zero_points = tensor.quantization.zero_points if tensor.quantization else ()
    alive = values[values != (zero_points[0] if zero_points else 0)]
    return np.asarray(generator.choice(alive if alive.size else values.ravel(), values.shape))


def _saturated_count(values: Array) -> int:
    """Floating point has no ends; a dequantised softmax that has saturated is mostly 0."""
    ends = (np.iinfo(values.dtype).min, np.iinfo(values.dtype).max) if values.dtype.kind in "iu" else (0,)
    return int(np.isin(values, ends).sum())


def _noise(tensor: Tensor, generator: np.random.Generator) -> Array:
    dtype = tensor.type.dtype
    if dtype is None:
        raise InputError(f"input {tensor.name!r} is of type {tensor.type.name}, which cannot be simulated")
    if dtype.kind not in "iub":
        return np.asarray(generator.normal(size=tensor.shape), dtype=dtype)
    if dtype.kind == "b" or dtype.itemsize > 2:
        # Wide integers are counts or indices, or else would overflow.
        highest = 1 if dtype.kind == "b" else 1000
        lowest = -highest if dtype.kind == "i" else 0
    else:
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.asarray(generator.integers(lowest, highest, tensor.shape, endpoint=True), dtype=dtype)


def _patches(main: Subgraph, index: int, strength: float, generator: np.random.Generator) -> Array:
    """Patches of several sizes, about the zero point or some other level. Floats span their quantiser."""
    tensor = main.tensors[index]
    quantisers = [each.outputs for each in main.operators if each.name == "QUANTIZE" and each.inputs == (index,)]
    is_real = tensor.type.name.startswith("FLOAT")
    stored = main.tensors[quantisers[0][0]] if is_real and quantisers and quantisers[0] else tensor
    dtype, quantization = stored.type.dtype, stored.quantization
    if dtype is None or dtype.kind not in "iu" or dtype.itemsize > 2:
        return _noise(tensor, generator)
    limits = np.iinfo(dtype)
    zero_point = quantization.zero_points[0] if quantization and quantization.zero_points else 0
    level = zero_point + max(0, generator.uniform(-0.5, 1)) * (generator.uniform(limits.min, limits.max) - zero_point)
    swing = strength * (limits.max - limits.min) / 2
    values = np.clip(np.rint(level + swing * _texture(tensor.shape, generator)), limits.min, limits.max)
    if is_real and quantization and quantization.scales:
        values = (values - zero_point) * quantization.scales[0]
    return np.asarray(values, tensor.type.dtype)


def _texture(shape: tuple[int, ...], generator: np.random.Generator) -> FloatArray:
    """The sum of three random grids, each stretched to the shape. Its spread is about 1."""
    total = np.zeros(shape)
    for _ in range(3):
        cells = [max(1, round(size ** generator.uniform(0.2, 1))) if size > 4 else size for size in shape]
        picks = [np.arange(size) * count // max(size, 1) for size, count in zip(shape, cells, strict=True)]
        total += generator.uniform(-1, 1, cells)[np.ix_(*picks)]
    return total
