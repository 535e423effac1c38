"""What the allocator is given, and the checker of what it gives back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from compiler.support.arithmetic import IntArray

SIZE, FIRST, LAST, ALIGNMENT = range(4)  # as in a `Buffer`


class Buffer(NamedTuple):
    size_bytes: int
    first_tick: int
    last_tick: int
    alignment_bytes: int = 16  # a power of two


class Overlap(NamedTuple):
    """Two buffers that need not be disjoint: it is enough that one starts far enough after the other."""

    overwritten_input: int
    overwriting_output: int
    input_after_bytes: int
    output_after_bytes: int


class BufferSets(NamedTuple):
    """Several sets of buffers, each to be given addresses of its own."""

    buffers: IntArray  # [set, buffer, the fields of a `Buffer`]; some may be absent
    overlaps: IntArray  # the number of a set, and the fields of an `Overlap`
    addresses: IntArray  # the results; 0 for a buffer that is absent
    tops_bytes: IntArray

    @staticmethod
    def of(buffers: IntArray, overlaps: IntArray | Sequence[Sequence[int]] = ()) -> BufferSets:
        rows = np.array(overlaps, dtype=np.int64, order="C").reshape(-1, 1 + len(Overlap._fields))
        return BufferSets(buffers, rows, np.zeros(buffers.shape[:2], np.int64), np.zeros(len(buffers), np.int64))


def absent_buffers(set_count: int, count: int) -> IntArray:
    """They die before the first tick."""
    buffers = np.zeros((set_count, count, len(Buffer._fields)), dtype=np.int64)
    buffers[..., LAST] = -1
    return buffers


def allocation_faults(
    buffers: Sequence[Buffer], overlaps: Sequence[Overlap], addresses: Sequence[int]
) -> Iterator[str]:
    """The plain checker: a sentence for each misaligned buffer, and each pair that wrongly shares a byte."""
    for index, buffer in enumerate(buffers):
        if addresses[index] < 0 or addresses[index] % buffer.alignment_bytes:
            yield f"buffer {index} cannot start at byte {addresses[index]}"
    excused = {
        frozenset((overwritten_input, overwriting_output))
        for overwritten_input, overwriting_output, input_after, output_after in overlaps
        if addresses[overwritten_input] - addresses[overwriting_output] >= input_after
        or addresses[overwriting_output] - addresses[overwritten_input] >= output_after
    }
    for (i, a), (j, b) in combinations(enumerate(buffers), 2):
        tick, address = max(a.first_tick, b.first_tick), max(addresses[i], addresses[j])
        shared = address < min(addresses[i] + a.size_bytes, addresses[j] + b.size_bytes)
        if shared and tick <= min(a.last_tick, b.last_tick) and frozenset((i, j)) not in excused:
            yield f"buffers {i} and {j} both hold byte {address} at tick {tick}"
