"""Chooses how codes map to indices: a palette for the frequent ones, and an offset for the rest."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler.npu.codec.bitstream import (
    CODEBOOK_HEADER_BITS,
    CODES,
    MAX_DIRECT_OFFSET,
    MAX_PALETTE_SIZE,
    MAX_QUOTIENT,
    MAX_TRUNCATED_QUOTIENT,
    MAX_WDIV,
)
from compiler.support.arithmetic import IntArray
from compiler.support.jit.kernels import jit_inlined, jit_inner

# A palette holds every used code below the first number, then the most frequent others, up to the second number.
# An entry that the direct offset cannot skip pushes all direct indices up by one, hence the first kind.
_PALETTE_SHAPES = np.array([(0, 0), (2, 3), (0, 8), (0, MAX_PALETTE_SIZE), (MAX_DIRECT_OFFSET, MAX_PALETTE_SIZE)])
_OUTLIER_BITS = 64  # about what it costs to give a weight whose quotient is too large a slice of its own
_FEWEST_ZEROS_FOR_RUNS = 1 / 32
_DIRECT = -1  # as an index that is not known yet


@jit_inner
def choose_codebooks(histogram: IntArray, weight_count: int, codebooks: Any, scratch: NDArray[np.int32]) -> int:
    """The best codebook without zero runs and, if there are zeros enough, the best with them. Returns how many.

    `scratch` has three rows of CODES.
    """
    book_count = 2 if histogram[0] > weight_count * _FEWEST_ZEROS_FOR_RUNS else 1
    for number in range(book_count):
        book = codebooks[number]
        book.zero_runs = number
        count = _rank(histogram, 0 if histogram[0] == weight_count else number, scratch[0], scratch[1])
        used, frequencies, indices = scratch[0, :count], scratch[1, :count], scratch[2, :count]
        best_bits, best_shape = 1 << 62, 0
        for shape in range(len(_PALETTE_SHAPES)):
            largest_index = _fill(book, used, indices, _PALETTE_SHAPES[shape, 0], _PALETTE_SHAPES[shape, 1])
            if largest_index < CODES:
                bits = _estimated_bits(book, indices, frequencies, largest_index)
                if bits < best_bits:
                    best_bits, best_shape = bits, shape
        _fill(book, used, indices, _PALETTE_SHAPES[best_shape, 0], _PALETTE_SHAPES[best_shape, 1])
        for at in range(count):
            book.index_of[used[at]] = indices[at]
    return book_count


@jit_inner
def _rank(histogram: IntArray, first_code: int, codes: NDArray[np.int32], frequencies: NDArray[np.int32]) -> int:
    """Lists the used codes and counts them. Those that a palette might take come first, by falling frequency."""
    count = 0
    for code in range(first_code, CODES):
        frequency = histogram[code]
        if frequency:
            place = count
            while place > 0 and frequencies[min(place - 1, MAX_PALETTE_SIZE)] < frequency:
                above = min(place - 1, MAX_PALETTE_SIZE)
                codes[place], frequencies[place] = codes[above], frequencies[above]
                place = above
            codes[place], frequencies[place] = code, frequency
            count += 1
    return count


@jit_inner
def _fill(book: Any, used: NDArray[np.int32], indices: NDArray[np.int32], low_codes: int, capacity: int) -> int:
    """Gives each used code its index under one palette shape, and the book all else. Returns the largest index."""
    taken = 0
    for at in range(len(used)):
        taken += used[at] < low_codes
        indices[at] = _DIRECT
    spare, size, widest = capacity - taken, 0, 0
    for at in range(len(used)):
        if size == capacity:
            break
        if used[at] < low_codes or spare > 0:
            spare -= used[at] >= low_codes
            book.palette[size], indices[at] = used[at], size
            widest = max(widest, used[at])
            size += 1
    offset, highest_direct = MAX_DIRECT_OFFSET, -1
    for at in range(len(used)):
        is_direct = indices[at] == _DIRECT
        offset = min(offset, used[at] if is_direct else CODES)
        highest_direct = max(highest_direct, used[at] if is_direct else -1)
    if size == 1:
        book.palette[1] = book.palette[0]
    entries = 2 if size == 1 else size
    for at in range(len(used)):
        indices[at] = used[at] - offset + entries if indices[at] == _DIRECT else indices[at]
    largest_index = max(0, size - 1, highest_direct - offset + entries)
    book.direct_offset, book.palette_size = offset, entries
    book.palette_bits = max(2, _bit_length(widest if size else largest_index))
    book.uncompressed_bits = _bit_length(entries - 1) if size else book.palette_bits
    book.uncompressed_limit = entries if size else CODES
    book.header_bits = CODEBOOK_HEADER_BITS + entries * book.palette_bits
    return largest_index


@jit_inlined
def _estimated_bits(book: Any, indices: NDArray[np.int32], frequencies: NDArray[np.int32], largest: int) -> int:
    """The cost of all indices under one coding: uncompressed, or with a divisor near their mean."""
    count, total = 0, 0
    for at in range(len(indices)):
        count += frequencies[at]
        total += frequencies[at] * indices[at]
    best = count * book.uncompressed_bits if largest < book.uncompressed_limit else 1 << 60
    upper = min(max(_bit_length(total // max(count, 1)), 1), MAX_WDIV)
    for wdiv in range(max(upper - 2, 0), upper + 1):
        longest_unary = 2 if largest >> wdiv <= MAX_TRUNCATED_QUOTIENT else _OUTLIER_BITS
        bits = count * wdiv
        for at in range(len(indices)):
            quotient = indices[at] >> wdiv
            bits += frequencies[at] * min(quotient + 1 if quotient <= MAX_QUOTIENT else _OUTLIER_BITS, longest_unary)
        best = min(best, bits)
    return int(best + book.header_bits)


@jit_inner
def _bit_length(value: int) -> int:
    length = 0
    while value >> length:
        length += 1
    return length
