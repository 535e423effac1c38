"""Drops the primitives whose results nothing needs."""

from __future__ import annotations

from compiler.ir.graph import Graph
from compiler.ir.primitives import OnCpu, Store
from compiler.support.quick_classes import replace


def remove_dead_code(graph: Graph) -> Graph:
    """An operator whose result nothing reads is dropped, unless it may change state."""
    needed, kept = set(graph.outputs), []
    for node in reversed(graph.nodes):
        has_effects = isinstance(node.op, Store) or (isinstance(node.op, OnCpu) and node.op.has_effects)
        if has_effects or needed.intersection(node.outputs):
            needed.update(node.inputs)
            kept.append(node)
    return replace(graph, nodes=tuple(reversed(kept)))
