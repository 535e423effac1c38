"""Resizing by the NPU's own operation, wherever that samples just where the reference does."""

from __future__ import annotations

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Sampling
from compiler.lowering.rules.resampling import in_lowest_terms, resampled
from compiler.lowering.rules.resize import bilinear_sampling, laid_lengths, nearest_indices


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
    if (reduced := in_lowest_terms(samplings)) is None:
        return None
    build = Builder(node)
    return build.finish(resampled(build, node.input, reduced, node.output.shape, interpolates=interpolates))
