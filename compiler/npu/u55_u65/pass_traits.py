"""What follows from a pass and an accelerator alone, before anything is chosen."""

from __future__ import annotations

from compiler.formats.command_stream import Action
from compiler.ir.passes import FeatureMap, Kind, NpuPass, Scalar, Upscale
from compiler.npu.codec.arrays import WeightOrder
from compiler.npu.u55_u65.blocks import BufferNeeds, fetched_depth
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.registers import ElementwiseMode, PoolMode
from compiler.npu.u55_u65.weights.order import WeightFormat
from compiler.schedule.graph.dataflow import sums_channels
from compiler.support.arithmetic import round_up
from compiler.target.accelerator import Accelerator

IFM2_IS_SCALAR = 128
_WINDOW_LAUNCHES = {
    Kind.CONV: (Action.CONV, 0),
    Kind.DEPTHWISE: (Action.DEPTHWISE, 0),
    Kind.MAX_POOL: (Action.POOL, PoolMode.MAX),
    Kind.AVERAGE_POOL: (Action.POOL, PoolMode.AVERAGE),
    Kind.REDUCE_SUM: (Action.POOL, PoolMode.REDUCE_SUM),
}


def launch_of(each: NpuPass) -> tuple[Action, int]:
    """The command that starts the pass, and its parameter."""
    return _WINDOW_LAUNCHES.get(each.kind) or (Action.ELEMENTWISE, ElementwiseMode[each.kind.name])


def broadcast_bits(each: NpuPass) -> int:
    """As in the register: the axes along which IFM2 is repeated."""
    if isinstance(each.ifm2, FeatureMap) and each.kind.is_elementwise:
        return sum(1 << axis for axis in range(3) if each.ifm2.shape[axis] != each.ofm.shape[axis])
    return IFM2_IS_SCALAR if isinstance(each.ifm2, Scalar) else 0


def weight_order(each: NpuPass) -> WeightOrder:
    """Of a convolution's two orders, the one that wastes fewer MACs on filler."""
    if each.kind is Kind.DEPTHWISE:
        return WeightOrder.DEPTHWISE
    if each.has_computed_weights:
        return WeightOrder.DEPTH_FIRST
    element_bytes, depth = each.ifm.element.size_bytes, each.ifm.shape.depth
    taps = each.window.y.taps * each.window.x.taps
    depth_first = round_up(depth, 32 // element_bytes) * taps
    part_kernel = round_up(depth, 8) * round_up(taps, 4 // element_bytes)
    # On a tie, the large input blocks of a long stride gain from holding half as many channels.
    wins_a_tie = element_bytes == 1 and depth > 16 and 4 < each.window.y.stride * each.window.x.stride < taps
    return WeightOrder.PART_KERNEL if part_kernel < depth_first + wins_a_tie else WeightOrder.DEPTH_FIRST


def is_part_kernel(each: NpuPass) -> bool:
    return each.kind is Kind.CONV and weight_order(each) is WeightOrder.PART_KERNEL


def weight_format(each: NpuPass, accelerator: Accelerator, block_depth: int) -> WeightFormat:
    return WeightFormat(
        weight_order(each),
        block_depth,
        geometry_of(accelerator).microblock[2],
        geometry_of(accelerator).cores,
        each.ifm.element.size_bytes,
        each.window.y.dilation,
        each.window.x.dilation,
    )


def buffer_needs(each: NpuPass) -> BufferNeeds:
    element_bytes, window = each.ifm.element.size_bytes, each.window
    wide_sums = element_bytes == 2 and (sums_channels(each) or each.kind is Kind.DEPTHWISE)
    depth = fetched_depth(each.ifm.shape.depth, element_bytes, is_part_kernel(each))
    return BufferNeeds(
        element_bytes=element_bytes,
        input_depth=depth if sums_channels(each) else 0,
        inputs=len(each.operands) - each.has_computed_weights,
        accumulator_bits=0 if each.kind.is_elementwise else 40 if wide_sums else 32,
        has_table=each.activation.table is not None,
        stride_y=window.y.stride,
        stride_x=window.x.stride,
        span_y=window.y.span,
        span_x=window.x.span,
        upscaled=window.upscale is not Upscale.NONE,
        nearest=window.upscale is Upscale.NEAREST,
        whole_depth=each.has_computed_weights,  # their order is that of one block of channels
    )
