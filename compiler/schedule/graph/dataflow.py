"""The passes in one order, and when each storage is alive in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from compiler.ir.passes import CpuPass, Kind, NpuPass, PassGraph, StartupPass, Storage
from compiler.schedule.graph.views import stripe_axis
from compiler.schedule.records import ROWS
from compiler.support.arithmetic import BoolArray, IntArray
from compiler.support.quick_classes import dataclass

RunningPass = NpuPass | CpuPass | StartupPass
NO_STORAGE = -1
IFM, IFM2, OFM = range(3)


@dataclass(frozen=True, slots=True, eq=False)
class Dataflow:
    passes: tuple[RunningPass, ...]  # the first is the start-up
    island: IntArray  # of each pass; -1 off the NPU
    operands: IntArray  # [pass, IFM | IFM2 | OFM]: a storage's number, or NO_STORAGE for a constant or none
    ofm_shapes: IntArray  # [pass, axis]
    stripe_axes: IntArray  # of each pass: the axis along which its stripes follow each other
    tables: tuple[bytes | None, ...]  # the lookup table of each pass
    storages: tuple[Storage, ...]  # without the constants
    number_of: Mapping[Storage, int]
    born: IntArray  # the first pass that needs each storage
    dies: IntArray  # the last; beyond the last pass if it outlives the inference
    exposed: BoolArray  # seen from outside its island, so dense NHWC in the arena
    persistent: BoolArray  # state and kept inputs: they outlive the inference, so they lie after the shared arena

    @property
    def ofm_rows(self) -> IntArray:
        """Of each pass, along the axis of its stripes."""
        return self.ofm_shapes[np.arange(len(self.passes)), self.stripe_axes]


def trace_dataflow(graph: PassGraph, order: Sequence[NpuPass | CpuPass], preserve_inputs: bool) -> Dataflow:
    passes = (StartupPass(writes=(*graph.inputs, *graph.persistent)), *order)
    users: dict[Storage, list[int]] = {}
    for index, each in enumerate(passes):
        for storage in (*each.reads, *each.writes):
            if storage.data is None:
                users.setdefault(storage, []).append(index)
    persistent = {*graph.persistent, *(graph.inputs if preserve_inputs else ())}
    for storage in (*graph.outputs, *persistent):
        if storage in users:
            users[storage].append(len(passes))

    on_npu = np.array([isinstance(each, NpuPass) for each in passes])
    island = np.where(on_npu, np.cumsum(on_npu & ~np.roll(on_npu, 1)) - 1, -1)
    born = np.array([indices[0] for indices in users.values()], dtype=np.int64)
    dies = np.array([indices[-1] for indices in users.values()], dtype=np.int64)
    island_or_end = np.append(island, -1)
    number_of = {storage: number for number, storage in enumerate(users)}
    return Dataflow(
        passes=passes,
        island=island,
        operands=np.array([_operand_numbers(each, number_of) for each in passes], dtype=np.int64),
        ofm_shapes=np.array([each.ofm.shape if isinstance(each, NpuPass) else (1, 1, 1) for each in passes]),
        stripe_axes=np.array([stripe_axis(each.ofm) if isinstance(each, NpuPass) else ROWS for each in passes]),
        tables=tuple(each.activation.table if isinstance(each, NpuPass) else None for each in passes),
        storages=tuple(users),
        number_of=number_of,
        born=born,
        dies=dies,
        exposed=(island_or_end[born] < 0) | (island_or_end[born] != island_or_end[dies]),
        persistent=np.array([storage in persistent for storage in users], dtype=bool),
    )


def sums_channels(each: NpuPass) -> bool:
    """Whether every output channel reads all input channels."""
    return each.kind in (Kind.CONV, Kind.MATMUL, Kind.REDUCE_SUM)


def can_slice(each: RunningPass) -> bool:
    """Whether its weights can come a few output channels at a time."""
    return isinstance(each, NpuPass) and each.weights is not None and not each.has_computed_weights


def constant_operand(each: NpuPass) -> int | None:
    """The operand that lives with the weights and may be buffered like them. A pass buffers only one thing."""
    constants = [slot for slot, view in enumerate(each.operands) if view.storage.data is not None]
    return constants[-1] if constants and each.weights is None else None


def _operand_numbers(each: RunningPass, number_of: Mapping[Storage, int]) -> list[int]:
    if not isinstance(each, NpuPass):
        return [NO_STORAGE] * 3
    reads = [number_of.get(storage, NO_STORAGE) for storage in each.reads]
    return [reads[0], reads[1] if len(reads) > 1 else NO_STORAGE, number_of[each.ofm.storage]]
