"""Smaller models cut out of a model."""

from __future__ import annotations

from collections.abc import Sequence

from compiler.formats.tflite.editing import keep_tensors, used_tensors
from compiler.formats.tflite.model import Operator, Subgraph, Tensor, TfliteModel
from compiler.support.quick_classes import replace


def excerpt(
    subgraph: Subgraph, operators: Sequence[Operator], inputs: Sequence[int], outputs: Sequence[int]
) -> Subgraph:
    """Only these operators, and the tensors that they need."""
    part = replace(subgraph, operators=tuple(operators), inputs=tuple(inputs), outputs=tuple(outputs))
    part = keep_tensors(TfliteModel((part,)), sorted(used_tensors(part))).main
    return replace(part, tensors=tuple(map(_tidied, part.tensors)))


def cut_model(model: TfliteModel, inputs: Sequence[int], outputs: Sequence[int]) -> TfliteModel:
    """What lies between other inputs and outputs, with every operator that works by its side effects."""
    needed, operators = set(outputs) - set(inputs), []
    for operator in reversed(model.main.operators):
        if not operator.outputs or needed.intersection(operator.outputs):
            operators.append(operator)
            needed.update(set(operator.inputs) - set(inputs))
    return TfliteModel((excerpt(model.main, operators[::-1], inputs, outputs), *model.subgraphs[1:]))


def _tidied(tensor: Tensor) -> Tensor:
    """Old converters gave a bias the quantised axis of its weights, which LiteRT refuses."""
    if tensor.quantization is None or tensor.quantization.axis < len(tensor.shape):
        return tensor
    return replace(tensor, quantization=replace(tensor.quantization, axis=0))
