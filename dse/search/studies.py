"""Optuna studies, kept short: its samplers scan every past trial, so one long study slows down as it grows."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Literal

import optuna
from optuna import Trial
from optuna.samplers import BaseSampler, NSGAIISampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial

from dse.designs.design import Design
from dse.designs.requirements import misses
from dse.search.breeding import Breeder
from dse.search.elite import Elite
from dse.search.genes import Genes
from dse.search.plan import Plan
from dse.spec.metrics import METRICS
from dse.spec.sweep import Sampler, Spec

_BATCHES_A_STUDY = {Sampler.RANDOM: 10, Sampler.NSGA2: 10, Sampler.TPE: 20}
_TPE_BATCH = 10
_WORST = 1e30


class Studies:
    """Batch sizes depend on the spec alone, so a seed gives the same search with any number of workers."""

    def __init__(self, spec: Spec, plan: Plan, genes: Genes) -> None:
        self._spec = spec
        self._kind = plan.sampler
        self._genes = genes
        population = min(max(plan.most_variants // 16, 8), 100)
        self.batch_size = _TPE_BATCH if plan.sampler is Sampler.TPE else population
        self._elite = Elite(spec, genes, population)
        self._batches = 0
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.study = self._new_study()

    def ask(self, count: int) -> list[Trial]:
        if self._batches and self._batches % _BATCHES_A_STUDY[self._kind] == 0:
            survivors = self._survivors()
            self.study = self._new_study()
            self._carry_over(survivors)
        self._batches += 1
        return [self.study.ask(self._genes.distributions) for _ in range(count)]

    def record(self, designs: Sequence[Design]) -> None:
        """All the designs of a variant, whichever of them a trial asked for."""
        if self._kind is Sampler.NSGA2:
            self._elite.record(designs)

    def tell(self, trial: Trial, design: Design) -> None:
        """A design that does not fit is told as complete, since a failed trial would not fill its generation."""
        trial.set_constraint("requirements", sum(miss.excess for miss in misses(design, self._spec)))
        self.study.tell(trial, objective_values(design, self._spec.objectives))

    def _new_study(self) -> optuna.Study:
        return optuna.create_study(directions=directions_of(self._spec.objectives), sampler=self._sampler())

    def _sampler(self) -> BaseSampler:
        seed = (self._spec.search.seed * 1_000_003 + self._batches) % 2**32
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            match self._kind:
                case Sampler.NSGA2:
                    return NSGAIISampler(
                        population_size=self.batch_size,
                        elite_population_selection_strategy=self._elite,
                        child_generation_strategy=Breeder(self._spec, seed),
                        seed=seed,
                    )
                case Sampler.TPE:
                    return TPESampler(seed=seed, multivariate=True, constant_liar=True)
        return RandomSampler(seed=seed)

    def _survivors(self) -> Sequence[FrozenTrial]:
        sampler = self.study.sampler
        if isinstance(sampler, NSGAIISampler):
            last = self.study.get_trials(deepcopy=False)[-1]
            return sampler.select_parent(self.study, sampler.get_trial_generation(self.study, last) + 1)
        return self.study.best_trials[: 5 * _TPE_BATCH] if self._kind is Sampler.TPE else []

    def _carry_over(self, survivors: Sequence[FrozenTrial]) -> None:
        for survivor in survivors:
            self.study.enqueue_trial(survivor.params)
            trial = self.study.ask(self._genes.distributions)
            if isinstance(self.study.sampler, NSGAIISampler):
                # A trial with every value given never meets the sampler. It would have no generation, and never breed.
                self.study.sampler.get_trial_generation(self.study, self.study.get_trials(deepcopy=False)[-1])
            for name, excess in survivor.constraints.items():
                trial.set_constraint(name, excess)
            self.study.tell(trial, survivor.values)


def directions_of(objectives: Sequence[str]) -> list[Literal["minimize", "maximize"]]:
    return ["maximize" if METRICS[name].maximise else "minimize" for name in objectives]


def objective_values(design: Design, objectives: Sequence[str]) -> list[float]:
    return [design.metrics.get(name, -_WORST if METRICS[name].maximise else _WORST) for name in objectives]
