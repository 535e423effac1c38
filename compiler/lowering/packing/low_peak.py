"""A beam search for the order of steps with the lowest peak of live bytes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from compiler.ir.passes import PassGraph, Storage

BEAM_WIDTH = 24
CHOICES_PER_STATE = 6  # of the steps that are ready, so that a wide graph stays linear in time
WIDEST_GRAPH = 256  # steps that are ready at once; each slows every move
_OVERLAPPED_SHARE = 7 / 8  # about what stripes save of the smaller map


class Step(NamedTuple):
    touched: Collection[Storage]  # each once, and no constants
    after: Collection[int]  # the earlier steps that it must follow
    overwritable: Collection[Storage] = ()  # its output may overlap one of these, if that dies here
    works_in_place: bool = False  # it may do so without stripes
    rolled_bytes: int = 0  # what rolling buffers could save of the touched storages


class _Partial(NamedTuple):
    least_bytes: float  # a guess at the peak with overlaps and cascades
    peak_bytes: int
    live_bytes: int
    done: int  # a bit for each step
    ready: tuple[int, ...]  # the most recently enabled first, which keeps a branch together for cascading
    trail: tuple[int, _Partial] | None


def low_peak_path(steps: Sequence[Step], graph: PassGraph) -> list[int]:
    """Over the sets of finished steps. Steps that are too many side by side keep their order."""
    if all(index - 1 in step.after for index, step in enumerate(steps) if index):
        return list(range(len(steps)))
    before: list[list[int]] = [[] for _ in steps]
    users: dict[Storage, int] = {}
    for index, step in enumerate(steps):
        for other in step.after:
            before[other].append(index)
        for storage in step.touched:
            users[storage] = users.get(storage, 0) | 1 << index
    needs = [sum(1 << other for other in step.after) for step in steps]
    present, kept = {*graph.inputs, *graph.persistent}, {*graph.outputs, *graph.persistent}

    def sized(storages: Collection[Storage], left_out: set[Storage]) -> list[tuple[int, int]]:
        return [(users[storage], storage.size_bytes) for storage in storages if storage not in left_out]

    births, deaths = ([sized(step.touched, left_out) for step in steps] for left_out in (present, kept))
    overwritten = [sized(step.overwritable, kept) for step in steps]

    def extend(state: _Partial, index: int) -> _Partial:
        done = state.done | 1 << index
        born = freed = shared = 0
        for mask, size_bytes in births[index]:
            born += 0 if mask & state.done else size_bytes
        for mask, size_bytes in deaths[index]:
            freed += 0 if mask & ~done else size_bytes
        for mask, size_bytes in overwritten[index]:
            shared = shared if mask & ~done else max(shared, min(size_bytes, born))
        enabled = [other for other in before[index] if not needs[other] & ~done]
        ready = (*enabled, *[other for other in state.ready if other != index])
        during = state.live_bytes + born
        step = steps[index]
        in_place = shared * step.works_in_place
        least = during - max(in_place, shared * _OVERLAPPED_SHARE, step.rolled_bytes)
        peaks = max(state.least_bytes, least), max(state.peak_bytes, during - in_place)
        return _Partial(*peaks, during - freed, done, ready, (index, state))

    start_bytes = sum(storage.size_bytes for storage in present)
    beam = [
        _Partial(start_bytes, start_bytes, start_bytes, 0, tuple(i for i, mask in enumerate(needs) if not mask), None)
    ]
    for _ in steps:
        if len(beam[0].ready) > WIDEST_GRAPH:
            return list(range(len(steps)))
        best: dict[int, _Partial] = {}
        for state in beam:
            for index in state.ready[:CHOICES_PER_STATE]:
                longer = extend(state, index)
                if longer.done not in best or longer[:2] < best[longer.done][:2]:
                    best[longer.done] = longer
        beam = sorted(best.values(), key=lambda state: state[:3])[:BEAM_WIDTH]
    return _path_to(beam[0])


def _path_to(state: _Partial) -> list[int]:
    path = []
    while state.trail is not None:
        index, state = state.trail
        path.append(index)
    return path[::-1]
