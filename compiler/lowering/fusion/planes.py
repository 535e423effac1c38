"""Patches of an image that the model is given plane by plane, as PyTorch gives it."""

from __future__ import annotations

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Graph, Node, Replacement
from compiler.ir.passes import BRICK_DEPTH, Kind, Window
from compiler.ir.primitives import Compute, Select
from compiler.ir.tensors import Tensor
from compiler.lowering.fusion.editor import Editor
from compiler.support.quick_classes import replace

_TO_PIXELS = Select((0, 0, 0, 0), (0, 2, 3, 1), (1, 1, 1, 1))
_PATCH_AXES = (0, 1, 2, 1, 2, 3)
_MOST_PLANES = 8
_FEWEST_TAPS = 16  # of a row. Shorter runs take longer to copy than the planes take to interleave


def take_patches_from_planes(graph: Graph) -> Graph:
    """A convolution sums a patch in any order. So wide patches of a transposed NCHW image are copied from the rows of
    its planes, and the weights are put in that order.
    """
    editor = Editor(graph)
    for node in graph.nodes:
        if replacement := _from_planes(node, editor):
            editor.replace(node, *replacement)
    return editor.graph()


def _from_planes(node: Node[ops.Operator], editor: Editor) -> Replacement | None:
    op = node.op
    if not (isinstance(op, Compute) and op.kind is Kind.CONV and op.weights and op.window == Window()):
        return None
    rows = editor.private_writer(node.input)
    patches = editor.private_writer(rows.input) if rows and isinstance(rows.op, ops.Reshape) else None
    if len(node.inputs) > 1 or patches is None or (image := _planar_image(patches, editor)) is None:
        return None
    *pixels, height, width, depth = patches.output.shape
    if node.input.shape != (*pixels, height * width * depth):
        return None
    assert isinstance(patches.op, Select)
    build, (_, stride_y, stride_x, dilation_y, *_) = Builder(node), patches.op.steps
    select = Select((0, 0, 0, 0), (0, 1, 3, 1, 2, 3), (1, stride_y, stride_x, dilation_y, 1, 1))
    data = build.add(select, [_rows_side_by_side(build, image)], image, (*pixels, height, depth, width))
    values = op.weights.values.reshape(-1, height, width, depth).swapaxes(2, 3)
    op = replace(op, weights=replace(op.weights, values=np.ascontiguousarray(values).reshape(op.weights.values.shape)))
    return build.finish(build.add(op, [build.reshape(data, node.input.shape)], node.output, node.output.shape))


def _planar_image(patches: Node[ops.Operator], editor: Editor) -> Tensor | None:
    """The NCHW image, if the node takes wide patches from it."""
    select = patches.op
    if not isinstance(select, Select) or select.axes != _PATCH_AXES or any(select.start) or select.steps[4] != 1:
        return None
    turn, (*_, width, depth) = editor.private_writer(patches.input), patches.output.shape
    if turn is None or turn.op != _TO_PIXELS or turn.input.elements != turn.output.elements:
        return None
    return turn.input if width >= _FEWEST_TAPS and depth <= _MOST_PLANES else None


def _rows_side_by_side(build: Builder, image: Tensor) -> Tensor:
    """As NHCW. Then few passes copy the patches, and all can be striped together."""
    batch, depth, height, width = image.shape
    run = BRICK_DEPTH if width % BRICK_DEPTH == 0 else width
    planes = [build.reshape(build.slice(image, 1, at, 1), (batch, height, width // run, run)) for at in range(depth)]
    return build.reshape(build.concat(planes, 2), (batch, height, depth, width))
