"""Short trips through floating point, which converters insert for functions without an integer kernel."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Graph, Node, Replacement
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.fusion.editor import Editor, absorbing
from compiler.lowering.numerics import curves
from compiler.lowering.numerics.products import find_factors
from compiler.lowering.numerics.scales import round_away
from compiler.lowering.numerics.tables import RealMap, all_values, in_single_precision
from compiler.lowering.rules.division import multiply_by_factors
from compiler.lowering.rules.limits import EIGHT_BIT, quantisation_fault
from compiler.support.quick_classes import replace

_MOST_NODES = 64  # keeps the search linear


def tabulate_float_islands(graph: Graph) -> Graph:
    """A dequantise of 8 bits, elementwise arithmetic on that and on scalars, and a quantise to 8 bits have only 256
    results: one table. If the last step divides another dequantised tensor by them, they are a table of factors.
    """
    editor = Editor(graph)
    for node in graph.nodes:
        if _converts(node, from_float=True) and (replacement := _as_table(node, editor) or _as_product(node, editor)):
            editor.replace(node, *replacement)
    return editor.graph()


def _as_table(quantise: Node[ops.Operator], editor: Editor) -> Replacement | None:
    if not (found := _island_before(quantise.input, editor)):
        return None
    (data, island), output = found, quantise.output
    build = Builder(absorbing(replace(quantise, parameters=()), island))
    return build.finish(build.look_up(data, curves.table_of(_quantised(_results(island), output), output), output))


def _as_product(quantise: Node[ops.Operator], editor: Editor) -> Replacement | None:
    division, output = editor.writers.get(quantise.input), quantise.output
    if division is None or division.op != ops.Divide() or division.output.shape != output.shape:
        return None
    above, below = (_island_before(tensor, editor) for tensor in division.inputs)
    if above is None or below is None or len(above[1]) > 1:
        return None
    inputs = above[0], below[0]
    if any(t.is_constant or t.shape != real.shape for t, real in zip(inputs, division.inputs, strict=True)):
        return None
    quotients = in_single_precision(np.divide, _results(above[1]), _results(below[1])[:, None])
    element = output.dtype.element
    bounds = element.lowest - output.zero_point, element.highest - output.zero_point
    wanted = np.clip(_quantised(quotients, output), *bounds).astype(np.int64)
    if not (factors := find_factors(wanted, curves.centred_values(inputs[0]), bounds)):
        return None
    node = absorbing(replace(division, inputs=inputs, outputs=(output,)), [*above[1], *below[1], quantise])
    return multiply_by_factors(node, factors)


def _quantised(reals: NDArray[Any], output: Tensor) -> NDArray[Any]:
    """Without the zero point. An Arm core turns what is not a number into 0."""
    with np.errstate(all="ignore"):
        return round_away(np.nan_to_num(reals / np.float32(output.scale)))


def _converts(node: Node[ops.Operator], from_float: bool) -> bool:
    if not isinstance(node.op, ops.Convert):
        return False
    real, whole = (node.input, node.output) if from_float else (node.output, node.input)
    return real.dtype is DType.FLOAT32 and whole.dtype in EIGHT_BIT and quantisation_fault(whole) is None


def _is_scalar(tensor: Tensor) -> bool:
    return tensor.is_constant and tensor.elements == 1


def _island_before(result: Tensor, editor: Editor) -> tuple[Tensor, list[Node[ops.Operator]]] | None:
    """The one tensor that it depends on, and its nodes in order."""
    island: set[Node[ops.Operator]] = set()
    sources, waiting = set(), [result]
    while waiting:
        node = editor.writers.get(waiting.pop())
        if node is None or len(island) > _MOST_NODES:
            return None
        if node in island:
            continue
        island.add(node)
        operands = [tensor for tensor in node.inputs if not _is_scalar(tensor)]
        if _converts(node, from_float=False):
            sources.update(operands)
        elif _function(node) and all(tensor.dtype is DType.FLOAT32 for tensor in node.inputs):
            waiting += operands
        else:
            return None
    if len(sources) != 1 or (data := sources.pop()).elements != result.elements:
        return None
    return data, sorted(island, key=editor.positions.__getitem__)


def _results(island: list[Node[ops.Operator]]) -> NDArray[Any]:
    """Of its last node, for each value of the tensor that it depends on."""
    reals: dict[Tensor, NDArray[Any]] = {}
    for node in island:
        if function := _function(node):
            operands = (reals[tensor] if tensor in reals else tensor.values.ravel() for tensor in node.inputs)
            reals[node.output] = in_single_precision(function, *operands)
        else:
            data = node.input
            stored = data.values.ravel().astype(np.int64) if _is_scalar(data) else all_values(data.dtype.element)
            reals[node.output] = (data.scale * (stored - data.zero_point)).astype(np.float32)
    return reals[island[-1].output]


def _function(node: Node[ops.Operator]) -> RealMap | None:
    match node.op:
        case ops.RealFunction(curve):
            return curves.REAL_FUNCTIONS[curve]
        case ops.Relu(bounds):
            return lambda x: np.clip(x, *bounds)
        case ops.LeakyRelu(alpha):
            return lambda x: np.where(x > 0, x, x * alpha)
        case ops.Rsqrt():
            return lambda x: 1 / in_single_precision(np.sqrt, x)
        case ops.Binary(bounds=bounds) if function := _FUNCTIONS.get(type(node.op)):
            return lambda x, y: np.clip(function(x, y), *bounds)
        case op:
            return _FUNCTIONS.get(type(op))


_FUNCTIONS: dict[type[ops.Operator], RealMap] = {
    ops.Reshape: np.positive,
    ops.Abs: np.abs,
    ops.Tanh: np.tanh,
    ops.Logistic: curves.real_logistic,
    ops.Add: np.add,
    ops.Sub: np.subtract,
    ops.Mul: np.multiply,
    ops.Divide: np.divide,
    ops.Power: np.power,
    ops.Minimum: np.minimum,
    ops.Maximum: np.maximum,
}
