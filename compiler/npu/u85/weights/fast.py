"""The fast decoder's format: a header, and then items of one width that are weights or index a table of them."""

from __future__ import annotations

import numpy as np

from compiler.npu.codec.arrays import AnyWeights
from compiler.support.arithmetic import IntArray, ceil_div, round_up

HEADER_BYTES = 32
_MOST_MAGNITUDE = 255
_TABLE_ENTRIES, _SAMPLE = 16, 256
_MODES = {8: 1, 4: 0, 2: 2}  # by the bits of an item
_OFFSET_BIT, _TABLE_BIT, _ENTRY_BITS = 104, 112, 9


def distinct_weights(values: AnyWeights) -> IntArray:
    """In rising order, with the filler's 0."""
    counts = np.bincount(values.ravel() + _MOST_MAGNITUDE, minlength=2 * _MOST_MAGNITUDE + 1)
    counts[_MOST_MAGNITUDE] += 1
    return np.flatnonzero(counts) - _MOST_MAGNITUDE


def item_bits(values: AnyWeights, sparse: bool) -> int:
    """The narrowest items that hold these weights and the filler. 0 if the format cannot."""
    # The first few weights mostly rule a table out.
    may_fit_table = not sparse and len(distinct_weights(values.flat[:_SAMPLE])) <= _TABLE_ENTRIES
    if may_fit_table and (count := len(distinct_weights(values))) <= _TABLE_ENTRIES:
        return 2 if count <= 4 else 4
    return 8 if int(values.max(initial=0)) - int(values.min(initial=0)) < 256 else 0


def fast_length(weight_count: int, bits: int) -> int:
    return HEADER_BYTES + round_up(ceil_div(weight_count * bits, 8), HEADER_BYTES)


def encode_fast(stream: AnyWeights, bits: int) -> bytes:
    distinct, header = distinct_weights(stream), _MODES[bits]
    if bits == 8:
        offset = int(np.clip(0, -128 - distinct[0], 127 - distinct[-1]))
        header |= (offset & 0xFF) << _OFFSET_BIT
        items = (stream + offset).astype(np.int8).tobytes()
    else:
        for number, weight in enumerate(distinct.tolist()):
            header |= (abs(weight) << 1 | (weight < 0)) << _TABLE_BIT + _ENTRY_BITS * number
        indices = np.searchsorted(distinct, stream).reshape(-1, 8 // bits)
        items = (indices << np.arange(0, 8, bits)).sum(axis=1).astype(np.uint8).tobytes()
    return (header.to_bytes(HEADER_BYTES, "little") + items).ljust(fast_length(len(stream), bits), b"\0")
