"""The main subgraph of a TfliteModel as a source graph."""

from __future__ import annotations

import numpy as np

from compiler.formats.tflite import model as tflite
from compiler.formats.tflite.builtins import has_effects
from compiler.frontends.tflite.translations import TRANSLATIONS, Call, UntranslatableError
from compiler.ir.graph import Graph, Node
from compiler.ir.operators import Opaque, Operator
from compiler.ir.tensors import DType, Quantization, Tensor
from compiler.ir.verify import graph_faults
from compiler.support.errors import InputError


def import_tflite(model: tflite.TfliteModel) -> Graph:
    """One node for each operator, in the file's order."""
    tensors = [import_tensor(tensor, index) for index, tensor in enumerate(model.main.tensors)]
    graph = Graph(
        tuple(_import_operator(operator, index, tensors) for index, operator in enumerate(model.main.operators)),
        tuple(tensors[index] for index in model.main.inputs),
        tuple(tensors[index] for index in model.main.outputs),
    )
    for fault in graph_faults(graph):
        raise InputError(f"the model is damaged, or its shapes are not fixed: {fault}")
    return graph


def import_operators(subgraph: tflite.Subgraph, first_index: int) -> list[Node[Operator]]:
    """To be counted and not compiled, so their shapes need not agree."""
    tensors = [import_tensor(tensor, index) for index, tensor in enumerate(subgraph.tensors)]
    return [_import_operator(each, index, tensors) for index, each in enumerate(subgraph.operators, first_index)]


def import_tensor(tensor: tflite.Tensor, index: int) -> Tensor:
    dtype, data = _import_type(tensor.type), None
    if tensor.data is not None and not tensor.is_variable:
        if tensor.type is tflite.TensorType.INT4:
            dtype = DType.INT8
        has_numbers = tensor.type.dtype is not None or dtype is DType.INT8
        data = tensor.array() if has_numbers else np.frombuffer(tensor.data, np.uint8)
    quantization = _import_quantization(tensor.quantization) if "int" in dtype else None
    return Tensor(tensor.name or f"tensor {index}", tensor.shape, dtype, quantization, data, tensor.is_variable, index)


def _import_type(source: tflite.TensorType) -> DType:
    if source.name in DType.__members__:
        return DType[source.name]
    return DType(f"other{max(source.bits, 8)}")


def _import_quantization(source: tflite.Quantization | None) -> Quantization | None:
    if source is None or not source.scales:
        return None
    count = len(source.scales)
    zero_points = source.zero_points if len(source.zero_points) == count else (source.zero_points or (0,))[:1] * count
    return Quantization(source.scales, zero_points, source.axis)


def _import_operator(operator: tflite.Operator, index: int, tensors: list[Tensor]) -> Node[Operator]:
    kind = operator.kind
    operands = tuple(None if number == tflite.ABSENT else tensors[number] for number in operator.inputs)
    present = tuple(operand for operand in operands if operand is not None)
    outputs = tuple(tensors[number] for number in operator.outputs)
    try:
        if kind not in TRANSLATIONS:
            raise UntranslatableError("the NPU has no such operator")
        if not outputs:
            raise InputError("has no output")
        if not all(tensor.elements for tensor in outputs):
            raise UntranslatableError("the output must not be empty")
        op, inputs = TRANSLATIONS[kind](Call(operands, outputs, operator.option_values()))
    except UntranslatableError as refusal:
        op, inputs = Opaque(str(refusal), has_effects(operator.name)), present
    except InputError as error:
        raise InputError(f"the model is damaged: operator {index} ({kind}) {error.cause}") from None
    parameters = tuple(tensor for tensor in present if tensor not in inputs)
    return Node(op, tuple(inputs), outputs, index, kind, parameters)
