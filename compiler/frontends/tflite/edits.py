"""Changes to a TensorFlow Lite model before it is compiled."""

from __future__ import annotations

from collections.abc import Iterable

from compiler.formats.tflite.builtins import BUILTIN_CODES
from compiler.formats.tflite.calls import is_counter
from compiler.formats.tflite.model import Subgraph, TensorType, TfliteModel
from compiler.ir.graph import Graph
from compiler.ir.operators import Opaque
from compiler.support.quick_classes import dataclass, replace
from compiler.support.text import choose

_WITH_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")  # as their second input
_SIGNED = (TensorType.INT8, TensorType.INT16)


@dataclass(frozen=True, slots=True, kw_only=True)
class Edits:
    cpu_kinds: frozenset[str] = frozenset()  # operators that stay on the CPU
    symmetric_weights: bool = False


def operator_kinds(names: Iterable[str]) -> frozenset[str]:
    """The schema's spelling of each name. Its underscores may be left out, as in ARGMAX."""
    joined = {kind.replace("_", ""): kind for kind in BUILTIN_CODES}
    return frozenset(joined.get(name.strip().upper()) or choose(name, BUILTIN_CODES, "operator") for name in names)


def with_kinds_on_cpu(graph: Graph, kinds: frozenset[str]) -> Graph:
    return _with_on_cpu(graph, {node.source for node in graph.nodes if node.kind in kinds}, "--ignore-ops names it")


def with_counters_on_cpu(graph: Graph, source: Subgraph) -> Graph:
    """So the compiled file still shows how often a loop turns."""
    counting = {at for at, each in enumerate(source.operators) if each.outputs and is_counter(source, each.outputs[0])}
    return _with_on_cpu(graph, counting, "it counts the turns of a loop, or decides a branch")


def _with_on_cpu(graph: Graph, sources: set[int], reason: str) -> Graph:
    kept = Opaque(reason)
    nodes = (
        replace(node, op=kept, inputs=node.inputs + node.parameters, parameters=()) if node.source in sources else node
        for node in graph.nodes
    )
    return replace(graph, nodes=tuple(nodes))


def with_symmetric_weights(model: TfliteModel) -> TfliteModel:
    """The zero points of signed weights become 0. The values stay, so the model computes something else."""
    return replace(model, subgraphs=tuple(map(_with_symmetric_weights, model.subgraphs)))


def _with_symmetric_weights(graph: Subgraph) -> Subgraph:
    tensors = list(graph.tensors)
    for operator in graph.operators:
        for index in operator.inputs[1:2] if operator.kind in _WITH_WEIGHTS else ():
            weights = tensors[index]
            if weights.type in _SIGNED and weights.data is not None and (old := weights.quantization):
                tensors[index] = replace(weights, quantization=replace(old, zero_points=(0,) * len(old.zero_points)))
    return replace(graph, tensors=tuple(tensors))
