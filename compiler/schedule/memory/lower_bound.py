"""An arena that no schedule can undercut, as long as it cuts passes by channels and along one other axis."""

from __future__ import annotations

from compiler.ir.passes import CpuPass, NpuPass, PassGraph, Storage
from compiler.schedule.records import COLUMNS, ROWS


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
    """A map of one row is cut between its columns."""
    view, window = each.ifm, each.window
    sizes = [view.shape.height if view.row_stride else 1, view.shape.width if view.column_stride else 1]
    cut, axis = (COLUMNS, window.x) if view.shape.height == 1 else (ROWS, window.y)
    sizes[cut] = 1 if window.upscale else min(axis.span - axis.pad_before, sizes[cut])
    return sizes[ROWS] * sizes[COLUMNS] * view.shape.depth * view.element.size_bytes
