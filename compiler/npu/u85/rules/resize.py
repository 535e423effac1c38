"""Resizing by the NPU's own operation, wherever that samples just where the reference does."""

from __future__ import annotations

import math

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Kind, Resampling, Sampling, Window
from compiler.lowering.rules.resize import bilinear_sampling, laid_lengths, nearest_indices

_MOST_DENOMINATOR = 2048
_MOST_REDUCTION = 16


def native_nearest(node: Node[ops.ResizeNearest]) -> Replacement | None:
    """One operation, if stepping by an exact fraction picks the pixels that the reference picks in single precision.

    Evenly spaced pixels are left to a view.
    """
    samplings = [_nearest_sampling(node, axis) for axis in (1, 2)]
    wanted = [nearest_indices(node, axis) for axis in (1, 2)]
    for (step, offset, denominator), indices, size in zip(samplings, wanted, node.input.shape[1:3], strict=True):
        picked = (2 * (np.arange(len(indices)) * step + offset) + denominator) // (2 * denominator)
        if picked.clip(0, size - 1).tolist() != indices:
            return None
    is_view = all(len(set(np.diff(indices).tolist())) <= 1 for indices in wanted)
    return None if is_view else _resized(node, samplings, interpolates=False)


def _nearest_sampling(node: Node[ops.Resize], axis: int) -> Sampling:
    """The NPU rounds to the nearest pixel, where the reference rounds down unless it aligns the corners."""
    size, count = laid_lengths(node, axis)
    return Sampling(2 * size, size * node.op.half_pixel_centers - count * (not node.op.align_corners), 2 * count)


def native_bilinear(node: Node[ops.ResizeBilinear]) -> Replacement | None:
    """One operation, which steps by the reference's own rounded fraction of 1024, and so is exact for any size."""
    samplings = [bilinear_sampling(node, axis) for axis in (1, 2)]
    on_pixels = all(step % unit == offset % unit == 0 for step, offset, unit in samplings)
    return None if on_pixels or node.input.shape[1:3] == (1, 1) else _resized(node, samplings, interpolates=True)


def _resized(node: Node[ops.Resize], samplings: list[Sampling], *, interpolates: bool) -> Replacement | None:
    build, data, reduced = Builder(node), node.input, []
    for axis, sampling in enumerate(samplings, 1):
        step, offset, denominator = (number // math.gcd(*sampling) for number in sampling)
        skipped = max(offset // denominator, 0)  # the first output must lie within a pixel of the first input
        if not 0 < step < _MOST_REDUCTION * denominator or denominator > _MOST_DENOMINATOR:
            return None
        data = build.slice(data, axis, skipped, data.shape[axis] - skipped)
        reduced.append(Sampling(step, offset - skipped * denominator, denominator))
    window = Window(resampling=Resampling(reduced[0], reduced[1], interpolates))
    return build.finish(build.compute_raw(Kind.RESIZE, [data], node.output, node.output.shape, window=window))
