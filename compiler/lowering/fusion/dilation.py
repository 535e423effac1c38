"""Dilated convolutions, as converters spell them."""

from __future__ import annotations

from collections.abc import Mapping

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Graph, Node, Replacement
from compiler.ir.passes import Axis, Window
from compiler.ir.tensors import Dims
from compiler.lowering.fusion.editor import Editor, absorbing
from compiler.lowering.rule import RefusalError, Rule, expand
from compiler.support.quick_classes import replace


def fold_space_to_batch(rules: Mapping[type[ops.Operator], Rule], graph: Graph) -> Graph:
    """A convolution between `SPACE_TO_BATCH_ND` and `BATCH_TO_SPACE_ND` is one with their blocks as its dilation."""
    editor = Editor(graph)
    for node in graph.nodes:
        if isinstance(node.op, ops.BatchToSpace) and (chain := _chain(editor, node)):
            replacement = _dilated(chain)
            try:
                for part in replacement:
                    expand(part, rules)
            except RefusalError:
                continue
            editor.replace(node, *replacement)
            for other in chain[:-1]:
                editor.replace(other)
    return editor.graph()


def _chain(editor: Editor, last: Node[ops.Operator]) -> list[Node[ops.Operator]]:
    """From the SpaceToBatch to `last`, if one convolution and reshapes that only add or drop an axis lie between."""
    chain = [last]
    while not isinstance(chain[0].op, ops.SpaceToBatch):
        writer = editor.private_writer(chain[0].input)
        if writer is None or not isinstance(writer.op, ops.SpaceToBatch | ops.Reshape | ops.Conv | ops.DepthwiseConv):
            return []
        chain.insert(0, writer)
    first, layers = chain[0], [each for each in chain if isinstance(each.op, ops.Conv | ops.DepthwiseConv)]
    assert isinstance(first.op, ops.SpaceToBatch) and isinstance(last.op, ops.BatchToSpace)
    if len(layers) != 1 or first.op.blocks != last.op.blocks or len(first.op.blocks) > 2:
        return []
    [layer] = layers
    assert isinstance(layer.op, ops.Conv | ops.DepthwiseConv)
    along = _spatial_axes(first, layer)
    edges = ((first.output, layer.input), (last.input, layer.output))
    keeps_axes = all(flat.shape == tuple(image.shape[at] for at in (0, *along, 3)) for flat, image in edges)
    keeps_numbers = first.input.quantization == layer.input.quantization == first.output.quantization
    keeps_numbers &= layer.output.quantization == last.output.quantization
    axes = (layer.op.window.y, layer.op.window.x)
    is_plain = all(
        axis.stride == 1 and not axis.pad_before and count + axis.span - 1 == size
        for axis, size, count in zip(axes, layer.input.shape[1:3], layer.output.shape[1:3], strict=True)
    )
    reaches_data = all(
        0 <= pad - crop <= (axes[at - 1].span - 1) * block and count - 1 - pad + crop < size
        for at, block, pad, crop, size, count in zip(
            along,
            first.op.blocks,
            first.op.before,
            last.op.before,
            first.input.shape[1:],
            last.output.shape[1:],
            strict=False,
        )
    )
    return chain if keeps_axes and keeps_numbers and is_plain and reaches_data else []


def _spatial_axes(first: Node[ops.Operator], layer: Node[ops.Operator]) -> Dims:
    """The convolution's axes that the blocks apply to. A sequence lies along one, and the other has size 1."""
    return (1, 2) if len(first.input.shape) == 4 else (2,) if layer.input.shape[1] == 1 else (1,)


def _dilated(chain: list[Node[ops.Operator]]) -> Replacement:
    first, last = chain[0], chain[-1]
    [layer] = [each for each in chain if isinstance(each.op, ops.Conv | ops.DepthwiseConv)]
    assert isinstance(first.op, ops.SpaceToBatch) and isinstance(last.op, ops.BatchToSpace)
    assert isinstance(layer.op, ops.Conv | ops.DepthwiseConv)
    along, axes = _spatial_axes(first, layer), [layer.op.window.y, layer.op.window.x]
    for at, block, pad, crop in zip(along, first.op.blocks, first.op.before, last.op.before, strict=False):
        axes[at - 1] = Axis(axes[at - 1].taps, 1, axes[at - 1].dilation * block, pad - crop)

    def as_image(shape: Dims) -> Dims:
        return shape if len(shape) == 4 else (*shape[: 3 - along[0]], 1, *shape[3 - along[0] :])

    build = Builder(replace(absorbing(layer, chain), outputs=last.outputs))
    operands = [build.reshape(first.input, as_image(first.input.shape)), *layer.inputs[1:]]
    op = replace(layer.op, window=Window(axes[0], axes[1]))
    return build.finish(build.add(op, operands, last.output, as_image(last.output.shape)))
