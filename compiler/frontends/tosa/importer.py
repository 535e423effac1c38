"""A TOSA model to a graph of primitives. It has no CPU operators, so what the NPU refuses is an error."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from compiler.formats.tosa.model import TosaTensor, TosaType
from compiler.frontends.tosa import layers, logic, movement, pointwise, reductions, rescale
from compiler.frontends.tosa.evaluate import MOVERS
from compiler.frontends.tosa.graph import TosaGraph
from compiler.frontends.tosa.nodes import Node, refusal
from compiler.frontends.tosa.translation import DTYPES, Analysis, Translation, plain_tensor
from compiler.frontends.tosa.transposes import cancel_transposes
from compiler.ir import graph as ir
from compiler.ir import operators as ops
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.family import LoweringFamily
from compiler.lowering.rule import RefusalError, expand
from compiler.support.quick_classes import replace

_Rule: TypeAlias = Callable[[Translation, Node], Tensor | None]

_TABLE = pointwise.tabulate_bytes
# The first rule that gives a result is taken. An operator that is not listed must be part of a table.
_RULES: dict[str, tuple[_Rule, ...]] = {
    **dict.fromkeys(MOVERS, (movement.move,)),
    **dict.fromkeys(pointwise.OWN_WIDTH_OPERATORS, (_TABLE, pointwise.in_own_width)),
    **dict.fromkeys(pointwise.WIDENED_OPERATORS, (_TABLE, pointwise.in_32_bits)),
    **dict.fromkeys(("ADD", "SUB"), (_TABLE, rescale.produce, pointwise.in_own_width)),
    **dict.fromkeys(("CONV2D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D", "MATMUL"), (rescale.produce,)),
    **dict.fromkeys(("REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN"), (reductions.extremum,)),
    **dict.fromkeys(("BITWISE_AND", "BITWISE_OR", "BITWISE_XOR", "INTDIV"), (_TABLE, logic.natively)),
    **dict.fromkeys(("EQUAL", "GREATER", "GREATER_EQUAL"), (_TABLE, logic.natively, pointwise.compare)),
    "ARGMAX": (reductions.arg_max,),
    "ARITHMETIC_RIGHT_SHIFT": (_TABLE, logic.shift_down, pointwise.in_32_bits),
    "AVG_POOL2D": (layers.average_pool,),
    "CAST": (_TABLE, pointwise.cast),
    "CLAMP": (pointwise.clamp,),
    "GATHER": (movement.gather,),
    "LOGICAL_LEFT_SHIFT": (_TABLE, pointwise.normalise, pointwise.in_32_bits),
    "MAX_POOL2D": (layers.max_pool,),
    "MUL": (_TABLE, rescale.produce, pointwise.overflowing_product, pointwise.in_32_bits),
    "NEGATE": (pointwise.negate,),
    "REDUCE_SUM": (reductions.sum_in_32_bits,),
    "RESCALE": (
        rescale.requantise,
        _TABLE,
        pointwise.rectify_words,
        pointwise.tabulate_words,
        rescale.fuse_into_producer,
        rescale.widen_words,
        rescale.rescale_in_32_bits,
    ),
    "RESHAPE": (movement.gather_unflattened, movement.move),
    "RESIZE": (movement.resize_nearest, rescale.produce),
    "SELECT": (_TABLE, logic.natively, pointwise.in_32_bits),
    "SLICE": (movement.pick_part, movement.move),
    "TABLE": (_TABLE, pointwise.table_of_words),
}

_ADAPTERS = ("RESCALE", "RESHAPE", "IDENTITY", "CAST")  # a fused group is not named after these


def import_tosa(tosa: TosaGraph, family: LoweringFamily) -> ir.Graph:
    nodes = list(reductions.narrow_distances(cancel_transposes(tosa.nodes, tosa.outputs)))
    analysis = Analysis(nodes, tosa.outputs)
    inputs = tuple(_input(tensor, index, tosa, analysis) for index, tensor in enumerate(tosa.inputs))
    analysis.tensors |= dict(zip(tosa.inputs, inputs, strict=True)) | _layers(tosa)
    primitives = _translate_all(nodes, analysis, tosa.outputs, family)
    outputs = []
    for index, tensor in enumerate(tosa.outputs, len(inputs)):
        # A tensor of its own, since an output may also be an input, a constant or another output.
        outputs.append(replace(plain_tensor(tensor), data=None, index=index))
        source = analysis.writers[tensor].source if tensor in analysis.writers else len(tosa.operators) - 1
        kind = tosa.operators[source].name
        primitives.append(ir.Node(ops.Reshape(), (analysis.tensor(tensor),), (outputs[-1],), source, kind))
    return ir.Graph(tuple(primitives), inputs, tuple(outputs))


def _layers(tosa: TosaGraph) -> dict[TosaTensor, Tensor]:
    """Numbered as in the model's outline, so that a checker can compare each one that the program writes."""
    first = len(tosa.inputs) + len(tosa.outputs)
    stored = (node for node in tosa.nodes if node.output.values is None and node.output.type in DTYPES)
    return {node.output: replace(plain_tensor(node.output), index=first + node.source) for node in stored}


def _translate_all(
    nodes: Sequence[Node], analysis: Analysis, outputs: Sequence[TosaTensor], family: LoweringFamily
) -> ir.Replacement:
    """From the outputs backwards, so that an operator knows whether anything still needs its result."""
    needed, groups = set(outputs), []
    for node in reversed(nodes):
        if node.output in needed and node.output.values is None:
            into = Translation(node, analysis, family)
            try:
                groups.append(_translate(into, node))
            except RefusalError as error:
                raise refusal(node.source, node.name, f"cannot run on the NPU: {error}") from None
            needed |= into.operands
    return [primitive for group in reversed(groups) for primitive in group]


def _translate(into: Translation, node: Node) -> ir.Replacement:
    result = next(filter(None, (rule(into, node) for rule in _RULES.get(node.name, (_TABLE,)))), None)
    if result is None:
        raise RefusalError("it is supported only within a function of one 8-bit tensor, which becomes a table")
    members = sorted(_members(into, node), key=lambda member: (member.name not in _ADAPTERS, member.source))
    source, kind = members[-1].source, members[-1].name
    fused = tuple(sorted({member.source for member in members} - {source}))
    parts = (replace(part, source=source, kind=kind, fused_sources=fused) for part in into.build.finish(result))
    try:
        return [primitive for part in parts for primitive in expand(part, into.family.rules)]
    except RefusalError as error:
        raise refusal(source, kind, f"cannot run on the NPU: {error}") from None


def _members(into: Translation, last: Node) -> Iterator[Node]:
    """The operators between what a translation reads and what it writes."""
    waiting, seen = [last], set(into.operands)
    while waiting:
        yield (node := waiting.pop())
        if node.name == "SLICE":  # it may look past a concatenation, but takes in none of its parts
            continue
        for tensor in node.inputs:
            if tensor not in seen and tensor.values is None:
                seen.add(tensor)
                waiting.append(into.analysis.writers[tensor])


def _input(tensor: TosaTensor, index: int, tosa: TosaGraph, analysis: Analysis) -> Tensor:
    """TOSA's types have no sign. An input is uint8 if its one reader is a RESCALE from unsigned to signed bytes."""
    plain, readers = replace(plain_tensor(tensor), index=index), analysis.readers[tensor]
    if len(readers) != 1 or tensor in tosa.outputs or not tensor.type is readers[0].output.type is TosaType.INT8:
        return plain
    is_unsigned = readers[0].name == "RESCALE" and readers[0]["input_unsigned"] and not readers[0]["output_unsigned"]
    return replace(plain, dtype=DType.UINT8) if is_unsigned else plain
