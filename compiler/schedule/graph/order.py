"""The order of passes with the lowest peak of live bytes, where the graph branches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from compiler.ir.passes import CpuPass, NpuPass, PassGraph, Storage
from compiler.lowering.packing.demand import has_too_many_dependencies, storage_dependencies
from compiler.lowering.packing.low_peak import Step, low_peak_path

_ROLLING_ROWS = 4  # of a usual rolling buffer


def given_order(graph: PassGraph) -> list[NpuPass | CpuPass]:
    return [each for each in graph.passes if isinstance(each, NpuPass | CpuPass)]


def low_peak_order(graph: PassGraph) -> list[NpuPass | CpuPass]:
    """No pass moves across a CPU pass. A graph that is too wide to search keeps its order."""
    passes = given_order(graph)
    if has_too_many_dependencies(passes, graph.persistent):
        return passes
    after = _predecessors(passes, graph.persistent)
    touched = [dict.fromkeys(s for s in (*each.reads, *each.writes) if s.data is None) for each in passes]
    uses = Counter(storage for own in touched for storage in own)
    by_rows = Counter(storage for each, own in zip(passes, touched, strict=True) if _has_rows(each) for storage in own)
    rolling = {storage for storage, count in by_rows.items() if count == uses[storage] == 2}
    rolling -= {*graph.inputs, *graph.outputs, *graph.persistent}
    steps = [
        Step(
            own, earlier, _overwritable(each), _is_elementwise(each), sum(map(_rolled_bytes, rolling.intersection(own)))
        )
        for each, own, earlier in zip(passes, touched, after, strict=True)
    ]
    return [passes[index] for index in low_peak_path(steps, graph)]


def _rolled_bytes(storage: Storage) -> int:
    return storage.size_bytes * max(storage.shape.height - _ROLLING_ROWS, 0) // storage.shape.height


def _is_elementwise(each: NpuPass | CpuPass) -> bool:
    return isinstance(each, NpuPass) and each.kind.is_elementwise


def _has_rows(each: NpuPass | CpuPass) -> bool:
    return isinstance(each, NpuPass) and each.ofm.shape.height > 1


def _overwritable(each: NpuPass | CpuPass) -> list[Storage]:
    if not (_is_elementwise(each) or _has_rows(each)):
        return []
    return [storage for storage in each.reads if storage.data is None and storage not in each.writes]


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
