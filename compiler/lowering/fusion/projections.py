"""One head's queries, keys or values, computed straight from the tokens. Then those of all heads are never whole."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from compiler.ir.builder import Builder
from compiler.ir.graph import Node
from compiler.ir.operators import Operator, Reshape
from compiler.ir.passes import Kind, Weights, Window
from compiler.ir.primitives import Compute, Select
from compiler.ir.tensors import Tensor
from compiler.lowering.constants import selected
from compiler.lowering.fusion.editor import Editor
from compiler.support.arithmetic import IntArray
from compiler.support.quick_classes import replace

_FEWEST_CHANNELS = 16  # a thinner layer reads its input too often
_MOST_STEPS = 16
_MOST_ELEMENTS = 1 << 22  # each is listed


class Projection(NamedTuple):
    """Some channels of a dense layer, and the elementwise steps that follow it."""

    layer: Node[Any]
    channels: IntArray
    steps: list[tuple[Node[Any], IntArray]]  # in order, each with the elements of its output that are wanted
    is_transposed: bool  # the matrix has a row for each channel

    def compute(self, build: Builder) -> Tensor:
        layer, weights = self.layer, self.layer.op.weights
        columns = (weights.values, weights.bias, weights.multipliers, weights.shifts)
        op = replace(layer.op, weights=Weights(*(column[self.channels] for column in columns)))
        build.work_for(layer)
        data = build.add(op, layer.inputs, layer.output, (*layer.output.shape[:-1], len(self.channels)))
        for node, wanted in self.steps:
            build.work_for(node)
            operands = [_part_of(build, t, node, wanted, data) if t.is_constant else data for t in node.inputs]
            data = build.add(node.op, operands, node.output, data.shape)
        matrix = build.reshape(data, (data.elements // len(self.channels), len(self.channels)))
        return build.transpose(matrix, (1, 0)) if self.is_transposed else matrix


def find_projection(
    data: Tensor, number: int, readers: Collection[Node[Operator]], editor: Editor
) -> Projection | None:
    """For one matrix of `data`. None unless only `readers` need the layer, which would otherwise run twice."""
    height, width = data.shape[-2:]
    wanted, steps = np.arange(height * width).reshape(height, width) + number * height * width, []
    for _ in range(_MOST_STEPS):
        if (node := editor.writers.get(data)) is None or not _is_a_step(node):
            break
        data = next(tensor for tensor in node.inputs if not tensor.is_constant)
        if isinstance(node.op, Select):
            wanted = selected(np.arange(data.elements).reshape(data.shape), node.op, node.output.shape).ravel()[wanted]
        elif isinstance(node.op, Compute):
            steps.append((node, wanted))
    if node is None or not _is_dense_layer(node) or editor.is_edited(node) or not _only_feeds(node, readers, editor):
        return None
    starts = np.arange(0, node.output.elements, node.output.shape[-1])[:, None]
    for is_transposed, (first, *_) in enumerate((wanted, wanted.T)):
        turn = np.transpose if is_transposed else np.asarray
        if len(first) >= _FEWEST_CHANNELS and np.array_equal(turn(wanted), starts + first):
            return Projection(node, first, [(step, turn(own)) for step, own in steps[::-1]], bool(is_transposed))
    return None


def _is_dense_layer(node: Node[Operator]) -> bool:
    op = node.op
    return isinstance(op, Compute) and op.kind is Kind.CONV and op.window == Window() and len(node.inputs) == 1


def _is_a_step(node: Node[Operator]) -> bool:
    """A view, or elementwise work on one computed tensor."""
    computed = {tensor for tensor in node.inputs if not tensor.is_constant}
    if len(computed) != 1 or (data := computed.pop()).elements > _MOST_ELEMENTS:
        return False
    if isinstance(node.op, Compute):
        return node.op.is_per_element and data.shape == node.output.shape
    return isinstance(node.op, Reshape | Select)


def _only_feeds(layer: Node[Operator], readers: Collection[Node[Operator]], editor: Editor) -> bool:
    tensors = [layer.output]
    while tensors:
        tensor = tensors.pop()
        others = [node for node in editor.readers[tensor] if node not in readers]
        if editor.is_output(tensor) or not all(map(_is_a_step, others)):
            return False
        tensors += [node.output for node in others]
    return not layer.input.is_variable  # which may have changed by the time that a later head reads it


def _part_of(build: Builder, constant: Tensor, node: Node[Operator], wanted: IntArray, data: Tensor) -> Tensor:
    if constant.elements == 1:
        return build.reshape(constant, ())
    values = np.broadcast_to(constant.values, node.output.shape).ravel()[wanted]
    values = values[0] if (values == values[0]).all() else values.reshape(data.shape)
    return replace(constant, shape=values.shape, data=np.ascontiguousarray(values), index=None)
