"""Pools, which on these NPUs cannot change the type of their data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from compiler.ir.builder import Builder, whole_range
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Kind, Scale, Weights, Window
from compiler.ir.primitives import Compute
from compiler.ir.tensors import DType
from compiler.lowering.rules.limits import WindowLimits
from compiler.lowering.rules.windows import paddings


def keep_pool_type(limits: WindowLimits, node: Node[Compute]) -> Replacement | None:
    """A pool with a window must keep its type. A sum of bytes to another type is a depthwise filter of ones if that
    fits. Any other is pooled in 16 bits, and converted before or after.
    """
    op, data, shape = node.op, node.input, node.output.shape
    if op.kind is not Kind.AVERAGE_POOL or op.is_per_element or data.dtype.element is op.element or any(paddings(node)):
        return None
    build, y, x = Builder(node), op.window.y, op.window.x
    if data.dtype is DType.INT16:
        element = data.dtype.element
        pool = replace(op, output_zero_point=0, element=element, activation=whole_range(element))
        sums = build.add(pool, [data], DType.INT16, shape)
        convert = replace(op, input_zero_points=(0,), window=Window(), scale=Scale())
        return build.finish(build.add(convert, [sums], node.output, shape))
    if y.span <= limits.conv_height and y.span * x.span <= limits.conv_area:
        ones = Weights.scaled_alike(np.ones((shape[-1], y.taps, x.taps, 1), np.int16), op.scale)
        summing = replace(op, kind=Kind.DEPTHWISE, weights=ones, scale=Scale())
        return build.finish(build.add(summing, [data], node.output, shape))
    words = build.rescale(data, Scale(), DType.INT16, input_zero_points=op.input_zero_points)
    return build.finish(build.add(replace(op, input_zero_points=(0,)), [words], node.output, shape))
