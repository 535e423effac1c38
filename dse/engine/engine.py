"""Answers jobs from the run's store, from the disk cache, or by compiling them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Any, Protocol

from compiler.frontends.source_operator import SourceOperator
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from dse.engine.backend import Backend, Job, ModelFile
from dse.engine.cache import DiskCache
from dse.engine.executor import Executor, Lost, Task
from dse.engine.fingerprint import compiler_hash, digest
from dse.engine.native import NativeBackend
from dse.engine.record import Outline, Row, Status, failure_record, is_a_success, read_outline
from dse.engine.tasks import compile_record
from dse.spec.sweep import Compiler


@dataclass(frozen=True, slots=True)
class CompilerJob:
    """A job for one compiler."""

    compiler: Compiler
    job: Job


@dataclass(frozen=True, slots=True)
class Result:
    compiler_job: CompilerJob
    key: str  # of its record in the store
    outline: Outline
    is_of_format_1: bool = False


class RecordStore(Protocol):
    """Where one run keeps its records."""

    @property
    def format_version(self) -> int: ...

    @property
    def folder(self) -> Path | None: ...

    def get(self, key: str) -> bytes | None: ...

    def get_many(self, keys: Sequence[str], /) -> dict[str, bytes]: ...

    def put(self, key: str, record: bytes, maker: str, /) -> None: ...

    def put_many(self, rows: Iterable[Row], /) -> None: ...

    def commit(self) -> None: ...


def backend_of(compiler: Compiler) -> Backend:
    if compiler.is_native:
        return NativeBackend()
    from dse.engine.vela.backend import VelaBackend

    return VelaBackend(compiler.executable, compiler.flags)


def maker_of(version: str) -> str:
    """Stands for all the code behind a record: ours, and a back end of that version."""
    return f"{compiler_hash()} {version}"


@dataclass(slots=True, kw_only=True)
class Engine:
    store: RecordStore
    models: Mapping[str, ModelFile]  # by hash
    backends: Mapping[Compiler, Backend]
    versions: Mapping[str, str]  # of the back ends, by the compiler's name
    executor: Executor | None  # None to compile nothing
    cache: DiskCache | None = None
    stored_key: Callable[[CompilerJob], str | None] | None = None  # of a saved run, whose keys are never made again
    keys: dict[CompilerJob, str] = field(default_factory=dict)  # of the jobs that were answered
    tally: Counter[str] = field(default_factory=Counter)  # records that were `compiled`, `cached` and `resumed`
    answered: set[str] = field(default_factory=set)  # keys
    _from_cache: set[str] = field(default_factory=set)
    _operators: dict[tuple[SourceOperator, ...], tuple[SourceOperator, ...]] = field(default_factory=dict)

    def results(self, compiler_jobs: Iterable[CompilerJob]) -> Iterator[Result]:
        """One result for each distinct job, in no set order."""
        missing: dict[str, list[CompilerJob]] = {}
        for compiler_job in dict.fromkeys(compiler_jobs):
            key = self.key_of(compiler_job)
            if key not in missing and (outline := self._look_up(compiler_job, key)):
                yield self._result(compiler_job, key, outline)
            else:
                missing.setdefault(key, []).append(compiler_job)
        self.store.commit()
        if self.executor is None:
            if missing:
                raise InputError(
                    "some results are damaged, or of another version; run the sweep again", self.store.folder
                )
            return
        keys = list(missing)
        for index, record in self.executor.run([self.task(compile_record, same[0]) for same in missing.values()]):
            outline = self._save(missing[keys[index]][0], keys[index], record)
            for compiler_job in missing[keys[index]]:
                yield self._result(compiler_job, keys[index], outline)

    def task(self, function: Callable[[Any, ModelFile], Any], compiler_job: CompilerJob, *more: Any) -> Task:
        """`function` is given the back end, the job and `more` as one tuple."""
        job = compiler_job.job
        argument = (self.backends[compiler_job.compiler], job, *more)
        return Task(function, argument, self.models[job.model_sha256], job.accelerator)

    def known_records(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Those that the store or the cache has, unchecked, for another engine to work with."""
        records = self.store.get_many(keys)
        for key in keys:
            if key not in records and self.cache and (record := self.cache.get(key)):
                records[key] = record
                self._from_cache.add(key)
        return records

    def adopt(
        self,
        keys: Sequence[tuple[CompilerJob, str]],
        compiled: Sequence[Row],
        given: Mapping[str, bytes],
        *,
        is_cached: bool,
    ) -> None:
        """Saves, in one transaction, the answers of another engine that was `given` some of the known records."""
        fresh = {key for key, _, _ in compiled}
        cached = {key: job for job, key in keys if key in self._from_cache and key not in fresh}
        self.store.put_many([*compiled, *((key, self._maker(job), given[key]) for key, job in cached.items())])
        self.store.commit()
        self._from_cache -= fresh | cached.keys()
        if self.cache and not is_cached:
            for key, _, record in compiled:
                if is_a_success(record):
                    self.cache.put(key, record)
        self.keys.update(keys)
        for _, key in keys:
            self._count(key, "compiled" if key in fresh else "cached" if key in cached else "resumed")

    def key_of(self, compiler_job: CompilerJob) -> str:
        if self.stored_key:
            return self.stored_key(compiler_job) or ""
        return digest(self._maker(compiler_job), compiler_job.job)

    def _maker(self, compiler_job: CompilerJob) -> str:
        return maker_of(self.versions[compiler_job.compiler.name])

    def _look_up(self, compiler_job: CompilerJob, key: str) -> Outline | None:
        outline = (record := self.store.get(key)) and read_outline(record)
        # A failure may have been the machine's, so a later run tries again.
        if outline and (outline.status is Status.OK or key in self.answered or self.executor is None):
            self._count(key, "resumed")
            return outline
        if self.cache and (record := self.cache.get(key)) and (outline := read_outline(record)):
            self.store.put(key, record, self._maker(compiler_job))
            self._count(key, "cached")
            return outline
        return None

    def _save(self, compiler_job: CompilerJob, key: str, result: bytes | Lost) -> Outline:
        record = failure_record(Status.ERROR, result.reason) if isinstance(result, Lost) else result
        outline = read_outline(record)
        assert outline is not None
        if self.cache and outline.status is Status.OK:
            self.cache.put(key, record)
        self.store.put(key, record, self._maker(compiler_job))
        self.store.commit()
        self._count(key, "compiled")
        return outline

    def _count(self, key: str, source: str) -> None:
        self.tally[source] += key not in self.answered
        self.answered.add(key)

    def _result(self, compiler_job: CompilerJob, key: str, outline: Outline) -> Result:
        self.keys[compiler_job] = key
        if staircase := outline.staircase:
            # Thousands of staircases name the same operators; keep one copy.
            operators = self._operators.setdefault(staircase.operators, staircase.operators)
            outline = replace(outline, staircase=replace(staircase, operators=operators))
        return Result(compiler_job, key, outline, self.store.format_version == 1)
