"""One command stream with its regions and edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from compiler.formats.flatbuffer import damaged
from compiler.formats.tensors import MAX_TENSOR_BYTES, check_shape
from compiler.formats.tflite.builtins import CUSTOM
from compiler.formats.tflite.compiled import NPU_CUSTOM_CODE, NPU_CUSTOM_OPTIONS, UNPLANNED, arena_plan_metadata
from compiler.formats.tflite.model import Operator, Subgraph, Tensor, TensorType, TfliteModel
from compiler.support.errors import InputError
from compiler.target.hardware import Region

MAX_EDGES = 10_000

_TYPES = {1: TensorType.INT8, 2: TensorType.INT16, 4: TensorType.INT32, 8: TensorType.INT64}
_FURTHER_REGIONS = 5


class Edge(NamedTuple):
    """An input, an output or a variable. The format knows only the width of its elements."""

    tensor: Tensor
    offset: int  # in the scratch region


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
        for tensor, offset in self.inputs + self.outputs + self.variables:
            if not 0 <= offset <= self.scratch_bytes - tensor.size_bytes:
                place = f"has {tensor.size_bytes} bytes at offset {offset}"
                raise damaged(f"{tensor.name} {place}, outside the {self.scratch_bytes} bytes of scratch")

    def with_edges_of(self, original: Subgraph) -> RawProgram:
        """With the original's names, types and scales, wherever the sizes agree."""

        def described(edges: tuple[Edge, ...], indices: Sequence[int]) -> tuple[Edge, ...]:
            tensors = [replace(original.tensors[index], data=None) for index in indices]
            if [tensor.size_bytes for tensor in tensors] != [edge.tensor.size_bytes for edge in edges]:
                return edges
            return tuple(Edge(tensor, edge.offset) for tensor, edge in zip(tensors, edges, strict=True))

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
        edges = self.inputs + self.variables + self.outputs
        tensors = (*regions, *(edge.tensor for edge in edges))
        first_output = len(tensors) - len(self.outputs)
        operands, outputs = range(len(regions), first_output), tuple(range(first_output, len(tensors)))
        operator = Operator(
            CUSTOM,
            (0, 1, 2, 3, *[4] * _FURTHER_REGIONS, *operands),
            outputs,
            custom_code=NPU_CUSTOM_CODE,
            custom_options=NPU_CUSTOM_OPTIONS,
        )
        plan = arena_plan_metadata([(UNPLANNED, UNPLANNED, 0, 0, UNPLANNED, *(edge.offset for edge in edges))])
        return TfliteModel((Subgraph(tensors, (operator,), tuple(operands[: len(self.inputs)]), outputs),), (plan,))


def edge_of(role: str, number: int, shape: Sequence[int], element_bytes: int, offset: int, region: int) -> Edge:
    name = f"{role} {number}"
    if number >= MAX_EDGES:
        raise InputError(f"the program has more than the limit of {MAX_EDGES:,} {role}s")
    if element_bytes not in _TYPES:
        raise damaged(f"{name} has elements of {element_bytes} bytes")
    if region != Region.ARENA:
        raise InputError(f"{name} lies in region {region}, not in the scratch; compile without --separate-io-regions")
    check_shape(name, tuple(shape), 8 * element_bytes)
    return Edge(Tensor(name, tuple(shape), _TYPES[element_bytes], is_variable=role == "variable"), offset)
