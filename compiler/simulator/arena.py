"""Gives every tensor of a compiled model the bytes that the runtime and the driver would give it."""

from __future__ import annotations

from collections.abc import Sequence

from compiler.formats.tflite.compiled import UNPLANNED, NpuOperator, arena_plan
from compiler.formats.tflite.model import TfliteModel
from compiler.simulator.interpreter import Place
from compiler.simulator.memory import AddressSpace, Window
from compiler.simulator.separate_io import SeparateBuffers, reserve_buffers
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.target.hardware import Region

_MOST_BYTES = 1 << 31


@dataclass(frozen=True, slots=True)
class Layout:
    size_bytes: int
    arena: Window
    cache: Window
    internal: Window  # the NPU's own memory
    tensors: dict[Place, Window]  # all but the constants that only the CPU reads
    separate: dict[Place, SeparateBuffers]  # by operator


def lay_out(model: TfliteModel, operators: Sequence[NpuOperator], internal_bytes: int) -> Layout:
    """A fast scratch tensor of its own is another memory, although the plan puts it at the arena's start."""
    plan = arena_plan(model)
    regions = {(each.subgraph, index) for each in operators for index in each.regions}
    caches = {
        (each.subgraph, each.regions[Region.CACHE])
        for each in operators
        if each.regions[Region.CACHE] != each.regions[Region.ARENA]
    }
    sizes, offsets = {}, {}
    for number, subgraph in enumerate(model.subgraphs):
        for index, tensor in enumerate(subgraph.tensors):
            if tensor.data is None or (number, index) in regions:
                sizes[number, index] = tensor.size_bytes
            if tensor.data is None and plan and plan[number][index] != UNPLANNED and (number, index) not in caches:
                offsets[number, index] = plan[number][index]
    space = AddressSpace()
    arena = space.reserve(max((offset + sizes[place] for place, offset in offsets.items()), default=0))
    cache = space.reserve(max((sizes[place] for place in caches), default=0))
    internal = space.reserve(internal_bytes)
    tensors = {place: arena.part(offset, sizes[place]) for place, offset in offsets.items()}
    tensors |= {place: cache.part(0, sizes[place]) for place in caches}
    tensors |= {place: space.reserve(size_bytes) for place, size_bytes in sizes.items() if place not in tensors}
    separate = {
        (each.subgraph, each.index): reserve_buffers(space, each, model.subgraphs[each.subgraph])
        for each in operators
        if each.has_separate_io
    }
    if space.size_bytes > _MOST_BYTES:
        raise InputError(f"the model's memories add up to {space.size_bytes} bytes; the simulator holds 2 GiB")
    return Layout(space.size_bytes, arena, cache, internal, tensors, separate)
