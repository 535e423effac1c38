"""The faults that the simulator can find in a program."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum

from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass


class FaultKind(StrEnum):
    UNSET_REGISTER = "unset_register"
    ILLEGAL_OPERATION = "illegal_operation"
    ILLEGAL_BLOCK = "illegal_block"
    SHRAM_LAYOUT = "shram_layout"
    MISALIGNED = "misaligned"
    BAD_WEIGHTS = "bad_weights"
    OUTSIDE_REGION = "outside_region"
    WRITE_TO_CONSTANTS = "write_to_constants"
    UNWRITTEN_READ = "unwritten_read"
    OVERLAP = "overlap"
    MISSING_WAIT = "missing_wait"
    BLOCK_DEPENDENCY = "block_dependency"
    UNDEFINED_RESULT = "undefined_result"
    ARENA_PLAN = "arena_plan"
    LAYER_MAP = "layer_map"


@dataclass(frozen=True, slots=True)
class Fault:
    kind: FaultKind
    message: str
    operator: str | None = None  # of the compiled model
    offset_bytes: int | None = None  # of the command, from the start of that operator's stream

    def __str__(self) -> str:
        place = [] if self.operator is None else [f"operator {self.operator}"]
        if self.offset_bytes is not None:
            place.append(f"command at byte {self.offset_bytes}")
        return f"{', '.join(place) or 'model'}: {self.kind}: {self.message}"


class NoReferenceError(InputError):
    """The reference kernels cannot run this model."""


class CommandError(Exception):
    """A command has no defined meaning, so the run cannot go past it."""

    def __init__(self, kind: FaultKind, message: str) -> None:
        super().__init__(kind, message)
        self.fault = Fault(kind, message)


class SimulationError(Exception):
    """The program broke a rule of the hardware, so its outputs mean nothing."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__(faults)
        self.faults = tuple(faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))
