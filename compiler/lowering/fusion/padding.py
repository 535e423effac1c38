"""Explicit padding: folded into the window that reads it, or else written out."""

from __future__ import annotations

from dataclasses import replace

from compiler.ir.builder import Builder, changed
from compiler.ir.graph import Graph, Node, Replacement
from compiler.ir.operators import Operator, Pad
from compiler.ir.passes import Kind, Window
from compiler.ir.primitives import Compute
from compiler.lowering.fusion.editor import Editor, absorbing
from compiler.lowering.rules.limits import WindowLimits
from compiler.lowering.rules.windows import paddings


def fold_pads(limits: WindowLimits, graph: Graph) -> Graph:
    """A convolution pads with its input's zero point, and a max pool as if with the lowest value, so an explicit pad
    of that value becomes the window's own.
    """
    editor = Editor(graph)
    for node in graph.nodes:
        pad = editor.writers.get(node.input) if isinstance(node.op, Compute) else None
        if pad and (folded := _fold(limits, pad, node)):
            editor.replace(node, absorbing(folded, [pad]))
    return editor.graph()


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
