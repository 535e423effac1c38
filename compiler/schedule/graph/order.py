"""The order of passes with the lowest peak of live bytes, where the graph branches."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from compiler.ir.passes import CpuPass, NpuPass, PassGraph, Storage
from compiler.lowering.packing.demand import has_too_many_dependencies, storage_dependencies
from compiler.lowering.packing.low_peak import Step, low_peak_path


def given_order(graph: PassGraph) -> list[NpuPass | CpuPass]:
    return [each for each in graph.passes if isinstance(each, NpuPass | CpuPass)]


def low_peak_order(graph: PassGraph) -> list[NpuPass | CpuPass]:
    """No pass moves across a CPU pass. A graph that is too wide to search keeps its order."""
    passes = given_order(graph)
    if has_too_many_dependencies(passes, graph.persistent):
        return passes
    after = _predecessors(passes, graph.persistent)
    steps = [
        Step(dict.fromkeys(s for s in (*each.reads, *each.writes) if s.data is None), earlier, _overwritable(each))
        for each, earlier in zip(passes, after, strict=True)
    ]
    return [passes[index] for index in low_peak_path(steps, graph)]


def _overwritable(each: NpuPass | CpuPass) -> list[Storage]:
    if not (isinstance(each, NpuPass) and each.kind.is_elementwise):
        return []
    return [s for s in each.reads if s.data is None and s.size_bytes == each.ofm.storage.size_bytes]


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
