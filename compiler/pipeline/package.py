"""A model's deployable files on one piece of hardware, and the bytes that each will need before it is made."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compiler.formats.driver_payload import HEADER_BYTES
from compiler.formats.tflite.model import TfliteModel
from compiler.formats.tflite.writer import BUFFER_ALIGNMENT, write_tflite
from compiler.frontends.tflite.image import ProgramImage
from compiler.frontends.tflite.micro_arena import RuntimeNeeds, runtime_needs
from compiler.frontends.tflite.package import GUARD_STREAM, count_islands, package_model, packaged
from compiler.frontends.tflite.subgraphs import SubgraphPlan, plan_subgraphs
from compiler.lowering.lower import Lowered
from compiler.pipeline.footprint import driver_payloads
from compiler.pipeline.layer_map import layer_map_bytes, layer_map_launch_bytes, layer_map_metadata
from compiler.pipeline.results import Footprint
from compiler.schedule.program import Program
from compiler.schedule.schedule import Schedule
from compiler.simulator.measurement import NO_SOURCE
from compiler.support.arithmetic import round_up
from compiler.target.hardware import Hardware

_SPARE_BYTES = 32  # a moved state may need an address sent that was equal to the one before


@dataclass(frozen=True, eq=False)
class Package:
    lowered: Lowered
    hardware: Hardware

    def with_subgraphs(self, schedule: Schedule, alignment_bytes: int) -> Schedule:
        """With room for the other subgraphs' tensors at the end of its arena."""
        if not self._subgraphs.size_bytes:
            return schedule
        return schedule.with_arena(round_up(schedule.arena_bytes + self._subgraphs.size_bytes, alignment_bytes))

    def as_run(self, schedule: Schedule, program: Program) -> Program:
        """With the empty operator that keeps a model's state from a last CPU kernel's scratch, if its file has one."""
        if not schedule.persistent_bytes or len(driver_payloads(self._outline)) == len(program.streams):
            return program
        return Program((*program.streams, GUARD_STREAM), (*program.sources, np.array([NO_SOURCE])))

    def footprint(self, schedule: Schedule, program: Program) -> Footprint:
        command_bytes = sum(HEADER_BYTES + stream.nbytes for stream in program.streams)
        other_bytes = self._other_file_bytes + layer_map_launch_bytes(self.lowered, len(schedule.operations))
        return Footprint(
            arena_bytes=schedule.arena_bytes,
            cache_bytes=schedule.cache_bytes,
            persistent_bytes=schedule.persistent_bytes + self._runtime.state_bytes,
            constant_bytes=schedule.constants.size_bytes + self.lowered.cpu_constant_bytes,
            command_bytes=command_bytes,
            file_bytes=schedule.constants.size_bytes + command_bytes + other_bytes,
            runtime_bytes=self._runtime.bytes_beyond(schedule.arena_bytes + schedule.persistent_bytes),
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
            subgraph_offsets=self._subgraphs.starting_at(own_arena_bytes - self._subgraphs.size_bytes),
            guards_arena=bool(shared_arena_bytes or schedule.persistent_bytes),
            metadata=layer_map_metadata(self.lowered, schedule, program),
        )
        return package_model(self.lowered, image)

    @cached_property
    def _subgraphs(self) -> SubgraphPlan:
        return plan_subgraphs(self.lowered.source)

    @cached_property
    def _outline(self) -> TfliteModel:
        """What all the files have in common: any one of them, but with a word for each stream and one constant."""
        image = ProgramImage(
            hardware=self.hardware,
            streams=tuple(np.array([number], np.uint32) for number in range(count_islands(self.lowered.graph))),
            constants=b"\xff" * BUFFER_ALIGNMENT,
            addresses=defaultdict(int),
            arena_bytes=BUFFER_ALIGNMENT,
            cache_bytes=BUFFER_ALIGNMENT,
            subgraph_offsets=self._subgraphs.offsets,
            guards_arena=True,
        )
        return packaged(self.lowered, image)

    @cached_property
    def _runtime(self) -> RuntimeNeeds:
        return runtime_needs(self._outline)

    @cached_property
    def _other_file_bytes(self) -> int:
        """The CPU's constants and the file's tables. Each stream may need padding that the outline's did not."""
        islands = count_islands(self.lowered.graph)
        outline_bytes = len(write_tflite(self._outline)) - islands * HEADER_BYTES
        return outline_bytes + islands * BUFFER_ALIGNMENT + layer_map_bytes(self.lowered) + _SPARE_BYTES
