"""Runs each pass as late as its readers allow, where converters have put work far ahead of its use."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import Protocol

from compiler.ir.passes import MemoryPass, NpuPass, Pass, PassGraph, Storage

MOST_DEPENDENCIES = 256  # of an average pass


class Access(Protocol):
    @property
    def reads(self) -> tuple[Storage, ...]: ...

    @property
    def writes(self) -> tuple[Storage, ...]: ...


def order_by_demand(graph: PassGraph) -> tuple[Pass, ...]:
    """Within each island. The given order stays unless this one has a lower peak of live bytes."""
    if has_too_many_dependencies(graph.passes, graph.persistent):
        return graph.passes
    passes: list[Pass] = []
    for is_island, run in groupby(graph.passes, lambda step: isinstance(step, NpuPass | MemoryPass)):
        steps = list(run)
        passes += _depth_first(steps, graph.persistent) if is_island else steps
    return min(graph.passes, tuple(passes), key=lambda order: peak_bytes(order, graph))


def peak_bytes(passes: Sequence[Pass], graph: PassGraph) -> int:
    return max(live_bytes(passes, graph))


def live_bytes(passes: Sequence[Pass], graph: PassGraph) -> list[int]:
    """During each pass."""
    first: dict[Storage, int] = {}
    last: dict[Storage, int] = {}
    for position, step in enumerate(passes):
        for storage in () if isinstance(step, MemoryPass) else step.reads + step.writes:
            first.setdefault(storage, position)
            last[storage] = position
    last |= dict.fromkeys(graph.outputs, len(passes))
    changes = [0] * (len(passes) + 2)
    for storage, born in first.items():
        if storage.data is None and storage not in graph.persistent:
            changes[born] += storage.size_bytes
            changes[last[storage] + 1] -= storage.size_bytes
    return list(accumulate(changes[: len(passes)]))


def _depth_first(island: list[Pass], persistent: Sequence[Storage]) -> list[Pass]:
    """Of the passes that a pass needs, the one with the longest history goes first, so that the others wait least."""
    work = [step for step in island if isinstance(step, NpuPass)]
    needs = storage_dependencies(work, persistent)
    depths: list[int] = []
    for earlier in needs:
        depths.append(1 + max((depths[at] for at in earlier), default=0))
    needed = {at for earlier in needs for at in earlier}
    stack = [at for at in reversed(range(len(work))) if at not in needed]
    done: dict[int, None] = {}
    while stack:
        if waiting := [at for at in needs[stack[-1]] if at not in done]:
            stack += sorted(waiting, key=lambda at: (depths[at], -at))
        else:
            done.setdefault(stack.pop())
    return [*(work[at] for at in done), *(step for step in island if not isinstance(step, NpuPass))]


def has_too_many_dependencies(passes: Sequence[Access], persistent: Sequence[Storage]) -> bool:
    """To list. Each entry of a batch waits for every entry of the batch before, so they grow as its square."""
    writers = Counter(storage for step in passes for storage in step.writes)
    waiting = (storage for step in passes for storage in (*step.reads, *(s for s in step.writes if s in persistent)))
    return sum(writers[storage] for storage in waiting) > MOST_DEPENDENCIES * len(passes)


def storage_dependencies(passes: Sequence[Access], persistent: Sequence[Storage]) -> list[set[int]]:
    """For each pass, the earlier ones that write what it reads, read what it writes, or write the same state."""
    writers: dict[Storage, list[int]] = defaultdict(list)
    readers: dict[Storage, list[int]] = defaultdict(list)
    needs = []
    for position, step in enumerate(passes):
        state = tuple(storage for storage in step.writes if storage in persistent)
        earlier = [writers[storage] for storage in step.reads + state] + [readers[storage] for storage in step.writes]
        needs.append({at for group in earlier for at in group})
        for users, storages in ((readers, step.reads), (writers, step.writes)):
            for storage in storages:
                users[storage].append(position)
    return needs
