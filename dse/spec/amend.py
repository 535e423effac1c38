"""Changes to a spec that come from the command line. None of them needs anything compiled again."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from compiler.support.errors import InputError, blamed_on
from compiler.support.text import choose, quoted
from compiler.support.units import parse_frequency_hz, parse_seconds
from dse.spec.metrics import metric_named, parse_constraint, parse_weight
from dse.spec.paths import Files
from dse.spec.sweep import Constraint, Spec
from dse.spec.technology import technology_file

_NONE = "none"


@dataclass(frozen=True, slots=True, kw_only=True)
class Amendments:
    """As the user typed them."""

    deadlines: Sequence[str] = ()  # TIME for every workload, or NAME=TIME
    rates: Sequence[str] = ()
    objectives: Sequence[str] = ()
    constraints: Sequence[str] = ()  # each replaces the spec's on its metric; `none` drops them all
    weights: Sequence[str] = ()
    technology: str | None = None

    def apply(self, spec: Spec) -> Spec:
        with blamed_on("--deadline"):
            deadlines = _by_workload(spec, self.deadlines, parse_seconds)
        with blamed_on("--rate"):
            rates = _by_workload(spec, self.rates, parse_frequency_hz)
        with blamed_on("--objective"):
            objectives = tuple(dict.fromkeys(map(metric_named, _split(self.objectives))))
        with blamed_on("--constraint"):
            constraints = _constraints(spec, self.constraints)
        with blamed_on("--weight"):
            weights = dict(map(_weight, _split(self.weights)))
        workloads = tuple(
            replace(
                load, deadline_s=deadlines.get(load.name, load.deadline_s), rate_hz=rates.get(load.name, load.rate_hz)
            )
            for load in spec.workloads
        )
        return replace(
            spec,
            workloads=workloads,
            objectives=objectives or spec.objectives,
            constraints=constraints,
            weights=weights or spec.weights,
            technology=technology_file(self.technology, Files(Path())) if self.technology else spec.technology,
        )


def _split(texts: Sequence[str]) -> list[str]:
    return [part for text in texts for part in text.split(",")]


def _by_workload(spec: Spec, texts: Sequence[str], parse: Callable[[str], float]) -> dict[str, float | None]:
    names = [workload.name for workload in spec.workloads]
    values: dict[str, float | None] = {}
    for text in sorted(texts, key=lambda text: "=" in text):  # a named one wins, wherever it stands
        name, is_named, value = text.rpartition("=")
        chosen = [name if name in names else choose(name, names, "workload")] if is_named else names
        values |= dict.fromkeys(chosen, None if value.strip().casefold() == _NONE else parse(value))
    return values


def _constraints(spec: Spec, texts: Sequence[str]) -> tuple[Constraint, ...]:
    given = [_constraint(text) for text in texts if text.casefold() != _NONE]
    kept = spec.constraints if len(given) == len(texts) else ()
    return (*(old for old in kept if all(old.metric != new.metric for new in given)), *given)


def _constraint(text: str) -> Constraint:
    found = re.fullmatch(r"\s*([\w-]+)\s*(?:[:=]\s*)?([<>\u2264\u2265].+|(?<=[:= ]).+)", text)
    if found is None:
        raise InputError(f"{quoted(text)} should be like 'sram<=64KiB', in quotes")
    return parse_constraint(metric_named(found[1]), found[2])


def _weight(text: str) -> tuple[str, float]:
    name, has_value, value = text.partition("=")
    if not has_value:
        raise InputError(f"{quoted(text)} should be like area=2")
    return metric_named(name), parse_weight(value)
