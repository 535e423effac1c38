"""Cuts a stream into slices, and gives each the codebook and the divisors that make the whole shortest.

The stream is taken in cells of a few non-zero weights, each with the zeros that follow it. A slice is a row of cells
under one coding, so the best cut is a shortest path through (cell, coding).
"""

from __future__ import annotations

from typing import Any, NamedTuple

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
from compiler.support.jit.kernels import jit_inlined, jit_inner

_CELL_WEIGHTS = 24  # at most 31, or a cell's quotients overflow their field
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

# Two words hold an index's costs under all codings, so that two additions sum a cell's. The first has a field with the
# quotient for each WDIV. The second has the same for truncated quotients, and above those a bit for each coding that
# cannot hold the index.
_PLAIN_FIELD_BITS, _TRUNCATED_FIELD_BITS, _REFUSALS_SHIFT = 10, 5, 32


def _packed(fields: NDArray[Any], field_bits: int) -> IntArray:
    return np.asarray((fields << field_bits * np.arange(fields.shape[1])).sum(axis=1))


_QUOTIENTS = np.arange(CODES)[:, None] >> np.arange(_DIVISORS)
_PLAIN_WORDS = _packed(np.minimum(_QUOTIENTS, MAX_QUOTIENT), _PLAIN_FIELD_BITS)
_TRUNCATED_WORDS = _packed(np.minimum(_QUOTIENTS, 1), _TRUNCATED_FIELD_BITS)
_TRUNCATED_WORDS |= (
    _packed(np.hstack([_QUOTIENTS > MAX_QUOTIENT, _QUOTIENTS > MAX_TRUNCATED_QUOTIENT]), 1) << _REFUSALS_SHIFT
)


class Scratch(NamedTuple):
    paths: IntArray  # [cell boundary, codebook]: the best path that ends there
    open_paths: IntArray  # [codebook, index coding and ZDIV]: the best path whose last slice is coded so
    words: IntArray  # [codebook, code and word]


def room_for_slices(weight_count: int) -> tuple[Records, Scratch]:
    cells = ceil_div(weight_count, _CELL_WEIGHTS)
    if cells >= _MOST_CELLS:
        raise ValueError(f"a stream of {weight_count:,} weights is too long to encode")
    scratch = Scratch(
        np.empty((cells + 1, 2), np.int64),
        np.empty((2, _INDEX_CODINGS * _RUN_CODINGS), np.int64),
        np.empty((2, CODES * 2), np.int64),
    )
    return np.empty(cells + weight_count // MAX_SLICE_INDICES + 1, SLICE), scratch


@jit_inner
def choose_slices(
    codes: NDArray[np.uint16], positions: NDArray[np.int32], codebooks: Any, slices: Any, scratch: Scratch
) -> int:
    """Fills `slices` from its end, and returns where they begin.

    `codes` are those of the non-zero weights. `positions` lists where they are, and then the stream's length.
    """
    paths, open_paths, words = (
        scratch.paths[: ceil_div(len(codes), _CELL_WEIGHTS) + 1],
        scratch.open_paths,
        scratch.words,
    )
    for number in range(len(codebooks)):
        _prepare(codebooks[number], words[number], open_paths[number])
        paths[0, number] = 0
    for cell in range(len(paths) - 1):
        first = cell * _CELL_WEIGHTS
        own, places = codes[first : first + _CELL_WEIGHTS], positions[first : first + _CELL_WEIGHTS + 1]
        leading_zeros = places[0] if cell == 0 else 0
        zeros = places[len(own)] - places[0] - len(own)
        for number in range(len(codebooks)):
            book = codebooks[number]
            opening_bits = (paths[cell, len(codebooks) - 1 - number] >> _BITS_SHIFT) + book.header_bits
            if cell:
                opening_bits = min(opening_bits, paths[cell, number] >> _BITS_SHIFT)
            opening = opening_bits + _SLICE_BITS + book.zero_runs * (LANES // 2) << _BITS_SHIFT | cell << _CELL_SHIFT
            sums = _cell_sums(own, 0 if book.zero_runs else zeros + leading_zeros, words[number], book)
            if book.zero_runs:
                best = _extend_with_runs(open_paths[number], opening, sums, _run_bits(places, zeros, leading_zeros))
            else:
                best = _extend_without_runs(open_paths[number], opening, sums)
            paths[cell + 1, number] = best
    return _trace_back(positions, codebooks, paths, slices)


class _Sums(NamedTuple):
    """Of the indices of one cell. The words of its zeros are kept apart, since there may be any number of those."""

    indices: int
    plain: int
    truncated: int
    zeros: int
    zero_plain: int
    zero_truncated: int
    refusals: int
    uncompressed_bits: int


@jit_inlined
def _prepare(book: Any, words: IntArray, open_paths: IntArray) -> None:
    for code in range(CODES):
        index = book.index_of[code]
        refusal = (index >= book.uncompressed_limit) << _REFUSALS_SHIFT + _UNCOMPRESSED
        words[2 * code], words[2 * code + 1] = _PLAIN_WORDS[index], _TRUNCATED_WORDS[index] | refusal
    for coding in range(len(open_paths)):
        open_paths[coding] = _NO_PATH


@jit_inlined
def _cell_sums(codes: NDArray[np.uint16], zeros: int, words: IntArray, book: Any) -> _Sums:
    plain, truncated, refusals = 0, 0, words[1] if zeros else 0
    for at in range(len(codes)):
        place = 2 * np.int64(codes[at])
        plain += words[place]
        truncated += words[place + 1]
        refusals |= words[place + 1]
    count = len(codes) + zeros
    return _Sums(
        count, plain, truncated, zeros, words[0], words[1], refusals >> _REFUSALS_SHIFT, book.uncompressed_bits
    )


@jit_inlined
def _index_bits(sums: _Sums, coding: int) -> int:
    if coding == _UNCOMPRESSED:
        return sums.indices * sums.uncompressed_bits
    wdiv, word, zero_word, field_bits = coding, sums.plain, sums.zero_plain, _PLAIN_FIELD_BITS
    if coding >= _DIVISORS:
        wdiv, word, zero_word, field_bits = (
            coding - _DIVISORS,
            sums.truncated,
            sums.zero_truncated,
            _TRUNCATED_FIELD_BITS,
        )
    shift, mask = wdiv * field_bits, (1 << field_bits) - 1
    return sums.indices * (wdiv + 1) + (word >> shift & mask) + sums.zeros * (zero_word >> shift & mask)


@jit_inlined
def _run_bits(places: NDArray[np.int32], zeros: int, leading_zeros: int) -> tuple[int, int, int, int]:
    """For each ZDIV."""
    halves, quarters, eighths, count = leading_zeros >> 1, leading_zeros >> 2, leading_zeros >> 3, len(places) - 1
    for at in range(count if zeros > 1 else 0):
        run = places[at + 1] - places[at] - 1
        halves, quarters, eighths = halves + (run >> 1), quarters + (run >> 2), eighths + (run >> 3)
    return count + leading_zeros + zeros, 2 * count + halves, 3 * count + quarters, 4 * count + eighths


@jit_inlined
def _extended(open_paths: IntArray, at: int, opening: int, bits: int) -> int:
    path: int = min(open_paths[at], opening) + (bits << _BITS_SHIFT)
    open_paths[at] = path
    return path


@jit_inlined
def _extend_without_runs(open_paths: IntArray, opening: int, sums: _Sums) -> int:
    """Adds a cell to the path of each coding, and returns the best."""
    best = _NO_PATH
    for coding in range(_INDEX_CODINGS):
        bits = _IMPOSSIBLE if sums.refusals >> coding & 1 else _index_bits(sums, coding)
        best = min(best, _extended(open_paths, coding, opening | coding, bits))
    return best


@jit_inlined
def _extend_with_runs(open_paths: IntArray, opening: int, sums: _Sums, run_bits: tuple[int, int, int, int]) -> int:
    best = _NO_PATH
    for coding in range(_INDEX_CODINGS):
        if sums.refusals >> coding & 1:
            for zdiv in range(_RUN_CODINGS):
                open_paths[coding * _RUN_CODINGS + zdiv] = _NO_PATH
            continue
        index_bits = _index_bits(sums, coding)
        for zdiv, bits in enumerate(run_bits):
            at, own_opening = coding * _RUN_CODINGS + zdiv, opening | zdiv << _ZDIV_SHIFT | coding
            best = min(best, _extended(open_paths, at, own_opening, index_bits + bits))
    return best


@jit_inner
def _trace_back(positions: NDArray[np.int32], codebooks: Any, paths: IntArray, slices: Any) -> int:
    at, cell = len(slices), len(paths) - 1
    number = 0 if paths[cell, 0] <= paths[cell, len(codebooks) - 1] else 1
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
