"""The operators of a TensorFlow Lite model, as reports list them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from compiler.formats.tflite.calls import runs_of
from compiler.formats.tflite.model import TfliteModel
from compiler.frontends.source_operator import SourceOperator
from compiler.frontends.tflite.importer import import_operators
from compiler.frontends.tflite.subgraphs import start_up_subgraphs
from compiler.ir import operators as ops
from compiler.ir.graph import Node
from compiler.support.quick_classes import replace


def source_operator(node: Node[ops.Operator], cpu_reason: str | None) -> SourceOperator:
    return SourceOperator(
        index=node.source,
        kind=node.kind,
        name=node.output.name if node.outputs else "",
        mac_count=_mac_count(node),
        cpu_reason=cpu_reason,
        input_elements=sum(tensor.elements for tensor in node.inputs if not tensor.is_constant),
        constant_bytes=sum(tensor.size_bytes for tensor in node.inputs + node.parameters if tensor.is_constant),
        output_elements=sum(tensor.elements for tensor in node.outputs),
        is_8_bit=all(tensor.dtype.size_bytes == 1 for tensor in (*node.inputs[:1], *node.outputs[:1])),
    )


def operators_of_other_subgraphs(model: TfliteModel) -> Iterator[SourceOperator]:
    """Loop bodies, branches and further signatures. Their numbers follow the main subgraph's."""
    first_index, at_start_up = len(model.main.operators), start_up_subgraphs(model)
    for number, subgraph in enumerate(model.subgraphs[1:], 1):
        reason = f"its subgraph {number} runs only at start-up, has state, or has shapes that are not fixed"
        for node in import_operators(subgraph, first_index):
            yield replace(source_operator(node, reason), at_start_up=number in at_start_up)
        first_index += len(subgraph.operators)


def counted(model: TfliteModel, operators: Sequence[SourceOperator]) -> tuple[SourceOperator, ...]:
    """With how often each runs. `operators` are those of all subgraphs, in order."""
    if len(model.subgraphs) == 1:
        return tuple(operators)
    runs = runs_of(model)
    places = [(number, index) for number, each in enumerate(model.subgraphs) for index in range(len(each.operators))]
    return tuple(
        replace(
            each, runs=(own := runs.of_subgraph[place[0]]), mac_count=own * each.mac_count, turns=runs.turns.get(place)
        )
        for each, place in zip(operators, places, strict=True)
    )


def _mac_count(node: Node[ops.Operator]) -> int:
    """As the model defines them, whatever lowering makes of it."""
    match node.op:
        case ops.Conv() | ops.FullyConnected():
            return node.output.elements * math.prod(node.inputs[1].shape[1:])
        case ops.DepthwiseConv():
            return node.output.elements * math.prod(node.inputs[1].shape[1:3])
        case ops.TransposeConv():
            return node.input.elements * math.prod(node.inputs[1].shape[:3])
        case ops.BatchMatMul(transpose_left):
            return node.output.elements * node.input.shape[-2 if transpose_left else -1]
        case ops.Lstm():
            return math.prod(node.input.shape[:2]) * sum(weights.elements for weights in node.inputs[1:9])
    return 0
