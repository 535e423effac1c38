"""Joins a pass with the elementwise passes that follow it, where the NPU can hand results on without memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from compiler.ir.passes import CpuPass, FeatureMap, Kind, MemoryPass, NpuPass, Pass, PassGraph, Storage
from compiler.lowering.packing.abilities import PassAbilities
from compiler.support.quick_classes import replace


def chain_passes(graph: PassGraph, abilities: PassAbilities) -> tuple[Pass, ...]:
    """Only neighbours are joined, so no storage lives longer than before."""
    private = _private_storages(graph)
    passes: list[Pass] = []
    links: list[NpuPass] = []  # of the pass at `place`
    place = 0
    for each in graph.passes:
        if isinstance(each, NpuPass) and links and links[-1].ofm.storage in private:
            joined = _as_one([*links, each], abilities) if _takes_result(links[-1], each) else None
            if joined:
                links.append(each)
                passes[place] = joined
                continue
        if not isinstance(each, MemoryPass):
            links, place = [each] if isinstance(each, NpuPass) else [], len(passes)
        passes.append(each)
    return tuple(passes)


def _private_storages(graph: PassGraph) -> set[Storage]:
    """Those that are written once and read once, and that nothing else sees."""
    uses = Counter(
        storage for each in graph.passes if isinstance(each, NpuPass | CpuPass) for storage in each.reads + each.writes
    )
    return {storage for storage, count in uses.items() if count == 2} - {*graph.outputs, *graph.persistent}


def _takes_result(earlier: NpuPass, later: NpuPass) -> bool:
    """Element by element, as it is computed. A result that is transposed or resized cannot be handed on."""
    plain = earlier.kind is not Kind.RESIZE and earlier.ofm.channel_stride == later.ofm.channel_stride == 1
    reads_it = any(replace(operand, zero_point=earlier.ofm.zero_point) == earlier.ofm for operand in later.operands)
    return plain and reads_it and later.kind.is_elementwise and later.ofm.shape == earlier.ofm.shape


def _as_one(links: Sequence[NpuPass], abilities: PassAbilities) -> NpuPass | None:
    """None if that would need more than a pass has: two maps to read, one table, and one constant to buffer."""
    head, last = links[0], links[-1]
    handed = {link.ofm.storage for link in links[:-1]}
    joining = [operand for link in links[1:] for operand in link.operands if operand.storage not in handed]
    maps: list[FeatureMap] = [*head.operands, *dict.fromkeys(joining)]
    if head.kind.is_elementwise:
        maps = [*dict.fromkeys(maps)]
    with_table = [link for link in links if link.activation.table is not None]
    constants = bool(head.weights) + sum(operand.storage.data is not None for operand in maps)
    if (
        len(links) > abilities.chain_passes
        or len(head.operands) + len(joining) > abilities.chain_operands
        or max(len(maps) - 1, len(with_table), constants) > 1
        or any(operand.storage is last.ofm.storage for operand in maps)
    ):
        return None
    sources = {source for link in links for source in (link.source, *link.fused_sources)}
    return replace(
        head,
        ifm2=maps[1] if len(maps) > 1 else None,
        ofm=last.ofm,
        activation=(with_table or [last])[0].activation,
        fused_sources=tuple(sorted(sources - {head.source})),
        chain=tuple(links),
    )
