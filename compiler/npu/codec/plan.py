"""All decisions about how a stream is coded, and the exact length that follows from them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.npu.codec.arrays import AnyWeights, Weights
from compiler.npu.codec.bitstream import (
    CODEBOOK,
    CODES,
    END_MARK_BITS,
    LANES,
    MAX_ZDIV,
    NARROW_LANES,
    SLICE_HEADER_BITS,
    STREAM_ALIGNMENT_BYTES,
    WDIV_UNCOMPRESSED,
    Records,
)
from compiler.npu.codec.codebooks import choose_codebooks
from compiler.npu.codec.slicing import Scratch, choose_slices, room_for_slices
from compiler.support.arithmetic import IntArray, ceil_div, round_up
from compiler.support.jit.kernels import jit_entry, jit_inner


class CodingPlan(NamedTuple):
    """Of one stream."""

    codes: NDArray[np.uint16]
    positions: NDArray[np.int32]  # of the weights that are coded when zeros go into runs; then the stream's length
    codebooks: Records
    slices: Records
    length_bytes: int


class _Work(NamedTuple):
    """Streams take turns in these arrays."""

    codes: NDArray[np.uint16]  # [all | non-zero, weight]
    positions: NDArray[np.int32]
    codebooks: Any
    slices: Any
    histogram: IntArray
    ranking: NDArray[np.int32]
    scratch: Scratch


def plan_coding(stream: AnyWeights) -> CodingPlan:
    work, [length_bytes], first_slice = _planned(np.reshape(stream, (1, -1)))
    return CodingPlan(work.codes[0], work.positions, work.codebooks, work.slices[first_slice:], length_bytes)


def planned_lengths(streams: AnyWeights) -> list[int]:
    """In bytes, for each row."""
    return _planned(streams)[1]


def _planned(streams: AnyWeights) -> tuple[_Work, list[int], int]:
    size, lengths_bytes = streams.shape[1], np.empty(len(streams), np.int64)
    slices, scratch = room_for_slices(size)
    work = _Work(
        np.empty((2, size), np.uint16),
        np.empty(size + 1, np.int32),
        np.zeros(2, CODEBOOK),
        slices,
        np.empty(CODES, np.int64),
        np.empty((3, CODES), np.int32),
        scratch,
    )
    if (first_slice := _plan(np.ascontiguousarray(streams, np.int16), work, lengths_bytes)) < 0:
        raise ValueError("weights must lie between -255 and 255")
    return work, lengths_bytes.tolist(), first_slice


@jit_entry
def _plan(streams: Weights, work: _Work, lengths_bytes: IntArray) -> int:
    """Returns the last stream's first slice, or -1 for a weight out of range."""
    codes, non_zero, first = work.codes[0], work.codes[1], 0
    for stream in range(len(streams)):
        count = _scan(streams[stream], codes, non_zero, work.positions, work.histogram)
        if count < 0:
            return -1
        books = work.codebooks[: choose_codebooks(work.histogram, len(codes), work.codebooks, work.ranking)]
        first = choose_slices(non_zero[:count], work.positions[: count + 1], books, work.slices, work.scratch)
        bits = _count_bits(codes, non_zero, work.positions, books, work.slices[first:]) + END_MARK_BITS
        lengths_bytes[stream] = round_up(ceil_div(bits, 8), STREAM_ALIGNMENT_BYTES)
    return first


@jit_inner
def _scan(
    weights: Weights,
    codes: NDArray[np.uint16],
    non_zero: NDArray[np.uint16],
    positions: NDArray[np.int32],
    histogram: IntArray,
) -> int:
    """Returns how many non-zero codes it listed, or -1 for a weight out of range."""
    largest = np.int32(0)
    for position in range(len(weights)):
        weight = np.int32(weights[position])
        codes[position] = code = np.int32(abs(weight) << 1 | (weight < 0))
        largest |= code
    if largest >= CODES:
        return -1
    count = np.uint64(0)  # a signed index is tested for counting from the end
    for position in range(len(weights)):
        own = codes[position]
        non_zero[count], positions[count] = own, position
        count += np.uint64(own != 0)
    for at in range(CODES):
        histogram[at] = 0
    for at in range(count):
        histogram[non_zero[at]] += 1
    histogram[0] = len(weights) - np.int64(count)
    if count == 0 and len(weights):  # a slice needs an index, so one zero stands as a weight
        positions[0], count = 0, np.uint64(1)
    positions[count] = len(weights)
    return int(np.int64(count))


@jit_inner
def _count_bits(
    codes: NDArray[np.uint16], non_zero: NDArray[np.uint16], positions: NDArray[np.int32], codebooks: Any, slices: Any
) -> int:
    """How indices and runs interleave does not matter here: each kind fills its own whole number of chunks."""
    bits = 0
    for piece in slices:
        book, wdiv, zdiv = codebooks[piece.codebook], piece.wdiv, piece.zdiv
        bits += SLICE_HEADER_BITS + piece.new_codebook * book.header_bits
        if wdiv == WDIV_UNCOMPRESSED:
            bits += piece.count * book.uncompressed_bits
        else:
            extra_lanes, second_flags = 0, 0
            own = (non_zero if book.zero_runs else codes)[piece.first : piece.first + piece.count]
            for at in range(len(own)):
                quotient = book.index_of[own[at]] >> wdiv
                extra_lanes += quotient >> 1
                second_flags += (quotient + 1) >> 1
            lanes = piece.count + (0 if piece.truncated else extra_lanes)
            bits += lanes + -lanes % LANES + second_flags + piece.count * wdiv
        if book.zero_runs:
            runs = piece.count + piece.new_codebook
            unary_bits = runs + (piece.leading_zeros >> zdiv)
            places = positions[piece.first :]
            for at in range(piece.count):
                unary_bits += (places[at + 1] - places[at] - 1) >> zdiv
            bits += unary_bits + -unary_bits % (NARROW_LANES if zdiv == MAX_ZDIV else LANES) + runs * zdiv
    return bits
