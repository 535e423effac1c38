"""What one of our kernels is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from compiler.formats.tflite.model import Tensor, TensorType
from compiler.formats.tflite.option_schemas import FusedActivation
from compiler.simulator.kernels.fixed_point import nearest
from compiler.simulator.memory import Array
from compiler.support.arithmetic import FloatArray, IntArray
from compiler.support.quick_classes import dataclass

SIGNED_TYPES = (TensorType.INT8, TensorType.INT16)

_REAL_BOUNDS = {
    FusedActivation.RELU: (0, None),
    FusedActivation.RELU6: (0, 6),
    FusedActivation.RELU_N1_TO_1: (-1, 1),
}


class Operand(NamedTuple):
    tensor: Tensor
    values: Array  # of an output, a placeholder with its shape and type

    @property
    def type(self) -> TensorType:
        return self.tensor.type

    @property
    def scales(self) -> FloatArray:
        """Empty without quantisation."""
        return np.array(self.tensor.quantization.scales if self.tensor.quantization else (), np.float64)

    @property
    def scale(self) -> float:
        return float(self.scales[0])

    @property
    def zero_point(self) -> int:
        quantization = self.tensor.quantization
        return quantization.zero_points[0] if quantization and quantization.zero_points else 0

    @property
    def centred(self) -> IntArray:
        return self.values.astype(np.int64) - self.zero_point

    def quantised(self, real: float) -> int:
        return self.zero_point + int(nearest(np.float32(real) / np.float32(self.scale)))

    def stored(self, centred: IntArray, activation: FusedActivation = FusedActivation.NONE) -> Array:
        """A result as this tensor holds it: with the zero point, and clamped."""
        limits = np.iinfo(self.values.dtype)
        low, high = _REAL_BOUNDS.get(activation, (None, None))
        lowest = limits.min if low is None else max(limits.min, self.quantised(low))
        highest = limits.max if high is None else min(limits.max, self.quantised(high))
        return np.asarray(np.clip(centred + self.zero_point, lowest, highest), self.values.dtype)


@dataclass(frozen=True, slots=True)
class Call:
    inputs: Sequence[Operand | None]  # None where an optional one is left out
    output: Operand
    options: dict[str, Any]
    new_state: dict[int, Array] = field(default_factory=dict)  # set by the kernel, by position among the inputs

    def optional(self, position: int) -> Operand | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def __getitem__(self, position: int) -> Operand:
        operand = self.optional(position)
        if operand is None:
            raise ValueError(f"input {position} is missing")
        return operand

    @property
    def activation(self) -> FusedActivation:
        return FusedActivation(self.options.get("fused_activation_function", 0))


Kernel: TypeAlias = Callable[[Call], Array | None]  # None leaves the call to LiteRT
