"""Chooses how codes map to indices: a palette for the frequent ones, and an offset for the rest."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler.npu.codec.bitstream import (
    CODEBOOK,
    CODEBOOK_HEADER_BITS,
    CODES,
    MAX_DIRECT_OFFSET,
    MAX_PALETTE_SIZE,
    MAX_QUOTIENT,
    MAX_TRUNCATED_QUOTIENT,
    MAX_WDIV,
    Records,
)
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_entry, jit_inner

# A palette holds every used code below the first number, then the most frequent others, up to the second number.
# An entry that the direct offset cannot skip pushes all direct indices up by one, hence the first kind.
_PALETTE_SHAPES = np.array([(0, 0), (2, 3), (0, 8), (0, MAX_PALETTE_SIZE), (MAX_DIRECT_OFFSET, MAX_PALETTE_SIZE)])
_OUTLIER_BITS = 64  # about what it costs to give a weight whose quotient is too large a slice of its own
_FEWEST_ZEROS_FOR_RUNS = 1 / 32


def choose_codebooks(histogram: IntArray, weight_count: int) -> Records:
    """The best codebook without zero runs and, if there are zeros enough, the best with them."""
    zeros = int(histogram[0])
    codebooks = np.zeros(2 if zeros > weight_count * _FEWEST_ZEROS_FOR_RUNS else 1, CODEBOOK)
    _choose(codebooks, histogram, zeros == weight_count, np.empty(CODES, np.uint16))
    return codebooks


@jit_entry
def _choose(codebooks: Any, histogram: IntArray, only_zeros: bool, ranking: NDArray[np.uint16]) -> None:
    for number in range(len(codebooks)):
        book = codebooks[number]
        book.zero_runs = number
        used = ranking[: _rank(histogram, 0 if only_zeros else number, ranking)]
        best_bits, best_shape = 1 << 62, 0
        for shape in range(len(_PALETTE_SHAPES)):
            if _fill(book, used, _PALETTE_SHAPES[shape, 0], _PALETTE_SHAPES[shape, 1]) < CODES:
                bits = _estimated_bits(book, used, histogram)
                if bits < best_bits:
                    best_bits, best_shape = bits, shape
        _fill(book, used, _PALETTE_SHAPES[best_shape, 0], _PALETTE_SHAPES[best_shape, 1])


@jit_inner
def _rank(histogram: IntArray, first_code: int, ranking: NDArray[np.uint16]) -> int:
    """Lists the used codes and counts them. Those that a palette might take come first, by falling frequency."""
    count = 0
    for code in range(first_code, CODES):
        if histogram[code]:
            place = count
            while place and histogram[ranking[min(place - 1, MAX_PALETTE_SIZE)]] < histogram[code]:
                above = min(place - 1, MAX_PALETTE_SIZE)
                ranking[place] = ranking[above]
                place = above
            ranking[place] = code
            count += 1
    return count


@jit_inner
def _fill(book: Any, used: NDArray[np.uint16], low_codes: int, capacity: int) -> int:
    """Builds the codebook of one palette shape, and returns its largest index."""
    spare = capacity
    for code in used:
        spare -= code < low_codes
    size, offset, widest, highest_direct = 0, MAX_DIRECT_OFFSET, 0, -1
    for code in used:
        if code < low_codes or spare > 0:
            spare -= code >= low_codes
            book.palette[size] = code
            widest = max(widest, code)
            size += 1
        else:
            offset, highest_direct = min(offset, code), max(highest_direct, code)
    if size == 1:
        book.palette[1] = book.palette[0]
    entries = 2 if size == 1 else size
    for code in used:
        book.index_of[code] = code - offset + entries
    for index in range(size):
        book.index_of[book.palette[index]] = index
    largest_index = max(0, size - 1, highest_direct - offset + entries)
    book.direct_offset, book.palette_size = offset, entries
    book.palette_bits = max(2, _bit_length(widest if size else largest_index))
    book.uncompressed_bits = _bit_length(entries - 1) if size else book.palette_bits
    book.uncompressed_limit = entries if size else CODES
    book.header_bits = CODEBOOK_HEADER_BITS + entries * book.palette_bits
    return largest_index


@jit_inner
def _estimated_bits(book: Any, used: NDArray[np.uint16], histogram: IntArray) -> int:
    """The cost of all indices under one coding: uncompressed, or with a divisor near their mean."""
    count, total, largest = 0, 0, 0
    for code in used:
        count += histogram[code]
        total += histogram[code] * book.index_of[code]
        largest = max(largest, book.index_of[code])
    best = count * book.uncompressed_bits if largest < book.uncompressed_limit else 1 << 60
    upper = min(max(_bit_length(total // max(count, 1)), 1), MAX_WDIV)
    for wdiv in range(max(upper - 2, 0), upper + 1):
        longest_unary = 2 if largest >> wdiv <= MAX_TRUNCATED_QUOTIENT else _OUTLIER_BITS
        bits = count * wdiv
        for code in used:
            quotient = book.index_of[code] >> wdiv
            bits += histogram[code] * min(quotient + 1 if quotient <= MAX_QUOTIENT else _OUTLIER_BITS, longest_unary)
        best = min(best, bits)
    return int(best + book.header_bits)


@jit_inner
def _bit_length(value: int) -> int:
    length = 0
    while value >> length:
        length += 1
    return length
