"""Batches of products that a converter has unfolded into one `FULLY_CONNECTED` for each matrix."""

from __future__ import annotations

from typing import NamedTuple

from compiler.ir import operators as ops
from compiler.ir.graph import Graph, Node, Replacement
from compiler.ir.primitives import Assemble, Place, Select
from compiler.ir.scaled import ScaledMatMul
from compiler.ir.tensors import Tensor
from compiler.lowering.fusion.attention import MOST_HEADS
from compiler.lowering.fusion.dead_code import remove_dead_code
from compiler.lowering.fusion.editor import Editor, absorbing
from compiler.support.quick_classes import replace


class _Matrix(NamedTuple):
    batch: Tensor
    is_transposed: bool


def fold_batches(graph: Graph) -> Graph:
    """Alike products of the matrices of two batches, whose results are stacked, are one product of the batches."""
    editor, folded = Editor(graph), False
    for node in graph.nodes:
        if isinstance(node.op, Assemble) and (replacement := _as_one_product(node, editor)):
            editor.replace(node, *replacement)
            folded = True
    return remove_dead_code(editor.graph()) if folded else graph


def _as_one_product(stack: Node[ops.Operator], editor: Editor) -> Replacement | None:
    count, shape = len(stack.inputs), stack.output.shape
    places = tuple(Place((number, 0, 0), (1, 1, 1)) for number in range(count))
    if shape[:1] != (count,) or count > MOST_HEADS or stack.op != Assemble(places):
        return None
    products, forms = [], set()
    for number, part in enumerate(stack.inputs):
        while (node := editor.private_writer(part)) and isinstance(node.op, ops.Reshape):
            part = node.input
        if node is None or not isinstance(node.op, ScaledMatMul) or part.shape != shape[1:]:
            return None
        products.append(node)
        left, right = (_matrix(operand, number, count, editor) for operand in node.inputs)
        forms.add((node.op, left, right))
    op, left, right = forms.pop()
    if forms or left is None or right is None:
        return None
    turned = op.transpose_left ^ left.is_transposed, op.transpose_right ^ right.is_transposed
    op = replace(op, transpose_left=turned[0], transpose_right=turned[1])
    return [replace(absorbing(products[0], products), op=op, inputs=(left.batch, right.batch), outputs=stack.outputs)]


def _matrix(data: Tensor, number: int, count: int, editor: Editor) -> _Matrix | None:
    """The batch of so many, of which `data` is the matrix with that number."""
    is_transposed = False
    while (node := editor.writers.get(data)) and isinstance(node.op, ops.Reshape | Select):
        data, shape = node.input, node.output.shape
        if data.is_constant or data.is_variable:
            return None
        if node.op == Select((number, 0, 0), (0, 1, 2), (1, 1, 1)) and (count, *shape[1:]) == data.shape != shape:
            return _Matrix(data, is_transposed) if shape[0] == 1 else None
        if node.op == Select((0, 0), (1, 0), (1, 1)) and data.shape[::-1] == shape:
            is_transposed = not is_transposed
        elif isinstance(node.op, Select) or data.shape[-2:] != shape[-2:]:
            return None
    return None
