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
from compiler.formats.tflite.model import Metadata
from compiler.ir.passes import NpuPass
from compiler.lowering.lower import Lowered
from compiler.schedule.program import Program
from compiler.schedule.schedule import Schedule

# The entry's name, its table and its buffer's, each with a vtable, and the padding that aligns its bytes.
_FRAME_BYTES = len(LAYER_MAP_NAME) + 80
_SHARED_PARTS: WeakKeyDictionary[Lowered, bytes] = WeakKeyDictionary()


def layer_map_metadata(lowered: Lowered, schedule: Schedule, program: Program) -> tuple[Metadata, ...]:
    if not lowered.layers:
        return ()
    numbers = {each: number for number, each in enumerate(_npu_passes(lowered))}
    number_of = np.array([numbers[each] if isinstance(each, NpuPass) else -1 for each in schedule.flow.passes])
    is_bottom_up = np.zeros_like(number_of)
    for stage in schedule.stages:
        is_bottom_up[stage.first_pass : stage.last_pass + 1] = stage.bottom_up
    passes = schedule.operations.passes
    launches = encode_launches(number_of[passes], is_bottom_up[passes], len(numbers))
    return (Metadata(LAYER_MAP_NAME, _shared_part(lowered) + launches),)


def layer_map_bytes(lowered: Lowered) -> int:
    """The most that the entry adds to the file, with its name and tables, apart from the operations."""
    return _FRAME_BYTES + len(_shared_part(lowered)) if lowered.layers else 0


def layer_map_launch_bytes(lowered: Lowered, operation_count: int) -> int:
    """What the operations of one schedule add to `layer_map_bytes`."""
    return operation_count * launch_type(len(_npu_passes(lowered))).itemsize if lowered.layers else 0


def _npu_passes(lowered: Lowered) -> list[NpuPass]:
    return [each for each in lowered.graph.passes if isinstance(each, NpuPass)]


def _shared_part(lowered: Lowered) -> bytes:
    if lowered not in _SHARED_PARTS:
        _SHARED_PARTS[lowered] = encode_layer_map(_layer_map(lowered))
    return _SHARED_PARTS[lowered]


def _layer_map(lowered: Lowered) -> LayerMap:
    numbers = {storage: at for at, storage in enumerate(dict.fromkeys(layer.storage for layer in lowered.layers))}
    return LayerMap(
        source_digest=structure_digest(lowered.source.main),
        storage_bytes=tuple(storage.size_bytes for storage in numbers),
        passes=tuple(
            PassOutput(numbers[ofm.storage], ofm.offset, *ofm.shape, ofm.row_stride, ofm.column_stride)
            if ofm.storage in numbers
            else None
            for ofm in (each.ofm for each in _npu_passes(lowered))
        ),
        layers=tuple(LayerPlace(at.tensor, numbers[at.storage], at.offset, at.strides) for at in lowered.layers),
    )
