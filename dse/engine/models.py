"""The files of a spec's workloads."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from pathlib import Path

from compiler.support.errors import InputError, as_one_error
from compiler.support.text import read_bytes
from dse.engine.backend import ModelFile
from dse.spec.sweep import ZOO_PREFIX, Workload

MAX_MODEL_BYTES = 512 << 20


def read_model(workload: Workload) -> ModelFile:
    if workload.is_synthetic:
        from dse.zoo.catalogue import build_zoo_model

        data = build_zoo_model(workload.model.removeprefix(ZOO_PREFIX), workload.zoo_parameters)
    else:
        data = read_bytes(Path(workload.model), MAX_MODEL_BYTES)
    return ModelFile(hashlib.sha256(data).hexdigest(), workload.model, data)


def read_models(workloads: Iterable[Workload]) -> dict[str, ModelFile]:
    """The models by workload name. Every damaged file is reported at once, before anything is compiled."""
    models, errors = {}, []
    for workload in workloads:
        try:
            models[workload.name] = read_model(workload)
            if not workload.is_synthetic:
                _load(models[workload.name])
        except InputError as error:
            errors.append(InputError(error.cause, error.path or workload.model))
    if errors:
        raise as_one_error(errors)
    return models


def _load(file: ModelFile) -> None:
    from dse.engine.delegates import blamed_on_delegate, delegated, is_delegated
    from dse.engine.native import loaded_model

    if not is_delegated(file):
        loaded_model(file, False)
        return
    for number, delegate in enumerate(delegated(file).delegates):
        with blamed_on_delegate(number):
            loaded_model(delegate, False)
