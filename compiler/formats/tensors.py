"""What the tensors of both model formats have in common."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from compiler.support.errors import InputError

MAX_RANK = 16
MAX_TENSOR_BYTES = 2**31 - 1  # the runtimes count elements and bytes in an int


def check_shape(name: str, shape: tuple[int, ...], element_bits: int) -> None:
    if len(shape) > MAX_RANK:
        raise InputError(f"tensor {name!r} has {len(shape)} axes; the limit is {MAX_RANK}")
    if min(shape, default=0) < 0:
        raise InputError(f"tensor {name!r} has the shape {list(shape)}; convert the model with fixed shapes")
    if math.prod(size or 1 for size in shape) * max(element_bits // 8, 1) > MAX_TENSOR_BYTES:
        raise InputError(f"tensor {name!r} has the shape {list(shape)}: 2 GiB or more, which no runtime can hold")


def unpack_int4(data: bytes, count: int) -> NDArray[np.int8]:
    """Two to a byte, the first in the low half."""
    pairs = np.frombuffer(data, np.int8)
    return (np.stack([pairs << 4, pairs], axis=1) >> 4).astype(np.int8).ravel()[:count]
