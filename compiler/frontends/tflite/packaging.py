"""Deployment with TensorFlow Lite Micro: the bytes that a file and its runtime will need, and the file itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from compiler.formats.driver_payload import HEADER_BYTES
from compiler.formats.tflite.compiled import is_npu_operator
from compiler.formats.tflite.model import ABSENT, TfliteModel
from compiler.formats.tflite.writer import BUFFER_ALIGNMENT, write_tflite
from compiler.frontends.container import Allocate, SubgraphNeeds
from compiler.frontends.image import FIRST_BANK, BankImage, ProgramImage
from compiler.frontends.tflite.layer_map import layer_map_bytes, layer_map_launch_bytes, layer_map_metadata
from compiler.frontends.tflite.micro_arena import RuntimeNeeds, runtime_needs
from compiler.frontends.tflite.package import GUARD_STREAM, count_islands, packaged
from compiler.frontends.tflite.subgraphs import SubgraphPlan, plan_subgraphs
from compiler.ir.passes import CpuPass
from compiler.lowering.lower import Lowered
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import Hardware, MemoryMode

_SPARE_BYTES = 32  # a moved state may need an address sent that was equal to the one before


def file_layout(hardware: Hardware) -> tuple[bool, tuple[int, ...]]:
    """All of the hardware that the size of a file's frame depends on: whether it has a cache, and its banks."""
    banks = tuple(region for region, _ in hardware.placements if region >= FIRST_BANK)
    return hardware.mode is MemoryMode.DEDICATED_SRAM, banks


@dataclass(frozen=True, eq=False)
class MicroPackaging:
    """Serves all hardware with the same `file_layout`."""

    source: TfliteModel
    lowered: Lowered
    hardware: Hardware
    allocate: Allocate
    stream_counts: tuple[int, ...] = ()
    parts: Mapping[int, TfliteModel] = field(default_factory=dict)  # the subgraphs of `source` that are compiled
    original: TfliteModel | None = None  # which a checker will be given, if `source` has other variables

    @property
    def subgraph_needs(self) -> SubgraphNeeds:
        return self._subgraphs.needs

    @cached_property
    def cpu_constant_bytes(self) -> int:
        """With all constants of the other subgraphs, and their commands. Equal buffers are stored once."""
        main = self.source.main
        on_cpu = [main.operators[each.source] for each in self.lowered.graph.passes if isinstance(each, CpuPass)]
        tensors = [main.tensors[index] for operator in on_cpu for index in operator.inputs if index != ABSENT]
        tensors += [tensor for subgraph in self.source.subgraphs[1:] for tensor in subgraph.tensors]
        return sum(map(len, {tensor.data for tensor in tensors if tensor.data is not None}))

    @property
    def runtime_state_bytes(self) -> int:
        return self._runtime.state_bytes

    def runtime_bytes(self, planned_bytes: int) -> int:
        return self._runtime.bytes_beyond(planned_bytes)

    def frame_bytes(self, launch_count: int) -> int:
        return self._fixed_frame_bytes + launch_count * self._launch_bytes

    def guard_streams(self) -> tuple[NDArray[np.uint32], ...]:
        """An empty operator may be needed to keep a last CPU kernel's scratch off the state."""
        return (GUARD_STREAM,) * (sum(map(is_npu_operator, self._outline.main.operators)) - self._stream_count)

    def with_streams(self, stream_counts: tuple[int, ...]) -> MicroPackaging:
        return replace(self, stream_counts=stream_counts)

    def package(self, image: ProgramImage) -> bytes:
        offsets = self._subgraphs.ending_at(image.own_arena_bytes)
        metadata = layer_map_metadata(self.original or self.source, self.lowered, image)
        return write_tflite(packaged(self.source, self.lowered, image, offsets, metadata))

    @cached_property
    def _launch_bytes(self) -> int:
        return layer_map_launch_bytes(self.lowered, 1)

    @cached_property
    def _stream_count(self) -> int:
        return sum(self.stream_counts) or count_islands(self.lowered.graph)

    @cached_property
    def _subgraphs(self) -> SubgraphPlan:
        return plan_subgraphs(self.source, self.parts, self.allocate)

    @cached_property
    def _outline(self) -> TfliteModel:
        """What all the files have in common: any one of them, but with a word for each stream and one constant."""
        _, regions = file_layout(self.hardware)
        banks = {region: BankImage(bytes([region]) * BUFFER_ALIGNMENT, is_resident=True) for region in regions}
        image = ProgramImage(
            hardware=self.hardware,
            streams=tuple(np.array([number], np.uint32) for number in range(self._stream_count)),
            constants=b"\xff" * BUFFER_ALIGNMENT,
            addresses=defaultdict(int),
            arena_bytes=BUFFER_ALIGNMENT,
            cache_bytes=BUFFER_ALIGNMENT,
            guards_arena=True,
            banks=banks,
            stream_counts=self.stream_counts,
            has_resident_commands=bool(banks),
        )
        return packaged(
            self.source, self.lowered, image, self._subgraphs.ending_at(self.subgraph_needs.least_arena_bytes)
        )

    @cached_property
    def _runtime(self) -> RuntimeNeeds:
        return runtime_needs(self._outline)

    @cached_property
    def _fixed_frame_bytes(self) -> int:
        """The CPU's constants and the file's tables. Each stream may need padding that the outline's did not."""
        outline_bytes = len(write_tflite(self._outline)) + self._stream_count * (BUFFER_ALIGNMENT - HEADER_BYTES)
        return outline_bytes + layer_map_bytes(self.original or self.source, self.lowered) + _SPARE_BYTES
