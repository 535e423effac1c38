"""What a .tflite file holds, as plain records. Operators and signatures name tensors by index in their subgraph."""

from __future__ import annotations

import math
from dataclasses import field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler.formats.tensors import unpack_int4
from compiler.formats.tflite.builtins import CUSTOM, builtin_name
from compiler.formats.tflite.options import Options, option_values
from compiler.support.arithmetic import ceil_div
from compiler.support.quick_classes import dataclass

ABSENT = -1  # in place of a tensor index: an optional input that is left out


class TensorType(IntEnum):
    FLOAT32 = 0
    FLOAT16 = 1
    INT32 = 2
    UINT8 = 3
    INT64 = 4
    STRING = 5
    BOOL = 6
    INT16 = 7
    COMPLEX64 = 8
    INT8 = 9
    FLOAT64 = 10
    COMPLEX128 = 11
    UINT64 = 12
    RESOURCE = 13
    VARIANT = 14
    UINT32 = 15
    UINT16 = 16
    INT4 = 17
    BFLOAT16 = 18
    INT2 = 19
    UINT4 = 20
    FLOAT8_E4M3FN = 21
    FLOAT8_E5M2 = 22

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """None for the types that NumPy lacks."""
        return None if self.name in _BITS_WITHOUT_DTYPE else np.dtype(self.name.lower())

    @property
    def bits(self) -> int:
        """Of one element; 0 where that varies. TensorFlow Lite Micro keeps a resource handle in 32 bits."""
        dtype = self.dtype
        return _BITS_WITHOUT_DTYPE[self.name] if dtype is None else 8 * dtype.itemsize


_BITS_WITHOUT_DTYPE = {
    "STRING": 0,
    "VARIANT": 0,
    "RESOURCE": 32,
    "INT2": 2,
    "INT4": 4,
    "UINT4": 4,
    "BFLOAT16": 16,
    "FLOAT8_E4M3FN": 8,
    "FLOAT8_E5M2": 8,
}


@dataclass(frozen=True, slots=True)
class Quantization:
    """real = scale * (value - zero point), for the whole tensor or for each index along `axis`.

    Converters leave odd records behind: no scales at all, one zero point for many scales, an axis that a bias lacks.
    """

    scales: tuple[float, ...] = ()
    zero_points: tuple[int, ...] = ()
    axis: int = 0
    minima: tuple[float, ...] = ()
    maxima: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    type: TensorType
    quantization: Quantization | None = None
    data: bytes | None = field(default=None, repr=False)  # set for a constant
    is_variable: bool = False
    shape_signature: tuple[int, ...] = ()
    has_rank: bool = False

    @property
    def size_bytes(self) -> int:
        return ceil_div(math.prod(self.shape) * self.type.bits, 8)

    def array(self) -> NDArray[Any]:
        """A constant's values, read-only. 4-bit integers are widened to int8."""
        if self.data is not None and self.type is TensorType.INT4:
            return unpack_int4(self.data, math.prod(self.shape)).reshape(self.shape)
        if self.data is None or self.type.dtype is None:
            raise ValueError(f"tensor {self.name!r} holds no numbers")
        return np.frombuffer(self.data, self.type.dtype, math.prod(self.shape)).reshape(self.shape)


@dataclass(frozen=True, slots=True)
class Operator:
    code: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Options | None = None
    version: int = 1
    custom_code: str = ""
    custom_options: bytes = field(default=b"", repr=False)
    custom_options_format: int = 0
    intermediates: tuple[int, ...] = ()
    mutating_variable_inputs: tuple[bool, ...] = ()

    @property
    def name(self) -> str:
        """Such as `CONV_2D`. Every custom operator is `CUSTOM`; see `custom_code`."""
        return builtin_name(self.code)

    @property
    def is_custom(self) -> bool:
        return self.code == CUSTOM

    @property
    def kind(self) -> str:
        """As reports name it."""
        return f"CUSTOM:{self.custom_code}" if self.is_custom else self.name

    def option_values(self) -> dict[str, Any]:
        """All builtin options by name, with defaults filled in."""
        return option_values(self.name, self.options)


@dataclass(frozen=True, slots=True)
class Subgraph:
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    name: str = ""


@dataclass(frozen=True, slots=True)
class Metadata:
    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class Signature:
    key: str
    subgraph: int
    inputs: tuple[tuple[str, int], ...]  # name and tensor
    outputs: tuple[tuple[str, int], ...]


@dataclass(frozen=True, slots=True)
class TfliteModel:
    subgraphs: tuple[Subgraph, ...]
    metadata: tuple[Metadata, ...] = ()
    signatures: tuple[Signature, ...] = ()
    description: str = ""

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]
