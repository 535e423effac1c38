"""One command stream with its regions and edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from typing import NamedTuple

from compiler.formats.driver_payload import has_separate_io
from compiler.formats.flatbuffer import damaged
from compiler.formats.separate_io import INPUT_REGION, OUTPUT_REGION, edge_offsets
from compiler.formats.tensors import MAX_TENSOR_BYTES, check_shape
from compiler.formats.tflite.builtins import CUSTOM
from compiler.formats.tflite.compiled import NPU_CUSTOM_CODE, NPU_CUSTOM_OPTIONS, UNPLANNED, arena_plan_metadata
from compiler.formats.tflite.model import Operator, Subgraph, Tensor, TensorType, TfliteModel
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass, replace
from compiler.target.hardware import Region

MAX_EDGES = 10_000

_TYPES = {1: TensorType.INT8, 2: TensorType.INT16, 4: TensorType.INT32, 8: TensorType.INT64}
_FURTHER_REGIONS = 5


class Edge(NamedTuple):
    """An input, an output or a variable. The format knows only the width of its elements."""

    tensor: Tensor
    offset: int
    region: int = Region.ARENA


@dataclass(frozen=True, slots=True, kw_only=True)
class RawProgram:
    payload: bytes = field(repr=False)  # for the driver
    constants: bytes = field(repr=False)  # region 0
    scratch_bytes: int  # region 1
    cache_bytes: int | None  # region 2; None if the format does not record it
    inputs: tuple[Edge, ...]
    outputs: tuple[Edge, ...]
    variables: tuple[Edge, ...] = ()

    def __post_init__(self) -> None:
        for size_bytes in (self.scratch_bytes, self.cache_bytes or 0):
            if not 0 <= size_bytes <= MAX_TENSOR_BYTES:
                raise damaged(f"it asks for a region of {size_bytes} bytes")
        is_separate = has_separate_io(self.payload)
        sides = ((self.inputs, INPUT_REGION), (self.outputs, OUTPUT_REGION), (self.variables, Region.ARENA))
        for edges, own_region in sides:
            _check_region(edges, own_region if is_separate else Region.ARENA)
        if is_separate and self.variables:
            raise InputError("a program with state and separate regions for its edges is not supported")
        for tensor, offset, region in self.inputs + self.outputs + self.variables:
            if region == Region.ARENA and not 0 <= offset <= self.scratch_bytes - tensor.size_bytes:
                place = f"has {tensor.size_bytes} bytes at offset {offset}"
                raise damaged(f"{tensor.name} {place}, outside the {self.scratch_bytes} bytes of scratch")

    def with_edges_of(self, original: Subgraph) -> RawProgram:
        """With the original's names, types and scales, wherever the sizes agree."""

        def described(edges: tuple[Edge, ...], indices: Sequence[int]) -> tuple[Edge, ...]:
            tensors = [replace(original.tensors[index], data=None) for index in indices]
            if [tensor.size_bytes for tensor in tensors] != [edge.tensor.size_bytes for edge in edges]:
                return edges
            return tuple(edge._replace(tensor=tensor) for tensor, edge in zip(tensors, edges, strict=True))

        inputs, outputs = described(self.inputs, original.inputs), described(self.outputs, original.outputs)
        return replace(self, inputs=inputs, outputs=outputs)

    def as_model(self) -> TfliteModel:
        """A model of one `ethos-u` operator, which is what the simulator runs. All further regions are empty."""
        regions = (
            Tensor("command_stream", (len(self.payload),), TensorType.UINT8, data=self.payload),
            Tensor("constants", (len(self.constants),), TensorType.UINT8, data=self.constants or None),
            Tensor("scratch", (self.scratch_bytes,), TensorType.UINT8),
            Tensor("scratch_fast", (self.cache_bytes or 0,), TensorType.UINT8),
            Tensor("nothing", (0,), TensorType.UINT8),
        )
        if has_separate_io(self.payload):
            return self._as_separate_model(regions)
        edges = self.inputs + self.variables + self.outputs
        tensors = (*regions, *(edge.tensor for edge in edges))
        first_output = len(tensors) - len(self.outputs)
        operands, outputs = range(len(regions), first_output), tuple(range(first_output, len(tensors)))
        operator = _npu_operator((*[4] * _FURTHER_REGIONS, *operands), outputs)
        plan = arena_plan_metadata([(UNPLANNED, UNPLANNED, 0, 0, UNPLANNED, *(edge.offset for edge in edges))])
        return TfliteModel((Subgraph(tensors, (operator,), tuple(operands[: len(self.inputs)]), outputs),), (plan,))

    def _as_separate_model(self, regions: tuple[Tensor, ...]) -> TfliteModel:
        """The order of an operator's tensors gives their offsets."""
        by_place = dict(
            sorted({(each.region, each.offset): each.tensor for each in self.inputs + self.outputs}.items())
        )
        index_of = {place: index for index, place in enumerate(by_place, len(regions))}
        inputs, outputs = (tuple(index_of[e.region, e.offset] for e in side) for side in (self.inputs, self.outputs))
        operator = _npu_operator(sorted(set(inputs)), sorted(set(outputs)))
        return TfliteModel((Subgraph((*regions, *by_place.values()), (operator,), inputs, outputs),))


def _npu_operator(inputs: Sequence[int], outputs: Sequence[int]) -> Operator:
    return Operator(
        CUSTOM, (0, 1, 2, 3, *inputs), tuple(outputs), custom_code=NPU_CUSTOM_CODE, custom_options=NPU_CUSTOM_OPTIONS
    )


def _check_region(edges: Sequence[Edge], region: int) -> None:
    for edge in edges:
        if edge.region != region:
            raise damaged(f"{edge.tensor.name} lies in region {edge.region}, and its commands expect {region:d}")
    places = sorted({(edge.offset, edge.tensor.size_bytes) for edge in edges})
    if region != Region.ARENA and [offset for offset, _ in places] != edge_offsets(size for _, size in places)[:-1]:
        raise damaged(f"the tensors of region {region} do not follow each other")


def edge_of(role: str, number: int, shape: Sequence[int], element_bytes: int, offset: int, region: int) -> Edge:
    name = f"{role} {number}"
    if number >= MAX_EDGES:
        raise InputError(f"the program has more than the limit of {MAX_EDGES:,} {role}s")
    if element_bytes not in _TYPES:
        raise damaged(f"{name} has elements of {element_bytes} bytes")
    check_shape(name, tuple(shape), 8 * element_bytes)
    return Edge(Tensor(name, tuple(shape), _TYPES[element_bytes], is_variable=role == "variable"), offset, region)
