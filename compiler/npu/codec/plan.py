"""All decisions about how a stream is coded, and the exact length that follows from them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.npu.codec.arrays import AnyWeights, Weights
from compiler.npu.codec.bitstream import (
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
from compiler.npu.codec.slicing import choose_slices
from compiler.support.arithmetic import IntArray, ceil_div, round_up
from compiler.support.jit.kernels import jit_entry


class CodingPlan(NamedTuple):
    codes: NDArray[np.uint16]
    positions: NDArray[np.int32]  # of the weights that are coded when zeros go into runs; then the stream's length
    codebooks: Records
    slices: Records


def plan_coding(stream: AnyWeights) -> CodingPlan:
    weights = np.array(stream, np.int16).reshape(-1)
    codes, positions = np.empty(len(weights), np.uint16), np.empty(len(weights) + 1, np.int32)
    histogram = np.zeros(CODES, np.int64)
    count = _scan(weights, codes, positions, histogram)
    if count < 0:
        raise ValueError("weights must lie between -255 and 255")
    positions = positions[: count + 1]
    codebooks = choose_codebooks(histogram, len(codes))
    return CodingPlan(codes, positions, codebooks, choose_slices(codes, positions, codebooks))


def planned_length(plan: CodingPlan) -> int:
    return round_up(ceil_div(int(_count_bits(*plan)) + END_MARK_BITS, 8), STREAM_ALIGNMENT_BYTES)


@jit_entry
def _scan(weights: Weights, codes: NDArray[np.uint16], positions: NDArray[np.int32], histogram: IntArray) -> int:
    """Returns how many positions it listed, or -1 for a weight out of range."""
    count = 0
    for position in range(len(weights)):
        weight = np.int64(weights[position])
        code = abs(weight) << 1 | (weight < 0)
        if code >= CODES:
            return -1
        codes[position] = code
        histogram[code] += 1
        positions[count] = position
        count += code != 0
    if count == 0 and len(weights):  # a slice needs an index, so one zero stands as a weight
        positions[0], count = 0, 1
    positions[count] = len(weights)
    return count


@jit_entry
def _count_bits(codes: NDArray[np.uint16], positions: NDArray[np.int32], codebooks: Any, slices: Any) -> int:
    """How indices and runs interleave does not matter here: each kind fills its own whole number of chunks."""
    bits = 0
    for piece in slices:
        book, wdiv, zdiv = codebooks[piece.codebook], piece.wdiv, piece.zdiv
        bits += SLICE_HEADER_BITS + piece.new_codebook * book.header_bits
        if wdiv == WDIV_UNCOMPRESSED:
            bits += piece.count * book.uncompressed_bits
        else:
            extra_lanes, second_flags = 0, 0
            for at in range(piece.first, piece.first + piece.count):
                position = positions[at] if book.zero_runs else at
                quotient = book.index_of[codes[position]] >> wdiv
                extra_lanes += quotient >> 1
                second_flags += (quotient + 1) >> 1
            lanes = piece.count + (0 if piece.truncated else extra_lanes)
            bits += lanes + -lanes % LANES + second_flags + piece.count * wdiv
        if book.zero_runs:
            runs = piece.count + piece.new_codebook
            unary_bits = runs + (piece.leading_zeros >> zdiv)
            for at in range(piece.first, piece.first + piece.count):
                unary_bits += (positions[at + 1] - positions[at] - 1) >> zdiv
            bits += unary_bits + -unary_bits % (NARROW_LANES if zdiv == MAX_ZDIV else LANES) + runs * zdiv
    return bits
