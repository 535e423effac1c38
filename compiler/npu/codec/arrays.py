"""The arrays that the codec takes and gives, and the orders in which every family can read them."""

from enum import Enum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Weights: TypeAlias = NDArray[np.int16]
AnyWeights: TypeAlias = NDArray[np.integer[Any]]


class WeightOrder(Enum):
    DEPTH_FIRST = "depth-first"
    PART_KERNEL = "part-kernel"
    DEPTHWISE = "depthwise"
