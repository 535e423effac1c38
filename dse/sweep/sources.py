"""A run to decide on: an earlier one's folder, or a new sweep of a spec or of bare models."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from dse.runs.run import Run, open_amended
from dse.spec.amend import Amendments
from dse.spec.models import workloads_of
from dse.spec.reader import read_spec, spec_from_document
from dse.spec.sweep import MODEL_SUFFIXES, ZOO_PREFIX, Spec
from dse.sweep.folder import write_folder
from dse.sweep.runner import RunOptions, run_sweep
from dse.sweep.watcher import Watcher

_NO_FILE = "command line"


def spec_of_sources(sources: Sequence[str], settings: Mapping[str, Any]) -> Spec | None:
    """None for a run's folder. `settings` are the keys of the spec that is made for bare models."""
    if not sources:
        raise InputError("give a run's folder, a spec, or one or more models")
    others = [source for source in sources if not _is_model(_named(source)[1])]
    if not others:
        return _spec_of_models(sources, settings)
    if len(sources) > 1:
        raise InputError("is not a .tflite, .tosa or .pte file; give one run, or one spec, or only models", others[0])
    if settings:
        raise InputError("names its own hardware and reserve; the flags for those are for bare models", others[0])
    return None if Path(others[0]).is_dir() else read_spec(Path(others[0]))


def _named(source: str) -> tuple[str, str]:
    """NAME=MODEL, unless that is a file's own name."""
    name, _, model = source.partition("=")
    is_named = model and re.fullmatch(r"[\w-]+", name) and not os.path.exists(source)  # noqa: PTH110 (it never raises)
    return (name, model) if is_named else ("", source)


def _is_model(source: str) -> bool:
    spelling = source.casefold()
    return spelling.startswith(ZOO_PREFIX) or (spelling.endswith(MODEL_SUFFIXES) and not Path(source).is_dir())


def _spec_of_models(sources: Sequence[str], settings: Mapping[str, Any]) -> Spec:
    given = [_named(source) for source in sources]
    if any(name for name, _ in given):  # then one model may serve twice
        workloads = [replace(each, name=name or each.name) for name, model in given for each in workloads_of([model])]
    else:
        workloads = workloads_of(sources)
    more = f"+{len(workloads) - 1}" * (len(workloads) > 1)
    document = {
        "name": f"size-{workloads[0].name[:100]}{more}",
        "workloads": [{"model": workload.model, "name": workload.name[:200]} for workload in workloads],
        **settings,
    }
    return spec_of_flags(document)


def spec_of_flags(document: Mapping[str, Any]) -> Spec:
    """Its errors name no file."""
    try:
        return spec_from_document(document, _NO_FILE)
    except InputError as error:
        raise InputError(str(error).replace(f"{_NO_FILE}:1: ", "")) from None


@contextmanager
def swept(
    spec: Spec, folder: Path | None, run_options: RunOptions, command: Sequence[str], watcher: Watcher
) -> Iterator[Run]:
    """Runs the sweep. With a folder, it writes all that `run` writes."""
    with run_sweep(spec, folder, run_options, watcher) as (run, _):
        written = run if folder is None else write_folder(run, folder, command)
        if written.provenance.interrupted:
            raise KeyboardInterrupt
        yield run


@contextmanager
def run_of_sources(
    sources: Sequence[str],
    settings: Mapping[str, Any],
    amendments: Amendments,
    sweep: Callable[[Spec], AbstractContextManager[Run]],
) -> Iterator[Run]:
    spec = spec_of_sources(sources, settings)
    opened = open_amended(Path(sources[0]), amendments) if spec is None else sweep(amendments.apply(spec))
    with opened as run:
        yield run
