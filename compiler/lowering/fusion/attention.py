"""What products of matrices need of the graph around them. Products and softmaxes are still whole here."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Graph, Node, Replacement
from compiler.ir.primitives import Compute, Select
from compiler.ir.scaled import ScaledMatMul
from compiler.ir.tensors import Tensor
from compiler.lowering.fusion.editor import Editor
from compiler.lowering.fusion.orientation import swapped, swapping
from compiler.lowering.fusion.projections import Projection, find_projection
from compiler.lowering.rule import Rule, expand
from compiler.lowering.rules.matmul import Product, matrix_numbers, matrix_of
from compiler.lowering.rules.rows import padded_rows
from compiler.support.quick_classes import replace

_FEWEST_SCORES = 2048  # of a head. With fewer, the heads had better share the softmax's many short operations
MOST_HEADS = 64


def split_attention(rules: Mapping[type[ops.Operator], Rule], graph: Graph) -> Graph:
    """A product, a softmax and a second product run head by head, with the queries as rows, so that they can be one
    cascade in which no score matrix is ever whole. Scaling, masks and transposes may stand between them.
    """
    editor = Editor(graph)
    for node in graph.nodes:
        if isinstance(node.op, ops.Softmax) and (found := _find_attention(node, editor)):
            for member in found.members:
                editor.replace(member)
            editor.replace(found.mixing.node, *_head_by_head(found, rules, editor))
    return editor.graph()


class _Link(NamedTuple):
    node: Node[ops.Operator]
    scores: Tensor  # among its inputs; for the first product, its output
    is_transposed: bool  # whether those have a row for each key


class _Attention(NamedTuple):
    scoring: _Link
    links: list[_Link]  # in order, with the softmax
    mixing: _Link
    heads: int
    queries: int
    keys: int

    @property
    def members(self) -> list[Node[ops.Operator]]:
        return [link.node for link in (self.scoring, *self.links, self.mixing)]


def _find_attention(softmax: Node[ops.Operator], editor: Editor) -> _Attention | None:
    links = [_Link(softmax, softmax.input, False)]
    while (node := editor.private_writer(links[0].scores)) and (scores := _scores_read_by(node)):
        links.insert(0, _Link(node, scores, links[0].is_transposed ^ isinstance(node.op, Select)))
    if node is None:
        return None
    scoring = _Link(node, links[0].scores, links[0].is_transposed)
    while editor.private_writer(scores := links[-1].node.output):
        (reader,) = editor.readers[scores]
        links.append(_Link(reader, scores, links[-1].is_transposed ^ isinstance(links[-1].node.op, Select)))
        if _scores_read_by(reader) is not scores:
            break
    mixing = links.pop()
    if not (_is_computed_product(scoring.node, editor) and _is_computed_product(mixing.node, editor)):
        return None
    *batch, queries, keys = softmax.input.shape
    heads, op = math.prod(batch), mixing.node.op
    assert isinstance(op, ScaledMatMul)
    is_left = mixing.node.input is mixing.scores
    sums_over_keys = mixing.is_transposed == (op.transpose_left if is_left else not op.transpose_right)
    is_plain = len(set(mixing.node.inputs)) == 2 and math.prod(mixing.node.output.shape[:-2]) == heads
    is_worth_it = queries * keys >= _FEWEST_SCORES and heads <= MOST_HEADS
    return (
        _Attention(scoring, links, mixing, heads, queries, keys)
        if sums_over_keys and is_plain and is_worth_it
        else None
    )


def _is_computed_product(node: Node[ops.Operator], editor: Editor) -> bool:
    is_free = not editor.is_edited(node) and not any(tensor.is_constant or tensor.is_variable for tensor in node.inputs)
    return is_free and isinstance(node.op, ScaledMatMul) and not node.op.bias


def _scores_read_by(node: Node[ops.Operator]) -> Tensor | None:
    """The input, if the node works on each of its matrices alone, and at most transposes it."""
    if len(node.outputs) != 1 or (rank := len(shape := node.output.shape)) < 2:
        return None
    match node.op:
        case ops.Reshape() if node.input.shape[-2:] == shape[-2:]:
            return node.input
        case Select() if node.op == Select((0,) * rank, swapping(rank), (1,) * rank):
            return node.input if node.input.elements == node.output.elements else None
        case Compute() if node.op.is_per_element and not any(tensor.is_variable for tensor in node.inputs):
            whole = (t for t in node.inputs if t.shape[-2:] == shape[-2:] and t.elements == node.output.elements)
            return next((tensor for tensor in whole if not tensor.is_constant), None)
    return None


def _head_by_head(attention: _Attention, rules: Mapping[type[ops.Operator], Rule], editor: Editor) -> Replacement:
    """A head projects its own operands if it can. If not, all queries are copied out first. The results are joined
    last, so they take the room of those.
    """
    scoring, mixing, rows = attention.scoring, attention.mixing, padded_rows(attention.queries, attention.keys)
    first = _exchanged(scoring.node) if scoring.is_transposed else scoring.node
    second = mixing.node if mixing.node.input is mixing.scores else _exchanged(mixing.node)
    assert isinstance(first.op, ScaledMatMul) and isinstance(second.op, ScaledMatMul)
    build, results = Builder(first), []
    projections = _projections(attention, (*first.inputs, second.inputs[1]), editor)

    def operand(node: Node[ops.Operator], data: Tensor, head: int) -> Tensor:
        build.work_for(node)
        matrix = projections[data][head].compute(build) if projections else _of_head(build, node, data, head, False)
        build.work_for(node)
        return matrix

    def queries(head: int, is_transposed: bool = first.op.transpose_left) -> Tensor:
        matrix = operand(first, first.input, head)
        return _with_rows(build, swapped(build, matrix) if is_transposed else matrix, rows)

    copied = [] if projections else [queries(head) for head in range(attention.heads)]
    nodes = build.take_nodes()
    for head in range(attention.heads):
        keys = operand(first, first.inputs[1], head)
        own = copied[head] if copied else queries(head)
        scores = build.add(replace(first.op, transpose_left=False), [own, keys], first.output, (rows, attention.keys))
        for link in attention.links:
            if isinstance(link.node.op, Compute | ops.Softmax):
                build.work_for(link.node)
                operands = [
                    scores if t is link.scores else _operand(build, link, t, head, rows) for t in link.node.inputs
                ]
                scores = build.add(link.node.op, operands, link.node.output, scores.shape)
        values = operand(second, second.inputs[1], head)
        depth = second.output.elements // (attention.heads * attention.queries)
        results.append(
            build.add(replace(second.op, transpose_left=False), [scores, values], second.output, (rows, depth))
        )
        nodes += _preparations_first([part for node in build.take_nodes() for part in expand(node, rules)], own)
    parts = [
        build.reshape(build.slice(part, 0, 0, attention.queries), (1, attention.queries, depth)) for part in results
    ]
    whole = build.concat(parts, 0)
    return nodes + build.finish(whole if second is mixing.node else swapped(build, whole))


def _projections(attention: _Attention, operands: Sequence[Tensor], editor: Editor) -> dict[Tensor, list[Projection]]:
    """Of each operand for each head, or of none."""
    heads, readers, found = attention.heads, (attention.scoring.node, attention.mixing.node), {}
    for data in operands:
        has_own_matrices = math.prod(data.shape[:-2]) == heads > 1
        each = [find_projection(data, head, readers, editor) for head in range(heads * has_own_matrices)]
        found[data] = [projection for projection in each if projection]
    return found if all(len(own) == heads for own in found.values()) else {}


def _exchanged(node: Node[Any]) -> Product:
    """The operands of the transposed product. Its output is still the original's."""
    op, stage = node.op, node.op.requantisation
    stage = replace(stage, input_zero_points=stage.input_zero_points[::-1])
    op = replace(op, transpose_left=not op.transpose_right, transpose_right=not op.transpose_left, requantisation=stage)
    return replace(node, op=op, inputs=node.inputs[::-1])


def _of_head(build: Builder, node: Node[ops.Operator], data: Tensor, head: int, transposed: bool) -> Tensor:
    return matrix_of(build, data, matrix_numbers(data, node.output.shape[:-2])[head], transposed)


def _operand(build: Builder, link: _Link, data: Tensor, head: int, rows: int) -> Tensor:
    """What an elementwise link combines with the scores, such as a factor or a mask."""
    matrix = _of_head(
        build, link.node, build.reshape(data, (1,) * (2 - len(data.shape)) + data.shape), head, link.is_transposed
    )
    return matrix if matrix.shape[0] == 1 else _with_rows(build, matrix, rows)


def _with_rows(build: Builder, matrix: Tensor, rows: int) -> Tensor:
    return build.concat([matrix, build.filled(0, matrix, (rows - matrix.shape[0], matrix.shape[1]))], 0)


def _preparations_first(nodes: Replacement, queries: Tensor) -> Replacement:
    """What is done once for all queries would otherwise cut their cascade in two."""
    by_rows, before, after = {queries}, [], []
    for node in nodes:
        if by_rows.isdisjoint(node.inputs):
            before.append(node)
        else:
            after.append(node)
            by_rows.update(node.outputs)
    return before + after
