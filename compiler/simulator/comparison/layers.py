"""Gathers the layers of one of our programs from its operations' results, as they are written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from compiler.formats.tflite.layer_map import LayerMap, PassOutput
from compiler.formats.tflite.model import Subgraph
from compiler.simulator.execution.launches import MOST_UNCLAMPED_ELEMENTS, Executed, Launch
from compiler.simulator.memory import Array
from compiler.support.errors import InputError

_WITH_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
_FINISHED = (1 << 32, 0)  # beyond any row, so that a further stripe fits nowhere
_MOST_BYTES_PER_SOURCE_BYTE = 64  # far beyond any padding; only a damaged map asks for more


class LayerMapError(InputError):
    """The commands are not those that the map was made for."""


class LayerRecorder:
    """For one inference. A rolling buffer never holds a whole layer, so each stripe is copied when it is made.

    A layer in `substitutes` is then overwritten with those values, which the layers after it read.
    """

    def __init__(
        self,
        layer_map: LayerMap,
        launches: Sequence[tuple[int, int]],
        source: Subgraph,
        substitutes: Mapping[int, Array],
    ) -> None:
        self._map, self._source, self._launches = layer_map, source, iter(launches)
        most_bytes = _MOST_BYTES_PER_SOURCE_BYTE * sum(tensor.size_bytes for tensor in source.tensors)
        self._fits = sum(layer_map.storage_bytes) <= most_bytes and min(layer_map.storage_bytes, default=0) >= 0
        self._storages = [np.zeros(size_bytes * self._fits, np.uint8) for size_bytes in layer_map.storage_bytes]
        self._substitutes = {at.storage: substitutes[at.tensor] for at in layer_map.layers if at.tensor in substitutes}
        # By storage, for the small ones among those layers. A large one has enough values that the clamp spares.
        self._unclamped = {
            storage: np.zeros(values.shape, np.int64)
            for storage, values in self._substitutes.items()
            if values.size <= MOST_UNCLAMPED_ELEMENTS
        }
        self._done = [(0, 0)] * len(layer_map.passes)  # of each pass: the rows done of a slice, and its first channel
        self._written_without_weights: set[int] = set()

    def __call__(self, operation: Launch, executed: Executed) -> Array | None:
        if not operation.ofm.tiles:  # the map lists only operations that write to memory
            return None
        try:
            number, is_bottom_up = next(self._launches)
            if output := self._map.passes[number]:
                if not operation.weights:
                    self._written_without_weights.add(output.storage)
                return self._store(number, output, bool(is_bottom_up), executed)
        except (StopIteration, IndexError, OverflowError, TypeError, ValueError):
            self._fits = False
        return None

    def _store(self, number: int, output: PassOutput, is_bottom_up: bool, executed: Executed) -> Array | None:
        shape, strides = (output.height, output.width, output.depth), (output.row_stride, output.column_stride, 1)
        (rows, channels), axis = self._done[number], int(executed.ofm.shape[1] != output.width)  # of its stripes
        height, depth = executed.ofm.shape[axis], executed.ofm.shape[2]
        ends_a_slice = rows + height == shape[axis] and channels + depth != output.depth
        is_finished = rows + height == shape[axis] and not ends_a_slice
        goes_on = (0, channels + depth) if ends_a_slice else (rows + height, channels)
        self._done[number] = _FINISHED if is_finished else goes_on
        top = shape[axis] - rows - height if is_bottom_up else rows
        box = [slice(None), slice(None), slice(channels, channels + depth)]
        box[axis] = slice(top, top + height)

        def part(storage: Array, dtype: np.dtype = executed.ofm.dtype) -> Array:
            return _view(storage, output.offset, shape, strides, dtype)[tuple(box)]

        part(self._storages[output.storage])[...] = executed.ofm
        if output.storage in self._unclamped:
            part(self._unclamped[output.storage], np.dtype(np.int64))[...] = executed.unclamped
        return part(self._substitutes[output.storage]) if output.storage in self._substitutes else None

    def unclamped_layers(self) -> dict[int, Array]:
        """By tensor of the source: results before their zero point and clamp."""
        return {at.tensor: self._unclamped[at.storage] for at in self._map.layers if at.storage in self._unclamped}

    def replaceable_layers(self) -> list[int]:
        """The results of layers with weights that fill a storage alone, so that every reader finds a substitute."""
        tenants = Counter(layer.storage for layer in self._map.layers)
        operators = (each for each in self._source.operators if each.name in _WITH_WEIGHTS)
        results = {index for operator in operators for index in operator.outputs}
        return [
            index
            for index, storage, offset, strides in self._map.layers
            if index in results and tenants[storage] == 1 and storage not in self._written_without_weights
            if not offset and not strides and self._source.tensors[index].size_bytes == len(self._storages[storage])
        ]

    def layers(self) -> dict[int, Array]:
        """By tensor of the source, once the inference has ended."""
        wanted = [_FINISHED if each else (0, 0) for each in self._map.passes]
        layers = {}
        try:
            for index, storage, offset, strides in self._map.layers:
                tensor = self._source.tensors[index]
                layers[index] = _view(
                    self._storages[storage], offset, tensor.shape, strides, np.dtype(tensor.type.dtype)
                )
        except (IndexError, OverflowError, TypeError, ValueError):
            self._fits = False
        if not self._fits or self._done != wanted or next(self._launches, None):
            raise LayerMapError("the NPU's operations do not write the layers that the file's layer map lists")
        return layers


def _view(storage: Array, offset: int, shape: Sequence[int], strides: Sequence[int], dtype: np.dtype) -> Array:
    strides_bytes = [stride * dtype.itemsize for stride in strides] or None
    return np.ndarray(shape, dtype, storage, offset * dtype.itemsize, strides_bytes)
