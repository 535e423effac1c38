"""The metadata entry that says which results of a compiled model's NPU operations are tensors of its source.

A storage is a dense array that passes write and layers lie in. It is not memory: the hardware may hold it in bricks,
or a few rows at a time. The entry is a count of bytes, that many bytes of signed varints, and then one or two bytes for
each NPU operation.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from compiler.formats.tflite.model import Subgraph, TfliteModel
from compiler.support.arithmetic import IntArray
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass

LAYER_MAP_NAME = "ethosu-dse.layers.1"

_COUNT_BYTES = 4
_MOST_VARINT_BITS = 63


class PassOutput(NamedTuple):
    """Where a pass's whole OFM lies in a storage, in the OFM's elements."""

    storage: int
    offset: int
    height: int
    width: int
    depth: int
    row_stride: int
    column_stride: int


class LayerPlace(NamedTuple):
    """Where a tensor of the source lies in a storage, in its own elements."""

    tensor: int
    storage: int
    offset: int
    strides: tuple[int, ...]  # empty for a dense one


@dataclass(frozen=True, slots=True, kw_only=True)
class LayerMap:
    """The part that all schedules of a model share."""

    source_digest: int
    storage_bytes: tuple[int, ...]
    passes: tuple[PassOutput | None, ...]  # None for one that writes no layer
    layers: tuple[LayerPlace, ...]


def structure_digest(subgraph: Subgraph) -> int:
    """Equal for two models whose tensors are numbered alike, whatever their names, weights and scales."""
    tensors = [(tensor.shape, int(tensor.type)) for tensor in subgraph.tensors]
    results = [operator.outputs for operator in subgraph.operators]
    return zlib.crc32(repr((tensors, results, subgraph.inputs, subgraph.outputs)).encode())


def encode_layer_map(layer_map: LayerMap) -> bytes:
    numbers = [layer_map.source_digest, len(layer_map.storage_bytes), len(layer_map.passes), len(layer_map.layers)]
    numbers += layer_map.storage_bytes
    for output in layer_map.passes:
        numbers += output or [-1]
    for layer in layer_map.layers:
        numbers += [layer.tensor, layer.storage, layer.offset, len(layer.strides), *layer.strides]
    data = bytes(_varint_bytes(numbers))
    return len(data).to_bytes(_COUNT_BYTES, "little") + data


def launch_type(pass_count: int) -> np.dtype[np.unsignedinteger]:
    return np.dtype("u1" if pass_count <= 128 else "<u2")


def encode_launches(passes: IntArray, is_bottom_up: IntArray, pass_count: int) -> bytes:
    """Each operation goes on where the last one of its pass ended, so its pass and direction place it."""
    return (2 * passes + is_bottom_up).astype(launch_type(pass_count)).tobytes()


def read_layer_map(model: TfliteModel) -> tuple[LayerMap, Sequence[tuple[int, int]]] | None:
    """With the pass and direction of each NPU operation. None if the model has no map."""
    entries = [entry.data for entry in model.metadata if entry.name == LAYER_MAP_NAME]
    if not entries:
        return None
    data = entries[-1]
    end = _COUNT_BYTES + int.from_bytes(data[:_COUNT_BYTES], "little")
    try:
        layer_map = _parsed(_varints(data[_COUNT_BYTES:end]))
        codes = np.frombuffer(data[end:], launch_type(len(layer_map.passes))).tolist()
    except (StopIteration, TypeError, ValueError):
        raise InputError("the model's layer map is damaged") from None
    return layer_map, [divmod(code, 2) for code in codes]


def _parsed(numbers: Iterator[int]) -> LayerMap:
    digest, storage_count, pass_count, layer_count = islice(numbers, 4)
    storage_bytes = tuple(islice(numbers, storage_count))
    passes, layers = [], []
    for _ in range(pass_count):
        storage = next(numbers)
        passes.append(None if storage < 0 else PassOutput(storage, *islice(numbers, len(PassOutput._fields) - 1)))
    for _ in range(layer_count):
        tensor, storage, offset, rank = islice(numbers, 4)
        layers.append(LayerPlace(tensor, storage, offset, tuple(islice(numbers, rank))))
    return LayerMap(source_digest=digest, storage_bytes=storage_bytes, passes=tuple(passes), layers=tuple(layers))


def _varint_bytes(numbers: Iterable[int]) -> Iterator[int]:
    """The sign goes into the lowest bit. Each byte holds seven bits, and says whether more follow."""
    for number in numbers:
        rest = 2 * number if number >= 0 else -2 * number - 1
        while rest >= 128:
            yield 128 | rest & 127
            rest >>= 7
        yield rest


def _varints(data: bytes) -> Iterator[int]:
    value = bits = 0
    for byte in data:
        value, bits = value | (byte & 127) << bits, bits + 7
        if bits > _MOST_VARINT_BITS:
            raise ValueError("too long")
        if byte < 128:
            yield ~(value >> 1) if value & 1 else value >> 1
            value = bits = 0
