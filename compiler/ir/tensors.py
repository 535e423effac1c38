"""Tensors of the source graph."""

from __future__ import annotations

import math
from dataclasses import field
from enum import StrEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from compiler.ir.passes import Element
from compiler.support.quick_classes import dataclass

Dims: TypeAlias = tuple[int, ...]


class DType(StrEnum):
    """The types that lowering tells apart. Those that it never computes with are named by their size alone."""

    UINT8 = "uint8"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    FLOAT16 = "float16"
    FLOAT32 = "float32"
    BOOL = "bool"
    RESOURCE = "resource"  # the handle of a variable that the runtime keeps
    OTHER8 = "other8"
    OTHER16 = "other16"
    OTHER32 = "other32"
    OTHER64 = "other64"
    OTHER128 = "other128"

    @property
    def size_bytes(self) -> int:
        return _SIZE_BYTES[self]

    @property
    def element(self) -> Element:
        """Only for the types that an NPU has. A truth value is a byte of 0 or 1."""
        return Element.INT8 if self is DType.BOOL else Element[self.name]


_SIZE_BYTES = {DType.BOOL: 1, DType.RESOURCE: 4} | {
    dtype: int(digits) // 8 for dtype in DType if (digits := "".join(filter(str.isdigit, dtype)))
}


@dataclass(frozen=True, slots=True)
class Quantization:
    """real = scale * (value - zero point), for the whole tensor or for each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]  # as many as scales
    axis: int = 0

    @staticmethod
    def of(scale: float, zero_point: int = 0) -> Quantization:
        return Quantization((scale,), (zero_point,))


@dataclass(frozen=True, slots=True, eq=False)
class Tensor:
    """Compared by identity."""

    name: str
    shape: Dims
    dtype: DType
    quantization: Quantization | None = None
    data: NDArray[Any] | None = field(default=None, repr=False)  # set for a constant; never written to
    is_variable: bool = False  # state, which its operator updates in place
    index: int | None = None  # in the model file; None for a tensor that lowering made

    @staticmethod
    def constant(name: str, values: NDArray[Any], quantization: Quantization | None = None) -> Tensor:
        return Tensor(name, values.shape, DType(values.dtype.name), quantization, values)

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        return self.elements * self.dtype.size_bytes

    @property
    def is_constant(self) -> bool:
        return self.data is not None

    @property
    def values(self) -> NDArray[Any]:
        if self.data is None:
            raise ValueError(f"tensor {self.name!r} is not constant")
        return self.data

    @property
    def unrepeated_values(self) -> NDArray[Any]:
        """With size 1 along each axis that was only broadcast."""
        return np.asarray(self.values[tuple(slice(None if stride else 1) for stride in self.values.strides)])

    @property
    def uniform_value(self) -> int | None:
        """The value of an integer constant whose elements are all the same."""
        if self.data is None or self.data.dtype.kind not in "iu" or not self.data.size:
            return None
        first = self.data.flat[0]
        return int(first) if np.all(self.unrepeated_values == first) else None

    @property
    def scale(self) -> float:
        """Of a tensor with one scale; 1 without quantisation."""
        return self.quantization.scales[0] if self.quantization else 1.0

    @property
    def zero_point(self) -> int:
        return self.quantization.zero_points[0] if self.quantization else 0
