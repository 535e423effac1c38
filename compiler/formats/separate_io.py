"""Where an `ethos-u` operator's inputs and outputs lie when they have regions of their own, as on Linux."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate

from compiler.support.arithmetic import round_up

INPUT_REGION, OUTPUT_REGION = 3, 4

_ALIGNMENT_BYTES = 16


def edge_offsets(sizes_bytes: Iterable[int]) -> list[int]:
    """One after the other, in the operator's order. The last number is the region's size."""
    return [0, *accumulate(round_up(size_bytes, _ALIGNMENT_BYTES) for size_bytes in sizes_bytes)]
