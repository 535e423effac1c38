"""Elementwise operations that all depend on one 8-bit tensor, merged into one table."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from compiler.ir.builder import Builder
from compiler.ir.graph import Graph, Node, Replacement
from compiler.ir.operators import Operator, Reshape
from compiler.ir.passes import Activation, Scale
from compiler.ir.primitives import Compute
from compiler.ir.tensors import Tensor
from compiler.lowering.fusion.editor import Editor, absorbing
from compiler.lowering.fusion.output_stage import stage_host
from compiler.lowering.numerics.evaluate import can_evaluate, evaluate
from compiler.lowering.numerics.tables import all_values
from compiler.support.arithmetic import IntArray

Region: TypeAlias = list[Node[Operator]]  # last node first
_MOST_NODES = 24  # keeps the search linear


def merge_into_tables(graph: Graph) -> Graph:
    """Operations that read nothing but one 8-bit tensor, scalars and each other have 256 results, so they are a table.

    That covers a ReLU between different scales, MUL and MAXIMUM as a leaky ReLU or an absolute value, and a PReLU or
    a swish spelt out. A table that only shifts and clamps needs no look-up.
    """
    editor = Editor(graph)
    for node in reversed(graph.nodes):
        if isinstance(node.op, Compute) and not editor.is_edited(node) and node.output.dtype.size_bytes == 1:
            _merge(node, editor)
    return editor.graph()


def _merge(last: Node[Operator], editor: Editor) -> None:
    found = _largest_region(last, editor)
    if found is None:
        return
    root, region = found
    entries = results_of(root, region)
    computes = [node for node in region if isinstance(node.op, Compute)]
    clamp = _as_clamp(entries, root)
    is_sole_reader = all(reader in region for reader in editor.readers[root]) and not editor.is_output(root)
    if len(computes) > 1 or clamp or (is_sole_reader and stage_host(editor.writers.get(root), editor)):
        for node in region:
            editor.replace(node)
        editor.replace(last, *_replacement(absorbing(last, computes), root, entries, clamp))


def _is_function(node: Node[Operator]) -> bool:
    """Of its computed inputs, element by element."""
    if not (isinstance(node.op, Reshape) or (isinstance(node.op, Compute) and can_evaluate(node.op))):
        return False
    computed = [tensor for tensor in node.inputs if tensor.uniform_value is None]
    return bool(computed) and all(not t.is_constant and t.elements == node.output.elements for t in computed)


def _largest_region(last: Node[Operator], editor: Editor) -> tuple[Tensor, Region] | None:
    """Grows backwards over results that nothing else reads, and keeps the last state with a single 8-bit input."""
    region: Region = []
    frontier: dict[Tensor, None] = {}
    best = None
    node: Node[Operator] | None = last
    while node and _is_function(node) and len(region) < _MOST_NODES:
        region.append(node)
        frontier.pop(node.output, None)
        frontier |= dict.fromkeys(tensor for tensor in node.inputs if not tensor.is_constant)
        latest = max(frontier, key=lambda t: editor.positions[editor.writers[t]] if t in editor.writers else -1)
        if len(frontier) == 1 and latest.dtype.size_bytes == 1 and not latest.is_variable:
            best = latest, list(region)
        is_private = not editor.is_output(latest) and all(reader in region for reader in editor.readers[latest])
        node = editor.writers.get(latest) if is_private else None
    return best


def results_of(root: Tensor, region: Region) -> IntArray:
    """For every value of the root's type."""
    values = {root: all_values(root.dtype.element)}
    for node in reversed(region):
        operands = [values[t] if t in values else np.array(t.uniform_value, np.int64) for t in node.inputs]
        if isinstance(node.op, Compute):
            values[node.output] = evaluate(node.op, operands, node.input.dtype, node.output.dtype)
        else:
            values[node.output] = operands[0]
    return values[region[0].output]


def _as_clamp(entries: IntArray, root: Tensor) -> tuple[int, Activation] | None:
    """What is added, and the limits, if that is all that the table does."""
    inputs, lowest, highest = all_values(root.dtype.element), int(entries[0]), int(entries[-1])
    at = int(np.argmax(entries > lowest))
    offset = int(entries[at] - inputs[at])
    is_clamp = lowest < highest and np.array_equal(np.clip(inputs + offset, lowest, highest), entries)
    return (offset, Activation(lowest, highest)) if is_clamp else None


def _replacement(
    last: Node[Operator], root: Tensor, entries: IntArray, clamp: tuple[int, Activation] | None
) -> Replacement:
    build, output = Builder(last), last.output
    if clamp is None:
        return build.finish(build.look_up(root, entries.astype(output.dtype).tobytes(), output))
    offset, activation = clamp
    # Any pair of zero points that differ by the offset will do, and this pair lies within both types.
    source, target = root.dtype.element, output.dtype.element
    before = max(source.lowest, target.lowest - offset)
    stage = {"input_zero_points": (before,), "output_zero_point": before + offset, "activation": activation}
    return build.finish(build.rescale(root, Scale(), output, **stage))
