"""The subgraphs beside a model's main one. The CPU runs them, in a part of the arena that is theirs alone."""

from __future__ import annotations

from typing import NamedTuple

from compiler.formats.tflite.compiled import UNPLANNED
from compiler.formats.tflite.model import ABSENT, Subgraph, TfliteModel
from compiler.formats.tflite.writer import BUFFER_ALIGNMENT
from compiler.frontends.container import Allocate, Lifetime
from compiler.support.arithmetic import round_up


class SubgraphPlan(NamedTuple):
    offsets: tuple[tuple[int, ...], ...]  # of each tensor of each of those subgraphs, from the start of their part
    size_bytes: int

    def starting_at(self, start: int) -> tuple[tuple[int, ...], ...]:
        return tuple(tuple(at if at == UNPLANNED else start + at for at in offsets) for offsets in self.offsets)


def plan_subgraphs(model: TfliteModel, allocate: Allocate) -> SubgraphPlan:
    """One after another, since any may call any other."""
    plans, size_bytes = [], 0
    for subgraph in model.subgraphs[1:]:
        buffers = _buffers(subgraph)
        addresses = allocate([*buffers.values()]) + size_bytes if buffers else ()
        offsets = dict(zip(buffers, map(int, addresses), strict=True))
        plans.append(tuple(offsets.get(index, UNPLANNED) for index in range(len(subgraph.tensors))))
        size_bytes = max((offsets[index] + buffers[index].size_bytes for index in buffers), default=size_bytes)
    return SubgraphPlan(tuple(plans), size_bytes)


def start_up_subgraphs(model: TfliteModel) -> set[int]:
    """Those that run only before the first inference."""
    calls = (operator for operator in model.main.operators if operator.name == "CALL_ONCE")
    return {operator.option_values()["init_subgraph_index"] for operator in calls}


def _buffers(subgraph: Subgraph) -> dict[int, Lifetime]:
    """Inputs and outputs live throughout, since a loop copies the one to the other."""
    uses: dict[int, list[int]] = {index: [0, len(subgraph.operators)] for index in subgraph.inputs + subgraph.outputs}
    for position, operator in enumerate(subgraph.operators):
        for index in operator.inputs + operator.outputs:
            uses.setdefault(index, []).append(position)
    uses.pop(ABSENT, None)
    return {
        index: Lifetime(round_up(tensor.size_bytes, BUFFER_ALIGNMENT), min(positions), max(positions))
        for index, positions in uses.items()
        if (tensor := subgraph.tensors[index]).data is None and not tensor.is_variable and tensor.size_bytes
    }
