"""The orders and formats that one layer's weights allow."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compiler.ir.passes import Kind, NpuPass
from compiler.npu.codec.arrays import WeightOrder, Weights
from compiler.npu.u85.blocks import Coding, slice_depth
from compiler.npu.u85.geometry import geometry_of
from compiler.npu.u85.pass_traits import needs_48_bits
from compiler.npu.u85.weights.encoding import Encoding
from compiler.npu.u85.weights.fast import distinct_weights, item_bits
from compiler.npu.u85.weights.order import WeightFormat
from compiler.support.arithmetic import ceil_div, round_up
from compiler.target.accelerator import Accelerator

_RUN, _MOST_IN_A_RUN = 4, 2  # of 2:4 sparsity: channels, and those that are not zero


class Codings(NamedTuple):
    """The first is for the standard decoders, and is the typical one."""

    codings: tuple[Coding, ...] = (Coding(0),)
    fast_item_bits: int = 0


def codings_of(each: NpuPass, *, has_fast_decoder: bool) -> Codings:
    """Sparsity is used wherever it saves steps of the MAC array. Either decoder may then read the weights."""
    if each.kind is not Kind.CONV or each.weights is None:
        return Codings()
    values, element_bytes = each.weights.values, each.ifm.element.size_bytes
    taps, depth = values.shape[1] * values.shape[2], values.shape[3]
    steps, coding = _better_order(taps, depth, element_bytes, Coding(0))
    sparse_steps, sparse = _better_order(taps, depth, element_bytes, Coding.SPARSE)
    if sparse_steps < steps and _is_sparse(values[:1]) and _is_sparse(values):
        coding = sparse
    bits = item_bits(distinct_weights(values), Coding.SPARSE in coding) if has_fast_decoder else 0
    return Codings((coding, coding | Coding.FAST), bits) if bits else Codings((coding,))


def _better_order(taps: int, depth: int, element_bytes: int, sparsity: Coding) -> tuple[int, Coding]:
    """Of a convolution's two orders, the one that spends less on filler; and its steps for one micro-block."""
    batch = 10 if sparsity or element_bytes == 2 else 5
    batched_taps = max(taps, (taps - 1) // batch * batch + 2)  # the last batch takes two steps at least
    step_depth, slice_channels = (16, 128 // element_bytes) if sparsity else (8, 64)
    if batched_taps * round_up(depth, 16) <= taps * round_up(depth, slice_channels):
        part_depth = round_up(depth, 16 if element_bytes == 1 else step_depth)
        return batched_taps * part_depth // step_depth, sparsity | Coding.PART_KERNEL
    return taps * ceil_div(depth, step_depth), sparsity


def _is_sparse(values: Weights) -> bool:
    counts = np.add.reduceat(values != 0, np.arange(0, values.shape[3], _RUN), axis=3, dtype=np.int8)
    return bool(counts.max() <= _MOST_IN_A_RUN and np.abs(values).max() <= 127)


def encoding_of(
    each: NpuPass, accelerator: Accelerator, block_depth: int, microblock: int, coding: Coding, fast_item_bits: int
) -> Encoding:
    geometry, element_bytes, (y, x) = (
        geometry_of(accelerator),
        each.ifm.element.size_bytes,
        (each.window.y, each.window.x),
    )
    microblock_depth = geometry.microblocks[microblock][2]
    order = WeightOrder.PART_KERNEL if Coding.PART_KERNEL in coding else WeightOrder.DEPTH_FIRST
    is_depthwise = each.kind is Kind.DEPTHWISE
    form = WeightFormat(
        order=WeightOrder.DEPTHWISE if is_depthwise else order,
        block_depth=block_depth,
        microblock_depth=microblock_depth,
        decoders=geometry.decoders,
        slice_depth=1 if is_depthwise else slice_depth(accelerator, element_bytes, microblock_depth, coding),
        ifm_bytes=element_bytes,
        sparse=Coding.SPARSE in coding,
        strides=(y.stride, x.stride),
        dilations=(y.dilation, x.dilation),
        depthwise_places=16 if accelerator.macs > 512 else 12 if accelerator.macs == 512 or element_bytes == 2 else 10,
    )
    return Encoding(form, needs_48_bits(each), fast_item_bits * (Coding.FAST in coding))
