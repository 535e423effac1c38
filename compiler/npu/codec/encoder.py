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
from compiler.support.jit.kernels import jit_entry, jit_inner

_FIELD_SPILL_BYTES = 3


def encoded_length(stream: AnyWeights) -> int:
    """`len(encode_weights(stream))`, without writing a bit."""
    return planned_lengths(np.reshape(stream, (1, -1)))[0]


def encode_weights(stream: AnyWeights) -> bytes:
    """Weights from -255 to 255, as a multiple of 16 bytes."""
    codes, positions, codebooks, slices, length = plan_coding(stream)
    output = np.zeros(length + _FIELD_SPILL_BYTES, np.uint8)
    most_indices = int(slices["count"].max(initial=0))
    indices, runs = np.empty(most_indices, np.int64), np.empty(most_indices + 1, np.int64)
    bits = _write(output, codes, positions, codebooks, slices, indices, runs)
    # The end mark and the filler are all ones.
    output[bits // 8] |= 0xFF << bits % 8 & 0xFF
    output[ceil_div(bits, 8) :] = 0xFF
    return output[:length].tobytes()


@jit_entry
def _write(
    output: NDArray[np.uint8],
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
        at = _write_header(output, at, piece, book)
        at = _write_chunks(output, at, piece, book, indices, runs[:run_count])
    return int(at)


@jit_inner
def _write_header(output: NDArray[np.uint8], at: int, piece: Any, book: Any) -> int:
    at = _put(output, at, piece.zdiv, 3)
    at = _put(output, at, piece.count - 1, 15)
    at = _put(output, at, piece.wdiv | piece.truncated << 3 | piece.new_codebook << 4, 5)
    if piece.new_codebook:
        at = _put(output, at, book.direct_offset | max(book.palette_size - 1, 0) << 5 | book.palette_bits - 2 << 10, 13)
        for entry in range(book.palette_size):
            at = _put(output, at, book.palette[entry], book.palette_bits)
    return at


@jit_inner
def _write_chunks(output: NDArray[np.uint8], at: int, piece: Any, book: Any, indices: IntArray, runs: IntArray) -> int:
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
            for _ in range(LANES):
                left = (indices[indices_done] >> wdiv) - index_progress if indices_done < piece.count else 0
                at = _put(output, at, left > 0, 1)
                second_flags |= (left > 1) << second_flag_count
                second_flag_count += left > 0
                complete = left < 2 or piece.truncated != 0
                indices_done, index_progress = indices_done + complete, 0 if complete else index_progress + 2
        if has_runs:
            for _ in range(NARROW_LANES if zdiv == MAX_ZDIV else LANES):
                complete = runs_done >= len(runs) or runs[runs_done] >> zdiv == run_progress
                at = _put(output, at, not complete, 1)
                runs_done, run_progress = runs_done + complete, 0 if complete else run_progress + 1
        at = _put(output, at, second_flags, second_flag_count)
        for number in range(indices_sent, indices_due):
            at = _put(output, at, indices[number], wdiv)
        for number in range(runs_sent, runs_due):
            at = _put(output, at, runs[number], zdiv)
        indices_sent, runs_sent = indices_due, runs_due
        if not (has_indices or has_runs):
            return at


@jit_inner
def _put(output: NDArray[np.uint8], at: int, value: int, width: int) -> int:
    """Appends the low `width` bits of the value; at most 17."""
    bits = (value & (1 << width) - 1) << (at & 7)
    for byte in range(_FIELD_SPILL_BYTES):
        output[(at >> 3) + byte] |= bits >> 8 * byte & 0xFF
    return at + width
