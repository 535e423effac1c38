"""How an operation is cut into blocks and sub-kernels. Everything is a float, since dividing integers is slower."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.support.jit.kernels import jit_inlined


class Cut(NamedTuple):
    """An axis in pieces: all of one size but the last."""

    pieces: float
    size: float
    last: float


class Walk(NamedTuple):
    """How an operation is cut up: the OFM into blocks, and the kernel into sub-kernels."""

    rows: Cut
    columns: Cut
    depths: Cut
    down: Cut
    across: Cut
    blocks: float
    jobs: float  # a job is one block, IFM slice and sub-kernel
    fetches: float  # of an input block


@jit_inlined
def cut_axis(extent: float, size: float) -> Cut:
    pieces = np.ceil(extent / size)
    return Cut(pieces, float(min(size, extent)), extent - (pieces - 1) * size)


@jit_inlined
def whole_units(cut: Cut, unit: float) -> float:
    """Whole units in all the pieces."""
    return float((cut.pieces - 1) * np.ceil(cut.size / unit) + np.ceil(cut.last / unit))


@jit_inlined
def kernel_rounds(down: Cut, across: Cut, taps_per_round: float) -> float:
    """Each sub-kernel is rounded up to whole rounds of the MAC array."""
    full_rows = Cut(across.pieces, down.size * across.size, down.size * across.last)
    last_row = Cut(across.pieces, down.last * across.size, down.last * across.last)
    return (down.pieces - 1) * whole_units(full_rows, taps_per_round) + whole_units(last_row, taps_per_round)


@jit_inlined
def plane_cycles(rows: Cut, columns: Cut, height: float, width: float, each: float, least: float) -> float:
    """One round over all spatial blocks: `each` cycles a micro-block, but no block in less than `least`."""
    tall, short = np.ceil(rows.size / height) * each, np.ceil(rows.last / height) * each
    wide, narrow = np.ceil(columns.size / width), np.ceil(columns.last / width)
    full_row = (columns.pieces - 1) * max(least, tall * wide) + max(least, tall * narrow)
    last_row = (columns.pieces - 1) * max(least, short * wide) + max(least, short * narrow)
    return float((rows.pieces - 1) * full_row + last_row)


@jit_inlined
def fetched_along(
    blocks: Cut, stride: int, dilation: int, taps: Cut, padding: int, upscale: int
) -> tuple[float, float]:
    """Along one axis: the number of fetches and the elements in them all. Each sub-kernel fetches its own halo."""
    outputs = (blocks.pieces - 1) * blocks.size + blocks.last
    window = ((taps.pieces - 1) * (taps.size - 1) + taps.last - 1) * dilation + taps.pieces
    elements = taps.pieces * (outputs - blocks.pieces) * stride + blocks.pieces * window - padding
    fetches = blocks.pieces * taps.pieces
    return fetches, max(fetches, elements / 2 if upscale else elements)
