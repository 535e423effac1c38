"""Lays one-dimensional maps along the width, however the model has them.

The bytes are the same either way. But micro-blocks are at least as wide as they are tall, so a single column leaves
MACs idle, and the scheduler cuts a single row into stripes just as well.
"""

from __future__ import annotations

from collections.abc import Mapping

from compiler.ir.passes import Axis, Element, FeatureMap, Kind, NpuPass, Pass, PassGraph, Shape, Storage, Window
from compiler.lowering.packing.placement import Packed
from compiler.support.quick_classes import replace

TELL_ROWS_FROM_COLUMNS = (Kind.MATMUL, Kind.RESIZE, Kind.ARG_MAX)


def turn_columns(packed: Packed) -> Packed:
    """A storage of one column is turned too, unless some pass still sees it as tall."""
    graph = packed.graph
    on_npu = [each for each in graph.passes if isinstance(each, NpuPass)]
    turning = {each for each in on_npu if _is_column(each)}
    tall = {view.storage for each in on_npu if each not in turning for view in maps_of(each) if view.shape.height > 1}
    storages = {
        storage: replace(storage, shape=Shape(1, storage.shape.height, storage.shape.depth))
        for storage in {view.storage for each in turning for view in maps_of(each)} - tall
        if storage.shape.width == 1 < storage.shape.height and storage.data is None
    }
    if not turning:
        return packed
    passes = (_turned(each) if isinstance(each, NpuPass) and each in turning else each for each in graph.passes)
    turned = PassGraph(
        passes=tuple(with_storages(each, storages) for each in passes),
        inputs=_replaced(graph.inputs, storages),
        outputs=_replaced(graph.outputs, storages),
        persistent=_replaced(graph.persistent, storages),
    )
    move_buffers(packed, storages)
    return Packed(turned, {tensor: storages.get(old, old) for tensor, old in packed.storages.items()}, packed.views)


def move_buffers(packed: Packed, storages: Mapping[Storage, Storage]) -> None:
    for view in packed.views.values():
        view.buffer.storage = storages.get(view.buffer.storage, view.buffer.storage)


def maps_of(each: NpuPass) -> tuple[FeatureMap, ...]:
    return (*each.operands, each.ofm)


def _is_column(each: NpuPass) -> bool:
    """A column of a wider storage can lie in bricks only as it is. Work on 32-bit sums would gain nothing."""
    views, x = maps_of(each), each.window.x
    if each.kind in TELL_ROWS_FROM_COLUMNS or each.has_computed_weights or each.ifm.element is Element.INT32:
        return False
    lines = all(1 in view.storage.shape[:2] or view.storage.data is not None for view in views)
    single = all(view.shape.width == 1 and view.channel_stride == 1 for view in views)
    return lines and single and each.ifm.shape.height > 1 and (x.taps, x.pad_before) == (1, 0)


def _turned(each: NpuPass) -> NpuPass:
    weights = each.weights
    if weights and each.window.y.taps > 1:
        weights = replace(weights, values=weights.values.reshape(len(weights.values), 1, each.window.y.taps, -1))
    return replace(
        each,
        ifm=_as_row(each.ifm),
        ifm2=_as_row(each.ifm2) if isinstance(each.ifm2, FeatureMap) else each.ifm2,
        ofm=_as_row(each.ofm),
        window=Window(Axis(), each.window.y, each.window.upscale),
        weights=weights,
    )


def _as_row(view: FeatureMap) -> FeatureMap:
    length, _, depth = view.shape
    if length == 1:
        return view
    row_stride = length * max(view.row_stride, depth)
    return replace(view, shape=Shape(1, length, depth), row_stride=row_stride, column_stride=view.row_stride)


def _replaced(old: tuple[Storage, ...], storages: Mapping[Storage, Storage]) -> tuple[Storage, ...]:
    return tuple(storages.get(storage, storage) for storage in old)


def with_storages(each: Pass, storages: Mapping[Storage, Storage]) -> Pass:
    def moved(view: FeatureMap) -> FeatureMap:
        return replace(view, storage=storages.get(view.storage, view.storage))

    if not any(storage in storages for storage in (*each.reads, *each.writes)):
        return each
    if not isinstance(each, NpuPass):
        return replace(each, reads=_replaced(each.reads, storages), writes=_replaced(each.writes, storages))
    ifm2 = moved(each.ifm2) if isinstance(each.ifm2, FeatureMap) else each.ifm2
    return replace(each, ifm=moved(each.ifm), ifm2=ifm2, ofm=moved(each.ofm))
