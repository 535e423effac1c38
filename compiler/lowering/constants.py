"""Constant folding: of primitives, and of the operators on masks that an NPU may lack."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from compiler.ir.graph import Node
from compiler.ir.operators import Operator, Reshape
from compiler.ir.primitives import Assemble, Compute, Select
from compiler.ir.tensors import Dims, Tensor
from compiler.lowering.numerics.evaluate import can_evaluate, evaluate
from compiler.lowering.rule import RefusalError, Rule, expand
from compiler.lowering.rules import logic, movement
from compiler.lowering.rules.limits import typed
from compiler.support.quick_classes import replace

MAX_FOLDED_ELEMENTS = 1 << 24  # a fill of a few bytes can describe gigabytes
_MASK_RULES = {
    operator: rule
    for rule in (
        *logic.RULES,
        *(replace(rule, limits=(typed(logic.STORED_TYPES), *rule.limits[1:])) for rule in movement.RULES),
        Rule(operators=(Compute, Select, Assemble), names=()),
    )
    for operator in rule.operators
}


def fold(node: Node[Operator]) -> NDArray[Any] | None:
    """The output of a primitive whose inputs are all constant, where that is simple to tell."""
    if len(node.outputs) != 1 or not all(t.data is not None and t.data.shape == t.shape for t in node.inputs):
        return None
    shape = node.output.shape
    stored = math.prod(shape[-1:] if isinstance(node.op, Select) else shape)  # rows that only repeat are stored once
    if stored > max(MAX_FOLDED_ELEMENTS, sum(tensor.unrepeated_values.size for tensor in set(node.inputs))):
        return None
    match node.op:
        case Reshape():
            return node.input.values.reshape(shape)
        case Select() as select:
            return selected(node.input.values, select, shape)
        case Assemble(places):
            whole = np.empty(shape, node.output.dtype)
            for part, place in zip(node.inputs, places, strict=True):
                selected(whole, place.select, part.shape, writeable=True)[...] = part.values
            return whole
        case Compute() as op if can_evaluate(op):
            operands = [tensor.values.astype(np.int64) for tensor in node.inputs]
            result = evaluate(op, operands, node.input.dtype, node.output.dtype)
            return np.asarray(result).astype(node.output.dtype).reshape(shape)
    return None


def fold_refused(node: Node[Operator]) -> NDArray[Any] | None:
    """The output of a comparison, a choice or a movement of constants. Converters leave those of attention's masks."""
    if len(node.outputs) != 1 or not all(tensor.is_constant for tensor in node.inputs):
        return None
    try:
        primitives = expand(node, _MASK_RULES)
    except RefusalError:
        return None
    known: dict[Tensor, Tensor] = {}
    for primitive in primitives:
        values = fold(replace(primitive, inputs=tuple(known.get(tensor, tensor) for tensor in primitive.inputs)))
        if values is None:
            return None
        known[primitive.output] = replace(primitive.output, data=values)
    return known[node.output].values


def selected(values: NDArray[Any], select: Select, shape: Dims, *, writeable: bool = False) -> NDArray[Any]:
    strides = [values.strides[axis] * step for axis, step in zip(select.axes, select.steps, strict=True)]
    corner = tuple(slice(index, None) for index in select.start)
    return as_strided(values[corner], shape, strides, writeable=writeable)
