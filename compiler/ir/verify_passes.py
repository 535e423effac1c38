"""A plain checker of pass graphs. It keeps a flag for every byte, so it is for tests and not for the compile path."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import as_strided

from compiler.ir.passes import Element, FeatureMap, Kind, MemoryPass, NpuPass, PassGraph, Scalar, Storage, Upscale
from compiler.support.arithmetic import BoolArray


def pass_faults(graph: PassGraph) -> Iterator[str]:
    written: dict[Storage, BoolArray] = {}

    def flags(storage: Storage) -> BoolArray:
        if storage not in written:
            written[storage] = np.full(storage.size_bytes, storage.data is not None or storage in graph.persistent)
        return written[storage]

    for number, step in enumerate(graph.passes):
        faults: list[str] = []
        if isinstance(step, NpuPass):
            faults += [fault for link in step.chain or (step,) for fault in _operation_faults(link)]
            faults += _chain_faults(step)
            if not faults:
                faults += _dataflow_faults(step, {s: flags(s) for s in step.reads + step.writes}, graph.persistent)
        elif not isinstance(step, MemoryPass):
            faults += [f"reads unwritten bytes of {storage.name}" for storage in step.reads if not flags(storage).all()]
            for storage in step.writes:
                flags(storage)[:] = True
        yield from (f"pass {number} {fault}" for fault in faults)
    for storage in graph.outputs:
        if storage.data is not None:
            yield f"the output {storage.name} is a constant"
        if not flags(storage).all():
            yield f"the output {storage.name} is not fully written"


def _bytes_of(view: FeatureMap, flags: BoolArray) -> BoolArray:
    size = view.element.size_bytes
    strides = (view.row_stride * size, view.column_stride * size, view.channel_stride * size, 1)
    return as_strided(flags[view.offset * size :], (*view.shape, size), strides)


def _dataflow_faults(step: NpuPass, flags: dict[Storage, BoolArray], persistent: tuple[Storage, ...]) -> Iterator[str]:
    for operand in step.operands:
        if not _bytes_of(operand, flags[operand.storage]).all():
            yield f"reads unwritten bytes of {operand.storage.name}"
    storage = step.ofm.storage
    before = np.count_nonzero(flags[storage])
    target = _bytes_of(step.ofm, flags[storage])
    target[...] = True
    if storage not in persistent and np.count_nonzero(flags[storage]) - before != target.size:
        yield f"writes bytes of {storage.name} a second time"


def _chain_faults(step: NpuPass) -> Iterator[str]:
    for earlier, later in pairwise(step.chain):
        handed = [operand for operand in later.operands if operand.storage is earlier.ofm.storage]
        if not later.kind.is_elementwise or not handed or later.ofm.shape != earlier.ofm.shape:
            yield f"cannot hand the result of {earlier.kind.name} to {later.kind.name}"
    inner = {link.ofm.storage for link in step.chain[:-1]}
    if step.chain and {storage for link in step.chain for storage in link.reads} - inner != {*step.reads}:
        yield "does not read what its chain reads"


def _operation_faults(step: NpuPass) -> Iterator[str]:
    for view in (*step.operands, step.ofm):
        yield from _view_faults(view)
    if (step.weights is None) == (step.kind in (Kind.CONV, Kind.DEPTHWISE)):
        yield "must have weights if and only if it convolves"
    if step.ifm.element is Element.INT32 and not (step.kind.is_elementwise or step.kind is Kind.REDUCE_SUM):
        yield "reads 32-bit elements through a window"
    if not 0 <= step.ofm_scale.shift <= 63 or not 0 <= step.ofm_scale.multiplier < 2**32:
        yield f"has the scale {step.ofm_scale}"
    if step.activation.table is not None and len(step.activation.table) not in (256, 1024, 2048):
        yield f"has a table of {len(step.activation.table)} bytes"
    if any(view.channel_stride != 1 for view in step.operands) or (
        step.ofm.channel_stride != 1 and step.ofm.column_stride != 1
    ):
        yield "has a map with neither channels nor an OFM's columns side by side"
    if step.kind is Kind.MATMUL:
        (rows, width, terms), columns = step.ifm.shape, step.ofm.shape.depth
        if [view.shape for view in (*step.operands[1:], step.ofm)] != [(1, columns, terms), (rows, width, columns)]:
            yield "multiplies matrices that do not fit each other"
    elif step.kind is not Kind.RESIZE:
        yield from _elementwise_faults(step) if step.kind.is_elementwise else _window_faults(step)


def _view_faults(view: FeatureMap) -> Iterator[str]:
    height, width, depth = view.shape
    end = view.offset + (height - 1) * view.row_stride + (width - 1) * view.column_stride
    end += (depth - 1) * view.channel_stride + 1
    if not all(1 <= size <= 65536 for size in view.shape):
        yield f"has a map of {height}x{width}x{depth}"
    if min(view.offset, view.row_stride, view.column_stride) < 0:
        yield f"walks backwards through {view.storage.name}"
    if end * view.element.size_bytes > view.storage.size_bytes:
        yield f"runs past the end of {view.storage.name}"
    if view.element is Element.INT32 and view.zero_point and view.storage.data is not None:
        yield f"gives the 32-bit constant {view.storage.name} a zero point"


def _elementwise_faults(step: NpuPass) -> Iterator[str]:
    if step.ifm.shape != step.ofm.shape:
        yield "broadcasts its first operand"
    if (step.ifm2 is None) != (step.kind in (Kind.LRELU, Kind.ABS, Kind.CLZ)):
        yield "has the wrong number of operands"
    if step.ifm2 is not None and step.ifm2.element is not step.ifm.element:
        yield "has operands of different types"
    if isinstance(step.ifm2, Scalar) and not step.ifm2.element.lowest <= step.ifm2.value <= step.ifm2.element.highest:
        yield f"has the scalar {step.ifm2.value}"
    if isinstance(step.ifm2, FeatureMap) and any(
        size not in (1, full) for size, full in zip(step.ifm2.shape, step.ofm.shape, strict=True)
    ):
        yield "has a second operand that does not broadcast"


def _window_faults(step: NpuPass) -> Iterator[str]:
    y, x = step.window.y, step.window.x
    factor = 1 if step.window.upscale is Upscale.NONE else 2
    padded = False
    for axis, size, count in zip((y, x), step.ifm.shape, step.ofm.shape, strict=False):
        after = (count - 1) * axis.stride + axis.span - axis.pad_before - size * factor
        padded |= axis.pad_before > 0 or after > 0
        if not (1 <= axis.stride <= 3 and 1 <= axis.dilation <= 2 and 0 <= axis.pad_before <= 127 and after <= 128):
            yield f"has the window {axis}"
        if max(axis.pad_before, after) >= axis.span:
            yield "has a window that holds only padding"
    height, area = (64, 4096) if step.weights else (256, 65536)
    if (
        y.span > height
        or y.span * x.span > area
        or (step.kind is Kind.AVERAGE_POOL and padded and max(y.span, x.span) > 8)
    ):
        yield f"has a kernel of {y.span}x{x.span}"
    depth = {Kind.CONV: step.ofm.shape.depth, Kind.REDUCE_SUM: 1}.get(step.kind, step.ifm.shape.depth)
    if step.ofm.shape.depth != depth:
        yield f"turns {step.ifm.shape.depth} channels into {step.ofm.shape.depth}"
    if step.weights:
        expected = (depth, y.taps, x.taps, step.ifm.shape.depth if step.kind is Kind.CONV else 1)
        if step.weights.values.shape != expected or np.abs(step.weights.values).max() > 255:
            yield f"needs weights of shape {expected}, between -255 and 255"
