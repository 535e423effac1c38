"""The orders and formats that one layer's weights allow."""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from compiler.ir.passes import Kind, NpuPass
from compiler.ir.passes import Weights as PassWeights
from compiler.npu.codec.arrays import WeightOrder, Weights
from compiler.npu.u85.blocks import FAST_CODING, PART_KERNEL_CODING, SPARSE_CODING, Coding, slice_depth
from compiler.npu.u85.geometry import geometry_of
from compiler.npu.u85.pass_traits import needs_48_bits
from compiler.npu.u85.weights.encoding import Encoding
from compiler.npu.u85.weights.fast import item_bits
from compiler.npu.u85.weights.order import WeightFormat
from compiler.support.arithmetic import ceil_div, round_up
from compiler.target.accelerator import Accelerator

_RUN, _MOST_IN_A_RUN = 4, 2  # of 2:4 sparsity: channels, and those that are not zero


class Codings(NamedTuple):
    standard: Coding = Coding(0)  # the fast decoder has the same order
    fast_item_bits: int = 0  # 0 if its format cannot hold the weights


_NO_CHOICE = Codings()
_KNOWN: WeakKeyDictionary[PassWeights, dict[int, Codings]] = WeakKeyDictionary()  # by the size of the IFM's elements


def codings_of(each: NpuPass) -> Codings:
    if each.kind is not Kind.CONV or each.weights is None:
        return _NO_CHOICE
    known, element_bytes = _KNOWN.setdefault(each.weights, {}), each.ifm.element.size_bytes
    if element_bytes not in known:
        known[element_bytes] = _find_codings(each.weights.values, element_bytes)
    return known[element_bytes]


def _find_codings(values: Weights, element_bytes: int) -> Codings:
    """Sparsity is used wherever it saves steps of the MAC array. Either decoder may then read the weights."""
    taps, depth = values.shape[1] * values.shape[2], values.shape[3]
    steps, coding = _better_order(taps, depth, element_bytes, Coding(0))
    sparse_steps, sparse = _better_order(taps, depth, element_bytes, Coding.SPARSE)
    if sparse_steps < steps and _is_sparse(values[:1]) and _is_sparse(values):
        coding = sparse
    return Codings(coding, item_bits(values, Coding.SPARSE in coding))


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


def encoding_of(each: NpuPass, accelerator: Accelerator, block_depth: int, microblock: int, coding: int) -> Encoding:
    geometry, element_bytes, (y, x) = (
        geometry_of(accelerator),
        each.ifm.element.size_bytes,
        (each.window.y, each.window.x),
    )
    microblock_depth = geometry.microblocks[microblock][2]
    order = WeightOrder.PART_KERNEL if coding & PART_KERNEL_CODING else WeightOrder.DEPTH_FIRST
    is_depthwise = each.kind is Kind.DEPTHWISE
    form = WeightFormat(
        order=WeightOrder.DEPTHWISE if is_depthwise else order,
        block_depth=block_depth,
        microblock_depth=microblock_depth,
        decoders=geometry.decoders,
        slice_depth=1 if is_depthwise else slice_depth(accelerator.macs, element_bytes, microblock_depth, coding),
        ifm_bytes=element_bytes,
        sparse=bool(coding & SPARSE_CODING),
        strides=(y.stride, x.stride),
        dilations=(y.dilation, x.dilation),
        depthwise_places=16 if accelerator.macs > 512 else 12 if accelerator.macs == 512 or element_bytes == 2 else 10,
    )
    return Encoding(form, needs_48_bits(each), codings_of(each).fast_item_bits if coding & FAST_CODING else 0)
