"""The position of an extremum among few channels, through the NPU's interpolating table."""

from __future__ import annotations

import numpy as np

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import MAX_MAP_SIZE, Axis, Kind, Weights, Window
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics.tables import segment_table
from compiler.lowering.rules.channels import channel_maximum
from compiler.lowering.rules.reduction import as_indices, reduced_count, reduces_channels

_INDEX_BITS = 7  # an int16 table's segments have this many
_FEWEST_COLUMNS = 8


def _largest_key(build: Builder, keys: Tensor) -> Tensor:
    """Seen as two pixels, the halves of a pixel are read by a pool in long bursts; MAX would need short ones."""
    while len(keys.shape) == 4 and keys.shape[3] % 2 == 0 and _FEWEST_COLUMNS <= keys.shape[2] <= MAX_MAP_SIZE // 2:
        batch, height, width, depth = keys.shape
        halves, shape = build.reshape(keys, (batch, height, 2 * width, depth // 2)), (batch, height, width, depth // 2)
        keys = build.compute_raw(Kind.MAX_POOL, [halves], keys, shape, window=Window(x=Axis(2, 2)))
    return channel_maximum(build, keys)


def argmax_by_keys(node: Node[ops.ArgMax | ops.ArgMin]) -> Replacement | None:
    """Up to 128 channels of 8 bits: a 16-bit key holds the value above the reversed index, so the largest key is the
    first of the largest values. A table then keeps the index alone.
    """
    count = reduced_count(node)
    if count > 1 << _INDEX_BITS or node.input.dtype is DType.INT16 or not reduces_channels(node):
        return None
    build, top = Builder(node), (1 << _INDEX_BITS) - 1
    weight = (1 << _INDEX_BITS) * (1 if isinstance(node.op, ops.ArgMax) else -1)
    weights = Weights.scaled_alike(np.full((count, 1, 1, 1), weight, np.int16), bias=top - np.arange(count))
    keys = build.compute(Kind.DEPTHWISE, [node.input], DType.INT16, weights=weights, input_zero_points=(0,))
    low_bits = segment_table(np.zeros(512, np.int64), np.full(512, 1 << _INDEX_BITS))
    reversed_indices = build.look_up(_largest_key(build, keys), low_bits, DType.INT16)
    return build.finish(as_indices(build, reversed_indices, top, node.output))
