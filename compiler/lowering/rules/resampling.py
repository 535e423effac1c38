"""A resize as one operation, for a family that has it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from compiler.ir.builder import Builder
from compiler.ir.passes import Kind, Resampling, Sampling, Window
from compiler.ir.tensors import Dims, Tensor

_MOST_DENOMINATOR = 2048
_MOST_REDUCTION = 16


def in_lowest_terms(samplings: Sequence[Sampling]) -> list[Sampling] | None:
    """None if the NPU cannot step like that."""
    reduced = [Sampling(*(number // math.gcd(*sampling) for number in sampling)) for sampling in samplings]
    fits = all(
        0 < step < _MOST_REDUCTION * denominator and -offset <= denominator <= _MOST_DENOMINATOR
        for step, offset, denominator in reduced
    )
    return reduced if fits else None


def resampled(
    build: Builder, data: Tensor, samplings: Sequence[Sampling], shape: Dims, *, interpolates: bool, **settings: Any
) -> Tensor:
    """Of the stored values. The first output must lie within a pixel of the first input, so a view skips any before."""
    near = []
    for axis, (step, offset, denominator) in enumerate(samplings, 1):
        skipped = max(offset // denominator, 0)
        data = build.slice(data, axis, skipped, data.shape[axis] - skipped)
        near.append(Sampling(step, offset - skipped * denominator, denominator))
    window = Window(resampling=Resampling(near[0], near[1], interpolates))
    return build.compute_raw(Kind.RESIZE, [data], data, shape, window=window, **settings)
