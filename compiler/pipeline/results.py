"""What compiling a model for one piece of hardware gives. Plain values, cheap to send and to store."""

from __future__ import annotations

from typing import NamedTuple

from compiler.frontends.source_operator import SourceOperator
from compiler.simulator.measurement import Timing
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import Hardware, MemoryMode, Region

FOOTPRINT_PARTS = ("arena", "cache", "persistent", "constant", "command")  # that reports show as they are


@dataclass(frozen=True, slots=True, kw_only=True)
class Bank:
    """A region of constants, or the command streams, that the firmware points the NPU to outside the model's file."""

    region: int  # or COMMAND_STREAM
    size_bytes: int
    stored_in: int  # an index in `Hardware.memories`
    is_resident: bool  # if so, it is copied from there to SRAM at start-up


@dataclass(frozen=True, slots=True, kw_only=True)
class Footprint:
    """Workloads share the arena and the cache, and add up the rest."""

    arena_bytes: int  # without the persistent bytes
    cache_bytes: int
    persistent_bytes: int  # state, and inputs that are kept
    constant_bytes: int  # the CPU operators' too
    command_bytes: int
    file_bytes: int = 0  # at least the deployable file's size; 0 if there is no such file to count
    runtime_bytes: int = 0  # what TensorFlow Lite Micro keeps in the arena besides; 0 if no runtime is counted
    state_is_pinned: bool = False  # its state lies amid its other tensors, so no other workload can use the arena
    file_in: int = 1  # the file's memory, as an index in `Hardware.memories`; unless SRAM is the only one
    banks: tuple[Bank, ...] = ()
    output_bytes: int = 0  # of the model's results
    handover_bytes: int = 0  # for copies of those, while they wait for the workloads that come after it

    @property
    def resident_bytes(self) -> int:
        return sum(bank.size_bytes for bank in self.banks if bank.is_resident)

    @property
    def stored_bytes(self) -> int:
        """In the memories that hold its constants, without a resident copy."""
        return max(self.file_bytes, self.constant_bytes + self.command_bytes)

    def stored_bytes_by_memory(self) -> dict[int, int]:
        """By index in `Hardware.memories`. A bank in another memory ends the file, and is cut off it."""
        stored = {self.file_in: self.stored_bytes}
        for bank in self.banks:
            stored[self.file_in] -= bank.size_bytes
            stored[bank.stored_in] = stored.get(bank.stored_in, 0) + bank.size_bytes
        return stored

    def placed_on(self, hardware: Hardware) -> Hardware:
        """With each region in the memory that this program reads it from."""
        places = {bank.region: 0 if bank.is_resident else bank.stored_in for bank in self.banks}
        places |= {Region.CONSTANTS: self.file_in} if hardware.external else {}
        return replace(hardware, placements=tuple((dict(hardware.placements) | places).items()))

    def shared_sram_bytes(self, mode: MemoryMode) -> int:
        """The SRAM that other workloads may use between this one's inferences."""
        return self.cache_bytes if mode is MemoryMode.DEDICATED_SRAM else self.arena_bytes

    def own_sram_bytes(self, mode: MemoryMode) -> int:
        if mode is MemoryMode.DEDICATED_SRAM:
            return self.resident_bytes
        constant_bytes = self.stored_bytes if mode is MemoryMode.SRAM_ONLY else self.resident_bytes
        return self.persistent_bytes + self.handover_bytes + self.runtime_bytes + constant_bytes

    def sram_bytes(self, mode: MemoryMode) -> int:
        return self.shared_sram_bytes(mode) + self.own_sram_bytes(mode)

    def arena_cache_bytes(self, mode: MemoryMode) -> int:
        """What Vela's arena_cache_size limits: the tensors in SRAM, and never the constants or the runtime."""
        return self.cache_bytes if mode is MemoryMode.DEDICATED_SRAM else self.arena_bytes + self.persistent_bytes

    def raised(self, arena_offset: int, cache_offset: int) -> Footprint:
        """With its tensors at higher addresses, above those of the models that it interrupts."""
        if not arena_offset and not cache_offset:
            return self
        return replace(self, arena_bytes=arena_offset + self.arena_bytes, cache_bytes=cache_offset + self.cache_bytes)

    def without_runtime(self) -> Footprint:
        return replace(self, runtime_bytes=0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """What the scheduler chose for a source operator: for its costliest pass, if it has several."""

    source: int
    block: str  # height x width x depth
    stripe_rows: int
    cascade: int | None  # the first source operator of its cascade
    layout: str  # of the output
    buffering: str  # of the weights
    placement: str  # of the output: `arena` or `cache`, and `rolling` or `overlapped` if it is
    stage: int
    weight_format: str = ""  # on an Ethos-U85: `fast`, `2:4` or both, unless it is the standard one


@dataclass(frozen=True, slots=True, kw_only=True)
class Allocation:
    """A buffer's place in memory and in time."""

    name: str
    region: int
    address: int
    size_bytes: int
    padding_bytes: int  # the empty lanes of bricks, and alignment
    first_stage: int  # a stage is a pass, or a cascade of them
    last_stage: int
    holds_weights: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Piece:
    """One `ethos-u` operator of a cut program, with the CPU's operators before it. The last has those after it too."""

    cycles: int
    cpu_sources: tuple[int, ...]
    held_arena_bytes: int  # all that is live at its end lies below this address, state apart
    held_cache_bytes: int
    last_stage: int

    def held_sram_bytes(self, mode: MemoryMode) -> int:
        return self.held_cache_bytes if mode is MemoryMode.DEDICATED_SRAM else self.held_arena_bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """One schedule: allocated, emitted and replayed."""

    program_hash: str  # of the command streams
    footprint: Footprint
    timing: Timing
    estimated_cycles: int  # what the scheduler expected; never reported as a result
    decisions: tuple[Decision, ...]
    allocations: tuple[Allocation, ...]
    peak_live_bytes: int  # in the SRAM region, which no allocation of this schedule can beat
    peak_stage: int
    stage_sources: tuple[tuple[int, int], ...] = ()  # each stage's first and last source operator; -1 at start-up
    pieces: tuple[Piece, ...] = ()  # if other models may run between them

    @property
    def held_arena_bytes(self) -> int:
        return max((piece.held_arena_bytes for piece in self.pieces), default=0)

    @property
    def held_cache_bytes(self) -> int:
        return max((piece.held_cache_bytes for piece in self.pieces), default=0)

    def held_sram_bytes(self, mode: MemoryMode) -> int:
        return max((piece.held_sram_bytes(mode) for piece in self.pieces), default=0)

    def is_same_program(self, other: Step) -> bool:
        """The file around the commands may differ."""
        own, others = (
            (step.program_hash, step.footprint.arena_bytes, step.footprint.cache_bytes, step.footprint.constant_bytes)
            for step in (self, other)
        )
        return own == others


@dataclass(frozen=True, slots=True, kw_only=True)
class Staircase:
    """Steps from the smallest to the fastest: each needs more SRAM than the one before, and fewer cycles.

    For an interruptible model, versions of some of those that are cut into pieces follow.
    """

    mode: MemoryMode
    steps: tuple[Step, ...]
    operators: tuple[SourceOperator, ...]
    lower_bound_bytes: int  # of the arena, for any schedule that cuts by rows and channels

    @property
    def least_cycles(self) -> int:
        return min(step.timing.cycles for step in self.steps)


class SharedArena(NamedTuple):
    """One model's place in an arena that several use in turn."""

    state_offset: int  # where its own state and kept inputs begin, after the largest model's tensors
    size_bytes: int  # to the end of the last model's state
    tensor_offset: int = 0  # above what the models that it may interrupt hold at their cuts
    cache_offset: int = 0  # the same, in a dedicated SRAM
