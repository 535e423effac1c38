"""The arrays that the codec takes and gives."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Weights: TypeAlias = NDArray[np.int16]
AnyWeights: TypeAlias = NDArray[np.integer[Any]]
