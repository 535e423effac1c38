"""Finds the uses without precedent that a compiled model makes, by watching its operations in the simulator."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import numpy as np

from compiler.formats.tflite.compiled import NpuOperator, npu_operators
from compiler.npu.family import family_of
from compiler.pipeline.simulate import CompiledModel
from compiler.simulator.comparison.inputs import random_inputs
from compiler.simulator.execution.feature_maps import FeatureMap
from compiler.simulator.execution.launches import Executed, Kind, Launch
from compiler.simulator.faults import Fault
from compiler.simulator.memory import Box, Memory, Window, box_addresses
from compiler.target.uses import HardwareUse

_CONSTANT = 0  # as an origin


def uses_in(compiled: bytes) -> set[HardwareUse]:
    """Those of one inference. Raises `SimulationError` for any fault."""
    watched = _WatchedModel(compiled)
    watched.run(random_inputs(watched.model, np.random.default_rng(0)))
    return watched.uses


class _TracedMemory(Memory):
    """Knows which write each byte comes from."""

    def __init__(self, untraced: Memory) -> None:
        super().__init__(len(untraced.data))
        self.data, self.states = untraced.data, untraced.states
        self.origins = np.full(len(self.data), _CONSTANT, np.int32)
        self.writers: list[Hashable | None] = [None]  # of each origin: its layer, or None if it is not the NPU's

    def new_origin(self, writer: Hashable | None) -> int:
        self.writers.append(writer)
        return len(self.writers) - 1

    def store(self, window: Window, content: bytes | memoryview) -> None:
        super().store(window, content)
        self.origins[window.span] = self.new_origin(None)

    def copy(self, source: Box, destination: Box) -> None:
        super().copy(source, destination)
        self.origins[box_addresses(destination)] = _CONSTANT


class _WatchedModel(CompiledModel):
    def __init__(self, compiled: bytes) -> None:
        super().__init__(compiled)
        self._memory = self._traced = _TracedMemory(self._memory)
        self._torn: set[int] = set()  # origins that another layer has begun to write over
        self._handed: set[int] = set()  # those of the running stream's input tensors
        self._first_origin = 0  # that it made
        operators = npu_operators(self.model)
        self.uses = {HardwareUse.FURTHER_REGIONS for operator in operators if operator.banks}
        self._families = {family_of(operator.accelerator) for operator in operators}
        self.observers.append(self._watch)

    def _run_island(self, island: NpuOperator) -> list[Fault]:
        windows = (self._layout.tensors[island.subgraph, index] for index in island.inputs)
        self._handed = {each for window in windows for each in np.unique(self._traced.origins[window.span]).tolist()}
        self._first_origin = len(self._traced.writers)
        return super()._run_island(island)

    def _watch(self, launch: Launch, _: Executed) -> None:
        self.uses.update(_in_addresses(launch), self._in_history(launch))
        for family in self._families:
            self.uses.update(family.execution.own_uses(launch))

    def _in_history(self, launch: Launch) -> Iterator[HardwareUse]:
        origins, writers = self._traced.origins, self._traced.writers
        if any(writers[each] for part in launch.weights for each in np.unique(origins[part.start : part.end])):
            yield HardwareUse.COMPUTED_WEIGHTS
        inputs = [source.addresses() for source in launch.inputs if source.tiles]
        sources = {each for read in inputs for each in np.unique(origins[read]).tolist()}
        if sources & self._torn:
            yield HardwareUse.STRIPE_OVERLAP
        if any(writers[each] and each < self._first_origin for each in sources - self._handed):
            yield HardwareUse.RESUMED_STREAMS
        if launch.ofm.tiles:
            written, layer = launch.ofm.addresses(), _layer(launch)
            if not any(np.array_equal(read, written) for read in inputs):
                replaced = np.unique(origins[written]).tolist()
                self._torn.update(each for each in replaced if each != _CONSTANT and writers[each] != layer)
            origin = self._traced.new_origin(layer)
            for byte in range(launch.ofm.dtype.itemsize):
                origins[written + byte] = origin


def _layer(launch: Launch) -> Hashable:
    """What the stripes of one pass have in common. A rolling buffer is overwritten by the pass that wrote it."""
    ofm = launch.ofm
    return ofm.strides, ofm.zero_point, tuple(part.start for part in launch.scale_records)


def _in_addresses(launch: Launch) -> Iterator[HardwareUse]:
    if launch.ifm2 is not None and len(_used_tiles(launch.ifm2)) > 1:
        yield HardwareUse.SECOND_INPUT_WRAP
    if any(column for each in (*launch.inputs, launch.ofm) for _, column in _used_tiles(each)):
        yield HardwareUse.COLUMN_WRAP
    has_filters = launch.kind in (Kind.CONV, Kind.DEPTHWISE) and launch.weights and launch.scale_records
    if has_filters and launch.weights[0].region.name != launch.scale_records[0].region.name:
        yield HardwareUse.SEPARATE_SCALES


def _used_tiles(feature_map: FeatureMap) -> list[tuple[int, int]]:
    """The first row and column of each."""
    spans = ((tile.rows, tile.columns) for tile in feature_map.tiles)
    return [(rows[0], columns[0]) for rows, columns in spans if rows[0] < rows[1] and columns[0] < columns[1]]
