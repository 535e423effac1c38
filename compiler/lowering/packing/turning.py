"""Turns a network on its side, so that the scheduler's stripes of rows are the model's columns.

On a wide map a column is far smaller than a row. The maps between passes are stored with rows and columns exchanged,
and the passes exchange the axes of their windows. What the application or the CPU sees stays as it is, and is read and
written through strides.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from compiler.ir.passes import CpuPass, FeatureMap, Kind, NpuPass, Pass, PassGraph, Shape, Storage, Window
from compiler.lowering.packing.lines import TELL_ROWS_FROM_COLUMNS, maps_of, move_buffers, with_storages
from compiler.lowering.packing.placement import Packed
from compiler.lowering.packing.thin_maps import LANES, widen_thin_maps
from compiler.support.quick_classes import replace

_WIDE = 1.5  # columns for each row
_TALLEST_WINDOW = 64  # that every family takes


def is_wide(graph: PassGraph) -> bool:
    """Whether wide maps hold most of the bytes that could be turned."""
    maps = [storage for storage in _inner_maps(graph) if storage.data is None]
    wide_bytes = sum(each.size_bytes for each in maps if each.shape.width >= _WIDE * each.shape.height)
    return 2 * wide_bytes > sum(each.size_bytes for each in maps)


def turn_maps(packed: Packed) -> Packed:
    graph = replace(packed.graph, passes=_with_quick_first_layers(packed.graph))
    storages = {storage: _turned_storage(storage) for storage in _inner_maps(graph)}
    for each in graph.passes:
        for view in maps_of(each) if isinstance(each, NpuPass) else ():
            if view.storage in storages and not (_can_turn(each) and moved_to(view, storages[view.storage])):
                del storages[view.storage]
    passes = (_turned(each, storages) if isinstance(each, NpuPass) else each for each in graph.passes)
    move_buffers(packed, storages)
    graph = replace(graph, passes=tuple(with_storages(each, storages) for each in passes))
    return Packed(graph, packed.storages, packed.views)


def moved_to(view: FeatureMap, storage: Storage) -> FeatureMap | None:
    """The same elements in the storage's turned twin. None if the view runs over the end of a pixel or a row."""
    height, width, depth = view.storage.shape
    if view.element.size_bytes != storage.element_bytes or view.channel_stride != 1:
        return None
    strides = (view.row_stride * (view.shape.height > 1), view.column_stride * (view.shape.width > 1))
    pixel, channel = divmod(view.offset, depth)
    (row, column), *steps = (divmod(each, width) for each in (pixel, *(stride // depth for stride in strides)))
    last_column = column + sum(columns * (size - 1) for (_, columns), size in zip(steps, view.shape, strict=False))
    if any(each < 0 or each % depth for each in strides) or channel + view.shape.depth > depth or last_column >= width:
        return None
    row_stride, column_stride = (
        (columns * height + rows) * depth if size > 1 else plain
        for (rows, columns), size, plain in zip(steps, view.shape, (depth, height * depth), strict=False)
    )
    offset = (column * height + row) * depth + channel
    return replace(view, storage=storage, offset=offset, row_stride=row_stride, column_stride=column_stride)


def as_in_the_model(view: FeatureMap) -> FeatureMap | None:
    """The view as it would be had its storage not been turned, if there is such a view."""
    return moved_to(view, _turned_storage(view.storage)) if view.storage.is_turned else view


def _inner_maps(graph: PassGraph) -> list[Storage]:
    """Those of several rows and columns that only the NPU touches."""
    seen = {*graph.inputs, *graph.outputs, *graph.persistent}
    seen |= {storage for each in graph.passes if isinstance(each, CpuPass) for storage in (*each.reads, *each.writes)}
    maps = (view.storage for each in graph.passes if isinstance(each, NpuPass) for view in maps_of(each))
    return [storage for storage in dict.fromkeys(maps) if min(storage.shape[:2]) > 1 and storage not in seen]


def _with_quick_first_layers(graph: PassGraph) -> tuple[Pass, ...]:
    """A convolution of a thin input is widened while its columns are still the model's."""

    def is_first(each: Pass) -> bool:
        return isinstance(each, NpuPass) and each.kind is Kind.CONV and each.ifm.storage in graph.inputs

    return tuple(new for each in graph.passes for new in (widen_thin_maps((each,)) if is_first(each) else (each,)))


def _turned_storage(storage: Storage) -> Storage:
    (height, width, depth), data = storage.shape, storage.data
    if data is not None:
        data = np.frombuffer(data, np.uint8, storage.size_bytes).reshape(height, width, -1).swapaxes(0, 1).tobytes()
    return replace(storage, shape=Shape(width, height, depth), data=data, is_turned=not storage.is_turned)


def _can_turn(each: Pass) -> bool:
    if not isinstance(each, NpuPass) or each.kind in TELL_ROWS_FROM_COLUMNS or each.has_computed_weights:
        return False
    return each.window.x.span <= _TALLEST_WINDOW and each.ofm.channel_stride == 1


def _turned(each: NpuPass, storages: Mapping[Storage, Storage]) -> NpuPass:
    """Read down its columns, a thin map would take a transaction for each pixel. Its reader only writes turned."""
    if not any(view.storage in storages and view.storage.data is None for view in maps_of(each)):
        stays = True
    else:
        ifm = each.ifm
        is_thin = ifm.shape.depth * ifm.element.size_bytes < LANES and min(ifm.shape[:2]) > 1
        stays = is_thin and not any(view.storage in storages and view.storage.data is None for view in each.operands)

    def seen(view: FeatureMap) -> FeatureMap:
        view = (moved_to(view, storages[view.storage]) if view.storage in storages else None) or view
        if stays:
            return view
        shape = Shape(view.shape.width, view.shape.height, view.shape.depth)
        return replace(view, shape=shape, row_stride=view.column_stride, column_stride=view.row_stride)

    each = replace(
        each,
        ifm=seen(each.ifm),
        ifm2=seen(each.ifm2) if isinstance(each.ifm2, FeatureMap) else each.ifm2,
        ofm=seen(each.ofm),
    )
    if stays:
        return each
    weights = each.weights and replace(each.weights, values=np.ascontiguousarray(each.weights.values.swapaxes(1, 2)))
    return replace(each, window=Window(each.window.x, each.window.y, each.window.upscale), weights=weights)
