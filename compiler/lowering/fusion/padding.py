"""Explicit padding: folded into the window that reads it, or else written out."""

from __future__ import annotations

from compiler.ir.builder import Builder, changed
from compiler.ir.graph import Graph, Node, Replacement
from compiler.ir.operators import Operator, Pad, Reshape
from compiler.ir.passes import Kind, Window
from compiler.ir.primitives import Compute
from compiler.ir.tensors import Dims
from compiler.lowering.fusion.editor import Editor, absorbing
from compiler.lowering.rules.limits import WindowLimits
from compiler.lowering.rules.windows import paddings
from compiler.support.quick_classes import replace


def fold_pads(limits: WindowLimits, graph: Graph) -> Graph:
    """A convolution pads with its input's zero point, and a max pool as if with the lowest value, so an explicit pad
    of that value becomes the window's own.
    """
    editor = Editor(graph)
    for node in graph.nodes:
        if isinstance(node.op, Compute) and (writer := editor.writers.get(node.input)):
            *reshapes, pad = _as_image(editor, writer)
            if folded := _fold(limits, pad, node):
                editor.replace(node, *reshapes, absorbing(folded, [pad]))
    return editor.graph()


def _as_image(editor: Editor, writer: Node[Operator]) -> Replacement:
    """A sequence is padded before it gets its fourth axis. It may as well get that axis first."""
    pad = editor.writers.get(writer.input) if isinstance(writer.op, Reshape) else None
    shape = writer.output.shape
    if not pad or not isinstance(pad.op, Pad) or len(shape) != 4:
        return [writer]
    axis = next((at for at in (1, 2) if shape == _inserted(pad.output.shape, at, 1)), None)
    if axis is None:
        return [writer]
    build = Builder(pad)
    image = build.reshape(pad.input, _inserted(pad.input.shape, axis, 1))
    build.add(replace(pad.op, before=_inserted(pad.op.before, axis, 0)), [image], writer.output, shape)
    return build.take_nodes()


def _inserted(values: Dims, axis: int, value: int) -> Dims:
    return (*values[:axis], value, *values[axis:])


def _fold(limits: WindowLimits, pad: Node[Operator], node: Node[Operator]) -> Node[Compute] | None:
    op = node.op
    if not isinstance(pad.op, Pad) or not isinstance(op, Compute) or op.window == Window() or op.window.upscale:
        return None
    before, sizes = pad.op.before, pad.input.shape
    if op.kind is Kind.MAX_POOL:
        is_neutral = pad.op.value <= max(node.input.dtype.element.lowest, op.activation.lowest)
    else:
        is_neutral = op.weights is not None and pad.op.value == op.input_zero_points[0]
    if not is_neutral or sizes[::3] != pad.output.shape[::3]:
        return None
    y, x = (
        axis._replace(pad_before=axis.pad_before + extra)
        for axis, extra in zip((op.window.y, op.window.x), before[1:3], strict=True)
    )
    folded = Node(
        replace(op, window=Window(y, x)), pad.inputs, node.outputs, node.source, node.kind, (), node.fused_sources
    )
    pads = paddings(folded)
    reaches_data = max(pads[:2]) < y.span and max(pads[2:]) < x.span
    return folded if reaches_data and max(pads) <= limits.padding else None


def write_out_pads(graph: Graph) -> Graph:
    """Any other padded tensor is assembled from its data, which is written in place, and constant borders."""
    editor = Editor(graph)
    for node in graph.nodes:
        if isinstance(node.op, Pad):
            editor.replace(node, *_with_borders(node, node.op))
    return editor.graph()


def _with_borders(node: Node[Operator], pad: Pad) -> Replacement:
    build, data = Builder(node), node.input
    for axis in reversed(range(len(data.shape))):
        after = node.output.shape[axis] - data.shape[axis] - pad.before[axis]
        first, last = (build.filled(pad.value, data, changed(data.shape, axis, n)) for n in (pad.before[axis], after))
        data = build.concat([first, data, last], axis)
    return build.finish(data)
