"""Evaluates a large grid in bundles of whole variants, so that the run's own process has little to do for each.

Workers first give the keys of each variant's records. A variant then joins a bundle, unless another bundle is making
one of those records; in that case it waits for the next pass. Whatever no bundle delivers is evaluated job by job.
"""

from __future__ import annotations

import hashlib
import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import Any

from compiler.support.batches import keep_freed_memory
from dse.engine.backend import ModelFile
from dse.engine.executor import Task
from dse.engine.fingerprint import tool_hash
from dse.engine.native import MODELS_KEPT
from dse.runs.bundle_work import Bundle, Delivery, Setting, deliver, keys_of, perform
from dse.runs.evaluation import Evaluator, Found
from dse.runs.ready import ReadyRows
from dse.runs.run import VARIANTS_AT_ONCE
from dse.spec.variants import Position

FEWEST_VARIANTS = 128  # with fewer, it pays that each worker keeps to some of the models
MOST_STAIRCASES = 512  # in a bundle
_MOST_VARIANTS, _MOST_DESIGNS = 256, 4096
_MOST_MODEL_BYTES = 128 << 20  # since each worker gets them all
_SECONDS_A_WORKER, _LEAST_SECONDS, _MOST_SECONDS = 0.04, 0.5, 10.0
_PLANNED_AT_ONCE = 64  # at least, by one task

_Planned = tuple[Position, list[str]]  # with its keys


def bundle_seconds(workers: int) -> float:
    """Long enough that all workers together deliver at most 25 a second, and short, since a kill loses them."""
    return min(max(_SECONDS_A_WORKER * workers, _LEAST_SECONDS), _MOST_SECONDS)


class Bundler:
    def __init__(self, evaluator: Evaluator, ready: ReadyRows) -> None:
        assert evaluator.engine.executor is not None
        self._evaluator, self._engine, self._executor = evaluator, evaluator.engine, evaluator.engine.executor
        self._ready = ready
        self._setting: ModelFile | None = None
        self._held = ExitStack()
        self._seconds_a_staircase = self._designs_a_variant = math.inf  # in the last bundle

    def designs(self, positions: Iterator[Position], count: int) -> Found:
        """Of so many of the positions, as they finish."""
        with self._held:
            while count:
                workers = self._executor.workers() if self._can_bundle(count) else 0
                is_worth_it = 0 < 2 * workers <= count
                window = list(islice(positions, min(count, VARIANTS_AT_ONCE * (workers if is_worth_it else 1))))
                count -= len(window)
                yield from self._in_bundles(window, workers) if is_worth_it else self._job_by_job(window)

    def _can_bundle(self, variants: int) -> bool:
        spec, models = self._evaluator.spec, self._engine.models.values()
        are_few = len(models) <= MODELS_KEPT and sum(len(model.data) for model in models) <= _MOST_MODEL_BYTES
        return variants >= FEWEST_VARIANTS and are_few and any(each.gives_staircase for each in spec.space["compiler"])

    def _job_by_job(self, positions: Sequence[Position]) -> Found:
        for start in range(0, len(positions), VARIANTS_AT_ONCE):
            yield from self._evaluator.designs_at(positions[start : start + VARIANTS_AT_ONCE])

    def _in_bundles(self, positions: Sequence[Position], workers: int) -> Found:
        keep_freed_memory()  # each delivery is megabytes, and is copied several times
        waiting, left_over = self._plan(positions, workers)
        while waiting or left_over:
            sent: list[Bundle | None] = []
            planned, waiting = waiting, []
            for index, result in self._executor.stream(self._tasks(planned, workers, sent, waiting)):
                bundle, sent[index] = sent[index], None
                assert bundle is not None
                if isinstance(result, bytes):
                    yield from self._take_in(bundle, pickle.loads(result))
                else:
                    left_over += bundle.positions
            yield from self._job_by_job(left_over)
            left_over = []

    def _plan(self, positions: Sequence[Position], workers: int) -> tuple[list[_Planned], list[Position]]:
        """The variants that may be bundled, and the others."""
        size = max(math.ceil(len(positions) / workers), _PLANNED_AT_ONCE)
        parts = [positions[start : start + size] for start in range(0, len(positions), size)]
        results = dict(self._executor.stream(self._task(keys_of, part) for part in parts))
        planned, others = [], []
        for index, part in enumerate(parts):
            listed = pickle.loads(results[index]) if isinstance(results[index], bytes) else [None] * len(part)
            planned += [(position, keys) for position, keys in zip(part, listed, strict=True) if keys is not None]
            others += [position for position, keys in zip(part, listed, strict=True) if keys is None]
        return planned, others

    def _tasks(
        self, planned: Sequence[_Planned], workers: int, sent: list[Bundle | None], waiting: list[_Planned]
    ) -> Iterator[Task]:
        """Each is made when a worker is about to be free. It adds to `sent`, and to `waiting` for the next pass."""
        engine, bundle = self._engine, Bundle([], {}, [])
        claimed: set[str] = set()
        own: set[str] = set()
        for place, (position, keys) in enumerate(planned, 1):
            if claimed.intersection(keys) - engine.answered:
                waiting.append((position, keys))
            else:
                bundle.positions.append(position)
                bundle.records.update(engine.known_records([key for key in keys if key not in own]))
                own.update(keys)
            if bundle.positions and self._is_full(bundle, len(own), len(planned) - place, workers):
                bundle.answered.extend(own & engine.answered)
                sent.append(bundle)
                yield self._task(deliver, bundle)
                claimed |= own
                bundle, own = Bundle([], {}, []), set()

    def _is_full(self, bundle: Bundle, staircases: int, variants_left: int, workers: int) -> bool:
        """The first ones are small, since they tell the sizes; and the last, so that the workers finish together."""
        variants, to_compile = len(bundle.positions), staircases - len(bundle.records)
        return (
            staircases >= MOST_STAIRCASES
            or (to_compile > 0 and to_compile * self._seconds_a_staircase >= bundle_seconds(workers))
            or variants * self._designs_a_variant >= _MOST_DESIGNS
            or variants >= min(variants_left / workers, _MOST_VARIANTS)
        )

    def _take_in(self, bundle: Bundle, delivery: Delivery) -> Found:
        self._engine.adopt(delivery.keys, delivery.compiled, bundle.records, is_cached=delivery.is_cached)
        self._ready.update(delivery.ready)
        count = len(delivery.designs)
        if delivery.compiled:
            self._seconds_a_staircase = delivery.seconds / len(delivery.compiled)
        self._designs_a_variant = sum(len(designs) for _, designs in delivery.designs) / count
        self._evaluator.on_progress(count)
        yield from delivery.designs

    def _task(self, function: Callable[[Any, Setting], Any], argument: Any) -> Task:
        if self._setting is None:
            spec, models, engine = self._evaluator.spec, self._evaluator.models, self._engine
            cache = self._held.enter_context(engine.cache.invitation()) if engine.cache else None
            has_tables = engine.store.folder is not None
            data = pickle.dumps(Setting(spec, models, engine.backends, engine.versions, cache, has_tables))
            self._setting = ModelFile(hashlib.sha256(data).hexdigest(), spec.path, data)
        return Task(perform, (tool_hash(), function, argument), self._setting, accelerator="")
