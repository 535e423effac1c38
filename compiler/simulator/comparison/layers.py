"""Gathers the layers of one of our programs from its operations' results, as they are written."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.errors import InputError
from compiler.formats.tflite.layer_map import LayerMap, PassOutput
from compiler.formats.tflite.model import Subgraph
from compiler.simulator.memory import Array
from compiler.simulator.npu.operations import Operation

_MOST_BYTES_PER_SOURCE_BYTE = 64  # far beyond any padding; only a damaged map asks for more


class LayerMapError(InputError):
    """The commands are not those that the map was made for."""


class LayerRecorder:
    """For one inference. A rolling buffer never holds a whole layer, so each stripe is copied when it is made."""

    def __init__(self, layer_map: LayerMap, launches: Sequence[tuple[int, int]], source: Subgraph) -> None:
        self._map, self._source, self._launches = layer_map, source, iter(launches)
        most_bytes = _MOST_BYTES_PER_SOURCE_BYTE * sum(tensor.size_bytes for tensor in source.tensors)
        self._fits = sum(layer_map.storage_bytes) <= most_bytes and min(layer_map.storage_bytes, default=0) >= 0
        self._storages = [np.zeros(size_bytes * self._fits, np.uint8) for size_bytes in layer_map.storage_bytes]
        self._done = [(0, 0)] * len(layer_map.passes)  # the rows that each pass has finished, and channels beyond

    def __call__(self, operation: Operation, ifm: Array, ofm: Array) -> None:
        try:
            number, is_bottom_up = next(self._launches)
            if output := self._map.passes[number]:
                self._done[number] = self._store(output, self._done[number], bool(is_bottom_up), ofm)
        except (StopIteration, IndexError, OverflowError, TypeError, ValueError):
            self._fits = False

    def _store(self, output: PassOutput, done: tuple[int, int], is_bottom_up: bool, ofm: Array) -> tuple[int, int]:
        (rows, channels), (height, _, depth) = done, ofm.shape
        shape, strides = (output.height, output.width, output.depth), (output.row_stride, output.column_stride, 1)
        whole = self._view(output.storage, output.offset, shape, strides, ofm.dtype)
        top = output.height - rows - height if is_bottom_up else rows
        whole[top : top + height, :, channels : channels + depth] = ofm
        return (rows + height, 0) if channels + depth == output.depth else (rows, channels + depth)

    def layers(self) -> dict[int, Array]:
        """By tensor of the source, once the inference has ended."""
        wanted = [(output.height if output else 0, 0) for output in self._map.passes]
        layers = {}
        try:
            for index, storage, offset, strides in self._map.layers:
                tensor = self._source.tensors[index]
                layers[index] = self._view(storage, offset, tensor.shape, strides, np.dtype(tensor.type.dtype))
        except (IndexError, OverflowError, TypeError, ValueError):
            self._fits = False
        if not self._fits or self._done != wanted or next(self._launches, None):
            raise LayerMapError("the NPU's operations do not write the layers that the file's layer map lists")
        return layers

    def _view(self, storage: int, offset: int, shape: Sequence[int], strides: Sequence[int], dtype: np.dtype) -> Array:
        strides_bytes = [stride * dtype.itemsize for stride in strides] or None
        return np.ndarray(shape, dtype, self._storages[storage], offset * dtype.itemsize, strides_bytes)
