"""A sweep's results, fresh or reopened from its folder."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import field
from functools import cached_property
from pathlib import Path

from compiler.pipeline.results import Staircase, Step
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from dse.designs.design import Design, PickedProgram
from dse.designs.ranking import Ranked, rank_designs
from dse.engine.backend import ModelFile
from dse.engine.engine import Engine
from dse.engine.fingerprint import codegen_hash, compiler_hash, timing_hash
from dse.engine.record import read_outline, read_steps
from dse.runs import journal
from dse.runs.evaluation import Evaluator
from dse.runs.ready import ReadyRows
from dse.runs.schema.store import Store, published_store
from dse.runs.schema.summary import Provenance, read_summary
from dse.spec.amend import Amendments
from dse.spec.sweep import Spec
from dse.spec.variants import Variant, count_variants

VARIANTS_AT_ONCE = 512


@dataclass(frozen=True, kw_only=True)
class Run:
    """To rank again, `replace` its spec with one that has other objectives or constraints."""

    spec: Spec
    models: Mapping[str, ModelFile]  # by the workload's name
    designs: Sequence[Design]  # in the order of the space
    provenance: Provenance
    store: Store  # open
    sample_of: Run | None = None  # the whole run, if `designs` are only some of those found
    amended_by: tuple[str, ...] = ()  # the flags that make `spec` of the stored one
    # Not an argument, so that `replace` leaves it behind: it holds only for this spec and these designs.
    ready: ReadyRows = field(default_factory=ReadyRows, init=False)

    @cached_property
    def ranking(self) -> list[Ranked]:
        return rank_designs(self.designs, self.spec)

    @cached_property
    def variants(self) -> list[Variant]:
        return list(dict.fromkeys(design.variant for design in self.designs))

    @property
    def is_exhaustive(self) -> bool:
        """Whether every variant was visited. Only then is the Pareto front known to be the whole space's."""
        return self.sample_of is None and len(self.variants) == count_variants(self.spec)

    def design(self, prefix: str) -> Design:
        """The design with this id, or with the only id that starts so."""
        found = [design for design in self.designs if design.id.startswith(prefix.strip().lower())]
        if len(found) != 1:
            problem = f"{len(found)} designs start with" if found else "no design is called"
            raise InputError(f"{problem} {prefix!r}; designs.csv lists them", self.store.folder)
        return found[0]

    def step(self, program: PickedProgram) -> Step:
        """The picked step in full, with its layers, decisions and allocations."""
        return read_steps(self.record(program), [program.step_index])[0]

    def staircase(self, program: PickedProgram) -> Staircase:
        """The staircase that the program was picked from, with every step in full."""
        return replace(self.outline(program), steps=tuple(read_steps(self.record(program))))

    def outline(self, program: PickedProgram) -> Staircase:
        """The same, with no layers, decisions or allocations."""
        outline = read_outline(self.record(program))
        assert outline is not None and outline.staircase is not None
        return outline.staircase

    def record(self, program: PickedProgram) -> bytes:
        return self.record_at(program.record_key)

    def record_at(self, key: str) -> bytes:
        record = self.store.get(key)
        assert record is not None
        return record


def provenance_of(engine: Engine, sampler: str, trials: int, interrupted: bool) -> Provenance:
    return Provenance(
        sampler=sampler,
        trials=trials,
        interrupted=interrupted,
        compiler_versions=dict(engine.versions),
        compiler_hash=compiler_hash(),
        timing_hash=timing_hash(),
        codegen_hash=codegen_hash(),
        record_key=engine.keys.get,
    )


def stored_engine(store: Store, provenance: Provenance) -> Engine:
    """An engine that answers from a run's own records, and compiles nothing."""
    return Engine(store=store, models={}, backends={}, versions={}, executor=None, stored_key=provenance.record_key)


@contextmanager
def open_run(folder: Path, *, writable: bool = False, amend: Callable[[Spec], Spec] | None = None) -> Iterator[Run]:
    """Needs nothing but the folder, and compiles nothing. To write files into the folder, open it as `writable`.

    `amend` may change whatever no compilation depends on, such as deadlines or the technology.
    """
    published_store(folder)  # before the lock, which would make the folder
    with journal.locked(folder) if writable else nullcontext(), Store(folder, writable=False) as store:
        summary = read_summary(store)
        spec = amend(summary.spec) if amend else summary.spec
        models, variants, provenance = summary.models, summary.variants, summary.provenance
        engine = stored_engine(store, provenance)
        found: dict[Variant, list[Design]] = {}
        for start in range(0, len(variants), VARIANTS_AT_ONCE):
            found.update(Evaluator(spec, models, engine).designs(variants[start : start + VARIANTS_AT_ONCE]))
        designs = [design for variant in variants for design in found[variant]]
        yield Run(spec=spec, models=models, designs=designs, provenance=provenance, store=store)


@contextmanager
def open_amended(folder: Path, amendments: Amendments, *, writable: bool = False) -> Iterator[Run]:
    with open_run(folder, writable=writable, amend=amendments.apply_to_stored) as run:
        yield replace(run, amended_by=amendments.flags)
