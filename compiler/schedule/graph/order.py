"""The order of passes with the lowest peak of live bytes, where the graph branches."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from compiler.ir.passes import CpuPass, NpuPass, PassGraph, Storage
from compiler.lowering.packing.demand import has_too_many_dependencies, storage_dependencies

BEAM_WIDTH = 24
CHOICES_PER_STATE = 6  # of the passes that are ready, so that a wide graph stays linear in time
WIDEST_GRAPH = 256  # passes that are ready at once; each slows every move


class _Partial(NamedTuple):
    peak_bytes: int
    live_bytes: int
    done: int  # a bit for each pass
    ready: tuple[int, ...]  # the most recently enabled first, which keeps a branch together for cascading
    trail: tuple[int, _Partial] | None


def given_order(graph: PassGraph) -> list[NpuPass | CpuPass]:
    return [each for each in graph.passes if isinstance(each, NpuPass | CpuPass)]


def low_peak_order(graph: PassGraph) -> list[NpuPass | CpuPass]:
    """A beam search over the sets of finished passes. No pass moves across a CPU pass.

    A graph that is too wide to search keeps its order.
    """
    passes = given_order(graph)
    if has_too_many_dependencies(passes, graph.persistent):
        return passes
    after = _predecessors(passes, graph.persistent)
    before: list[list[int]] = [[] for _ in passes]
    for index, earlier in enumerate(after):
        for other in earlier:
            before[other].append(index)
    needs = [sum(1 << other for other in earlier) for earlier in after]
    touched = [[*dict.fromkeys(s for s in (*each.reads, *each.writes) if s.data is None)] for each in passes]
    users: dict[Storage, int] = {}
    for index, storages in enumerate(touched):
        for storage in storages:
            users[storage] = users.get(storage, 0) | 1 << index
    present, kept = {*graph.inputs, *graph.persistent}, {*graph.outputs, *graph.persistent}

    def extend(state: _Partial, index: int) -> _Partial:
        done = state.done | 1 << index
        born = sum(s.size_bytes for s in touched[index] if not users[s] & state.done and s not in present)
        freed = sum(s.size_bytes for s in touched[index] if not users[s] & ~done and s not in kept)
        enabled = [other for other in before[index] if not needs[other] & ~done]
        ready = (*enabled, *(other for other in state.ready if other != index))
        during = state.live_bytes + born
        return _Partial(max(state.peak_bytes, during), during - freed, done, ready, (index, state))

    start_bytes = sum(storage.size_bytes for storage in present)
    beam = [_Partial(start_bytes, start_bytes, 0, tuple(i for i, earlier in enumerate(after) if not earlier), None)]
    for _ in passes:
        if len(beam[0].ready) > WIDEST_GRAPH:
            return passes
        best: dict[int, _Partial] = {}
        for state in beam:
            for index in state.ready[:CHOICES_PER_STATE]:
                longer = extend(state, index)
                if longer.done not in best or longer.peak_bytes < best[longer.done].peak_bytes:
                    best[longer.done] = longer
        beam = sorted(best.values(), key=lambda state: (state.peak_bytes, state.live_bytes))[:BEAM_WIDTH]
    return [passes[index] for index in _path_to(beam[0])]


def _predecessors(passes: Sequence[NpuPass | CpuPass], persistent: Sequence[Storage]) -> list[list[int]]:
    """For each pass, earlier ones that it must follow."""
    after = storage_dependencies(passes, persistent)
    previous: list[int] = []
    for on_npu, run in groupby(range(len(passes)), key=lambda index: isinstance(passes[index], NpuPass)):
        for group in [[*run]] if on_npu else [[index] for index in run]:
            for index in group:
                after[index].update(previous)
            previous = group
    return [sorted(earlier) for earlier in after]


def _path_to(state: _Partial) -> list[int]:
    path = []
    while state.trail is not None:
        index, state = state.trail
        path.append(index)
    return path[::-1]
