"""Changes to a spec that come from the command line."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from compiler.support.errors import InputError, blamed_on
from compiler.support.quick_classes import dataclass, replace
from compiler.support.text import choose, quoted
from compiler.support.units import parse_frequency_hz, parse_seconds
from dse.spec.application import HEADROOM_KEYS, parse_headroom
from dse.spec.metrics import metric_named, parse_constraint, parse_weight
from dse.spec.paths import Files, checked_name
from dse.spec.sweep import Chain, Constraint, Headroom, Spec, Workload
from dse.spec.technology import technology_file
from dse.spec.triggers import checked_chain, parse_probability, with_trigger, workload_named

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
    headrooms: Sequence[str] = ()  # SHARE for every kind, or KIND=SHARE
    chains: Sequence[str] = ()  # [NAME=]FIRST,...,LAST[:TIME]; `none` drops the spec's
    probabilities: Sequence[str] = ()
    # These change what is compiled or stored, so they cannot amend a run.
    triggers: Sequence[str] = ()  # NAME=EARLIER
    interruptible: Sequence[str] = ()
    kept_inputs: Sequence[str] = ()

    @property
    def flags(self) -> tuple[str, ...]:
        """As another command takes them, to see a stored run in the same way. Objectives change no design."""
        given = {
            "--deadline": self.deadlines,
            "--rate": self.rates,
            "--probability": self.probabilities,
            "--chain": self.chains,
            "--headroom": self.headrooms,
            "--constraint": self.constraints,
            "--weight": self.weights,
            "--technology": [self.technology] if self.technology else [],
        }
        pairs = ((flag, value) for flag, values in given.items() for value in values)
        return tuple(word for pair in pairs for word in (["=".join(pair)] if pair[1].startswith("-") else pair))

    def apply_to_stored(self, spec: Spec) -> Spec:
        """For a run's own spec, where nothing is compiled again."""
        flags = {"--after": self.triggers, "--interruptible": self.interruptible, "--preserve-inputs": self.kept_inputs}
        for flag, given in flags.items():
            if given:
                raise InputError(f"{flag} needs a new sweep; give it with the spec or the models, not with a run")
        amended = self.apply(spec)
        if amended.headroom.sram != spec.headroom.sram and not all(
            each.gives_staircase for each in spec.space["compiler"]
        ):
            raise InputError("--headroom: Vela compiles for one budget, so other SRAM headroom needs a new sweep")
        return amended

    def apply(self, spec: Spec) -> Spec:
        workloads = self._workloads(spec)
        with blamed_on("--chain"):
            chains = _chains(spec, workloads, self.chains)
        with blamed_on("--deadline"):
            deadlines = _by_name(
                [each.name for each in workloads], self.deadlines, parse_seconds, [each.name for each in chains]
            )
        with blamed_on("--headroom"):
            headroom = _headroom(spec.headroom, _split(self.headrooms))
        with blamed_on("--objective"):
            objectives = tuple(dict.fromkeys(map(metric_named, _split(self.objectives))))
        with blamed_on("--constraint"):
            constraints = _constraints(spec, self.constraints)
        with blamed_on("--weight"):
            weights = dict(map(_weight, _split(self.weights)))
        return replace(
            spec,
            workloads=tuple(replace(each, deadline_s=deadlines.get(each.name, each.deadline_s)) for each in workloads),
            chains=tuple(replace(each, deadline_s=deadlines.get(each.name, each.deadline_s)) for each in chains),
            headroom=headroom,
            objectives=objectives or spec.objectives,
            constraints=constraints,
            weights=weights or spec.weights,
            technology=technology_file(self.technology, Files(Path())) if self.technology else spec.technology,
        )

    def _workloads(self, spec: Spec) -> list[Workload]:
        """With all but their deadlines. A rate for every workload passes over those that have a trigger."""
        workloads, names = list(spec.workloads), [workload.name for workload in spec.workloads]
        with blamed_on("--after"):
            for name, has_value, earlier in (text.partition("=") for text in self.triggers):
                if not has_value:
                    raise InputError(f"{quoted(name)} should be like face=person")
                index = names.index(workload_named(name, workloads))
                workloads[index] = replace(workloads[index], rate_hz=None, after=None)
                workloads[index] = with_trigger(workloads, index, earlier)
        roots = [workload.name for workload in workloads if workload.after is None]
        followers = [name for name in names if name not in roots]
        with blamed_on("--rate"):
            rates = _by_name(roots, self.rates, parse_frequency_hz, followers)
            if with_rate := [name for name in followers if rates.get(name)]:
                raise InputError(f"{with_rate[0]} comes after another workload, so it has no rate of its own")
        with blamed_on("--probability"):
            shares = _by_name(followers, self.probabilities, parse_probability, roots)
            if self.probabilities and (not followers or shares.keys() & roots):
                raise InputError("is only for a workload that comes after another; give --after")
        with blamed_on("--interruptible"):
            cut = {workload_named(name, workloads) for name in self.interruptible}
        with blamed_on("--preserve-inputs"):
            kept = {workload_named(name, workloads) for name in self.kept_inputs}
        return [
            replace(
                each,
                rate_hz=rates.get(each.name, each.rate_hz),
                probability=1.0 if (share := shares.get(each.name, each.probability)) is None else share,
                interruptible=each.interruptible or each.name in cut,
                preserve_inputs=each.preserve_inputs or each.name in kept,
            )
            for each in workloads
        ]


def _chains(spec: Spec, workloads: Sequence[Workload], texts: Sequence[str]) -> list[Chain]:
    """Each replaces the spec's of the same name. Those that stay must still follow the triggers."""
    given = [text for text in texts if text.casefold() != _NONE]
    chains = []
    for text in given:
        name, _, rest = text.rpartition("=")
        path, has_deadline, deadline = rest.partition(":")
        deadline_s = parse_seconds(deadline) if has_deadline else None
        chains.append(
            Chain(name=checked_name(name), path=tuple(map(str.strip, path.split(","))), deadline_s=deadline_s)
        )
    kept = [old for old in spec.chains if len(given) == len(texts) and all(old.name != new.name for new in chains)]
    checked: list[Chain] = []
    for chain in (*kept, *chains):
        checked.append(checked_chain(chain, workloads, checked))
    return checked


def _headroom(headroom: Headroom, texts: Sequence[str]) -> Headroom:
    for text in sorted(texts, key=lambda text: "=" in text):
        kind, is_named, share = text.rpartition("=")
        kinds = [choose(kind, HEADROOM_KEYS, "kind")] if is_named else HEADROOM_KEYS
        headroom = replace(headroom, **dict.fromkeys(kinds, parse_headroom(share)))
    return headroom


def _split(texts: Sequence[str]) -> list[str]:
    return [part for text in texts for part in text.split(",")]


def _by_name(
    everyone: Sequence[str], texts: Sequence[str], parse: Callable[[str], float], others: Sequence[str]
) -> dict[str, float | None]:
    """A value with no name is for `everyone`. The `others` get only what names them."""
    names = [*everyone, *others]
    values: dict[str, float | None] = {}
    for text in sorted(texts, key=lambda text: "=" in text):  # a named one wins, wherever it stands
        name, is_named, value = text.rpartition("=")
        chosen = [name if name in names else choose(name, names, "workload")] if is_named else everyone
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
