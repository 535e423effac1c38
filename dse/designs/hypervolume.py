"""How much of the objective space a front covers, on a logarithmic scale."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.support.arithmetic import FloatArray
from dse.designs.design import Design
from dse.designs.ranking import costs_of, log_costs
from dse.designs.requirements import misses
from dse.spec.sweep import Spec

_MOST_EXACT_OBJECTIVES = 4  # beyond these the exact volume takes too long
_SAMPLES = 20_000
_REFERENCE_DOUBLINGS = 3


def hypervolume(logs: FloatArray, reference: FloatArray) -> float:
    import moocore

    inside = logs[(logs < reference).all(axis=1)]
    if not len(inside):
        return 0.0
    if logs.shape[1] == 1:
        return float(reference[0] - inside.min())
    if logs.shape[1] <= _MOST_EXACT_OBJECTIVES:
        return float(moocore.hypervolume(inside, ref=reference))
    return float(moocore.hv_approx(inside, ref=reference, nsamples=_SAMPLES))


class RunningFront:
    """The front so far. Its reference point is fixed by the first designs measured, so its volume shows progress."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._unmeasured: list[Design] = []
        self._front = costs_of([], spec.objectives)
        self._reference: FloatArray | None = None

    def add(self, designs: Sequence[Design]) -> None:
        self._unmeasured += designs

    def measure(self) -> tuple[int, float]:
        """The front's size and its hypervolume."""
        import moocore

        feasible = [design for design in self._unmeasured if not misses(design, self._spec)]
        self._unmeasured = []
        costs = np.concatenate([self._front, costs_of(feasible, self._spec.objectives)])
        if not len(costs):
            return 0, 0.0
        if self._reference is None:
            self._reference = log_costs(costs).max(axis=0) + _REFERENCE_DOUBLINGS
        self._front = costs.min(axis=0, keepdims=True) if costs.shape[1] == 1 else moocore.filter_dominated(costs)
        return len(self._front), hypervolume(log_costs(self._front), self._reference)
