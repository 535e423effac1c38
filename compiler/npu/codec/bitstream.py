"""The fixed numbers of the compressed format, and the records that describe one way to code a stream."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

STREAM_ALIGNMENT_BYTES = 16
CODES = 512  # a code is magnitude << 1 | sign; an index has the same range
MAX_PALETTE_SIZE = 32
MAX_DIRECT_OFFSET = 31
MAX_SLICE_INDICES = 32767
MAX_QUOTIENT = 31
MAX_TRUNCATED_QUOTIENT = 2

MAX_WDIV = 5
WDIV_UNCOMPRESSED = 7
MAX_ZDIV = 3
ZDIV_NO_RUNS = 6
ZDIV_END = 7

SLICE_HEADER_BITS = 23
CODEBOOK_HEADER_BITS = 13
END_MARK_BITS = 3
LANES = 12
NARROW_LANES = 8  # of a chunk's runs when ZDIV is 3, and of its uncompressed indices when they are wide
MAX_NARROW_INDEX_BITS = 5
MAX_INDEX_LEAD = 8  # indices wait when they are this far ahead of the runs

CODEBOOK = np.dtype(
    [
        ("zero_runs", np.int64),
        ("direct_offset", np.int64),
        ("palette_size", np.int64),
        ("palette_bits", np.int64),
        ("uncompressed_bits", np.int64),
        ("uncompressed_limit", np.int64),  # indices below this can be left uncompressed
        ("header_bits", np.int64),
        ("palette", np.int16, MAX_PALETTE_SIZE),
        ("index_of", np.uint16, CODES),
    ]
)

SLICE = np.dtype(
    [
        ("codebook", np.int64),
        ("new_codebook", np.int64),
        ("wdiv", np.int64),
        ("truncated", np.int64),
        ("zdiv", np.int64),
        ("first", np.int64),  # counts the non-zero weights if there are zero runs, else all weights
        ("count", np.int64),
        ("leading_zeros", np.int64),
    ]
)

Records: TypeAlias = NDArray[np.void]
