"""Work on transposed tensors as they lie in memory. Transposing them takes longer than the work."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Graph, Node, Replacement
from compiler.ir.passes import Axis, Kind, Rounding, Window
from compiler.ir.primitives import Compute, Select
from compiler.ir.scaled import ScaledMatMul
from compiler.ir.tensors import Dims, Tensor
from compiler.lowering.fusion.editor import Editor
from compiler.lowering.packing.homes import new_view
from compiler.lowering.packing.views import View
from compiler.support.quick_classes import replace


def follow_memory_order(graph: Graph) -> Graph:
    """Elementwise work passes a transposition on. A product or a sum takes it up, and so may another transposition."""
    return _rewritten(graph, _oriented)


def join_in_memory_order(graph: Graph) -> Graph:
    """Two maps that are transposed alike are added as they lie, which leaves one transposition or none."""
    return _rewritten(graph, _joined)


def _rewritten(graph: Graph, rewrite: Callable[[Node[ops.Operator], _Views], Replacement | None]) -> Graph:
    editor, views = Editor(graph), _Views()
    for node in graph.nodes:
        replacement = rewrite(node, views)
        if replacement:
            editor.replace(node, *replacement)
        for each in replacement or [node]:
            views.follow(each)
    return editor.graph()


def swapping(rank: int) -> Dims:
    return (*range(rank - 2), rank - 1, rank - 2)


def swapped(build: Builder, data: Tensor) -> Tensor:
    """Each of its matrices transposed."""
    return build.transpose(data, swapping(len(data.shape)))


class _Views:
    """How packing will find the tensors that are only views of others."""

    def __init__(self) -> None:
        self._views: dict[Tensor, View] = {}

    def follow(self, node: Node[ops.Operator]) -> None:
        if isinstance(node.op, Select):
            view = self._views.get(node.input) or new_view(node.input)
            self._views[node.output] = view.selected(node.op, node.output.shape)
        elif isinstance(node.op, ops.Reshape) and node.input in self._views:
            self._views[node.output] = self._views[node.input].reshaped(node.output.shape) or new_view(node.output)

    def inner_axis(self, tensor: Tensor) -> int | None:
        """The axis whose elements lie side by side, unless it is the last. It counts back from the end."""
        view = self._views.get(tensor)
        if view is None or view.has_adjacent_channels or view.repeats or view.adjacent_axis is None:
            return None
        return view.adjacent_axis - len(view.shape)


def _oriented(node: Node[ops.Operator], views: _Views) -> Replacement | None:
    axes = [views.inner_axis(tensor) for tensor in node.inputs]
    if isinstance(node.op, ScaledMatMul) and -2 in axes:
        return _flipped_product(node, [axis == -2 for axis in axes])
    if isinstance(node.op, Compute) and node.op.is_per_element:
        is_full = [t.shape == node.output.shape and not t.is_constant for t in node.inputs]
        full = {axis for axis, counts in zip(axes, is_full, strict=True) if counts}
        return _along_inner_axis(node, axis) if len(full) == 1 and (axis := full.pop()) else None
    if isinstance(node.op, Compute) and axes == [-2] and _sums_whole_rows(node):
        build = Builder(node)
        data, op = swapped(build, node.input), replace(node.op, kind=Kind.REDUCE_SUM, window=Window())
        return build.finish(build.add(op, [data], node.output, (*data.shape[:-1], 1)))
    return None


def _joined(node: Node[ops.Operator], views: _Views) -> Replacement | None:
    if not (isinstance(node.op, Compute) and node.op.is_per_element):
        return None
    maps = {tensor for tensor in node.inputs if tensor.shape == node.output.shape and not tensor.is_constant}
    return _oriented(node, views) if len(maps) > 1 else None


def _flipped_product(node: Node[Any], flips: list[bool]) -> Replacement:
    build, op = Builder(node), node.op
    operands = [swapped(build, t) if flip else t for t, flip in zip(node.inputs, flips, strict=True)]
    op = replace(op, transpose_left=op.transpose_left ^ flips[0], transpose_right=op.transpose_right ^ flips[1])
    return build.finish(build.add(op, operands, node.output, node.output.shape))


def _along_inner_axis(node: Node[ops.Operator], inner_axis: int) -> Replacement:
    build, rank = Builder(node), len(node.output.shape)
    order = sorted(range(rank), key=lambda axis: axis == rank + inner_axis)
    operands = [build.transpose(build.reshape(t, (1,) * (rank - len(t.shape)) + t.shape), order) for t in node.inputs]
    result = build.add(node.op, operands, node.output, [node.output.shape[axis] for axis in order])
    return build.finish(build.transpose(result, sorted(range(rank), key=order.__getitem__)))


def _sums_whole_rows(node: Node[Any]) -> bool:
    op, shape = node.op, node.input.shape
    is_a_sum = op.kind is Kind.AVERAGE_POOL and op.rounding is Rounding.DOUBLE and node.input.dtype.size_bytes == 1
    return is_a_sum and op.window == Window(x=Axis(shape[-2])) and node.output.shape == (*shape[:-2], 1, shape[-1])
