"""An arena that no schedule can undercut, as long as it cuts passes by rows and channels only."""

from __future__ import annotations

from compiler.ir.passes import CpuPass, NpuPass, PassGraph, Storage


def arena_lower_bound_bytes(graph: PassGraph, preserve_inputs: bool) -> int:
    """All inputs are whole at the start, all outputs at the end, and all that a CPU operator touches while it runs.

    An NPU operation needs at least the rows under one window. State and kept inputs are no part of the arena.
    """
    kept = {*graph.inputs} if preserve_inputs else set()

    def counts(storage: Storage) -> bool:
        return storage.data is None and storage not in kept and storage not in graph.persistent

    moments = [graph.inputs, graph.outputs, *((*p.reads, *p.writes) for p in graph.passes if isinstance(p, CpuPass))]
    needs = [sum(storage.size_bytes for storage in {*whole} if counts(storage)) for whole in moments]
    needs += [_window_bytes(p) for p in graph.passes if isinstance(p, NpuPass) and counts(p.ifm.storage)]
    return max(needs)


def _window_bytes(each: NpuPass) -> int:
    (height, width, depth), axis = each.ifm.shape, each.window.y
    rows = min(axis.span - axis.pad_before, height) if not each.window.upscale and each.ifm.row_stride else 1
    return rows * (width if each.ifm.column_stride else 1) * depth * each.ifm.element.size_bytes
