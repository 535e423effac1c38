"""The operators of a TOSA model, as reports list them."""

from __future__ import annotations

import math

from compiler.formats.tosa.model import BITS
from compiler.frontends.source_operator import SourceOperator
from compiler.frontends.tosa.graph import TosaGraph
from compiler.frontends.tosa.nodes import Node


def tosa_operators(tosa: TosaGraph) -> tuple[SourceOperator, ...]:
    mac_counts = {node.source: _mac_count(node) for node in tosa.nodes}
    return tuple(
        SourceOperator(
            index=index,
            kind=operator.name,
            name=operator.outputs[0].name,
            mac_count=mac_counts.get(index, 0),
            cpu_reason=None,
            input_elements=sum(math.prod(tensor.shape) for tensor in operator.inputs if tensor.values is None),
            output_elements=sum(math.prod(tensor.shape) for tensor in operator.outputs),
            constant_bytes=sum(t.values.size * BITS.get(t.type, 0) for t in operator.inputs if t.values is not None)
            // 8,
        )
        for index, operator in enumerate(tosa.operators)
    )


def _mac_count(node: Node) -> int:
    results = math.prod(node.output.shape)
    match node.name:
        case "CONV2D":
            return results * math.prod(node["weight"].shape[1:])
        case "DEPTHWISE_CONV2D":
            return results * math.prod(node["weight"].shape[:2])
        case "TRANSPOSE_CONV2D":
            return math.prod(node.inputs[0].shape) * math.prod(node["weight"].shape[:3])
        case "MATMUL":
            return results * node.inputs[0].shape[2]
    return 0
