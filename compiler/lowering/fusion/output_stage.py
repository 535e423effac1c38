"""Clamps, zero-point shifts and tables, moved into the operations beside them."""

from __future__ import annotations

import numpy as np

from compiler.ir.builder import Builder
from compiler.ir.graph import Graph, Node
from compiler.ir.operators import Operator, Reshape
from compiler.ir.passes import Activation, Function, Kind
from compiler.ir.primitives import Compute
from compiler.lowering.fusion.editor import Editor, absorbing
from compiler.support.quick_classes import replace


def stage_host(writer: Node[Operator] | None, editor: Editor) -> Node[Operator] | None:
    """The operation with a free output stage that `writer` is, or that it only reshapes."""
    while writer and isinstance(writer.op, Reshape):
        writer = editor.private_writer(writer.input)
    if writer and isinstance(writer.op, Compute) and writer.op.activation.function is Function.CLAMP:
        return writer if writer.output.dtype.size_bytes <= 2 else None
    return None


def fuse_output_stages(graph: Graph) -> Graph:
    """Every NPU operation ends with a zero point, a clamp and a table, so a pass that does only that joins the
    operation before it, across any reshapes, if nothing else reads the values in between.
    """
    editor = Editor(graph)
    for node in graph.nodes:
        if not (isinstance(node.op, Compute) and node.op.is_output_stage):
            continue
        host = stage_host(editor.private_writer(node.input), editor)
        if host and isinstance(host.op, Compute) and (op := _followed_by(host.op, node.op)):
            build = Builder(replace(absorbing(host, [node]), outputs=node.outputs))
            fused, *reshapes = build.finish(build.add(op, host.inputs, node.output, host.output.shape))
            editor.replace(host, fused, *reshapes)
            editor.replace(node)
            link = editor.writers[node.input]
            while link is not host:
                editor.replace(link)
                link = editor.writers[link.input]
    return editor.graph()


def _followed_by(op: Compute, stage: Compute) -> Compute | None:
    offset = stage.output_zero_point - stage.input_zero_points[0]
    zero_point, limits = op.output_zero_point + offset, stage.activation
    is_plain = limits.function in (Function.CLAMP, Function.TABLE) and limits.clip_to is None
    if not is_plain or op.element.size_bytes != stage.element.size_bytes:
        return None
    if op.is_windowed_pool and stage.element is not op.element:
        return None
    # Pools and extrema work on stored values, and how the hardware shifts their results is not established.
    if offset and (op.is_windowed_pool or op.kind in (Kind.MIN, Kind.MAX)):
        return None
    if offset and not stage.element.lowest <= zero_point <= stage.element.highest:
        return None
    lowest, highest = np.clip(
        np.add((op.activation.lowest, op.activation.highest), offset), limits.lowest, limits.highest
    )
    activation = Activation(int(lowest), int(highest), limits.function, limits.table)
    return replace(op, output_zero_point=zero_point, element=stage.element, activation=activation)


def skip_shifts(graph: Graph) -> Graph:
    """A pass that changes nothing is dropped. One that turns uint8 into int8, or the reverse, only moves the zero
    point, so a convolution can read the original instead.
    """
    editor = Editor(graph)
    for node in graph.nodes:
        if not (
            isinstance(node.op, Compute) and node.op.is_output_stage and node.op.activation.function is Function.CLAMP
        ):
            continue
        offset = node.op.output_zero_point - node.op.input_zero_points[0]
        source, limits = node.input.dtype.element, node.op.activation
        keeps_all = limits.lowest <= source.lowest + offset and source.highest + offset <= limits.highest
        if not keeps_all or source.size_bytes != node.op.element.size_bytes or editor.is_edited(node):
            continue
        if node.input.dtype is node.output.dtype:
            editor.replace(node, replace(node, op=Reshape()))
            continue
        for reader in editor.readers[node.output]:
            if isinstance(reader.op, Compute) and reader.op.weights:
                op = replace(reader.op, input_zero_points=(reader.op.input_zero_points[0] - offset,))
                inputs = (node.input, *reader.inputs[1:])
                editor.replace(reader, absorbing(replace(reader, op=op, inputs=inputs), [node]))
    return editor.graph()
