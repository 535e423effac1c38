"""Cuts a stream into slices, and gives each the codebook and the divisors that make the whole shortest.

The stream is taken in cells of a few non-zero weights, each with the zeros that follow it. A slice is a row of cells
under one coding, so the best cut is a shortest path through (cell, coding).
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler.npu.codec.bitstream import (
    CODES,
    LANES,
    MAX_QUOTIENT,
    MAX_SLICE_INDICES,
    MAX_TRUNCATED_QUOTIENT,
    MAX_WDIV,
    MAX_ZDIV,
    SLICE,
    SLICE_HEADER_BITS,
    WDIV_UNCOMPRESSED,
    ZDIV_NO_RUNS,
    Records,
)
from compiler.support.arithmetic import IntArray, ceil_div
from compiler.support.jit.kernels import jit_entry, jit_inner

_CELL_WEIGHTS = 24  # at most 32, or a cell's quotients overflow their field
_SLICE_BITS = SLICE_HEADER_BITS + LANES // 2  # the last chunk is half empty, on average
_IMPOSSIBLE = 1 << 33

# Index codings are numbered: WDIV 0 to 5, the same truncated, then uncompressed.
_DIVISORS = MAX_WDIV + 1
_UNCOMPRESSED = 2 * _DIVISORS
_INDEX_CODINGS = _UNCOMPRESSED + 1
_RUN_CODINGS = MAX_ZDIV + 1

# A path is one integer, so that `min` picks the cheapest without a branch. From the top it holds its bits, then its
# last slice's first cell, ZDIV and index coding.
_ZDIV_SHIFT, _CELL_SHIFT, _BITS_SHIFT = 4, 6, 29
_MOST_CELLS = 1 << _BITS_SHIFT - _CELL_SHIFT
_NO_PATH = _IMPOSSIBLE << _BITS_SHIFT

_FIELD_BITS = 10
_FIELD_MASK = (1 << _FIELD_BITS) - 1


def _packed_by_divisor(fields: IntArray) -> IntArray:
    """One field for each WDIV in a single word, so that one addition sums a cell's costs under all of them."""
    return np.asarray((fields << _FIELD_BITS * np.arange(_DIVISORS)).sum(axis=1))


_QUOTIENTS = np.arange(CODES)[:, None] >> np.arange(_DIVISORS)
_QUOTIENT_FIELDS = _packed_by_divisor(np.minimum(_QUOTIENTS, MAX_QUOTIENT))
_TRUNCATED_FIELDS = _packed_by_divisor(np.minimum(_QUOTIENTS, 1))


def choose_slices(codes: NDArray[np.uint16], positions: NDArray[np.int32], codebooks: Records) -> Records:
    """`positions` lists where the non-zero weights are, and then the stream's length."""
    cells = ceil_div(len(positions) - 1, _CELL_WEIGHTS)
    if cells >= _MOST_CELLS:
        raise ValueError(f"a stream of {len(codes):,} weights is too long to encode")
    # For each cell boundary and codebook, the best path that ends there.
    paths = np.zeros((cells + 1, len(codebooks)), np.int64)
    # For each coding, the best path whose last slice uses it.
    open_paths = np.empty((len(codebooks), _RUN_CODINGS, _INDEX_CODINGS), np.int64)
    open_paths.fill(_NO_PATH)
    _search(codes, positions, codebooks, paths, open_paths, np.empty(_INDEX_CODINGS, np.int64))
    slices = np.empty(cells + len(codes) // MAX_SLICE_INDICES + 1, SLICE)
    return slices[_trace_back(positions, codebooks, paths, slices) :]


@jit_entry
def _search(
    codes: NDArray[np.uint16],
    positions: NDArray[np.int32],
    codebooks: Any,
    paths: IntArray,
    open_paths: IntArray,
    index_bits: IntArray,
) -> None:
    for cell in range(len(paths) - 1):
        first, stop = cell * _CELL_WEIGHTS, min((cell + 1) * _CELL_WEIGHTS, len(positions) - 1)
        leading_zeros = positions[0] if cell == 0 else 0
        zeros = positions[stop] - positions[first] - (stop - first)
        for number in range(len(codebooks)):
            book = codebooks[number]
            _cost_indices(
                codes, positions, first, stop, 0 if book.zero_runs else zeros + leading_zeros, book, index_bits
            )
            opening_bits = (paths[cell, len(codebooks) - 1 - number] >> _BITS_SHIFT) + book.header_bits
            if cell:
                opening_bits = min(opening_bits, paths[cell, number] >> _BITS_SHIFT)
            opening_bits += _SLICE_BITS + book.zero_runs * (LANES // 2)
            best = _NO_PATH
            for zdiv in range(_RUN_CODINGS if book.zero_runs else 1):
                run_bits = book.zero_runs * ((stop - first) * (zdiv + 1) + (leading_zeros >> zdiv))
                if book.zero_runs and zeros >> zdiv:
                    for weight in range(first, stop):
                        run_bits += (positions[weight + 1] - positions[weight] - 1) >> zdiv
                opening = opening_bits << _BITS_SHIFT | cell << _CELL_SHIFT | zdiv << _ZDIV_SHIFT
                for coding in range(_INDEX_CODINGS):
                    path = min(open_paths[number, zdiv, coding], opening | coding)
                    path += run_bits + index_bits[coding] << _BITS_SHIFT
                    open_paths[number, zdiv, coding] = path
                    best = min(best, path)
            paths[cell + 1, number] = best


@jit_inner
def _cost_indices(
    codes: NDArray[np.uint16],
    positions: NDArray[np.int32],
    first: int,
    stop: int,
    zeros: int,
    book: Any,
    bits: IntArray,
) -> None:
    """The bits that one cell's indices take under each coding."""
    zero_index = book.index_of[0] * (zeros > 0)
    quotients, truncated, largest = 0, 0, zero_index
    for weight in range(first, stop):
        index = book.index_of[codes[positions[weight]]]
        quotients += _QUOTIENT_FIELDS[index]
        truncated += _TRUNCATED_FIELDS[index]
        largest = max(largest, index)
    count = stop - first + zeros
    for wdiv in range(_DIVISORS):
        shift, fixed_bits, zero_quotient = wdiv * _FIELD_BITS, count * (wdiv + 1), zero_index >> wdiv
        plain_bits = fixed_bits + (quotients >> shift & _FIELD_MASK) + zeros * zero_quotient
        truncated_bits = fixed_bits + (truncated >> shift & _FIELD_MASK) + zeros * min(zero_quotient, 1)
        bits[wdiv] = plain_bits if largest >> wdiv <= MAX_QUOTIENT else _IMPOSSIBLE
        bits[_DIVISORS + wdiv] = truncated_bits if largest >> wdiv <= MAX_TRUNCATED_QUOTIENT else _IMPOSSIBLE
    bits[_UNCOMPRESSED] = count * book.uncompressed_bits if largest < book.uncompressed_limit else _IMPOSSIBLE


@jit_entry
def _trace_back(positions: NDArray[np.int32], codebooks: Any, paths: IntArray, slices: Any) -> int:
    """Fills `slices` from its end, and returns where they begin."""
    at, cell = len(slices), len(paths) - 1
    number = 0 if paths[cell, 0] <= paths[cell, -1] else 1
    while cell:
        book, path = codebooks[number], paths[cell, number]
        start_cell, coding = (path >> _CELL_SHIFT) % _MOST_CELLS, path % (1 << _ZDIV_SHIFT)
        first, stop = start_cell * _CELL_WEIGHTS, min(cell * _CELL_WEIGHTS, len(positions) - 1)
        if not book.zero_runs:
            first, stop = positions[first] if first else 0, positions[stop]
        for piece in range((stop - first - 1) // MAX_SLICE_INDICES, -1, -1):
            at -= 1
            new = slices[at]
            new.codebook, new.new_codebook = number, 0
            new.wdiv = WDIV_UNCOMPRESSED if coding == _UNCOMPRESSED else coding % _DIVISORS
            new.truncated = _DIVISORS <= coding < _UNCOMPRESSED
            new.zdiv = (path >> _ZDIV_SHIFT) % _RUN_CODINGS if book.zero_runs else ZDIV_NO_RUNS
            new.first = first + piece * MAX_SLICE_INDICES
            new.count = min(stop - new.first, MAX_SLICE_INDICES)
            new.leading_zeros = positions[0] if book.zero_runs and new.first == 0 else 0
        cell, other = start_cell, len(codebooks) - 1 - number
        if cell == 0 or (paths[cell, other] >> _BITS_SHIFT) + book.header_bits < paths[cell, number] >> _BITS_SHIFT:
            slices[at].new_codebook, number = 1, other
    return at
