"""A step's file with `COP2` payloads, and if asked with each `ethos-u` operator's edges in separate regions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from compiler.formats.driver_payload import pack_second_format
from compiler.formats.separate_io import INPUT_REGION, OUTPUT_REGION, edge_offsets
from compiler.formats.tflite.builtins import BUILTIN_CODES
from compiler.formats.tflite.compiled import NpuOperator, arena_plan, npu_operators
from compiler.formats.tflite.model import Operator, Subgraph
from compiler.formats.tflite.options import make_options
from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from compiler.pipeline.footprint import driver_payloads, separate_edge_bytes
from compiler.pipeline.replay import replay
from compiler.pipeline.results import Step
from compiler.pipeline.staircase import Compilation
from compiler.schedule.graph.dataflow import NO_STORAGE, OFM
from compiler.schedule.program import Program
from compiler.schedule.schedule import Schedule
from compiler.support.errors import InputError
from compiler.support.quick_classes import replace
from compiler.target.hardware import MemoryMode


def export_second_format(
    compilation: Compilation, step_index: int, *, separate_io: bool
) -> tuple[bytes, Program, Step]:
    """With the program that the file holds, measured anew."""
    model, schedule = read_tflite(compilation.export(step_index)), compilation.schedules[step_index]
    program, hardware = compilation.programs[step_index], compilation.package.hardware
    islands = npu_operators(model)
    if separate_io and (schedule.persistent_bytes or any(island.subgraph for island in islands)):
        raise InputError("--separate-io-regions cannot hold state, kept inputs or NPU work in a loop or a branch")
    graphs = list(model.subgraphs)
    streams, sources = [island.words for island in islands], list(program.sources)
    if separate_io:
        plan = arena_plan(model)
        assert plan is not None
        replaced: dict[int, Sequence[Operator]] = {}
        for number, island in enumerate(islands):
            replaced[island.index], moved = _separated(model.main, plan[0], island, schedule, number)
            [emitted] = compilation.emitters[step_index].emit([moved], hardware.accelerator)
            streams[number], sources[number] = emitted.streams[number], emitted.sources[number]
        program = Program(tuple(streams), tuple(sources))
    is_dedicated = hardware.mode is MemoryMode.DEDICATED_SRAM
    for island, words in zip(islands, streams, strict=True):
        sram_bytes = island.fast_scratch_bytes if is_dedicated else island.scratch_bytes
        graphs[island.subgraph] = _with_payload(graphs[island.subgraph], island, words, sram_bytes, separate_io)
    if separate_io:
        operators = (new for index, old in enumerate(model.main.operators) for new in replaced.get(index, [old]))
        graphs[0] = replace(graphs[0], operators=tuple(operators))
    model, step = replace(model, subgraphs=tuple(graphs)), compilation.staircase.steps[step_index]
    data = write_tflite(model)
    footprint = replace(
        step.footprint,
        command_bytes=sum(map(len, driver_payloads(model))),
        file_bytes=len(data),
        runtime_bytes=step.footprint.runtime_bytes + separate_edge_bytes(model),
    )
    timing = replay(program.streams, hardware, program.sources) if separate_io else step.timing
    return data, program, replace(step, footprint=footprint, timing=timing)


def _with_payload(
    graph: Subgraph, island: NpuOperator, words: NDArray[np.uint32], sram_bytes: int, separate_io: bool
) -> Subgraph:
    payload = pack_second_format(words, island.accelerator, sram_bytes, separate_io=separate_io)
    tensors, index = list(graph.tensors), graph.operators[island.index].inputs[0]
    tensors[index] = replace(tensors[index], shape=(len(payload),), data=payload)
    return replace(graph, tensors=tuple(tensors))


def _separated(
    graph: Subgraph, offsets: Sequence[int], island: NpuOperator, schedule: Schedule, number: int
) -> tuple[list[Operator], Schedule]:
    """The operators in the island's place, and a schedule in which its edges have moved."""
    flow, placement = schedule.flow, schedule.placement
    operands = flow.operands[flow.island == number]
    written = {each for each in operands[:, OFM].tolist() if flow.exposed[each]}
    read = {each for each in operands.ravel().tolist() if each != NO_STORAGE and flow.exposed[each]} - written
    if any(flow.island[flow.born[each]] != number for each in written):
        raise InputError("--separate-io-regions cannot hold a tensor of which the NPU writes only a part at a time")

    inputs = sorted(island.inputs, key=lambda index: [*graph.inputs, index].index(index))
    outputs: dict[int, int] = {}  # by their place in the arena, since one result may have several shapes
    for index in sorted(island.outputs, key=lambda index: [*graph.outputs, index].index(index)):
        outputs.setdefault(offsets[index], index)
    region, address = placement.region.copy(), placement.address.copy()
    for storages, tensors, own_region in ((read, inputs, INPUT_REGION), (written, outputs.values(), OUTPUT_REGION)):
        places = edge_offsets(graph.tensors[index].size_bytes for index in tensors)
        moved = dict(zip((offsets[index] for index in tensors), places, strict=False))
        for storage in storages:
            region[storage], address[storage] = own_region, moved[placement.address[storage]]

    old = graph.operators[island.index]
    fixed = old.inputs[: len(old.inputs) - len(inputs)]
    operators = [replace(old, inputs=(*fixed, *inputs), outputs=tuple(outputs.values()))]
    for index in island.outputs:
        if (holder := outputs[offsets[index]]) != index:
            options = make_options("RESHAPE", new_shape=graph.tensors[index].shape)
            operators.append(Operator(BUILTIN_CODES["RESHAPE"], (holder,), (index,), options))
    return operators, replace(schedule, placement=replace(placement, region=region, address=address))
