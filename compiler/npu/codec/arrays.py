"""The arrays that the codec takes and gives, and the orders in which every family can read them."""

from enum import Enum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from compiler.support.jit.kernels import jit_inlined

Weights: TypeAlias = NDArray[np.int16]
AnyWeights: TypeAlias = NDArray[np.integer[Any]]


class WeightOrder(Enum):
    DEPTH_FIRST = "depth-first"
    PART_KERNEL = "part-kernel"
    DEPTHWISE = "depthwise"


@jit_inlined
def copy_lane(source: Weights, first: int, target: Weights, place: int, count: int) -> None:
    """Up to eight weights. All eight are read before any is written, which makes them one move."""
    if count >= 8:
        lane = _four(source, first), _four(source, first + 4)
        _put_four(target, place, lane[0])
        _put_four(target, place + 4, lane[1])
    else:
        for at in range(count):
            target[np.uint64(place + at)] = source[np.uint64(first + at)]


@jit_inlined
def _four(source: Weights, first: int) -> tuple[int, int, int, int]:
    at = np.uint64(first)  # a signed index is tested for counting from the end
    return source[at], source[at + np.uint64(1)], source[at + np.uint64(2)], source[at + np.uint64(3)]


@jit_inlined
def _put_four(target: Weights, place: int, values: tuple[int, int, int, int]) -> None:
    at = np.uint64(place)
    target[at], target[at + np.uint64(1)], target[at + np.uint64(2)], target[at + np.uint64(3)] = values
