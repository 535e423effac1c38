"""The result of a job, as it is sent, cached and stored: compressed lines of JSON.

The first line is an outline, which is all that a search needs. Each further line is one step in full.
"""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from enum import StrEnum

from compiler.pipeline.results import Staircase, Step
from dse.engine import plain


class Status(StrEnum):
    OK = "ok"
    DOES_NOT_FIT = "does_not_fit"
    INVALID = "invalid"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Outline:
    status: Status
    reason: str = ""
    staircase: Staircase | None = None  # if the status is ok; its steps have no layers, decisions or allocations


def staircase_record(staircase: Staircase) -> bytes:
    bare_steps = tuple(
        replace(step, timing=replace(step.timing, layers=()), decisions=(), allocations=()) for step in staircase.steps
    )
    outline = Outline(Status.OK, "", replace(staircase, steps=bare_steps))
    return zlib.compress(b"\n".join(map(plain.dumps, (outline, *staircase.steps))), level=3)


def failure_record(status: Status, reason: str) -> bytes:
    return zlib.compress(plain.dumps(Outline(status, reason)))


def read_outline(record: bytes) -> Outline | None:
    """None if the record is damaged."""
    try:
        return plain.loads(Outline, zlib.decompress(record).partition(b"\n")[0])
    except (zlib.error, ValueError, TypeError, LookupError):
        return None


def step_lines(record: bytes) -> list[bytes]:
    return zlib.decompress(record).split(b"\n")[1:]


def read_step(line: bytes) -> Step:
    return plain.loads(Step, line)


def read_step_without_allocations(line: bytes) -> Step:
    """They are half of the reading."""
    return plain.loads(Step, line, skipped=("allocations",))
