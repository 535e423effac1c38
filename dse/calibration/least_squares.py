"""Robust least squares with a prior and bounds, for a handful of unknowns and a model with plateaus.

Unknowns are scaled so that 0 is the value expected beforehand and 1 a plausible change; residuals so that 1 is noise.
The prior holds an unknown in place where the data say nothing about it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from compiler.support.arithmetic import FloatArray

Residuals: TypeAlias = Callable[[FloatArray], FloatArray]

_TAIL = 4.0  # degrees of freedom of Student's t: one wild row cannot drag the fit
_PROBE = 0.03
_MOST_STEPS = 25
_LEAST_GAIN = 0.01


def misfit(residuals: FloatArray) -> float:
    """Twice the negative log-likelihood, but for a constant."""
    return float((_TAIL + 1) * np.log1p(residuals**2 / _TAIL).sum())


def loss(residuals: FloatArray, unknowns: FloatArray) -> float:
    return misfit(residuals) + float(unknowns @ unknowns)


def minimise(residuals_at: Residuals, start: FloatArray, lower: FloatArray, upper: FloatArray) -> FloatArray:
    """Gauss-Newton steps to the nearest minimum. Equal bounds hold an unknown fixed."""
    unknowns = np.clip(start, lower, upper)
    residuals = residuals_at(unknowns)
    for _ in range(_MOST_STEPS):
        step = _newton_step(residuals_at, unknowns, residuals, lower, upper)
        for length in (1.0, 0.4, 0.1, 0.02):
            moved = np.clip(unknowns + length * step, lower, upper)
            moved_residuals = residuals_at(moved)
            if loss(moved_residuals, moved) < loss(residuals, unknowns) - _LEAST_GAIN:
                unknowns, residuals = moved, moved_residuals
                break
        else:
            break
    return unknowns


def _newton_step(
    residuals_at: Residuals, unknowns: FloatArray, residuals: FloatArray, lower: FloatArray, upper: FloatArray
) -> FloatArray:
    slopes = np.zeros((len(residuals), len(unknowns)))
    for index in np.flatnonzero(lower < upper):
        probe = np.zeros(len(unknowns))
        probe[index] = _PROBE if unknowns[index] + _PROBE <= upper[index] else -_PROBE
        slopes[:, index] = (residuals_at(unknowns + probe) - residuals) / probe[index]
    weights = (_TAIL + 1) / (_TAIL + residuals**2)
    downhill = -(slopes.T @ (weights * residuals) + unknowns)
    free = np.where(downhill > 0, unknowns < upper, unknowns > lower)
    slopes = slopes[:, free]
    step = np.zeros(len(unknowns))
    step[free] = np.linalg.solve(slopes.T @ (slopes * weights[:, None]) + np.eye(free.sum()), downhill[free])
    return step
