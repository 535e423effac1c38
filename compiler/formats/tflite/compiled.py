"""The `ethos-u` operators and the arena plan of a compiled model, whichever compiler made it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field

import numpy as np
from numpy.typing import NDArray

from compiler.formats.driver_payload import has_separate_io, unpack_payload
from compiler.formats.tflite.model import ABSENT, Metadata, Operator, Subgraph, Tensor, TfliteModel
from compiler.support.errors import InputError
from compiler.support.quick_classes import dataclass
from compiler.target.accelerator import Accelerator
from compiler.target.hardware import REGIONS

NPU_CUSTOM_CODE = "ethos-u"
NPU_CUSTOM_OPTIONS = bytes((1, 4, 1))  # the FlexBuffer for the integer 1
ARENA_PLAN_NAME = "OfflineMemoryAllocation"
UNPLANNED = -1  # in place of an arena offset: a constant, or a tensor that the runtime places
RESIDENT_PREFIX = "resident_"  # names a tensor that the firmware is to copy into SRAM

_PLAN_HEADER_WORDS = 3  # version, subgraphs, tensors
_FIXED_INPUTS = 4  # payload, constants, scratch, fast scratch


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class NpuOperator:
    """Tensors are indices in its subgraph."""

    subgraph: int
    index: int  # among the operators of that subgraph
    accelerator: Accelerator
    words: NDArray[np.uint32] = field(repr=False)
    constants: bytes = field(repr=False)  # region 0
    scratch_bytes: int  # region 1
    fast_scratch_bytes: int  # region 2
    regions: tuple[int, ...]  # the tensor behind each region
    inputs: tuple[int, ...]  # without the four above
    outputs: tuple[int, ...]
    banks: Mapping[int, Tensor] = field(default_factory=dict, repr=False)  # the later regions that hold constants
    has_resident_commands: bool = False
    has_separate_io: bool = False  # its inputs are copied into region 3, and its outputs out of region 4


def bank_name(region: int, is_resident: bool) -> str:
    return RESIDENT_PREFIX * is_resident + f"constants_in_region_{region}"


def is_npu_operator(operator: Operator) -> bool:
    return operator.is_custom and operator.custom_code == NPU_CUSTOM_CODE


def is_compiled(model: TfliteModel) -> bool:
    return any(is_npu_operator(operator) for subgraph in model.subgraphs for operator in subgraph.operators)


def npu_operators(model: TfliteModel) -> tuple[NpuOperator, ...]:
    return tuple(
        _npu_operator(subgraph, subgraph_index, index)
        for subgraph_index, subgraph in enumerate(model.subgraphs)
        for index, operator in enumerate(subgraph.operators)
        if is_npu_operator(operator)
    )


def arena_plan(model: TfliteModel) -> tuple[tuple[int, ...], ...] | None:
    """For each subgraph, the arena offset of each tensor, or UNPLANNED. None if the model has no plan."""
    entries = [entry.data for entry in model.metadata if entry.name == ARENA_PLAN_NAME]
    if not entries:
        return None
    words = np.frombuffer(entries[-1], "<i4", len(entries[-1]) // 4).tolist()
    counts = [len(subgraph.tensors) for subgraph in model.subgraphs]
    offsets = words[_PLAN_HEADER_WORDS:]
    if len(words) < _PLAN_HEADER_WORDS + sum(counts) or words[2] != sum(counts):
        raise InputError(f"the arena plan does not have one offset for each of the model's {sum(counts)} tensors")
    if min(offsets, default=0) < UNPLANNED:
        raise InputError(f"the arena plan holds the offset {min(offsets)}")
    ends = np.cumsum(counts).tolist()
    return tuple(tuple(offsets[end - count : end]) for end, count in zip(ends, counts, strict=True))


def arena_plan_metadata(plan: Sequence[Sequence[int]]) -> Metadata:
    offsets = [offset for subgraph in plan for offset in subgraph]
    return Metadata(ARENA_PLAN_NAME, np.array([0, len(plan), len(offsets), *offsets], "<i4").tobytes())


def _npu_operator(subgraph: Subgraph, subgraph_index: int, index: int) -> NpuOperator:
    operator = subgraph.operators[index]
    if len(operator.inputs) < _FIXED_INPUTS or ABSENT in operator.inputs:
        raise InputError(f"ethos-u operator {index} lacks some of its inputs")
    payload, constants, scratch, fast_scratch = (subgraph.tensors[i] for i in operator.inputs[:_FIXED_INPUTS])
    accelerator, words = unpack_payload(payload.data or b"")
    further = enumerate((subgraph.tensors[i] for i in operator.inputs[_FIXED_INPUTS:]), _FIXED_INPUTS - 1)
    return NpuOperator(
        subgraph=subgraph_index,
        index=index,
        accelerator=accelerator,
        words=words,
        constants=constants.data or b"",
        scratch_bytes=scratch.size_bytes,
        fast_scratch_bytes=fast_scratch.size_bytes,
        regions=(operator.inputs[1:] + operator.outputs)[:REGIONS],
        inputs=operator.inputs[_FIXED_INPUTS:],
        outputs=operator.outputs,
        banks={
            region: tensor
            for region, tensor in further
            if tensor.name.removeprefix(RESIDENT_PREFIX) == bank_name(region, False)
            and region < REGIONS
            and len(tensor.data or b"") >= tensor.size_bytes > 0
        },
        has_resident_commands=payload.name.startswith(RESIDENT_PREFIX),
        has_separate_io=has_separate_io(payload.data or b""),
    )
