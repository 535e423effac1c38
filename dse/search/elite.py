"""NSGA-II's choice of parents, using all that a trial has paid for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial

from dse.designs.design import Design
from dse.designs.ranking import costs_of, pareto_ranks
from dse.designs.requirements import misses
from dse.search.genes import Genes
from dse.spec.metrics import METRICS
from dse.spec.sweep import Spec
from dse.spec.variants import Position


class Elite:
    """A trial names one SRAM size, but its variant gave the figures of them all.

    So a trial is judged by how many designs its variant has on the front. Judged by its own design, good hardware
    would die out for an unlucky SRAM size.
    """

    def __init__(self, spec: Spec, genes: Genes, size: int) -> None:
        self._spec = spec
        self._genes = genes
        self._size = size
        self._candidates: list[Design] = []  # the front, and every design recorded since it was found

    def record(self, designs: Sequence[Design]) -> None:
        self._candidates += (design for design in designs if not misses(design, self._spec))

    def __call__(self, study: Study, population: list[FrozenTrial]) -> list[FrozenTrial]:
        shares = self._front_shares()
        signs = [-1 if METRICS[name].maximise else 1 for name in self._spec.objectives]
        ranks = pareto_ranks(np.array([trial.values for trial in population]) * signs)
        positions = [self._genes.position(trial.params) for trial in population]
        best_first = sorted(
            range(len(population)),
            key=lambda index: (-shares[positions[index]], sum(population[index].constraints.values()), ranks[index]),
        )
        first_of_variant = {positions[index]: index for index in reversed(best_first)}
        best_first.sort(key=lambda index: first_of_variant[positions[index]] != index)
        return [population[index] for index in best_first[: self._size]]

    def _front_shares(self) -> Counter[Position]:
        if self._candidates:
            ranks = pareto_ranks(costs_of(self._candidates, self._spec.objectives))
            self._candidates = [design for design, rank in zip(self._candidates, ranks, strict=True) if rank == 1]
        return Counter(design.variant.position for design in self._candidates)
