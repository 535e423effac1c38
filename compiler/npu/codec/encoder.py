"""Weights in stream order to compressed bytes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler.npu.codec.arrays import AnyWeights
from compiler.npu.codec.bitstream import (
    LANES,
    MAX_INDEX_LEAD,
    MAX_NARROW_INDEX_BITS,
    MAX_ZDIV,
    NARROW_LANES,
    WDIV_UNCOMPRESSED,
)
from compiler.npu.codec.plan import plan_coding, planned_lengths
from compiler.support.arithmetic import IntArray, ceil_div
from compiler.support.jit.kernels import jit_entry, jit_inlined, jit_inner

_ONES = (1 << 32) - 1


def encoded_length(stream: AnyWeights) -> int:
    """`len(encode_weights(stream))`, without writing a bit."""
    return planned_lengths(np.reshape(stream, (1, -1)))[0]


def encode_weights(stream: AnyWeights) -> bytes:
    """Weights from -255 to 255, as a multiple of 16 bytes."""
    codes, positions, codebooks, slices, length = plan_coding(stream)
    output = np.zeros(length // 4 + 1, np.uint32)
    most_indices = int(slices["count"].max(initial=0))
    indices, runs = np.empty(most_indices + LANES, np.int64), np.empty(most_indices + 1, np.int64)
    bits = _write(output, codes, positions, codebooks, slices, indices, runs)
    # The end mark and the filler are all ones.
    output[bits // 32] |= _ONES << bits % 32 & _ONES
    output[ceil_div(bits, 32) :] = _ONES
    return output[:-1].astype("<u4", copy=False).tobytes()


@jit_entry
def _write(
    output: NDArray[np.uint32],
    codes: NDArray[np.uint16],
    positions: NDArray[np.int32],
    codebooks: Any,
    slices: Any,
    indices: IntArray,
    runs: IntArray,
) -> int:
    at = 0
    for piece in slices:
        book, run_count = codebooks[piece.codebook], 0
        if book.zero_runs and piece.new_codebook:
            runs[0], run_count = piece.leading_zeros, 1
        for number in range(piece.count):
            position = piece.first + number
            if book.zero_runs:
                runs[run_count] = positions[position + 1] - positions[position] - 1
                position, run_count = positions[position], run_count + 1
            indices[number] = book.index_of[codes[position]]
        for number in range(piece.count, piece.count + LANES):  # these fill the last chunk
            indices[number] = 0
        at = _write_header(output, at, piece, book)
        at = _write_chunks(output, at, piece, book, indices, runs[:run_count])
    return int(at)


@jit_inner
def _write_header(output: NDArray[np.uint32], at: int, piece: Any, book: Any) -> int:
    at = _put(output, at, piece.zdiv, 3)
    at = _put(output, at, piece.count - 1, 15)
    at = _put(output, at, piece.wdiv | piece.truncated << 3 | piece.new_codebook << 4, 5)
    if piece.new_codebook:
        at = _put(output, at, book.direct_offset | max(book.palette_size - 1, 0) << 5 | book.palette_bits - 2 << 10, 13)
        for entry in range(book.palette_size):
            at = _put(output, at, book.palette[entry], book.palette_bits)
    return at


@jit_inner
def _write_chunks(output: NDArray[np.uint32], at: int, piece: Any, book: Any, indices: IntArray, runs: IntArray) -> int:
    uncompressed = piece.wdiv == WDIV_UNCOMPRESSED
    wdiv, zdiv = book.uncompressed_bits if uncompressed else piece.wdiv, piece.zdiv
    indices_done = runs_done = indices_sent = runs_sent = index_progress = run_progress = 0
    while True:
        lead = indices_done - runs_done
        has_indices = indices_done < piece.count and (len(runs) == 0 or lead < MAX_INDEX_LEAD)
        has_runs = runs_done < len(runs) and lead >= 0
        indices_due, runs_due = min(indices_done, piece.count), min(runs_done, len(runs))
        second_flags = second_flag_count = 0
        if has_indices and uncompressed:
            indices_done += LANES if wdiv <= MAX_NARROW_INDEX_BITS else NARROW_LANES
        elif has_indices:
            flags = 0
            for lane in range(LANES):
                left = (indices[np.uint64(indices_done)] >> wdiv) - index_progress
                flags |= (left > 0) << lane
                second_flags |= (left > 1) << second_flag_count
                second_flag_count += left > 0
                complete = (left < 2) | (piece.truncated != 0)  # a branch would be mispredicted
                indices_done, index_progress = indices_done + complete, (index_progress + 2) * (1 - complete)
            at = _put(output, at, flags, LANES)
        if has_runs:
            flags, lanes = 0, NARROW_LANES if zdiv == MAX_ZDIV else LANES
            for lane in range(lanes):
                complete = runs_done >= len(runs) or runs[runs_done] >> zdiv == run_progress
                flags |= (not complete) << lane
                runs_done, run_progress = runs_done + complete, 0 if complete else run_progress + 1
            at = _put(output, at, flags, lanes)
        at = _put(output, at, second_flags, second_flag_count)
        at = _put_each(output, at, indices[indices_sent:indices_due], wdiv)
        at = _put_each(output, at, runs[runs_sent:runs_due], zdiv)
        indices_sent, runs_sent = indices_due, runs_due
        if not (has_indices or has_runs):
            return at


@jit_inlined
def _put_each(output: NDArray[np.uint32], at: int, values: IntArray, width: int) -> int:
    """Gathers as many as a word holds, since each store must wait for the one before."""
    gathered = bits = 0
    for number in range(len(values)):
        if bits + width > 32:
            at, gathered, bits = _put(output, at, gathered, bits), 0, 0
        gathered |= (values[number] & (1 << width) - 1) << bits
        bits += width
    return _put(output, at, gathered, bits)


@jit_inlined
def _put(output: NDArray[np.uint32], at: int, value: int, width: int) -> int:
    """Appends the low `width` bits of the value; at most 32."""
    bits = (value & (1 << width) - 1) << (at & 31)
    output[at >> 5] |= bits & _ONES
    output[(at >> 5) + 1] = bits >> 32
    return at + width
