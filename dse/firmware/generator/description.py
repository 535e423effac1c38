"""What the generator is given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from compiler.support.quick_classes import dataclass
from compiler.target.hardware import MemoryKind, MemoryMode
from dse.firmware.generator.expectations import Round

SRAM = MemoryKind.SRAM.value


class Redirect(NamedTuple):
    """A tensor of the file that the NPU is to read elsewhere."""

    region: int  # as the driver's hooks number it: -1 is a command stream
    offset: int  # of the tensor, in the whole file
    size_bytes: int
    memory: str  # where the NPU reads it. If that is `sram`, it is copied there once
    stored_in: str
    image_offset: int  # of its bytes, in the image of the memory that it is stored in
    tensor_offset: int  # of the tensor, in the image that holds the file


class Deployment(NamedTuple):
    file_in: str  # the memory that the runtime reads the file from
    images: dict[str, bytes]  # what to store, by memory. With one memory, that is the whole file
    redirects: list[Redirect]


@dataclass(frozen=True, slots=True, kw_only=True)
class Program:
    name: str  # any text
    deployment: Deployment
    rounds: tuple[Round, ...]
    estimated_cycles: int
    own_arena_bytes: int = 0  # if it cannot share one
    priority: int = 0
    tensor_offset: int = 0
    state_offset: int | None = None
    state_bytes: int = 0
    keeps_inputs: bool = False
    cuts: int = 0
    fullest_cut: int = 0  # the one that holds the most bytes
    interrupters: frozenset[int] = frozenset()  # the programs that may run at its cuts, by index
    handover_slots: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Firmware:
    title: str  # any text
    accelerator: str
    system: str
    mode: MemoryMode
    clock_hz: float
    memories: Mapping[str, MemoryKind]  # by name: the SRAM, and then the one that holds the arena if that is not it
    programs: tuple[Program, ...]
    arena_bytes: int  # of the shared one, with all that the runtime keeps there
    fast_memory_bytes: int = 0
