"""How far each operation may start before the one in front of it has finished."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.schedule.graph.dataflow import IFM, IFM2, OFM
from compiler.schedule.problem import Problem
from compiler.schedule.records import NONE, Records, Tiles
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner

# The corners of a box within a tile, those of the tile, its block, and how many of those it has; each along three axes.
_LOW, _HIGH, _START, _END, _BLOCK, _COUNT, _BOX_ROWS = range(7)
_CHANNELS = 2


class _Pairs(NamedTuple):
    passes: IntArray  # of each tile, and so are the next three
    start: IntArray
    end: IntArray
    block_rows: IntArray
    blocks: IntArray  # [row, choice, column]
    later: IntArray


class _Passes(NamedTuple):
    storages: IntArray
    views: Records  # with the fields of `Views`, as the next has those of `Windows`
    windows: Records
    job_depth: IntArray
    turns_back: bool


def block_dependencies(
    problem: Problem, tiles: Tiles, later: IntArray, blocks: IntArray, block_rows: IntArray
) -> IntArray:
    """[pair, the earlier's choice of block, the later's], for each of the `later` tiles and the one before it.

    It is at most i + j, wherever the later's job i reads the earlier's block j from the end. Storages are compared, not
    addresses: bytes change hands only once nothing will read their old contents.
    """
    geometry, choices = problem.stages.geometry, blocks.shape[1]
    records = (geometry.flow.operands, geometry.view_records, geometry.window_records)
    passes = _Passes(*records, problem.job_depths, problem.npu.jobs_turn_back)
    pairs = _Pairs._make(map(np.ascontiguousarray, (tiles.passes, tiles.start, tiles.end, block_rows, blocks, later)))
    dependencies = np.full((len(later), choices, choices), problem.largest_dependency)
    latest, boxes = np.full(len(problem.job_depths), NONE), np.empty((2, _BOX_ROWS, 3), dtype=np.int64)
    _lower_each(passes, pairs, dependencies, latest, *boxes)
    return dependencies


@jit_entry
def _lower_each(
    passes: _Passes, pairs: _Pairs, dependencies: IntArray, latest: IntArray, written: IntArray, read: IntArray
) -> None:
    """Most pairs come up in several schedules, so each pass's `latest` pair is kept."""
    for pair in range(len(pairs.later)):
        tile, found = pairs.later[pair], dependencies[pair]
        writer, reader = pairs.passes[tile - 1], pairs.passes[tile]
        output = passes.storages[writer, OFM]
        if passes.storages[reader, IFM] != output and passes.storages[reader, IFM2] != output:
            continue
        known, latest[reader] = latest[reader], pair
        is_known = known != NONE and _is_like(pairs, pairs.later[known], tile)
        for first in range(found.shape[0]):
            for second in range(found.shape[1]):
                if is_known:
                    found[first, second] = dependencies[known, first, second]
                else:
                    _take_tile(pairs, tile - 1, first, written)
                    _take_tile(pairs, tile, second, read)
                    found[first, second] = _first_clash(passes, writer, written, reader, read, found[first, second])


@jit_inner
def _is_like(pairs: _Pairs, one: int, other: int) -> bool:
    for back in range(2):
        a, b = one - back, other - back
        if pairs.passes[a] != pairs.passes[b]:
            return False
        for axis in range(3):
            if pairs.start[a, axis] != pairs.start[b, axis] or pairs.end[a, axis] != pairs.end[b, axis]:
                return False
            for choice in range(pairs.blocks.shape[1]):
                if pairs.blocks[pairs.block_rows[a], choice, axis] != pairs.blocks[pairs.block_rows[b], choice, axis]:
                    return False
    return True


@jit_inner
def _take_tile(pairs: _Pairs, tile: int, choice: int, box: IntArray) -> None:
    for axis in range(3):
        box[_START, axis], box[_END, axis] = pairs.start[tile, axis], pairs.end[tile, axis]
        box[_BLOCK, axis] = pairs.blocks[pairs.block_rows[tile], choice, axis]
        box[_COUNT, axis] = (box[_END, axis] - box[_START, axis] - 1) // box[_BLOCK, axis] + 1


@jit_inner
def _first_clash(passes: _Passes, writer: int, written: IntArray, reader: int, read: IntArray, most: int) -> int:
    last_block = _count_blocks(written) - 1
    for operand in range(IFM, IFM2 + 1):
        if passes.storages[reader, operand] != passes.storages[writer, OFM]:
            continue
        job = 0
        while job < most and _find_job(passes, reader, operand, job, read):
            for block in range(min(most - job, last_block + 1)):
                _find_block(last_block - block, written)
                if _clash(passes.views[operand, reader], read, passes.views[OFM, writer], written):
                    most = job + block
                    break
            job += 1
    return most


@jit_inner
def _count_blocks(box: IntArray) -> int:
    return int(box[_COUNT, 0] * box[_COUNT, 1] * box[_COUNT, 2])


@jit_inner
def _find_block(number: int, box: IntArray) -> None:
    """Blocks are numbered depth first, then along the width, then down."""
    for axis in range(_CHANNELS, -1, -1):
        number, place = divmod(number, box[_COUNT, axis])
        box[_LOW, axis] = box[_START, axis] + place * box[_BLOCK, axis]
        box[_HIGH, axis] = min(box[_LOW, axis] + box[_BLOCK, axis], box[_END, axis])


@jit_inner
def _find_job(passes: _Passes, index: int, operand: int, job: int, box: IntArray) -> bool:
    """What a job reads, if the operation has that many. This is `input_extent` for one block and one depth slice."""
    view, window, job_depth = passes.views[operand, index], passes.windows[operand, index], passes.job_depth[index]
    slices = (passes.views[IFM, index].shape[_CHANNELS] - 1) // job_depth + 1 if job_depth else 1
    block, depth_slice = divmod(job, slices)
    if block >= _count_blocks(box):
        return False
    _find_block(block, box)
    for axis in range(3):
        first = box[_LOW, axis] * window.stride[axis] - window.pad[axis]
        last = (box[_HIGH, axis] - 1) * window.stride[axis] - window.pad[axis] + window.span[axis] - 1
        box[_LOW, axis] = max(first, 0) >> window.upshift[axis]
        box[_HIGH, axis] = min((last >> window.upshift[axis]) + 1, view.shape[axis])
    if job_depth and operand == IFM:
        if passes.turns_back and block % box[_COUNT, _CHANNELS] % 2:
            depth_slice = slices - 1 - depth_slice
        box[_LOW, _CHANNELS] += depth_slice * job_depth
        box[_HIGH, _CHANNELS] = min(box[_HIGH, _CHANNELS], box[_LOW, _CHANNELS] + job_depth)
    return True


@jit_inner
def _clash(reader: Records, read: IntArray, writer: Records, written: IntArray) -> bool:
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
def _byte_range(view: Records, box: IntArray) -> tuple[int, int]:
    first, end = view.offset_bytes, view.offset_bytes + view.element_bytes
    for axis in range(3):
        first += box[_LOW, axis] * view.strides_bytes[axis]
        end += (box[_HIGH, axis] - 1) * view.strides_bytes[axis]
    return first, end
