"""An ExecuTorch program as a workload: either back end compiles its delegates, one by one."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from compiler.formats.executorch.model import Method
from compiler.formats.executorch.reader import is_pte, read_pte
from compiler.formats.tflite.reader import IDENTIFIER as TFLITE_IDENTIFIER
from compiler.formats.tosa.reader import is_tosa
from compiler.frontends.executorch.delegates import NOT_COMPILED_HERE, in_delegate, tosa_delegates
from compiler.support.errors import InputError, blamed_on
from compiler.support.quick_classes import replace
from dse.engine.backend import Backend, Compiled, Job, ModelFile

_PROGRAMS_KEPT = 16


class Delegated(NamedTuple):
    method: Method
    delegates: tuple[ModelFile, ...]  # the TOSA model of each call


def is_delegated(file: ModelFile) -> bool:
    """A file of no known kind is taken for what its name says, so that the error is about that."""
    is_other = is_tosa(file.data) or file.data[4:8] == TFLITE_IDENTIFIER
    return is_pte(file.data) or (file.path.lower().endswith(".pte") and not is_other)


@lru_cache(maxsize=_PROGRAMS_KEPT)
def delegated(file: ModelFile) -> Delegated:
    with blamed_on(file.path):
        method = read_pte(file.data)
        models = tosa_delegates(method)
    return Delegated(method, tuple(ModelFile(hashlib.sha256(data).hexdigest(), file.path, data) for data in models))


@contextmanager
def blamed_on_delegate(number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise in_delegate(number, error) from None


def compile_delegates(backend: Backend, job: Job, file: ModelFile) -> Compiled:
    from compiler.pipeline.delegates import join_delegates

    method, delegates = delegated(file)
    _check_job(job, file)
    compiled: dict[bytes, Compiled] = {}
    for number, delegate in enumerate(delegates):
        if delegate.data not in compiled:
            with blamed_on_delegate(number):
                compiled[delegate.data] = backend.compile(replace(job, model_sha256=delegate.sha256), delegate)
                if any(each.cpu_reason for each in compiled[delegate.data].staircase.operators):
                    raise InputError("the compiler left some of it on the CPU, which a delegate cannot hold", file.path)
    staircase, picks = join_delegates(
        method, {key: each.staircase for key, each in compiled.items()}, job.options.steps
    )

    def export(index: int) -> bytes:
        raise InputError(NOT_COMPILED_HERE, file.path)

    def export_delegates(index: int) -> list[bytes]:
        return [compiled[each.data].export(step) for each, step in zip(delegates, picks[index], strict=True)]

    return Compiled(staircase, export, export_delegates=export_delegates)


def _check_job(job: Job, file: ModelFile) -> None:
    """ExecuTorch has fixed these when it planned the program."""
    if job.drop_float_edges:
        cure = "export it with the passes QuantizeInputs and QuantizeOutputs"
        raise InputError(f"the float edges of a .pte cannot be dropped; {cure}", file.path)
    if job.options.interruptible:
        raise InputError(
            "a delegate of a .pte is one command stream, and cannot be cut; remove `interruptible`", file.path
        )
    if job.options.preserve_inputs:
        cure = "export it with MemoryPlanningPass(alloc_graph_input=False), and remove `preserve_inputs`"
        raise InputError(f"the plan of a .pte decides whether its inputs are kept; {cure}", file.path)
