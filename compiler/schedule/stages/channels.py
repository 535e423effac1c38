"""Cascades of channels: a convolution and the depthwise one after it take turns, a slice of channels at a time.

The map between them is then never whole. Unlike stripes, slices read every weight only once.
"""

from __future__ import annotations

from collections.abc import Iterator

from compiler.ir.passes import Kind, NpuPass
from compiler.schedule.graph.dataflow import OFM, Dataflow, can_slice
from compiler.schedule.graph.views import is_whole

CASCADE_DEPTHS = (16, 32, 64, 128)
MOST_SLICES = 96


def slice_depths(flow: Dataflow, first: int) -> Iterator[int]:
    """Those at which a pass and the next need fewer bytes together than one of them does alone."""
    if first + 1 == len(flow.passes):
        return
    producer, consumer, between = flow.passes[first], flow.passes[first + 1], flow.operands[first, OFM]
    if not (isinstance(producer, NpuPass) and isinstance(consumer, NpuPass) and can_slice(producer)):
        return
    storage = producer.ofm.storage
    is_private = (flow.born[between], flow.dies[between]) == (first, first + 1) and storage not in producer.reads
    views = (producer.ofm, *(view for view in consumer.operands if view.storage is storage))
    if (
        consumer.kind is Kind.DEPTHWISE
        and consumer.ifm.storage is storage
        and is_private
        and all(view.shape == storage.shape and is_whole(view) for view in views)
        and consumer.ofm.storage not in (*producer.reads, *consumer.reads)
    ):
        depth = storage.shape.depth
        freed_bytes = storage.size_bytes - min(producer.ifm.storage.size_bytes, consumer.ofm.storage.size_bytes)
        for slice_depth in CASCADE_DEPTHS:
            if depth <= slice_depth * MOST_SLICES and storage.size_bytes // depth * slice_depth < freed_bytes:
                yield slice_depth
