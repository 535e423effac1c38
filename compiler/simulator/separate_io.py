"""Linux's driver gives an `ethos-u` operator a scratch of its own, and copies its inputs in and its outputs out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from compiler.formats.separate_io import INPUT_REGION, OUTPUT_REGION, edge_offsets
from compiler.formats.tflite.compiled import NpuOperator
from compiler.formats.tflite.model import Subgraph
from compiler.simulator.interpreter import Place
from compiler.simulator.memory import AddressSpace, ByteState, Memory, Window
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import Region


@dataclass(frozen=True, slots=True)
class SeparateBuffers:
    island: NpuOperator
    scratch: Window
    inputs: Window
    outputs: Window

    def load(self, memory: Memory, tensors: dict[Place, Window]) -> dict[int, Window]:
        """Gives the regions that the commands see."""
        for window in (self.scratch, self.inputs, self.outputs):
            memory.states[window.span] = ByteState.NEVER_WRITTEN
        for tensor, part in self._parts(self.inputs, self.island.inputs, tensors):
            _copy(memory, tensor, part)
        constants, scratch, cache = (tensors[self.island.subgraph, index] for index in self.island.regions[:3])
        return {
            Region.CONSTANTS: constants,
            Region.ARENA: self.scratch,
            Region.CACHE: self.scratch if cache is scratch else cache,
            INPUT_REGION: self.inputs,
            OUTPUT_REGION: self.outputs,
        }

    def store(self, memory: Memory, tensors: dict[Place, Window]) -> None:
        for tensor, part in self._parts(self.outputs, self.island.outputs, tensors):
            _copy(memory, part, tensor)

    def _parts(
        self, region: Window, indices: Sequence[int], tensors: dict[Place, Window]
    ) -> Iterator[tuple[Window, Window]]:
        windows = [tensors[self.island.subgraph, index] for index in indices]
        for window, offset in zip(windows, edge_offsets(each.size_bytes for each in windows), strict=False):
            yield window, region.part(offset, window.size_bytes)


def reserve_buffers(space: AddressSpace, island: NpuOperator, graph: Subgraph) -> SeparateBuffers:
    sides = ([graph.tensors[index].size_bytes for index in side] for side in (island.inputs, island.outputs))
    inputs, outputs = (space.reserve(edge_offsets(sizes)[-1]) for sizes in sides)
    return SeparateBuffers(island, space.reserve(island.scratch_bytes), inputs, outputs)


def _copy(memory: Memory, source: Window, destination: Window) -> None:
    memory.data[destination.span] = memory.data[source.span]
    memory.states[destination.span] = memory.states[source.span]
