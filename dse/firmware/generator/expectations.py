"""The self-test's inputs, which C makes from a few numbers, and what the simulator computes from them."""

from __future__ import annotations

import math
import zlib
from typing import NamedTuple

import numpy as np

from compiler.formats.tflite.compiled import is_npu_operator
from compiler.formats.tflite.model import Subgraph, Tensor, TensorType
from compiler.pipeline.witness import Witness, WitnessedModel
from compiler.simulator.memory import Array

# For each round, the share of the type's range, and into how many patches of one level an input falls.
_STYLES = ((1.0, None), (0.25, 24), (1.0, 7))
ROUNDS = len(_STYLES)
_WIDE_LIMIT = 1000  # wider sums would overflow
_MOST_JOBS = 64  # that are checked in one round: the last ones
_MOST_SAMPLES = 64
_FLOAT_TOLERANCE = 1e-4  # of the largest value, since C libraries round differently


class SeededInput(NamedTuple):
    """As `struct seeded_input` of the self-test."""

    seed: int
    low: int
    span: int
    patch: int
    item_bytes: int
    step: float  # a power of two for floats, and else 0

    def values(self, tensor: Tensor) -> Array:
        index, seed = np.arange(math.prod(tensor.shape), dtype=np.uint32), np.uint32(self.seed)
        noise, level = _mixed(seed + index), _mixed(~seed + index // self.patch)
        whole = self.low + ((noise % self.span + level % self.span + (noise >> 31)) // 2).astype(np.int64)
        return np.asarray(whole * (self.step or 1), tensor.type.dtype).reshape(tensor.shape)


class Output(NamedTuple):
    crc: int
    samples: tuple[float, ...] = ()  # of floats, in place of the CRC
    stride: int = 1
    tolerance: float = 0.0


class Round(NamedTuple):
    inputs: tuple[SeededInput, ...]
    jobs: tuple[Witness, ...]
    outputs: tuple[Output, ...]  # none if the simulator has no kernel for some operator


def expected_rounds(compiled: bytes) -> tuple[Round, ...]:
    """Inferences that follow each other from a fresh state. Raises `SimulationError`."""
    model, rounds = WitnessedModel(compiled), []
    main = model.model.main
    for number in range(ROUNDS):
        inputs = tuple(_seeded(main, index, number) for index in main.inputs)
        results = model.run([each.values(main.tensors[at]) for each, at in zip(inputs, main.inputs, strict=True)])
        outputs = () if model.gap else tuple(map(_output, results))
        rounds.append(Round(inputs, tuple(model.witnesses[-_MOST_JOBS:]), outputs))
    return tuple(rounds)


def _mixed(x: Array) -> Array:
    x = (x ^ x >> 16) * np.uint32(0x7FEB352D)
    x = (x ^ x >> 15) * np.uint32(0x846CA68B)
    return np.asarray(x ^ x >> 16)


def _seeded(main: Subgraph, index: int, number: int) -> SeededInput:
    tensor, (share, patches) = main.tensors[index], _STYLES[number]
    low, high, middle, step = _value_range(main, index)
    low, high = (round(middle + share * (end - middle)) if high - low > 1 else end for end in (low, high))
    patch = max(math.prod(tensor.shape) // patches, 1) if patches else 1
    seed = zlib.crc32(f"{main.inputs.index(index)} {number}".encode())
    return SeededInput(seed, low, high - low + 1, patch, min(max(tensor.type.bits // 8, 1), 8), step)


def _value_range(main: Subgraph, index: int) -> tuple[int, int, int, float]:
    """The lowest, the highest, the one that stands for nothing, and the step of floats. Those span their quantiser."""
    tensor, readers = main.tensors[index], [each for each in main.operators if index in each.inputs]
    dtype, quantization = tensor.type.dtype, tensor.quantization
    if tensor.type is TensorType.FLOAT32:
        stored = [main.tensors[at] for each in readers if each.name == "QUANTIZE" for at in each.outputs]
        if not (stored and (quantization := stored[0].quantization) and quantization.scales):
            return -256, 256, 0, 2.0**-7
        limits, zero_point = np.iinfo(stored[0].type.name.lower()), (*quantization.zero_points, 0)[0]
        step = 2.0 ** math.floor(math.log2(quantization.scales[0]))
        low, high = (round((end - zero_point) * quantization.scales[0] / step) for end in (limits.min, limits.max))
        return (low, high, 0, step) if limits.bits <= 16 else (-_WIDE_LIMIT, _WIDE_LIMIT, 0, step)
    if dtype is None or dtype.kind not in "iub":
        return 0, 0, 0, 0.0
    if dtype.kind == "b" or (dtype.itemsize > 2 and not all(map(is_npu_operator, readers))):
        return 0, 1, 0, 0.0  # a CPU kernel may take it for an index or a count
    if dtype.itemsize > 2:
        return -_WIDE_LIMIT * (dtype.kind == "i"), _WIDE_LIMIT, 0, 0.0
    limits, zero_point = np.iinfo(dtype), (*(quantization.zero_points if quantization else ()), 0)[0]
    return limits.min, limits.max, min(max(zero_point, limits.min), limits.max), 0.0


def _output(values: Array) -> Output:
    if values.dtype != np.float32 or not values.size or not np.isfinite(values).all():
        return Output(zlib.crc32(values.tobytes()))
    stride = math.ceil(values.size / _MOST_SAMPLES)
    return Output(0, tuple(values.ravel()[::stride].tolist()), stride, _FLOAT_TOLERANCE * float(np.abs(values).max()))
