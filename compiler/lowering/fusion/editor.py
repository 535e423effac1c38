"""Who writes and who reads each tensor of a graph, and a way to replace its nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from compiler.ir.graph import Graph, Node
from compiler.ir.operators import Operator
from compiler.ir.tensors import Tensor
from compiler.support.quick_classes import replace


class Editor:
    """Writers and readers are those of the graph as it was given; `graph()` has the edits."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._outputs = set(graph.outputs)
        self._edits: dict[Node[Operator], Sequence[Node[Operator]]] = {}
        self.positions = {node: position for position, node in enumerate(graph.nodes)}
        self.writers = {tensor: node for node in graph.nodes for tensor in node.outputs}
        self.readers: dict[Tensor, list[Node[Operator]]] = defaultdict(list)
        for node in graph.nodes:
            for tensor in dict.fromkeys(node.inputs + node.parameters):
                self.readers[tensor].append(node)

    def is_output(self, tensor: Tensor) -> bool:
        return tensor in self._outputs

    def private_writer(self, tensor: Tensor) -> Node[Operator] | None:
        """The unedited node that writes a tensor for one reader alone."""
        writer = self.writers.get(tensor)
        is_private = len(self.readers[tensor]) == 1 and not self.is_output(tensor)
        return writer if is_private and writer not in self._edits else None

    def is_edited(self, node: Node[Operator]) -> bool:
        return node in self._edits

    def replace(self, node: Node[Operator], *replacement: Node[Operator]) -> None:
        self._edits[node] = replacement

    def graph(self) -> Graph:
        nodes = (edited for node in self._graph.nodes for edited in self._edits.get(node, (node,)))
        return replace(self._graph, nodes=tuple(nodes))


def absorbing(node: Node[Operator], others: Iterable[Node[Operator]]) -> Node[Operator]:
    """`node`, noting that the source operators of `others` vanished into it."""
    sources = {source for other in (node, *others) for source in (other.source, *other.fused_sources)}
    return replace(node, fused_sources=tuple(sorted(sources - {node.source})))
