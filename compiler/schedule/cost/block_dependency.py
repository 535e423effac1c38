"""How far each operation may start before the one in front of it has finished."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from compiler.schedule.graph.dataflow import IFM, IFM2, OFM
from compiler.schedule.problem import Problem
from compiler.schedule.records import Tiles
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner

_LOW, _HIGH = range(2)  # the corners of a box, each with rows, columns and channels
_CHANNELS = 2

_Record: TypeAlias = Any  # with the fields of `Views` or `Windows`, or an array of such


class _Side(NamedTuple):
    """One operation of each pair."""

    passes: IntArray
    start: IntArray
    end: IntArray
    blocks: IntArray


class _Passes(NamedTuple):
    storages: IntArray
    views: _Record
    windows: _Record
    job_depth: IntArray
    turns_back: bool


def block_dependencies(
    problem: Problem, earlier: Tiles, later: Tiles, earlier_blocks: IntArray, later_blocks: IntArray
) -> IntArray:
    """For pairs of operations: at most i + j, wherever the later's job i reads the earlier's block j from the end.

    Storages are compared, not addresses: bytes change hands only once nothing will read their old contents.
    """
    writers, readers = (
        _Side(*map(np.ascontiguousarray, (tiles.passes, tiles.start, tiles.end, blocks)))
        for tiles, blocks in ((earlier, earlier_blocks), (later, later_blocks))
    )
    geometry = problem.stages.geometry
    records = (geometry.flow.operands, geometry.view_records, geometry.window_records)
    passes = _Passes(*records, problem.job_depths, problem.npu.jobs_turn_back)
    dependencies = np.full(len(later), problem.largest_dependency)
    _lower_to_first_clash(passes, writers, readers, dependencies, *np.empty((2, 2, 3), dtype=np.int64))
    return dependencies


@jit_entry
def _lower_to_first_clash(
    passes: _Passes, writers: _Side, readers: _Side, dependencies: IntArray, written: IntArray, read: IntArray
) -> None:
    for pair in range(len(dependencies)):
        writer, reader = writers.passes[pair], readers.passes[pair]
        last_block = _count_blocks(writers, pair) - 1
        for operand in range(IFM, IFM2 + 1):
            if passes.storages[reader, operand] != passes.storages[writer, OFM]:
                continue
            view = passes.views[operand, reader]
            for job in range(dependencies[pair]):
                if job >= dependencies[pair] or not _find_job(passes, readers, pair, operand, job, read):
                    break
                for block in range(min(dependencies[pair] - job, last_block + 1)):
                    _find_block(writers, pair, last_block - block, written)
                    if _clash(view, read, passes.views[OFM, writer], written):
                        dependencies[pair] = job + block
                        break


@jit_inner
def _blocks_along(side: _Side, pair: int, axis: int) -> int:
    return int((side.end[pair, axis] - side.start[pair, axis] - 1) // side.blocks[pair, axis] + 1)


@jit_inner
def _count_blocks(side: _Side, pair: int) -> int:
    count = 1
    for axis in range(3):
        count *= _blocks_along(side, pair, axis)
    return count


@jit_inner
def _find_block(side: _Side, pair: int, number: int, box: IntArray) -> None:
    """Blocks are numbered depth first, then along the width, then down."""
    for axis in range(_CHANNELS, -1, -1):
        number, place = divmod(number, _blocks_along(side, pair, axis))
        box[_LOW, axis] = side.start[pair, axis] + place * side.blocks[pair, axis]
        box[_HIGH, axis] = min(box[_LOW, axis] + side.blocks[pair, axis], side.end[pair, axis])


@jit_inner
def _find_job(passes: _Passes, side: _Side, pair: int, operand: int, job: int, box: IntArray) -> bool:
    """What a job reads, if the operation has that many. This is `input_extent` for one block and one depth slice."""
    index = side.passes[pair]
    view, window, job_depth = passes.views[operand, index], passes.windows[operand, index], passes.job_depth[index]
    slices = (passes.views[IFM, index].shape[_CHANNELS] - 1) // job_depth + 1 if job_depth else 1
    block, depth_slice = divmod(job, slices)
    if block >= _count_blocks(side, pair):
        return False
    _find_block(side, pair, block, box)
    for axis in range(3):
        first = box[_LOW, axis] * window.stride[axis] - window.pad[axis]
        last = (box[_HIGH, axis] - 1) * window.stride[axis] - window.pad[axis] + window.span[axis] - 1
        box[_LOW, axis] = max(first, 0) >> window.upshift[axis]
        box[_HIGH, axis] = min((last >> window.upshift[axis]) + 1, view.shape[axis])
    if job_depth and operand == IFM:
        if passes.turns_back and block % _blocks_along(side, pair, _CHANNELS) % 2:
            depth_slice = slices - 1 - depth_slice
        box[_LOW, _CHANNELS] += depth_slice * job_depth
        box[_HIGH, _CHANNELS] = min(box[_HIGH, _CHANNELS], box[_LOW, _CHANNELS] + job_depth)
    return True


@jit_inner
def _clash(reader: _Record, read: IntArray, writer: _Record, written: IntArray) -> bool:
    """A view that is no plain box of its storage counts from its first byte to its last."""
    if reader.is_box and writer.is_box:
        for axis in range(3):
            shift = reader.origin[axis] - writer.origin[axis]
            if read[_LOW, axis] + shift >= written[_HIGH, axis] or written[_LOW, axis] >= read[_HIGH, axis] + shift:
                return False
        return True
    read_first, read_end = _byte_range(reader, read)
    write_first, write_end = _byte_range(writer, written)
    return read_first < write_end and write_first < read_end


@jit_inner
def _byte_range(view: _Record, box: IntArray) -> tuple[int, int]:
    first, end = view.offset_bytes, view.offset_bytes + view.element_bytes
    for axis in range(3):
        first += box[_LOW, axis] * view.strides_bytes[axis]
        end += (box[_HIGH, axis] - 1) * view.strides_bytes[axis]
    return first, end
