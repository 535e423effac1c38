"""A TOSA model as checked nodes, with its constants folded."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from compiler.formats.tosa.model import BITS, TosaModel, TosaOperator, TosaTensor, TosaType
from compiler.frontends.tosa.evaluate import MOVERS, POINTWISE, evaluate
from compiler.frontends.tosa.nodes import Node, refusal
from compiler.frontends.tosa.shapes import check_node
from compiler.frontends.tosa.signatures import SIGNATURES
from compiler.lowering.constants import MAX_FOLDED_ELEMENTS
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace

_EDGE_TYPES = (TosaType.BOOL, TosaType.INT8, TosaType.INT16, TosaType.INT32)


@dataclass(frozen=True, slots=True, eq=False)
class TosaGraph:
    nodes: tuple[Node, ...]  # those that an output depends on, in working order; a folded one has a constant output
    inputs: tuple[TosaTensor, ...]
    outputs: tuple[TosaTensor, ...]
    operators: tuple[TosaOperator, ...]  # by source number, unused ones too


def checked_graph(model: TosaModel) -> TosaGraph:
    for tensor in model.inputs + model.outputs:
        _check_edge(tensor)
    operators = [operator for operator in model.operators if operator.name not in ("CONST", "CONST_SHAPE")]
    if not operators or not model.outputs:
        raise InputError("the model computes nothing: it has no operator or no output")
    # Only CONST makes a constant: data that is stored with any other tensor means nothing.
    computed = (*model.inputs, *(tensor for operator in operators for tensor in operator.outputs))
    current = {tensor: replace(tensor, values=None) for tensor in computed}
    nodes = []
    for source, operator in _live(operators, model.outputs):
        inputs, outputs = (tuple(current.get(t, t) for t in side) for side in (operator.inputs, operator.outputs))
        _check_constants(inputs, operator.inputs, current)
        node = _node(source, replace(operator, inputs=inputs, outputs=outputs))
        check_node(node)
        if folded := _folded(node):
            current[operator.outputs[0]] = folded
        nodes.append(replace(node, output=folded) if folded else node)
    inputs, outputs = (tuple(current.get(t, t) for t in side) for side in (model.inputs, model.outputs))
    _check_constants(outputs, model.outputs, current)
    return TosaGraph(tuple(nodes), inputs, outputs, tuple(operators))


def _check_edge(tensor: TosaTensor) -> None:
    if tensor.type.is_float:
        raise InputError(
            f"the model is not quantised: {tensor.name!r} is {tensor.type.name}. The NPU runs TOSA's integer profile "
            "only, so quantise the model, its inputs and outputs included"
        )
    if tensor.type not in _EDGE_TYPES or 0 in tensor.shape:
        raise InputError(f"the NPU cannot hold {tensor.name!r}, which is {tensor.type.name} {list(tensor.shape)}")


def _check_constants(
    tensors: Sequence[TosaTensor], originals: Sequence[TosaTensor], computed: dict[TosaTensor, TosaTensor]
) -> None:
    for tensor, original in zip(tensors, originals, strict=True):
        if original not in computed and tensor.values is None and not tensor.type.is_float:
            raise InputError(f"the constant {tensor.name!r} has no data")


def _live(operators: Sequence[TosaOperator], outputs: Sequence[TosaTensor]) -> list[tuple[int, TosaOperator]]:
    """An operator without an output is there for its effect."""
    needed, live = set(outputs), []
    for source, operator in reversed(list(enumerate(operators))):
        if not operator.outputs or needed.intersection(operator.outputs):
            needed.update(operator.inputs)
            live.append((source, operator))
    return live[::-1]


def _node(source: int, operator: TosaOperator) -> Node:
    name = operator.name
    if name not in SIGNATURES:
        raise refusal(source, name, "is not supported, and a TOSA model has no CPU fallback")
    roles = SIGNATURES[name].operands.split() * (max(len(operator.inputs), 1) if name == "CONCAT" else 1)
    if (len(operator.inputs), len(operator.outputs)) != (len(roles), 1):
        raise refusal(source, name, f"has {len(operator.inputs)} inputs and {len(operator.outputs)} outputs")
    operands = list(zip(roles, operator.inputs, strict=True))
    data = tuple(tensor for role, tensor in operands if role.isalpha())
    node = Node(source, name, data, operator.outputs[0], dict(operator.attributes))
    _check_types(node, [tensor for role, tensor in operands if role[-1] not in "!#"])
    for role, tensor in operands:
        if not role.isalpha():
            node.parameters[role[:-1]] = _parameter(node, role, tensor)
    return node


def _check_types(node: Node, operands: Sequence[TosaTensor]) -> None:
    tensors = (*operands, node.output)
    node.require(all(0 not in tensor.shape for tensor in tensors), "has an empty operand")
    *read, written = ("1" if tensor.type is TosaType.BOOL else str(BITS.get(tensor.type)) for tensor in tensors)
    spelling = ",".join(sorted(set(read)) if node.name == "CONCAT" else read) + ">" + written
    types = ", ".join(tensor.type.name for tensor in operands)
    cause = f"is not supported from {types} to {node.output.type.name}, and a TOSA model has no CPU fallback"
    node.require(spelling in SIGNATURES[node.name].types.split(), cause)


def _parameter(node: Node, role: str, tensor: TosaTensor) -> Any:
    if tensor.values is None:
        raise refusal(node.source, node.name, f"needs a constant integer as its {role[:-1]}")
    if role.endswith("*"):
        return tensor.values.astype(np.int64)
    values = tuple(tensor.values.ravel().tolist())
    if role.endswith("#"):
        return values
    node.require(len(values) == 1, f"has {len(values)} values of {role[:-1]}")
    narrow = role in ("shift!", "weight_zp!")
    like = node.output if role == "output_zp!" else node.inputs[0]
    node.require(
        tensor.type <= TosaType.INT8 if narrow else tensor.type is like.type, f"has a {tensor.type.name} {role[:-1]}"
    )
    return values[0]


def _folded(node: Node) -> TosaTensor | None:
    operands = [tensor.values for tensor in node.inputs if tensor.values is not None]
    foldable = node.name in POINTWISE or node.name in MOVERS
    if not foldable or len(operands) < len(node.inputs) or math.prod(node.output.shape) > MAX_FOLDED_ELEMENTS:
        return None
    return replace(node.output, values=evaluate(node, [values.astype(np.int64) for values in operands]))
