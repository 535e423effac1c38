"""From a source graph to passes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from compiler.ir.graph import Graph
from compiler.ir.passes import CpuPass, MemoryPass, NpuPass, Pass, PassGraph, Storage
from compiler.ir.primitives import Assemble, OnCpu
from compiler.lowering.family import LoweringFamily
from compiler.lowering.fusion.dead_code import remove_dead_code
from compiler.lowering.fusion.dilation import fold_space_to_batch
from compiler.lowering.fusion.editor import Editor
from compiler.lowering.fusion.float_islands import tabulate_float_islands
from compiler.lowering.fusion.orientation import join_in_memory_order
from compiler.lowering.fusion.output_stage import fuse_output_stages, skip_shifts
from compiler.lowering.fusion.padding import fold_pads, write_out_pads
from compiler.lowering.fusion.planes import take_patches_from_planes
from compiler.lowering.fusion.rectifiers import recognise_rectifiers
from compiler.lowering.fusion.tables import merge_into_tables
from compiler.lowering.packing.chains import chain_passes
from compiler.lowering.packing.demand import live_bytes, order_by_demand
from compiler.lowering.packing.homes import Waiting, distinct_waitings
from compiler.lowering.packing.islands import order_islands
from compiler.lowering.packing.layers import Layer, written_layers
from compiler.lowering.packing.lines import turn_columns
from compiler.lowering.packing.placement import Packed, pack
from compiler.lowering.packing.thin_maps import widen_thin_maps
from compiler.lowering.packing.turning import turn_maps
from compiler.lowering.selection import select_primitives
from compiler.support.quick_classes import dataclass, replace

_WORTH_OTHER_COPIES = 0.92  # of the peak of live bytes


def phases(family: LoweringFamily) -> tuple[Callable[[Graph], Graph], ...]:
    return (
        tabulate_float_islands,
        partial(fold_space_to_batch, family.rules),
        partial(select_primitives, family),
        take_patches_from_planes,
        remove_dead_code,
        partial(fold_pads, family.limits),
        remove_dead_code,
        recognise_rectifiers,
        merge_into_tables,
        fuse_output_stages,
        skip_shifts,
        join_in_memory_order,
        remove_dead_code,
        write_out_pads,
    )


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False, kw_only=True)
class Lowered:
    graph: PassGraph
    source: Graph  # as it was imported
    family: LoweringFamily
    placements: Mapping[int, Storage]  # by tensor index: inputs, outputs, variables and operands of CPU operators
    layers: tuple[Layer, ...]


def lower(graph: Graph, family: LoweringFamily, *, turned: bool = False) -> Lowered:
    """`turned` exchanges the rows and columns of the maps between passes."""
    primitives = graph
    for phase in phases(family):
        primitives = phase(primitives)
    primitives = _without_cpu_state(primitives)
    packed = _packed(primitives, graph, family, turned)
    passes = chain_passes(packed.graph, family.abilities)
    packed = replace(packed, graph=replace(packed.graph, passes=passes))
    return Lowered(
        graph=packed.graph,
        source=graph,
        family=family,
        placements={tensor.index: storage for tensor, storage in packed.storages.items() if tensor.index is not None},
        layers=tuple(written_layers(primitives, packed)),
    )


def _packed(primitives: Graph, source: Graph, family: LoweringFamily, turned: bool) -> Packed:
    """With the fewest copies into assembled tensors, unless more of them clearly lower the peak."""

    def packed_with(waiting: Waiting) -> Packed:
        packed = turn_columns(pack(primitives, family.abilities, waiting))
        return _ordered(turn_maps(packed) if turned else packed, source)

    waiting, *others = distinct_waitings(primitives)
    packed = packed_with(waiting)
    for each in others:
        if _is_clearly_lower(other := packed_with(each), packed):
            packed, waiting = other, each
    crowding = _parts_at_the_peak(primitives, packed)
    return other if crowding and _is_clearly_lower(other := packed_with(waiting | crowding), packed) else packed


def _parts_at_the_peak(primitives: Graph, packed: Packed) -> Waiting:
    """If a single pass makes the peak, by bringing all of an assembled tensor to life: the part that it writes."""
    live = live_bytes(packed.graph.passes, packed.graph)
    peak_bytes, *others = sorted(live, reverse=True)
    step = packed.graph.passes[live.index(peak_bytes)]
    if not isinstance(step, NpuPass):
        return frozenset()
    storage, offset = step.ofm.storage, step.ofm.offset
    idle_bytes = storage.size_bytes - step.ofm.shape.elements * step.ofm.element.size_bytes
    if max(peak_bytes - idle_bytes, others[0]) > _WORTH_OTHER_COPIES * peak_bytes:
        return frozenset()
    parts = ((node, part) for node in primitives.nodes if isinstance(node.op, Assemble) for part in node.inputs)
    return frozenset(
        (node, part)
        for node, part in parts
        if (view := packed.views[part]).buffer.storage is storage and view.offset == offset
    )


def _ordered(packed: Packed, source: Graph) -> Packed:
    passes = _with_every_source(widen_thin_maps(packed.graph.passes), source)
    passes = order_islands(replace(packed.graph, passes=passes))
    return replace(packed, graph=replace(packed.graph, passes=order_by_demand(replace(packed.graph, passes=passes))))


def _is_clearly_lower(one: Packed, other: Packed) -> bool:
    own_bytes, other_bytes = (max(live_bytes(each.graph.passes, each.graph)) for each in (one, other))
    return own_bytes <= _WORTH_OTHER_COPIES * other_bytes


def _without_cpu_state(graph: Graph) -> Graph:
    """Variables that only CPU kernels touch are the runtime's to place."""
    on_cpu = [node for node in graph.nodes if isinstance(node.op, OnCpu)]
    state = {tensor for node in on_cpu for tensor in node.inputs if tensor.is_variable}
    state -= {tensor for node in graph.nodes if not isinstance(node.op, OnCpu) for tensor in node.inputs}
    state -= {*graph.inputs, *graph.outputs}
    editor = Editor(graph)
    for node in on_cpu:
        editor.replace(node, replace(node, inputs=tuple(tensor for tensor in node.inputs if tensor not in state)))
    return editor.graph()


def _with_every_source(passes: tuple[Pass, ...], graph: Graph) -> tuple[Pass, ...]:
    """An operator that was folded or dead is a MemoryPass that reads nothing."""
    shown = {step.source for step in passes if isinstance(step, NpuPass | CpuPass | MemoryPass)}
    shown.update(source for step in passes if isinstance(step, NpuPass) for source in step.fused_sources)
    missing = sorted({source for node in graph.nodes for source in (node.source, *node.fused_sources)} - shown)
    return (passes[0], *(MemoryPass(source=source, reads=()) for source in missing), *passes[1:])
