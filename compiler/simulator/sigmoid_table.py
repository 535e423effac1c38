"""The table that both the 16-bit reference kernels and the NPU's built-in sigmoid and tanh interpolate."""

from __future__ import annotations

import numpy as np

from compiler.support.arithmetic import IntArray


def _sigmoid_knots() -> IntArray:
    """The logistic function in steps of 1/24, each knot moved to halve the error of the chord that follows it."""
    left, middle, right = (65536 / (1 + np.exp(-(np.arange(255) + step) / 24)) for step in (0, 0.5, 1))
    return np.append(np.rint(left + (middle - (left + right) / 2) / 2), 65535).astype(np.int64)


SIGMOID_KNOTS = _sigmoid_knots()
