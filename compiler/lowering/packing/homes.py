"""Where each tensor had best be written, so that no copy has to follow.

Wishes travel backwards: from a tensor that needs memory of its own, and from each part of an assembled one, through
reshapes and transposes to whatever computes it. A wish that cannot be granted only costs a copy.
"""

from __future__ import annotations

from enum import Enum, auto
from itertools import pairwise
from typing import TypeAlias

from compiler.ir.graph import Graph, Node
from compiler.ir.operators import Operator, Reshape
from compiler.ir.primitives import Assemble, Compute, OnCpu, Place, Select
from compiler.ir.tensors import Tensor
from compiler.lowering.packing.views import Buffer, View

_MOST_LAYERS_APART = 3  # the branches of an Inception or ShuffleNet block stay within this


Waiting: TypeAlias = frozenset[tuple[Node[Operator], Tensor]]  # assemblies, each with a part that is copied into it


class _Policy(Enum):
    """Which parts of an assembled tensor, ready long before the rest, wait on their own and are copied."""

    LESSER_HALF = auto()
    NONE = auto()
    ALL = auto()


def new_view(tensor: Tensor) -> View:
    return View.dense(Buffer(tensor.name, tensor.shape, tensor.dtype.size_bytes), tensor.shape)


def view_of_part(whole: View, place: Place, part: Tensor) -> View:
    return whole.selected(place.select, part.shape)


def exposed_tensors(graph: Graph) -> list[Tensor]:
    """Those that the application or a CPU kernel reads. Each must be all of one storage."""
    read_by_cpu = (tensor for node in graph.nodes if isinstance(node.op, OnCpu) for tensor in node.inputs)
    return [*graph.outputs, *read_by_cpu]


def choose_homes(graph: Graph, transposes: bool, waiting: Waiting) -> dict[Tensor, View]:
    """Every exposed or assembled tensor gets one. So does one with other channels, if the NPU `transposes`."""
    homes = {tensor: new_view(tensor) for tensor in exposed_tensors(graph)}
    for node in reversed(graph.nodes):
        home = homes.get(node.output) if node.outputs else None
        match node.op:
            case Assemble(places):
                if home is None or not home.has_adjacent_channels:
                    home = homes[node.output] = new_view(node.output)
                home.suggest_shape()
                for part, place in zip(node.inputs, places, strict=True):
                    if (node, part) not in waiting:
                        homes.setdefault(part, view_of_part(home, place, part))
            case Reshape() if home and (wish := home.reshaped(node.input.shape)):
                homes.setdefault(node.input, wish)
            case Select(axes=axes) as select if _is_transposition(select, node.input, node.output):
                back = sorted(range(len(axes)), key=axes.__getitem__)
                if transposes and not home and not new_view(node.input).permuted(axes).has_adjacent_channels:
                    home = new_view(node.output)
                if home:
                    homes.setdefault(node.input, home.permuted(back))
    return homes


def distinct_waitings(graph: Graph) -> list[Waiting]:
    """Those that differ for this graph, the usual one first."""
    births, assemblies = _births(graph), [node for node in graph.nodes if isinstance(node.op, Assemble)]
    waitings = (
        frozenset((node, part) for node in assemblies for part in _early_parts(node, births, policy))
        for policy in _Policy
    )
    return list(dict.fromkeys(waitings))


def _births(graph: Graph) -> dict[Tensor, int]:
    """How many layers with weights have run when each tensor's bytes are written."""
    births: dict[Tensor, int] = {}
    layers = 0
    for node in graph.nodes:
        if isinstance(node.op, Compute):
            layers += node.op.weights is not None
        is_view = isinstance(node.op, Reshape | Select | Assemble)
        born = max(births.get(tensor, 0) for tensor in node.inputs) if is_view else layers
        births |= dict.fromkeys(node.outputs, born)
    return births


def _early_parts(node: Node[Operator], births: dict[Tensor, int], policy: _Policy) -> set[Tensor]:
    """Written in place, a skip connection would keep the whole alive until the rest is ready."""
    parts = sorted((part for part in node.inputs if part in births), key=births.__getitem__)
    count, elements = 0, 0
    for position, (part, following) in enumerate(pairwise(parts)):
        elements += part.elements
        may_wait = policy is _Policy.ALL or (policy is _Policy.LESSER_HALF and 2 * elements <= node.output.elements)
        if may_wait and births[following] - births[part] > _MOST_LAYERS_APART:
            count = position + 1
    return set(parts[:count])


def _is_transposition(select: Select, data: Tensor, output: Tensor) -> bool:
    keeps_axes = sorted(select.axes) == list(range(len(data.shape))) and set(select.steps) <= {1}
    return keeps_axes and data.elements == output.elements
