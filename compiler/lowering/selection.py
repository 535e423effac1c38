"""Decides for each source operator between the NPU, the CPU and compile time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from compiler.ir.graph import Graph, Node
from compiler.ir.operators import Opaque, Operator, Reshape
from compiler.ir.primitives import OnCpu
from compiler.ir.tensors import Tensor
from compiler.lowering.constants import fold
from compiler.lowering.family import LoweringFamily
from compiler.lowering.rule import RefusalError, expand


def select_primitives(family: LoweringFamily, graph: Graph) -> Graph:
    """An operator is replaced as a whole, or not at all."""
    constants: dict[Tensor, Tensor] = {}
    nodes = [primitive for node in graph.nodes for primitive in _primitives(family, node, constants)]
    # An output that is a constant of the file has no operator to be charged to, so the last one pays for its copy.
    copies = {tensor: replace(tensor, data=None) for tensor in graph.outputs if tensor.is_constant}
    last = graph.nodes[-1]
    nodes += [Node(Reshape(), (constant,), (copy,), last.source, last.kind) for constant, copy in copies.items()]
    return Graph(tuple(nodes), graph.inputs, tuple(copies.get(tensor, tensor) for tensor in graph.outputs))


def _primitives(
    family: LoweringFamily, node: Node[Operator], constants: dict[Tensor, Tensor]
) -> Iterator[Node[Operator]]:
    """`constants` gains the tensors that turn out to be constant. A reshape still writes each, for the CPU."""
    try:
        if isinstance(node.op, Opaque):
            raise RefusalError(node.op.reason)
        primitives = expand(_with_constants(node, constants), family.rules)
    except RefusalError as refusal:
        reads = tuple(tensor for tensor in node.inputs + node.parameters if not tensor.is_constant)
        has_effects = isinstance(node.op, Opaque) or any(tensor.is_variable for tensor in reads)
        yield replace(node, op=OnCpu(str(refusal), has_effects), inputs=reads, parameters=())
        return
    for primitive in primitives:
        primitive = _with_constants(primitive, constants)
        if (values := fold(primitive)) is not None:
            constants[primitive.output] = replace(primitive.output, data=values, index=None)
            primitive = replace(primitive, op=Reshape(), inputs=(constants[primitive.output],))
        yield primitive


def _with_constants(node: Node[Operator], constants: dict[Tensor, Tensor]) -> Node[Operator]:
    return replace(node, inputs=tuple(constants.get(tensor, tensor) for tensor in node.inputs), parameters=())
