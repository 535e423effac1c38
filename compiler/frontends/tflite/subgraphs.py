"""The subgraphs beside a model's main one: each as a model of its own, and their places in the arena."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from compiler.formats.tflite.calls import call_order, callees, entry_points
from compiler.formats.tflite.compiled import UNPLANNED, arena_plan, npu_operators
from compiler.formats.tflite.model import ABSENT, Subgraph, TfliteModel
from compiler.formats.tflite.writer import BUFFER_ALIGNMENT
from compiler.frontends.container import Allocate, Lifetime, SubgraphNeeds
from compiler.support.arithmetic import round_up
from compiler.support.quick_classes import replace
from compiler.target.hardware import Region


class SubgraphPlan(NamedTuple):
    offsets: tuple[tuple[int | None, ...], ...]  # of each tensor of each of them, from the end of the arena
    caches: frozenset[tuple[int, int]]  # the tensors that stand for a dedicated SRAM
    needs: SubgraphNeeds

    def ending_at(self, end: int) -> tuple[tuple[int, ...], ...]:
        return tuple(
            tuple(
                0 if (number, index) in self.caches else UNPLANNED if at is None else end + at
                for index, at in enumerate(offsets)
            )
            for number, offsets in enumerate(self.offsets, 1)
        )


def alone(model: TfliteModel, number: int) -> TfliteModel:
    signatures = tuple(replace(each, subgraph=0) for each in model.signatures if each.subgraph == number)
    return TfliteModel((model.subgraphs[number],), signatures=signatures)


def with_subgraphs(model: TfliteModel, compiled: Mapping[int, TfliteModel]) -> TfliteModel:
    """Each was compiled alone."""
    own = {each.key: each for part in compiled.values() for each in part.signatures}
    return replace(
        model,
        subgraphs=tuple(compiled[at].main if at in compiled else each for at, each in enumerate(model.subgraphs)),
        signatures=tuple(replace(own.get(each.key, each), subgraph=each.subgraph) for each in model.signatures),
    )


def plan_subgraphs(model: TfliteModel, compiled: Mapping[int, TfliteModel], allocate: Allocate) -> SubgraphPlan:
    """A subgraph lies beyond all that call it. Entry points share their bytes, since only one runs at a time."""
    cache_bytes, caches = 0, set()
    own: dict[int, dict[int, int]] = {}
    for number, subgraph in enumerate(model.subgraphs[1:], 1):
        if number in compiled:
            [plan] = arena_plan(compiled[number]) or ()
            for island in npu_operators(compiled[number]):
                if island.regions[Region.CACHE] != island.regions[Region.ARENA]:
                    caches.add((number, island.regions[Region.CACHE]))
                    cache_bytes = max(cache_bytes, island.fast_scratch_bytes)
            own[number] = {i: at for i, at in enumerate(plan) if at != UNPLANNED and (number, i) not in caches}
        else:
            buffers = _buffers(subgraph)
            own[number] = dict(zip(buffers, map(int, allocate([*buffers.values()]) if buffers else ()), strict=True))
    depth_bytes = _depths(model, own)
    offsets = tuple(
        tuple(
            places[i] - depth_bytes[number] if i in places else None
            for i in range(len(model.subgraphs[number].tensors))
        )
        for number, places in own.items()
    )
    least_bytes = max(depth_bytes[number] for number in entry_points(model))
    return SubgraphPlan(offsets, frozenset(caches), SubgraphNeeds(depth_bytes[0], least_bytes, cache_bytes))


def _depths(model: TfliteModel, own: Mapping[int, Mapping[int, int]]) -> dict[int, int]:
    """The bytes of each subgraph and of the deepest calls from it, without the main one's own."""
    depth_bytes: dict[int, int] = {}
    for number in reversed(call_order(model)):
        graph = model.subgraphs[number]
        ends = (at + graph.tensors[index].size_bytes for index, at in own.get(number, {}).items())
        called = (depth_bytes.get(each, 0) for operator in graph.operators for each in callees(model, operator))
        depth_bytes[number] = round_up(max(ends, default=0), BUFFER_ALIGNMENT) + max(called, default=0)
    return depth_bytes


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
