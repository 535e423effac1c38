"""What a worker does with a job."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from compiler.support.errors import InputError
from dse.engine.backend import Backend, Job, ModelFile
from dse.engine.delegates import delegated, is_delegated
from dse.engine.record import Status, failure_record, staircase_record


class Check(NamedTuple):
    is_clean: bool  # no fault and no mismatch was found
    compared: bool  # values too, and not only legality and hazards
    finding: str

    @property
    def failed(self) -> bool:
        return not self.is_clean

    @property
    def passed(self) -> bool | None:
        """None if nothing was found, but the values were not compared."""
        return False if self.failed else self.compared or None


def compile_record(argument: tuple[Backend, Job], model: ModelFile) -> bytes:
    backend, job = argument
    try:
        return staircase_record(backend.compile(job, model).staircase)
    except InputError as error:
        # Without the path: the record is shared by every file with these bytes.
        return failure_record(Status.INVALID, error.cause)
    except Exception as error:
        return failure_record(Status.ERROR, describe_fault(error))


def verify_programs(argument: tuple[Backend, Job, tuple[str, ...]], model: ModelFile) -> list[Check]:
    """Runs the steps that have these program hashes in the simulator, against the reference kernels."""
    backend, job, hashes = argument
    try:
        compiled = backend.compile(job, model)
        indices = {step.program_hash: index for index, step in enumerate(compiled.staircase.steps)}
        return [check_program(compiled.files(indices[program_hash]), model) for program_hash in hashes]
    except Exception as error:
        return [Check(False, False, describe_fault(error))] * len(hashes)


def check_program(files: Sequence[bytes], source: ModelFile) -> Check:
    """Takes what `Compiled.files` gives."""
    from compiler.pipeline.simulate import verify_compiled
    from compiler.simulator.comparison.verdict import verdict_of_delegates

    if is_delegated(source):
        pairs = zip(files, delegated(source).delegates, strict=True)
        verdict = verdict_of_delegates([verify_compiled(data, delegate.data) for data, delegate in pairs])
    else:
        verdict = verify_compiled(files[0], source.data)
    return Check(not verdict.failed, verdict.compared, " ".join(str(verdict).splitlines()))


def describe_fault(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "ran out of memory"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {str(error)[:500]} ({Path(frame.filename).name}:{frame.lineno})"
