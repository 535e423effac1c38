"""Visits the variants: all in turn for the grid, and else in one ask-and-tell loop for every sampler."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from dse.designs.design import Design
from dse.runs.bundles import Bundler
from dse.runs.evaluation import Evaluator, Found
from dse.runs.ready import ReadyRows
from dse.search.genes import Genes
from dse.search.plan import Plan
from dse.spec.sweep import Sampler
from dse.spec.variants import Position

# A sampler that has settled proposes only what it has seen. The search ends after so many batches of that.
_MOST_IDLE_BATCHES = 30


class Exploration:
    """What has been found stays readable if `run` is interrupted. To resume, run it again: it replays from its seed."""

    def __init__(self, evaluator: Evaluator, plan: Plan, on_designs: Callable[[Sequence[Design]], None]) -> None:
        self.ready = ReadyRows()
        self._evaluator = evaluator
        self._plan = plan
        self._on_designs = on_designs
        self._genes = Genes(evaluator.spec)
        self._found: dict[Position, list[Design]] = {}
        self._tried: set[Design] = set()
        self._end_time = time.monotonic() + (evaluator.spec.search.time_s or math.inf)

    @property
    def designs(self) -> list[Design]:
        """The designs found so far, in the order of the space."""
        return [design for position in sorted(self._found) for design in self._found[position]]

    @property
    def trials(self) -> int:
        """On the grid, one pays for all of a variant's SRAM sizes and strategies."""
        return len(self._found if self._plan.sampler is Sampler.GRID else self._tried)

    def run(self) -> None:
        if self._plan.sampler is Sampler.GRID:
            self._visit_grid()
        else:
            self._sample()

    def _visit_grid(self) -> None:
        self._record(Bundler(self._evaluator, self.ready).designs(self._genes.grid(), self._plan.most_variants))

    def _sample(self) -> None:
        from dse.search.studies import Studies  # Optuna is slow to import

        studies = Studies(self._evaluator.spec, self._plan, self._genes)
        repeats = 0
        while repeats < _MOST_IDLE_BATCHES * studies.batch_size and len(self._found) < self._plan.most_variants:
            variants_left = self._plan.most_variants - len(self._found)
            trials = studies.ask(min(studies.batch_size, self._plan.most_trials - self.trials))
            positions = [self._genes.position(trial.params) for trial in trials]
            fresh = [position for position in dict.fromkeys(positions) if position not in self._found][:variants_left]
            self._record(self._evaluator.designs_at(fresh))
            for position in fresh:
                studies.record(self._found.get(position, ()))
            for trial, position in zip(trials, positions, strict=True):
                if position in self._found:
                    design = self._genes.design(trial.params, self._found[position])
                    repeats = repeats + 1 if design in self._tried else 0
                    self._tried.add(design)
                    studies.tell(trial, design)
            if self.trials >= self._plan.most_trials or time.monotonic() > self._end_time:
                return

    def _record(self, found: Found) -> None:
        with closing(found):
            for position, designs in found:
                self._found[position] = designs
                self._on_designs(designs)
                if time.monotonic() > self._end_time:
                    return
