"""Compressed bytes to weights in stream order. It reads any valid stream, and shares no logic with the encoder."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from compiler.npu.codec.arrays import Weights
from compiler.npu.codec.bitstream import (
    CODES,
    LANES,
    MAX_INDEX_LEAD,
    MAX_NARROW_INDEX_BITS,
    MAX_QUOTIENT,
    MAX_WDIV,
    MAX_ZDIV,
    NARROW_LANES,
    WDIV_UNCOMPRESSED,
    ZDIV_END,
    ZDIV_NO_RUNS,
)
from compiler.support.arithmetic import IntArray, round_up
from compiler.support.errors import StreamError
from compiler.support.jit.kernels import jit_entry, jit_inner

_NO_WEIGHT = 1 << 14
_CUT_SHORT, _QUOTIENT_TOO_LARGE = -1, -2


class _Codebook(NamedTuple):
    weight_of_index: Weights  # _NO_WEIGHT where the index has none
    uncompressed_bits: int
    zero_runs: bool


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def take(self, width: int) -> int:
        if self.at + width > 8 * len(self.data):
            raise self.damage("it ends inside a header")
        window = int.from_bytes(self.data[self.at // 8 : self.at // 8 + 4], "little") >> self.at % 8
        self.at += width
        return window & (1 << width) - 1

    def damage(self, cause: str) -> StreamError:
        return StreamError(f"damaged weight stream near byte {self.at // 8}: {cause}")


def decode_weights(data: bytes | bytearray | memoryview | NDArray[np.uint8]) -> Weights:
    """Every weight of the stream, filler included."""
    reader = _Reader(bytes(data))
    slices, codebook, ended = [np.empty(0, np.int16)], None, True
    while reader.at < 8 * len(reader.data):
        zdiv = reader.take(3)
        ended = zdiv == ZDIV_END
        if ended:
            reader.at, codebook = round_up(reader.at, 8), None
        else:
            weights, codebook = _read_slice(reader, zdiv, codebook)
            slices.append(weights)
    if not ended:
        raise reader.damage("it has no end mark")
    return np.concatenate(slices)


def _read_slice(reader: _Reader, zdiv: int, codebook: _Codebook | None) -> tuple[Weights, _Codebook]:
    count, wdiv, truncated, new_codebook = reader.take(15) + 1, reader.take(3), reader.take(1), reader.take(1)
    zero_runs, uncompressed = zdiv != ZDIV_NO_RUNS, wdiv == WDIV_UNCOMPRESSED
    if (zero_runs and zdiv > MAX_ZDIV) or (wdiv > MAX_WDIV and not uncompressed):
        raise reader.damage(f"a slice has ZDIV {zdiv} and WDIV {wdiv}, and one of them is reserved")
    if new_codebook:
        codebook = _read_codebook(reader, zero_runs)
    elif codebook is None or codebook.zero_runs != zero_runs:
        raise reader.damage("a slice lacks the code book that it needs")
    run_count = count + new_codebook if zero_runs else 0
    indices, runs = np.zeros(count + LANES, np.int64), np.zeros(run_count + LANES, np.int64)
    index_coding = (codebook.uncompressed_bits if uncompressed else wdiv, uncompressed, bool(truncated))
    end = _read_chunks(np.frombuffer(reader.data, np.uint8), reader.at, indices, runs, index_coding, zdiv)
    if end < 0:
        raise reader.damage("it ends inside a slice" if end == _CUT_SHORT else "an index's quotient is above 31")
    weights = codebook.weight_of_index[np.minimum(indices[:count], CODES)]
    if weights.max() == _NO_WEIGHT:
        raise reader.damage("an index stands for no weight")
    reader.at = end
    return (_spread(weights, runs[:run_count]) if zero_runs else weights), codebook


def _read_codebook(reader: _Reader, zero_runs: bool) -> _Codebook:
    direct_offset, last_entry, entry_bits = reader.take(5), reader.take(5), reader.take(3) + 2
    size = last_entry + 1 if last_entry else 0
    codes = np.arange(CODES + 1) - size + direct_offset
    codes[:size] = [reader.take(entry_bits) for _ in range(size)]
    weights = np.where(codes & 1, -(codes >> 1), codes >> 1).astype(np.int16)
    weights[codes >= CODES] = weights[CODES] = _NO_WEIGHT
    return _Codebook(weights, last_entry.bit_length() if size else entry_bits, zero_runs)


def _spread(weights: Weights, runs: IntArray) -> Weights:
    """Puts a run of zeros after each weight, and before the first if there is one run more."""
    stream = np.zeros(len(weights) + int(runs.sum()), np.int16)
    stream[len(stream) - np.cumsum(runs[::-1][: len(weights)] + 1)] = weights[::-1]
    return stream


@jit_entry
def _read_chunks(
    data: NDArray[np.uint8], at: int, indices: IntArray, runs: IntArray, index_coding: tuple[int, bool, bool], zdiv: int
) -> int:
    """Fills the zeroed arrays, which have room for a chunk of filler. Returns the next bit, or a fault below 0."""
    wdiv, uncompressed, truncated = index_coding
    count, run_count = len(indices) - LANES, len(runs) - LANES
    indices_done = runs_done = indices_whole = runs_whole = 0
    while at <= 8 * len(data):
        lead = indices_done - runs_done
        has_indices = indices_done < count and (run_count == 0 or lead < MAX_INDEX_LEAD)
        has_runs = runs_done < run_count and lead >= 0
        indices_due, runs_due = min(indices_done, count), min(runs_done, run_count)
        first_flags = _peek(data, at)
        at += LANES if has_indices and not uncompressed else 0
        if has_runs:
            for _ in range(NARROW_LANES if zdiv == MAX_ZDIV else LANES):
                more = _peek(data, at) & 1
                runs[runs_done] += more
                at, runs_done = at + 1, runs_done + 1 - more
        if has_indices and uncompressed:
            indices_done += LANES if wdiv <= MAX_NARROW_INDEX_BITS else NARROW_LANES
        elif has_indices:
            for lane in range(LANES):
                first = first_flags >> lane & 1
                second = _peek(data, at) & first
                indices[indices_done] += first + second
                if indices[indices_done] > MAX_QUOTIENT:
                    return _QUOTIENT_TOO_LARGE
                at, indices_done = at + first, indices_done + (1 if truncated else 1 - second)
        for number in range(indices_whole, indices_due):
            indices[number] = indices[number] << wdiv | _peek(data, at) & (1 << wdiv) - 1
            at += wdiv
        for number in range(runs_whole, runs_due):
            runs[number] = runs[number] << zdiv | _peek(data, at) & (1 << zdiv) - 1
            at += zdiv
        indices_whole, runs_whole = indices_due, runs_due
        if not (has_indices or has_runs) and at <= 8 * len(data):
            return at
    return _CUT_SHORT


@jit_inner
def _peek(data: NDArray[np.uint8], at: int) -> int:
    """At least 17 bits from this one on; zeros beyond the end."""
    window: Any = 0
    for byte in range(3):
        if (at >> 3) + byte < len(data):
            window |= np.int64(data[(at >> 3) + byte]) << 8 * byte
    return int(window >> (at & 7))
