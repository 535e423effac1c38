"""The models that a path, a glob or a zoo name stands for, and what their workloads are called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.support.text import choose
from dse.spec.paths import MAX_WORKLOADS, Files
from dse.spec.sweep import ZOO_PREFIX, Workload

UNNAMED = ""


def workloads_of(models: Iterable[str]) -> list[Workload]:
    """From the command line: paths, globs or zoo names."""
    files = Files(Path())
    return named([Workload(name=UNNAMED, model=model) for written in models for model in models_of(written, files)])


def models_of(written: str, files: Files) -> list[str]:
    if written.casefold().startswith(ZOO_PREFIX):
        from dse.zoo.catalogue import ZOO

        return [ZOO_PREFIX + choose(written[len(ZOO_PREFIX) :], ZOO, "zoo model")]
    return [str(path) for path in files.matching(written)]


def named(workloads: Sequence[Workload]) -> list[Workload]:
    """Each takes the shortest of its default names that no other could take."""
    if len(workloads) > MAX_WORKLOADS:
        raise InputError(f"more than the limit of {MAX_WORKLOADS} workloads")
    choices = [[workload.name] if workload.name else _default_names(workload) for workload in workloads]
    claims = Counter(name for names in choices for name in set(names))
    chosen = [next((name for name in names if claims[name] == 1), names[0]) for names in choices]
    for name, count in Counter(chosen).items():
        if count > 1:
            raise InputError(f"{count} workloads are called {name}; give each its own `name`")
    return [replace(workload, name=name) for workload, name in zip(workloads, chosen, strict=True)]


def _default_names(workload: Workload) -> list[str]:
    if workload.is_synthetic:
        name = workload.model.removeprefix(ZOO_PREFIX)
        return [name, "_".join([name, *(f"{value:g}" for value in workload.zoo_parameters.values())])]
    path = Path(workload.model).absolute()
    names = [path.stem, path.name, f"{path.parent.name}_{path.stem}"]
    return ["".join(letter if letter.isprintable() else "_" for letter in name) for name in names]
