"""The NPU works on eight or sixteen channels at once. A map with fewer can lend it neighbouring columns instead.

Both rules only look at the same rows in another way, so stripes and cascades are unaffected. A map this thin is never
stored as bricks, so they cost no choice of layout either.
"""

from __future__ import annotations

import numpy as np

from compiler.ir.passes import Axis, FeatureMap, Kind, NpuPass, Pass, Shape, Upscale, Window
from compiler.lowering.packing.gathering import gathered
from compiler.support.arithmetic import ceil_div
from compiler.support.quick_classes import replace

LANES = 16


def widen_thin_maps(passes: tuple[Pass, ...]) -> tuple[Pass, ...]:
    return tuple(new for each in passes for new in (_widened(each) if isinstance(each, NpuPass) else (each,)))


def _widened(each: NpuPass) -> tuple[NpuPass, ...]:
    regrouped = _regroup_pointwise(each) or _fold_stride(each) or each
    return gathered(each, regrouped) or (regrouped,)


def _regroup_pointwise(each: NpuPass) -> NpuPass | None:
    """Without a broadcast, each element depends only on those at its own place, wherever the pixels are said to end."""
    copies = each.kind in (Kind.AVERAGE_POOL, Kind.MAX_POOL) and each.window == Window()
    shape = each.ofm.shape
    views = (*each.operands, each.ofm)
    if not (each.kind.is_elementwise or copies) or any(view.shape != shape or not _is_thin(view) for view in views):
        return None
    row = shape.width * shape.depth
    depth = max(depth for depth in range(1, LANES + 1) if row % depth == 0)
    if depth == shape.depth:
        return None
    ifm2 = _with_depth(each.ifm2, depth) if isinstance(each.ifm2, FeatureMap) else each.ifm2
    return replace(each, ifm=_with_depth(each.ifm, depth), ifm2=ifm2, ofm=_with_depth(each.ofm, depth))


def _fold_stride(each: NpuPass) -> NpuPass | None:
    """A stride of s over pixels is a stride of 1 over groups of s pixels. The taps that this adds have weight 0."""
    x, (_, width, depth) = each.window.x, each.ifm.shape
    if each.kind is not Kind.CONV or each.weights is None or not _is_thin(each.ifm):
        return None
    spare_columns = width % x.stride
    needs_spare = spare_columns and x.overhang(each.ofm.shape.width, width) > -spare_columns
    if x.stride == 1 or x.dilation > 1 or each.window.upscale is not Upscale.NONE or needs_spare:
        return None
    added_before = -x.pad_before % x.stride
    folded = Axis(taps=ceil_div(added_before + x.taps, x.stride), pad_before=ceil_div(x.pad_before, x.stride))
    rows = each.window.y.taps
    if _products(rows * folded.taps, depth * x.stride) >= _products(rows * x.taps, depth):
        return None
    added = (added_before, folded.taps * x.stride - added_before - x.taps)
    values = np.pad(each.weights.values, ((0, 0), (0, 0), added, (0, 0)))
    return replace(
        each,
        ifm=_with_depth(each.ifm, depth * x.stride),
        window=replace(each.window, x=folded),
        weights=replace(each.weights, values=values.reshape(len(values), rows, folded.taps, -1)),
    )


def _products(taps: int, depth: int) -> int:
    """The MAC array's steps for one output, in the better of the two weight orders."""
    return min(taps * ceil_div(depth, 32), ceil_div(taps, 4) * ceil_div(depth, 8))


def _is_thin(view: FeatureMap) -> bool:
    return view.shape.depth < LANES and view.shape.width > 1 and view.column_stride == view.shape.depth


def _with_depth(view: FeatureMap, depth: int) -> FeatureMap:
    height, width, old_depth = view.shape
    return replace(view, shape=Shape(height, width * old_depth // depth, depth), column_stride=depth)
