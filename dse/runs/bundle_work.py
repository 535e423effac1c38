"""What a worker does with a bundle: it compiles some variants, picks their designs and renders their rows."""

from __future__ import annotations

import pickle
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from dse.designs.design import Design
from dse.engine.backend import Backend, ModelFile
from dse.engine.cache import CacheInvitation
from dse.engine.engine import CompilerJob, Engine
from dse.engine.executor import InlineExecutor
from dse.engine.fingerprint import tool_hash
from dse.engine.record import Row
from dse.runs.evaluation import Evaluator
from dse.runs.ready import ReadyRows
from dse.runs.render.layers import rendered_layers
from dse.runs.render.tables import rendered_points
from dse.runs.schema.store import FORMAT_VERSION
from dse.runs.schema.summary import variant_entries
from dse.spec.sweep import Compiler, Spec
from dse.spec.variants import Position, variant_at


class Setting(NamedTuple):
    """What all of a sweep's bundles share. It travels once to each worker, in the place of a task's model."""

    spec: Spec
    models: Mapping[str, ModelFile]  # by the workload's name
    backends: Mapping[Compiler, Backend]
    versions: Mapping[str, str]
    cache: CacheInvitation | None
    has_tables: bool


class Bundle(NamedTuple):
    positions: list[Position]
    records: dict[str, bytes]  # by key: those that exist already
    answered: list[str]  # the keys among them that this run has used, so that a failure is not tried again


class Delivery(NamedTuple):
    designs: list[tuple[Position, list[Design]]]
    keys: list[tuple[CompilerJob, str]]
    compiled: list[Row]
    is_cached: bool  # the worker has put those in the run's cache
    ready: ReadyRows
    seconds: float


def perform(argument: tuple[str, Callable[[Any, Setting], Any], Any], setting: ModelFile) -> bytes | None:
    """The pickled result. None if this machine has other code, or on a fault, which the run then meets for itself."""
    expected_hash, function, given = argument
    try:
        return pickle.dumps(function(given, _unpickled(setting))) if tool_hash() == expected_hash else None
    except Exception:
        return None


def keys_of(positions: Sequence[Position], setting: Setting) -> list[list[str] | None]:
    """Of each variant's records. None where they depend on other results, as with Vela or with named memories."""
    evaluator, keys = _evaluator(setting, _Records({})), []
    for position in positions:
        variant = variant_at(setting.spec, position)
        is_simple = variant.compiler.gives_staircase and not variant.memories
        jobs = (job for group in evaluator.first_compiler_jobs(variant) for job in group)
        keys.append([*map(evaluator.engine.key_of, jobs)] if is_simple else None)
    return keys


def deliver(bundle: Bundle, setting: Setting) -> Delivery:
    start_time, spec, store = time.monotonic(), setting.spec, _Records(bundle.records)
    evaluator = _evaluator(setting, store)
    engine = evaluator.engine
    engine.cache = setting.cache.accepted() if setting.cache else None
    engine.answered.update(bundle.answered)
    found = sorted(evaluator.designs_at(bundle.positions), key=itemgetter(0))
    designs = [design for _, own in found for design in own]
    ready = ReadyRows(
        entries=variant_entries(spec, setting.models, dict.fromkeys(each.variant for each in designs), engine.keys),
        points={position: rendered_points(own, spec) for position, own in found} if setting.has_tables else {},
        layers=rendered_layers(designs, store.records.__getitem__) if setting.has_tables else {},
    )
    if engine.cache:
        engine.cache.trim_now_and_then()
    seconds = time.monotonic() - start_time
    return Delivery(found, [*engine.keys.items()], store.added, engine.cache is not None, ready, seconds)


class _Records:
    """Stands in for the run's store."""

    format_version, folder = FORMAT_VERSION, None

    def __init__(self, known: Mapping[str, bytes]) -> None:
        self.records = dict(known)
        self.added: list[Row] = []

    def get(self, key: str) -> bytes | None:
        return self.records.get(key)

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        return {key: self.records[key] for key in keys if key in self.records}

    def put(self, key: str, record: bytes, maker: str) -> None:
        self.records[key] = record
        self.added.append((key, maker, record))

    def put_many(self, rows: Iterable[Row]) -> None:
        for key, maker, record in rows:
            self.put(key, record, maker)

    def commit(self) -> None:
        pass


def _evaluator(setting: Setting, store: _Records) -> Evaluator:
    by_hash = {model.sha256: model for model in setting.models.values()}
    engine = Engine(
        store=store, models=by_hash, backends=setting.backends, versions=setting.versions, executor=_executor()
    )
    return Evaluator(setting.spec, setting.models, engine)


@cache
def _executor() -> InlineExecutor:
    """One for the process, since each begins by hashing the compiler's source."""
    return InlineExecutor()


@lru_cache(maxsize=1)
def _unpickled(setting: ModelFile) -> Setting:
    unpickled: Setting = pickle.loads(setting.data)
    return unpickled
