"""The constants that each pass of a schedule reads, cut into the slices that its operations take."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from compiler.ir.passes import NpuPass
from compiler.npu.u55_u65 import pass_traits as traits
from compiler.schedule.columns import LOAD_COLUMNS, NONE, Load
from compiler.schedule.graph.views import ALIGNMENT_BYTES
from compiler.schedule.memory.constants import ConstantPool, WeightSlice
from compiler.schedule.problem import Problem
from compiler.schedule.schedule import Buffering, Stage
from compiler.support.arithmetic import IntArray, round_up
from compiler.target.hardware import Region


@dataclass(frozen=True, slots=True, eq=False)
class Loads:
    table: IntArray  # [load, Load]; a buffered load has no address yet
    buffered: IntArray  # its rows that go to SRAM; a buffer's number is its place here
    first_of_pass: IntArray  # or NONE; the slices of a pass follow each other
    constant_addresses: IntArray  # [pass, IFM | IFM2]


def list_loads(
    problem: Problem, stages: list[Stage], block_depths: list[int], buffering: list[Buffering], pool: ConstantPool
) -> Loads:
    passes = problem.stages.flow.passes
    rows: list[tuple[int, ...]] = []
    first_of_pass, constant_addresses = np.full(len(passes), NONE), np.full((len(passes), 2), NONE)
    for stage in stages:
        for index in range(stage.first_pass, stage.last_pass + 1):
            each = passes[index]
            if not isinstance(each, NpuPass):
                continue
            for slot, view in enumerate(each.operands):
                if view.storage.data is not None:
                    constant_addresses[index, slot] = pool.add(view.storage.data, view.storage.size_bytes)
            parts = _weight_parts(problem, each, stage.slice_depth, block_depths[index], pool)
            if (operand := traits.constant_operand(each)) is not None:
                size_bytes = round_up(each.operands[operand].storage.size_bytes, ALIGNMENT_BYTES)
                parts = [(int(constant_addresses[index, operand]), size_bytes, [])]
            if parts:
                first_of_pass[index] = len(rows)
            region = Region.CONSTANTS if buffering[index] is Buffering.NONE else problem.forms.sram_region
            for tick, (source, size_bytes, cores) in enumerate(parts, stage.first_tick):
                early = buffering[index] is Buffering.DOUBLE and tick > stage.first_tick
                rows.append((source, size_bytes, region, source, tick - early, tick, *cores))
    padded = [row + (0,) * (LOAD_COLUMNS - len(row)) for row in rows]
    table = np.array(padded, dtype=np.int64).reshape(-1, LOAD_COLUMNS)
    return Loads(table, np.flatnonzero(table[:, Load.REGION] != Region.CONSTANTS), first_of_pass, constant_addresses)


def weight_buffers(loads: IntArray) -> IntArray:
    """A row for each buffer, with the fields of `Buffer`."""
    buffered = loads[loads[:, Load.REGION] != Region.CONSTANTS][:, [Load.SIZE_BYTES, Load.FIRST_TICK, Load.LAST_TICK]]
    return np.column_stack([buffered, np.full(len(buffered), ALIGNMENT_BYTES)])


def _weight_parts(
    problem: Problem, each: NpuPass, slice_depth: int, block_depth: int, pool: ConstantPool
) -> list[tuple[int, int, list[int]]]:
    """For each slice: its address among the constants, its size, and the columns from RECORDS_APART on."""
    if each.weights is None:
        return []
    depth = each.ofm.shape.depth
    parts: list[tuple[int, int, list[int]]] = []
    weight_format = traits.weight_format(each, problem.hardware.accelerator, block_depth)
    for first in range(0, depth, slice_depth or depth):
        part = WeightSlice(each.weights, first, min(first + (slice_depth or depth), depth), weight_format)
        layout = problem.sizes.layout(part)
        address = pool.add(part, layout.size_bytes)
        apart = pool.records_apart(part, address)
        columns = [int(apart is not None)]
        for number, core in enumerate(layout.cores):
            records = core.scale_offset if apart is None else apart[number]
            columns += (records, core.scale_length, core.weight_offset, core.weight_length)
        parts.append((address, layout.size_bytes, columns))
    return parts
