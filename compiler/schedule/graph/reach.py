"""Which part of an input each part of an OFM reads."""

from __future__ import annotations

from typing import NamedTuple

from compiler.ir.passes import Kind, NpuPass, Sampling
from compiler.schedule.graph.dataflow import IFM2, sums_channels


class Reach(NamedTuple):
    """Along one axis, output i reads `span` places from `i * stride - pad` on, of the input << `upshift`."""

    stride: int  # 0 where the input does not move with the OFM
    pad: int = 0
    span: int = 1
    upshift: int = 0

    def overhang(self, ofm_size: int, input_size: int) -> int:
        return (ofm_size - 1) * self.stride + self.span - self.pad - (input_size << self.upshift)


def reach_of(each: NpuPass, operand: int) -> tuple[Reach, ...]:
    """Along rows, columns and channels."""
    shape, window = each.operands[operand].shape, each.window
    if (each.kind is Kind.MATMUL or each.has_computed_weights) and operand == IFM2:
        return tuple(Reach(0, span=size) for size in shape)
    if each.kind.is_elementwise or operand == IFM2:
        return tuple(Reach(int(size == ofm_size)) for size, ofm_size in zip(shape, each.ofm.shape, strict=True))
    channels = Reach(0, span=shape.depth) if sums_channels(each) else Reach(1)
    if window.resampling:
        return _resampled(window.resampling.y, shape.height), _resampled(window.resampling.x, shape.width), channels
    return *(Reach(a.stride, a.pad_before, a.span, int(bool(window.upscale))) for a in (window.y, window.x)), channels


def _resampled(sampling: Sampling, size: int) -> Reach:
    """Both neighbours of each output, for an enlargement by a power of two. Any other counts as reading everything."""
    factor, rest = divmod(sampling.denominator, sampling.step) if sampling.step else (0, 0)
    if rest or factor.bit_count() != 1 or sampling.offset > 0:
        return Reach(0, span=size)
    return Reach(1, -(sampling.offset // sampling.step), factor + 1, factor.bit_length() - 1)
