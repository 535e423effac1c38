"""What follows from a pass alone, before anything is chosen. For a chain, that is what follows from its head."""

from __future__ import annotations

from compiler.formats.command_stream import Action
from compiler.ir.passes import Element, FeatureMap, Kind, NpuPass, Scalar
from compiler.npu.u85.accumulators import has_wide_accumulators
from compiler.npu.u85.registers import SCALAR_BROADCAST, ConvMode, ElementwiseMode, PoolMode, ResizeMode

EXCHANGES_COLUMNS_AND_CHANNELS = 2  # the one transpose code in use: strides can do the rest
_LAUNCHES = {
    Kind.CONV: (Action.CONV, ConvMode.WEIGHTS),
    Kind.MATMUL: (Action.CONV, ConvMode.MATMUL),
    Kind.DEPTHWISE: (Action.DEPTHWISE, 0),
    Kind.MAX_POOL: (Action.POOL, PoolMode.MAX),
    Kind.MIN_POOL: (Action.POOL, PoolMode.MIN),
    Kind.REDUCE_SUM: (Action.POOL, PoolMode.REDUCE_SUM),
    Kind.ARG_MAX: (Action.POOL, PoolMode.ARGMAX_X),
}


def links_of(each: NpuPass) -> tuple[NpuPass, ...]:
    """The passes that each take a launch."""
    return each.chain or (each,)


def launch_of(each: NpuPass) -> tuple[Action, int]:
    """The command that starts the pass, and its parameter. An average divides only if it is padded."""
    if each.kind is Kind.AVERAGE_POOL:
        return Action.POOL, PoolMode.AVERAGE if any(paddings(each)) else PoolMode.SUM
    if resampling := each.window.resampling:
        return Action.RESIZE, ResizeMode.BILINEAR if resampling.interpolates else ResizeMode.NEAREST
    return _LAUNCHES.get(each.kind) or (Action.ELEMENTWISE, ElementwiseMode[each.kind.name])


def paddings(each: NpuPass) -> tuple[int, int, int, int]:
    """Top, bottom, left and right."""
    y, x = each.window.y, each.window.x
    if each.kind.is_elementwise or each.kind is Kind.RESIZE:
        return 0, 0, 0, 0
    bottom = y.overhang(each.ofm.shape.height, each.ifm.shape.height)
    return y.pad_before, max(bottom, 0), x.pad_before, max(x.overhang(each.ofm.shape.width, each.ifm.shape.width), 0)


def broadcast_bits(operand: FeatureMap | Scalar, ofm: FeatureMap) -> int:
    """As in the registers: the axes along which an elementwise operand is repeated."""
    if isinstance(operand, Scalar):
        return SCALAR_BROADCAST
    strides = (operand.row_stride, operand.column_stride, operand.channel_stride)
    return sum(1 << at for at in range(3) if ofm.shape[at] > 1 and (operand.shape[at] == 1 or not strides[at]))


def transpose_code(each: NpuPass) -> int:
    return EXCHANGES_COLUMNS_AND_CHANNELS * (each.ofm.channel_stride != 1)


def needs_48_bits(each: NpuPass) -> bool:
    multiplies_words = each.kind is Kind.MATMUL and each.ifm.element is Element.INT16
    return (
        multiplies_words or each.ofm.element is Element.INT64 or has_wide_accumulators(each.ifm.element, each.weights)
    )
