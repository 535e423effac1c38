"""What a caller may ask of the scheduler."""

from __future__ import annotations

from enum import StrEnum

from compiler.support.quick_classes import dataclass


class Allocator(StrEnum):
    HILL_CLIMB = "HillClimb"
    GREEDY = "Greedy"
    LINEAR = "LinearAlloc"  # nothing is reused


@dataclass(frozen=True, slots=True)
class Store:
    """A memory that may hold some of a model's constants."""

    memory: int  # an index in `Hardware.memories`
    room_bytes: int | None = None  # None for no limit


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    steps: int = 24  # at most so many in a staircase
    allocator: Allocator = Allocator.HILL_CLIMB
    cascading: bool = True
    overlap: bool = True
    weight_buffering: bool = True
    preserve_inputs: bool = False
    interruptible: bool = False  # the staircase also gets steps that are cut into pieces
    max_block_dependency: int | None = None  # None for the largest that the NPU allows
    cpu_tensor_alignment_bytes: int = 16
    resident_weights: bool = False  # asks for the further steps in which SRAM holds constants for good, and no others
    frugal: bool = False  # asks for the further steps that spend time to save external traffic, and no others
    stores: tuple[Store, ...] = ()  # the first holds the file. None at all means where the memory mode has it
