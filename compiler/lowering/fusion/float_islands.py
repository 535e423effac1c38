"""Short trips through floating point, which converters insert for functions without an integer kernel."""

from __future__ import annotations

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Graph, Node
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.fusion.editor import Editor, absorbing
from compiler.lowering.numerics import curves
from compiler.lowering.numerics.scales import round_away
from compiler.lowering.numerics.tables import RealMap, in_single_precision
from compiler.lowering.rules.limits import EIGHT_BIT, quantisation_fault
from compiler.support.quick_classes import replace


def tabulate_float_islands(graph: Graph) -> Graph:
    """A dequantise of 8 bits, elementwise functions and a quantise to 8 bits have only 256 results: one table."""
    editor = Editor(graph)
    for node in graph.nodes:
        if _converts(node, from_float=True) and (chain := _chain_to(node, editor)):
            data, output = chain[0].input, node.output
            reals = (data.scale * curves.centred_values(data)).astype(np.float32)
            for link in chain[1:]:
                reals = in_single_precision(_real_map(link) or np.positive, reals)
            with np.errstate(all="ignore"):
                table = curves.table_of(round_away(reals / np.float32(output.scale)), output)
            build = Builder(absorbing(replace(node, parameters=()), chain))
            editor.replace(node, *build.finish(build.look_up(data, table, output)))
    return editor.graph()


def _converts(node: Node[ops.Operator], from_float: bool) -> bool:
    if not isinstance(node.op, ops.Convert):
        return False
    real, whole = (node.input, node.output) if from_float else (node.output, node.input)
    return real.dtype is DType.FLOAT32 and whole.dtype in EIGHT_BIT and quantisation_fault(whole) is None


def _chain_to(quantise: Node[ops.Operator], editor: Editor) -> list[Node[ops.Operator]]:
    """From the dequantise on; empty if there is none."""
    chain: list[Node[ops.Operator]] = []
    tensor: Tensor = quantise.input
    while link := editor.writers.get(tensor):
        chain.append(link)
        if _converts(link, from_float=False):
            return chain[::-1]
        if _real_map(link) is None or link.input.dtype is not DType.FLOAT32:
            break
        tensor = link.input
    return []


def _real_map(node: Node[ops.Operator]) -> RealMap | None:
    match node.op:
        case ops.RealFunction(curve):
            return curves.REAL_FUNCTIONS[curve]
        case ops.Relu(bounds):
            return lambda x: np.clip(x, *bounds)
        case ops.LeakyRelu(alpha):
            return lambda x: np.where(x > 0, x, x * alpha)
        case ops.Rsqrt():
            return lambda x: 1 / in_single_precision(np.sqrt, x)
        case op:
            return _PLAIN_MAPS.get(type(op))


_PLAIN_MAPS: dict[type[ops.Operator], RealMap] = {
    ops.Reshape: np.positive,
    ops.Abs: np.abs,
    ops.Tanh: np.tanh,
    ops.Logistic: curves.real_logistic,
}
