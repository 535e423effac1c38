"""The tensors of a TOSA model, numbered as a compiled model's layer map numbers them."""

from __future__ import annotations

from collections.abc import Sequence

from compiler.formats.tflite.model import Subgraph, Tensor, TensorType
from compiler.formats.tosa.model import TosaOperator


def outline(inputs: Sequence[Tensor], outputs: Sequence[Tensor], operators: Sequence[TosaOperator]) -> Subgraph:
    """The inputs, the outputs, and then the result of each operator but `CONST` and `CONST_SHAPE`."""
    edges = range(len(inputs) + len(outputs))
    tensors = (*inputs, *outputs, *map(_result, operators))
    return Subgraph(tensors, (), tuple(edges[: len(inputs)]), tuple(edges[len(inputs) :]), "main")


def _result(operator: TosaOperator) -> Tensor:
    if not operator.outputs:
        return Tensor("", (), TensorType.INT8)
    result = operator.outputs[0]
    return Tensor(result.name, result.shape, TensorType.__members__.get(result.type.name, TensorType.INT64))
