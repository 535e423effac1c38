"""A model's deployable files on one piece of hardware, and the bytes that each will need before it is made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from compiler.formats.driver_payload import HEADER_BYTES
from compiler.frontends.container import Container, Lifetime, Packaging
from compiler.frontends.image import BankImage, Launch, ProgramImage
from compiler.ir.passes import NpuPass
from compiler.lowering.lower import Lowered
from compiler.pipeline.results import Bank, Footprint
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.allocator.allocation import allocate
from compiler.schedule.memory.allocator.buffers import Buffer
from compiler.schedule.memory.banks import BankRegions, with_resident_commands
from compiler.schedule.options import Allocator
from compiler.schedule.program import Program
from compiler.schedule.schedule import Schedule
from compiler.simulator.measurement import NO_SOURCE
from compiler.support.arithmetic import IntArray, round_up
from compiler.support.quick_classes import replace
from compiler.target.hardware import COMMAND_STREAM, Hardware

_MOVED_STATE_BYTES = 32  # in a shared arena, an address may have to be sent that was equal to the one before


class Package:
    def __init__(self, container: Container, lowered: Lowered, hardware: Hardware, regions: BankRegions) -> None:
        self.lowered = lowered
        self.hardware = hardware
        self._regions = regions
        self._packaging = container.packaging(lowered, hardware, _allocate)
        self._output_bytes = sum(storage.size_bytes for storage in lowered.graph.outputs)
        self._for_streams = cache(self._packaging.with_streams)

    def of(self, container: Container) -> Package:
        """For the same model with other programs in its other subgraphs."""
        return Package(container, self.lowered, self.hardware, self._regions)

    @property
    def frame_bytes(self) -> int:
        """About what a file holds besides the NPU's commands and constants."""
        return self._packaging.frame_bytes(len(self.lowered.graph.passes))

    def hardware_of(self, schedule: Schedule) -> Hardware:
        return with_resident_commands(self.hardware) if schedule.has_resident_commands else self.hardware

    def with_subgraphs(self, schedule: Schedule, alignment_bytes: int) -> Schedule:
        """With room for the other subgraphs' tensors at the end of its arena."""
        if not any(needs := self._packaging.subgraph_needs):
            return schedule
        arena_bytes = max(schedule.arena_bytes + needs.called_bytes, needs.least_arena_bytes)
        schedule = replace(schedule, cache_bytes=max(schedule.cache_bytes, needs.cache_bytes))
        return schedule.with_arena(round_up(arena_bytes, alignment_bytes))

    def as_run(self, schedule: Schedule, program: Program) -> Program:
        """With the empty operator that keeps a model's state from a last CPU kernel's scratch, if its file has one."""
        guards = self._packaging.guard_streams() if schedule.persistent_bytes else ()
        return Program((*program.streams, *guards), (*program.sources, *(np.array([NO_SOURCE]) for _ in guards)))

    def footprint(self, schedule: Schedule, program: Program) -> Footprint:
        command_bytes = sum(HEADER_BYTES + stream.nbytes for stream in program.streams)
        packaging = self._packaging_of(schedule)
        other_bytes = packaging.frame_bytes(len(schedule.operations))
        constant_bytes = sum(each.size_bytes for each in (schedule.constants, *schedule.banks.values()))
        return Footprint(
            arena_bytes=schedule.arena_bytes,
            cache_bytes=schedule.cache_bytes,
            persistent_bytes=schedule.persistent_bytes + self._packaging.runtime_state_bytes,
            constant_bytes=constant_bytes + self._packaging.cpu_constant_bytes,
            command_bytes=command_bytes,
            output_bytes=self._output_bytes,
            file_bytes=constant_bytes + command_bytes + other_bytes,
            runtime_bytes=packaging.runtime_bytes(schedule.arena_bytes + schedule.persistent_bytes),
            file_in=self._regions.stores[0].memory or 1,
            banks=tuple(self._banks(schedule, program)),
        )

    def _packaging_of(self, schedule: Schedule) -> Packaging:
        return self._for_streams(counts) if (counts := _stream_counts(schedule)) else self._packaging

    def _banks(self, schedule: Schedule, program: Program) -> Iterator[Bank]:
        regions = self._regions
        for region, constants in schedule.banks.items():
            stored_in, is_resident = regions.store_of(region).memory, region in regions.resident
            yield Bank(region=region, size_bytes=constants.size_bytes, stored_in=stored_in, is_resident=is_resident)
        if schedule.has_resident_commands:
            # With a guard's stream, which a file gets once it shares its arena with another's state.
            streams = (*program.streams, *self._packaging.guard_streams())
            size_bytes = sum(round_up(HEADER_BYTES + stream.nbytes, ALIGNMENT_BYTES) for stream in streams)
            size_bytes += _MOVED_STATE_BYTES * bool(schedule.persistent_bytes)
            yield Bank(
                region=COMMAND_STREAM, size_bytes=size_bytes, stored_in=regions.stores[0].memory, is_resident=True
            )

    def file(self, schedule: Schedule, program: Program, own_arena_bytes: int, shared_arena_bytes: int = 0) -> bytes:
        """The file claims all of a shared arena, so that the runtime puts no kernel's scratch on another's state."""
        flow, addresses = schedule.flow, schedule.placement.address.tolist()
        image = ProgramImage(
            hardware=self.hardware,
            streams=program.streams,
            constants=schedule.constants.pack(),
            addresses={flow.storages[number]: addresses[number] for number in np.flatnonzero(flow.exposed).tolist()},
            arena_bytes=shared_arena_bytes or schedule.arena_bytes + schedule.persistent_bytes,
            cache_bytes=schedule.cache_bytes,
            banks={
                region: BankImage(constants.pack(), region in self._regions.resident)
                for region, constants in schedule.banks.items()
            },
            has_resident_commands=schedule.has_resident_commands,
            own_arena_bytes=own_arena_bytes,
            guards_arena=bool(shared_arena_bytes or schedule.persistent_bytes),
            stream_counts=_stream_counts(schedule),
            launches=tuple(_launches(schedule)),
        )
        return self._packaging.package(image)


def _stream_counts(schedule: Schedule) -> tuple[int, ...]:
    """Of each island; nothing unless one is cut."""
    streams, island = schedule.operations.streams, schedule.flow.island
    if not len(streams) or streams[-1] == island[schedule.operations.passes[-1]]:
        return ()
    firsts = np.flatnonzero(np.diff(streams, prepend=-1))
    return tuple(np.bincount(island[schedule.operations.passes[firsts]]).tolist())


def _allocate(lifetimes: Sequence[Lifetime]) -> IntArray:
    return allocate([Buffer(*lifetime) for lifetime in lifetimes], [], Allocator.GREEDY, 0)


def _launches(schedule: Schedule) -> Iterator[Launch]:
    bottom_up = {
        at for stage in schedule.stages if stage.bottom_up for at in range(stage.first_pass, stage.last_pass + 1)
    }
    for position in schedule.operations.passes.tolist():
        each = schedule.flow.passes[position]
        assert isinstance(each, NpuPass)
        yield Launch(each, position in bottom_up)
