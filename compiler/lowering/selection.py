"""Decides for each source operator between the NPU, the CPU and compile time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from numpy.typing import NDArray

from compiler.ir.graph import Graph, Node
from compiler.ir.operators import Opaque, Operator, Reshape, Softmax
from compiler.ir.primitives import OnCpu
from compiler.ir.scaled import ScaledMatMul
from compiler.ir.tensors import Tensor
from compiler.lowering.constants import fold, fold_refused
from compiler.lowering.family import LoweringFamily
from compiler.lowering.fusion.attention import split_attention
from compiler.lowering.fusion.batches import fold_batches
from compiler.lowering.fusion.orientation import follow_memory_order
from compiler.lowering.rule import RefusalError, Rule, expand
from compiler.lowering.rules.matmul import has_products, is_product
from compiler.support.quick_classes import replace

_Rules = Mapping[type[Operator], Rule]


def select_primitives(family: LoweringFamily, graph: Graph) -> Graph:
    """An operator is replaced as a whole, or not at all. Products wait until their surroundings are primitives."""
    if has_products(graph):
        graph = follow_memory_order(fold_batches(_select(family.rules, graph, (ScaledMatMul, Softmax))))
        graph = split_attention(family.rules, graph)
    return _select(family.rules, graph, ())


def _select(rules: _Rules, graph: Graph, kept_whole: tuple[type[Operator], ...]) -> Graph:
    constants: dict[Tensor, Tensor] = {}
    shallow = {**rules, **{kind: Rule(operators=(kind,), names=()) for kind in kept_whole}} if kept_whole else None
    nodes = [primitive for node in graph.nodes for primitive in _primitives(rules, shallow, node, constants)]
    # An output that is a constant of the file has no operator to be charged to, so the last one pays for its copy.
    copies = {tensor: replace(tensor, data=None) for tensor in graph.outputs if tensor.is_constant}
    last = graph.nodes[-1]
    nodes += [Node(Reshape(), (constant,), (copy,), last.source, last.kind) for constant, copy in copies.items()]
    return Graph(tuple(nodes), graph.inputs, tuple(copies.get(tensor, tensor) for tensor in graph.outputs))


def _primitives(
    rules: _Rules, shallow: _Rules | None, node: Node[Operator], constants: dict[Tensor, Tensor]
) -> Iterator[Node[Operator]]:
    """`constants` gains the tensors that turn out to be constant. A reshape still writes each, for the CPU.

    `rules` decide whether the NPU takes the node. `shallow` ones, if any, say how far it is expanded.
    """
    if isinstance(node.op, OnCpu):
        yield node
        return
    try:
        if isinstance(node.op, Opaque):
            raise RefusalError(node.op.reason)
        primitives = expand(_with_constants(node, constants), rules)
        if shallow and (isinstance(node.op, Softmax) or is_product(node)):
            primitives = expand(_with_constants(node, constants), shallow)
    except RefusalError as refusal:
        if (values := fold_refused(_with_constants(node, constants))) is not None:
            yield _as_constant(node, values, constants)
            return
        reads = tuple(tensor for tensor in node.inputs + node.parameters if not tensor.is_constant)
        has_effects = (isinstance(node.op, Opaque) and node.op.has_effects) or any(t.is_variable for t in reads)
        yield replace(node, op=OnCpu(str(refusal), has_effects), inputs=reads, parameters=())
        return
    for primitive in primitives:
        primitive = _with_constants(primitive, constants)
        yield primitive if (values := fold(primitive)) is None else _as_constant(primitive, values, constants)


def _as_constant(node: Node[Operator], values: NDArray[Any], constants: dict[Tensor, Tensor]) -> Node[Operator]:
    constants[node.output] = replace(node.output, data=values, index=None)
    return replace(node, op=Reshape(), inputs=(constants[node.output],), parameters=())


def _with_constants(node: Node[Operator], constants: dict[Tensor, Tensor]) -> Node[Operator]:
    return replace(node, inputs=tuple(constants.get(tensor, tensor) for tensor in node.inputs), parameters=())
