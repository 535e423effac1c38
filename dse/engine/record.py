"""The result of a job, as it is sent, cached and stored: compressed lines of JSON.

The first line names the fields. The second is an outline, which is all that a search needs. Each further line is one
step in full.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import cache
from typing import Any

from compiler.pipeline.results import Staircase, Step
from compiler.support.quick_classes import dataclass, replace
from dse.engine import plain
from dse.engine.compression import compressed, decompressed

Row = tuple[str, str, bytes]  # a record in a store: its key, its maker and itself


class Status(StrEnum):
    OK = "ok"
    DOES_NOT_FIT = "does_not_fit"
    INVALID = "invalid"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Outline:
    status: Status
    reason: str = ""
    staircase: Staircase | None = None  # if the status is ok; with no layers, stages, decisions or allocations


def staircase_record(staircase: Staircase) -> bytes:
    bare_steps = tuple(
        replace(step, timing=replace(step.timing, layers=()), decisions=(), allocations=(), stage_sources=())
        for step in staircase.steps
    )
    return _record(Outline(Status.OK, "", replace(staircase, steps=bare_steps)), *staircase.steps)


def failure_record(status: Status, reason: str) -> bytes:
    return _record(Outline(status, reason))


def read_outline(record: bytes) -> Outline | None:
    """None if the record is damaged."""
    try:
        header, line = decompressed(record).split(b"\n", 2)[:2]
        return _outline_reader(header)(plain.loads(line))
    except (ValueError, TypeError, LookupError):
        return None


def is_a_success(record: bytes) -> bool:
    """Of a record that this version has just made."""
    return decompressed(record).startswith(_header() + f'\n["{Status.OK}"'.encode())


def read_steps(record: bytes, indices: Iterable[int] | None = None, *, allocations: bool = True) -> list[Step]:
    """The steps at `indices`, or else all, in full. Leaving out the allocations halves the time."""
    header, _, *lines = decompressed(record).split(b"\n")
    read = _step_reader(header, allocations)
    return [read(plain.loads(lines[index])) for index in (range(len(lines)) if indices is None else indices)]


def _record(*values: Outline | Step) -> bytes:
    return compressed(b"\n".join([_header(), *map(plain.dumps_finite, values)]))


@cache
def _header() -> bytes:
    return plain.dumps(plain.layout_of(Outline))


@cache
def _outline_reader(header: bytes) -> Callable[[list[Any]], Outline]:
    return plain.reader(Outline, json.loads(header))


@cache
def _step_reader(header: bytes, allocations: bool) -> Callable[[list[Any]], Step]:
    return plain.reader(Step, json.loads(header)["staircase"]["steps"], () if allocations else ("allocations",))
