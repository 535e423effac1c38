"""Tells a checker which of a program's results are tensors of the source model."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from compiler.formats.tflite.layer_map import (
    LAYER_MAP_NAME,
    LayerMap,
    LayerPlace,
    PassOutput,
    encode_launches,
    encode_layer_map,
    launch_type,
    structure_digest,
)
from compiler.formats.tflite.model import Metadata, TfliteModel
from compiler.frontends.image import ProgramImage
from compiler.ir.passes import NpuPass
from compiler.lowering.lower import Lowered
from compiler.lowering.packing.turning import as_in_the_model

# The entry's name, its table and its buffer's, each with a vtable, and the padding that aligns its bytes.
_FRAME_BYTES = len(LAYER_MAP_NAME) + 80
_SHARED_PARTS: WeakKeyDictionary[Lowered, bytes] = WeakKeyDictionary()


def layer_map_metadata(source: TfliteModel, lowered: Lowered, image: ProgramImage) -> tuple[Metadata, ...]:
    if not lowered.layers:
        return ()
    numbers = {each: number for number, each in enumerate(_npu_passes(lowered))}
    passes = np.array([numbers[launch.of] for launch in image.launches], np.int64)
    is_bottom_up = np.array([launch.is_bottom_up for launch in image.launches], np.int64)
    launches = encode_launches(passes, is_bottom_up, len(numbers))
    return (Metadata(LAYER_MAP_NAME, _shared_part(source, lowered) + launches),)


def layer_map_bytes(source: TfliteModel, lowered: Lowered) -> int:
    """The most that the entry adds to the file, with its name and tables, apart from the operations."""
    return _FRAME_BYTES + len(_shared_part(source, lowered)) if lowered.layers else 0


def layer_map_launch_bytes(lowered: Lowered, operation_count: int) -> int:
    """What the operations of one schedule add to `layer_map_bytes`."""
    return operation_count * launch_type(len(_npu_passes(lowered))).itemsize if lowered.layers else 0


def _npu_passes(lowered: Lowered) -> list[NpuPass]:
    return [each for each in lowered.graph.passes if isinstance(each, NpuPass)]


def _shared_part(source: TfliteModel, lowered: Lowered) -> bytes:
    if lowered not in _SHARED_PARTS:
        _SHARED_PARTS[lowered] = encode_layer_map(_layer_map(source, lowered))
    return _SHARED_PARTS[lowered]


def _layer_map(source: TfliteModel, lowered: Lowered) -> LayerMap:
    numbers = {storage: at for at, storage in enumerate(dict.fromkeys(layer.storage for layer in lowered.layers))}
    return LayerMap(
        source_digest=structure_digest(source.main),
        storage_bytes=tuple(storage.size_bytes for storage in numbers),
        passes=tuple(
            PassOutput(numbers[each.ofm.storage], ofm.offset, *ofm.shape, ofm.row_stride, ofm.column_stride)
            if each.ofm.storage in numbers and (ofm := as_in_the_model(each.ofm))
            else None
            for each in _npu_passes(lowered)
        ),
        layers=tuple(LayerPlace(at.tensor, numbers[at.storage], at.offset, at.strides) for at in lowered.layers),
    )
