"""The deployable model: the source's CPU operators, one `ethos-u` operator for each stream, and the arena plan.

TensorFlow Lite Micro places its kernels' scratch buffers wherever no planned tensor is live. So whatever must outlive
an island is listed on the operators that write and read it, although the command streams do not need that.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from compiler.formats.driver_payload import pack_payload
from compiler.formats.tflite.builtins import BUILTIN_CODES, CUSTOM
from compiler.formats.tflite.compiled import (
    ARENA_PLAN_NAME,
    NPU_CUSTOM_CODE,
    NPU_CUSTOM_OPTIONS,
    RESIDENT_PREFIX,
    UNPLANNED,
    arena_plan_metadata,
    bank_name,
)
from compiler.formats.tflite.editing import keep_tensors, used_tensors
from compiler.formats.tflite.model import Metadata, Operator, Subgraph, Tensor, TensorType, TfliteModel
from compiler.formats.tflite.options import make_options
from compiler.formats.tflite.writer import BUFFER_ALIGNMENT
from compiler.frontends.image import FIRST_BANK, ProgramImage
from compiler.ir.passes import CpuPass, NpuPass, PassGraph, Storage
from compiler.lowering.lower import Lowered
from compiler.support.quick_classes import replace
from compiler.target.hardware import MemoryMode

_Segment: TypeAlias = CpuPass | list[NpuPass]

GUARD_STREAM = np.array([0xFFFF0000], np.uint32)  # only a STOP
# The kernels that usually end a model. No implementation of them asks for a scratch buffer.
_WITHOUT_SCRATCH = frozenset({"DEQUANTIZE", "QUANTIZE", "RESHAPE", "CAST", "ASSIGN_VARIABLE"})


def count_islands(graph: PassGraph) -> int:
    return sum(not isinstance(segment, CpuPass) for segment in _segments(graph))


def packaged(
    source: TfliteModel,
    lowered: Lowered,
    image: ProgramImage,
    subgraph_offsets: Sequence[tuple[int, ...]],
    metadata: Sequence[Metadata] = (),
) -> TfliteModel:
    """`subgraph_offsets` is the arena plan of each subgraph but the main one."""
    packager = _Packager(source.main, lowered, image)
    main = replace(source.main, operators=tuple(packager.operators()), tensors=tuple(packager.tensors))
    kept = sorted(used_tensors(main))
    model = keep_tensors(replace(source, subgraphs=(main, *source.subgraphs[1:])), kept)
    plan = [tuple(packager.offsets.get(index, UNPLANNED) for index in kept), *subgraph_offsets]
    ours = {ARENA_PLAN_NAME, *(entry.name for entry in metadata)}
    theirs = [entry for entry in source.metadata if entry.name not in ours]
    return replace(model, metadata=(*theirs, *metadata, arena_plan_metadata(plan)))


def _segments(graph: PassGraph) -> Iterator[_Segment]:
    running = (segment for segment in graph.passes if isinstance(segment, NpuPass | CpuPass))
    for _, run in groupby(running, type):
        passes = list(run)
        yield from (segment for segment in passes if isinstance(segment, CpuPass))
        if island := [segment for segment in passes if isinstance(segment, NpuPass)]:
            yield island


class _Packager:
    """Adds tensors to the source's, which keep their indices for now."""

    def __init__(self, source: Subgraph, lowered: Lowered, image: ProgramImage) -> None:
        self._graph = lowered.graph
        self._source = source
        self._placements = lowered.placements
        self._image = image
        self._segments = list(_segments(lowered.graph))
        self.tensors = list(self._source.tensors)
        self.offsets: dict[int, int] = {}
        self._aliases: dict[Storage, list[int]] = {}  # the tensors that live in each storage
        staying = tuple(
            self._source.operators[segment.source] for segment in self._segments if isinstance(segment, CpuPass)
        )
        visible = used_tensors(replace(self._source, operators=staying))
        for index, storage in sorted(lowered.placements.items()):
            if index in visible or self.tensors[index].is_variable:
                self._aliases.setdefault(storage, []).append(index)
                self.offsets[index] = image.addresses[storage]
                self.tensors[index] = replace(self.tensors[index], data=None)
        self._produced = {*self._source.inputs, *(i for i, tensor in enumerate(self.tensors) if tensor.is_variable)}
        self._regions = self._add_regions()

    def operators(self) -> Iterator[Operator]:
        streams, stream_counts = iter(self._image.streams), iter(self._image.stream_counts)
        last_reads = self._last_reads()
        for position, segment in enumerate(self._segments):
            if isinstance(segment, CpuPass):
                operator = self._source.operators[segment.source]
                operator = replace(operator, inputs=tuple(map(self._cpu_operand, operator.inputs)))
                yield from self._reshapes_for(operator.inputs)
            else:
                touched = dict.fromkeys(storage for npu in segment for storage in (*npu.reads, *npu.writes))
                written = dict.fromkeys(npu.ofm.storage for npu in segment)
                outputs = [s for s in written if last_reads.get(s, 0) > position and s not in self._graph.persistent]
                # Of a cut island, the first piece lists the inputs and the last the outputs. All list the state.
                state = [storage for storage in touched if storage in self._graph.persistent]
                operands = [list(touched), *[state] * (next(stream_counts, 1) - 1)]
                yield from (self._npu_operator(next(streams), listed, ()) for listed in operands[:-1])
                operator = self._npu_operator(next(streams), operands[-1], outputs)
            self._produced.update(operator.outputs)
            yield operator
        yield from self._reshapes_for(self._source.outputs)
        if self._state_is_exposed():
            yield self._npu_operator(GUARD_STREAM, self._graph.persistent, ())

    def _cpu_operand(self, index: int) -> int:
        """A constant that is also an output has moved into the arena, so a kernel gets a tensor of its own."""
        if index not in self._placements or index in self._produced or self._source.tensors[index].data is None:
            return index
        self.tensors.append(self._source.tensors[index])
        return len(self.tensors) - 1

    def _reshapes_for(self, indices: Iterable[int]) -> Iterator[Operator]:
        """Where no island produces a second view of a storage, a RESHAPE does. In place it copies nothing."""
        for index in indices:
            if index in self._placements and index not in self._produced:
                options = make_options("RESHAPE", new_shape=self.tensors[index].shape)
                yield Operator(BUILTIN_CODES["RESHAPE"], self._holder(self._placements[index]), (index,), options)
                self._produced.add(index)

    def _holder(self, storage: Storage) -> tuple[int, ...]:
        """One tensor that holds the storage's contents by now, if there is any."""
        return tuple(index for index in self._aliases.get(storage, ()) if index in self._produced)[:1]

    def _last_reads(self) -> dict[Storage, int]:
        last: dict[Storage, int] = {}
        for position, segment in enumerate(self._segments):
            for member in [segment] if isinstance(segment, CpuPass) else segment:
                last |= dict.fromkeys(member.reads, position)
        return last | dict.fromkeys(self._graph.outputs, len(self._segments))

    def _state_is_exposed(self) -> bool:
        """The runtime takes planned state for dead after the last operator that lists it or the scratch tensor."""
        for segment in reversed(self._segments if self._image.guards_arena else []):
            if not isinstance(segment, CpuPass):
                break
            if self._source.operators[segment.source].name not in _WITHOUT_SCRATCH:
                return True
        return False

    def _npu_operator(
        self, words: NDArray[np.uint32], touched: Iterable[Storage], outputs: Iterable[Storage]
    ) -> Operator:
        payload = pack_payload(words, self._image.hardware.accelerator)
        name = RESIDENT_PREFIX * self._image.has_resident_commands + f"command_stream_{len(self.tensors)}"
        stream = self._add_bytes(name, len(payload), data=payload)
        return Operator(
            CUSTOM,
            (stream, *self._regions, *(index for storage in touched for index in self._holder(storage))),
            tuple(index for storage in outputs for index in self._tensors_in(storage)),
            custom_code=NPU_CUSTOM_CODE,
            custom_options=NPU_CUSTOM_OPTIONS,
        )

    def _add_regions(self) -> tuple[int, ...]:
        """A driver with fast memory replaces the base of region 2, so its offset in the arena means nothing."""
        image = self._image
        data = image.constants or bytes(BUFFER_ALIGNMENT * bool(image.banks))
        constants = self._add_bytes("constants", len(data), data=data or None)
        scratch = fast = self._add_bytes("scratch", image.arena_bytes, offset=0)
        if image.hardware.mode is MemoryMode.DEDICATED_SRAM:
            fast = self._add_bytes("scratch_fast", image.cache_bytes, offset=0)
        banks = {
            region: self._add_bytes(bank_name(region, bank.is_resident), len(bank.data), data=bank.data)
            for region, bank in image.banks.items()
        }
        # An input's place gives its region, so region 0 stands in for one that holds nothing.
        later = (banks.get(region, constants) for region in range(FIRST_BANK, max(banks, default=0) + 1))
        return constants, scratch, fast, *later

    def _tensors_in(self, storage: Storage) -> Sequence[int]:
        """What only passes from one island to another has no tensor in the source."""
        if storage not in self._aliases:
            offset = self._image.addresses[storage]
            self._aliases[storage] = [self._add_bytes(storage.name, storage.size_bytes, offset=offset)]
        return self._aliases[storage]

    def _add_bytes(self, name: str, size_bytes: int, data: bytes | None = None, offset: int = UNPLANNED) -> int:
        self.offsets[len(self.tensors)] = offset
        self.tensors.append(Tensor(name, (size_bytes,), TensorType.UINT8, data=data))
        return len(self.tensors) - 1
