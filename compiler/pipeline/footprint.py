"""The memory that a compiled file needs, from its own arena plan. No command is read, so any Ethos-U will do."""

from __future__ import annotations

from compiler.formats.driver_payload import has_separate_io
from compiler.formats.separate_io import edge_offsets
from compiler.formats.tflite.compiled import RESIDENT_PREFIX, UNPLANNED, arena_plan, is_npu_operator
from compiler.formats.tflite.model import TfliteModel
from compiler.formats.tflite.writer import BUFFER_ALIGNMENT
from compiler.frontends.tflite.micro_arena import runtime_needs
from compiler.pipeline.results import Bank, Footprint
from compiler.support.arithmetic import round_up
from compiler.target.hardware import COMMAND_STREAM

_PAYLOAD, _SCRATCH, _FAST_SCRATCH, _EDGES = 0, 2, 3, 4  # among the inputs of an ethos-u operator


def driver_payloads(model: TfliteModel) -> list[bytes]:
    return [
        graph.tensors[operator.inputs[_PAYLOAD]].data or b""
        for graph in model.subgraphs
        for operator in graph.operators
        if is_npu_operator(operator)
    ]


def footprint_of(model: TfliteModel, file_bytes: int, *, has_cache: bool) -> Footprint:
    """With one SRAM, Vela still lists a fast scratch tensor, which is then no cache."""
    arena_bytes = cache_bytes = 0
    planned_state: dict[int, int] = {}  # bytes by offset, since Vela lists one state under several tensors
    plan = arena_plan(model) or [[UNPLANNED] * len(graph.tensors) for graph in model.subgraphs]
    for graph, offsets in zip(model.subgraphs, plan, strict=True):
        islands = [operator.inputs for operator in graph.operators if is_npu_operator(operator)]
        caches = {inputs[_FAST_SCRATCH] for inputs in islands if inputs[_FAST_SCRATCH] != inputs[_SCRATCH]}
        for index, (tensor, offset) in enumerate(zip(graph.tensors, offsets, strict=True)):
            if index in caches:
                cache_bytes = max(cache_bytes, tensor.size_bytes * has_cache)
            elif offset != UNPLANNED:
                arena_bytes = max(arena_bytes, offset + tensor.size_bytes)
                if tensor.is_variable:
                    planned_state[offset] = tensor.size_bytes
    payloads, state_bytes = driver_payloads(model), sum(planned_state.values())
    constants = {tensor.data for graph in model.subgraphs for tensor in graph.tensors if not tensor.is_variable}
    runtime = runtime_needs(model)
    return Footprint(
        arena_bytes=arena_bytes - state_bytes,
        cache_bytes=cache_bytes,
        persistent_bytes=state_bytes + runtime.state_bytes,
        constant_bytes=sum(len(data) for data in constants - set(payloads) if data),
        command_bytes=sum(map(len, payloads)),
        file_bytes=file_bytes,
        output_bytes=sum(model.main.tensors[index].size_bytes for index in model.main.outputs),
        runtime_bytes=runtime.bytes_beyond(arena_bytes) + separate_edge_bytes(model),
        state_is_pinned=state_bytes > 0,
        banks=_resident_banks(model),
    )


def separate_edge_bytes(model: TfliteModel) -> int:
    """The buffers of the operators whose inputs and outputs have regions of their own."""
    return sum(
        edge_offsets(graph.tensors[index].size_bytes for index in (*each.inputs[_EDGES:], *each.outputs))[-1]
        for graph in model.subgraphs
        for each in filter(is_npu_operator, graph.operators)
        if has_separate_io(graph.tensors[each.inputs[_PAYLOAD]].data or b"")
    )


def _resident_banks(model: TfliteModel) -> tuple[Bank, ...]:
    inputs = {
        (COMMAND_STREAM + at, graph.tensors[index].data or b"")
        for graph in model.subgraphs
        for operator in filter(is_npu_operator, graph.operators)
        for at, index in enumerate(operator.inputs)
        if graph.tensors[index].name.startswith(RESIDENT_PREFIX) and graph.tensors[index].data
    }
    return tuple(
        Bank(region=region, size_bytes=round_up(len(data), BUFFER_ALIGNMENT), stored_in=1, is_resident=True)
        for region, data in sorted(inputs)
    )
