"""What a compiler back end is given, and what it gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field
from typing import Protocol

from compiler.pipeline.results import SharedArena, Staircase
from compiler.schedule.options import Options
from compiler.support.quick_classes import dataclass
from compiler.target.accelerator import ACCELERATORS
from compiler.target.hardware import Hardware
from compiler.target.platform import Platform
from compiler.target.resolve import hardware_of


@dataclass(frozen=True, slots=True)
class ModelFile:
    sha256: str
    path: str = field(compare=False)  # for messages
    data: bytes = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Request:
    """The strategy and budget to ask of a compiler that answers one budget a run."""

    optimise: str  # Size or Performance
    arena_cache_bytes: int | None  # None for no limit


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """Everything that a result depends on, apart from the back end. It holds no name that a user chose."""

    model_sha256: str
    drop_float_edges: bool
    accelerator: str  # such as ethos-u55-128
    platform: Platform  # its clock is nominal, since no count of cycles depends on it
    options: Options
    request: Request | None = None

    @property
    def family(self) -> str:
        return ACCELERATORS[self.accelerator].family.value

    @property
    def hardware(self) -> Hardware:
        return hardware_of(ACCELERATORS[self.accelerator], self.platform)


@dataclass(frozen=True, slots=True)
class Compiled:
    staircase: Staircase  # of one step, for a job with a request
    export: Callable[[int], bytes]  # the deployable file of a step
    movable_state_bytes: tuple[int, ...] = ()  # of each step, if the back end can place it in a shared arena
    export_into: Callable[[int, SharedArena], bytes] | None = None
    export_delegates: Callable[[int], list[bytes]] | None = None  # for a .pte, in place of `export`

    def files(self, step_index: int) -> list[bytes]:
        """The step's compiled `.tflite` files, in running order: one, or one for each call of a delegate."""
        return self.export_delegates(step_index) if self.export_delegates else [self.export(step_index)]


class Backend(Protocol):
    """A small frozen value, which is pickled and sent to the workers."""

    def version(self) -> str:
        """Part of every cache key, beside the hash of our own source. Raises InputError if it cannot be run."""

    def compile(self, job: Job, model: ModelFile) -> Compiled:
        """An InputError makes the points `invalid`, and any other exception makes them an `error`."""
