"""What one method of a .pte file holds, as plain records."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import field

from compiler.support.quick_classes import dataclass

COMPILED_BACKEND = "EthosUBackend"
TOSA_BACKEND = "TOSABackend"


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class PteTensor:
    shape: tuple[int, ...]  # the largest, if it is dynamic
    element_bytes: int
    is_planned: bool  # it has a place in a planned buffer
    is_constant: bool
    is_external: bool  # its data is in a .ptd file

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        return self.elements * self.element_bytes


@dataclass(frozen=True, slots=True, eq=False)
class Delegate:
    """A part of the model that ExecuTorch hands to a back end."""

    backend: str
    blob: bytes = field(repr=False)
    specs: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class KernelCall:
    name: str  # such as aten::sort
    inputs: tuple[PteTensor, ...]
    outputs: tuple[PteTensor, ...]


@dataclass(frozen=True, slots=True)
class DelegateCall:
    delegate: Delegate
    arguments: tuple[PteTensor, ...]  # the inputs, and then the outputs


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Method:
    calls: tuple[KernelCall | DelegateCall, ...]  # in running order
    tensors: tuple[PteTensor, ...]
    edges: tuple[PteTensor, ...]  # its inputs and outputs
    output_bytes: int
    planned_bytes: int
    value_count: int
    argument_count: int  # over all calls
    named_data: Mapping[str, bytes] = field(repr=False)
    file_bytes: int

    @property
    def delegate_calls(self) -> list[DelegateCall]:
        return [call for call in self.calls if isinstance(call, DelegateCall)]
