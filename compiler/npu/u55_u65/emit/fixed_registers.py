"""The registers that are the same for every operation of a pass, whatever the schedule."""

from __future__ import annotations

from compiler.ir.passes import Element, FeatureMap, Kind, NpuPass, Scalar, Scale
from compiler.npu.emit.registers import PART_KERNEL, kernel_registers
from compiler.npu.u55_u65 import encodings
from compiler.npu.u55_u65 import pass_traits as traits
from compiler.npu.u55_u65.registers import Reg

_GLOBAL_SCALE = 1 << 8
_SWAP_OPERANDS = 1 << 6
_CLIP_RANGES = {None: 0, Element.UINT8: 2, Element.INT8: 3, Element.INT16: 5}
# A max pool scales nothing, but without the bit Linux's driver asks for scale records.
_POOLS = (Kind.MAX_POOL, Kind.AVERAGE_POOL, Kind.REDUCE_SUM)
_GLOBALLY_SCALED = (*_POOLS, Kind.MUL, Kind.ADD, Kind.SUB, Kind.ABS, Kind.LRELU)


def fixed_registers(each: NpuPass) -> dict[Reg, int]:
    """The layout bits of the precisions are added later, since they depend on the schedule."""
    activation, ofm = each.activation, each.ofm.element
    registers = {
        Reg.IFM_PRECISION: _input_precision(each.ifm) | encodings.operand_scaling_mode(each) << 8,
        Reg.IFM_ZERO_POINT: each.ifm.zero_point & 0xFFFF,
        Reg.IFM_UPSCALE: encodings.upscale_mode(each),
        Reg.OFM_PRECISION: ofm.signed
        | (ofm.size_bytes // 2) << 1
        | _GLOBAL_SCALE * (each.kind in _GLOBALLY_SCALED)
        | encodings.rounding_mode(each) << 14,
        Reg.OFM_ZERO_POINT: each.ofm.zero_point & 0xFFFF,
        Reg.ACC_FORMAT: _asks_for_40_bits(each),
        Reg.ACTIVATION: encodings.activation_function(each) | _CLIP_RANGES[activation.clip_to] << 12,
        Reg.ACTIVATION_MIN: activation.lowest & 0xFFFF,
        Reg.ACTIVATION_MAX: activation.highest & 0xFFFF,
    }
    if each.weights is None:
        registers[Reg.OFM_SCALE] = _scale(each.ofm_scale)
    return registers | (_elementwise_registers(each) if each.kind.is_elementwise else _window_registers(each))


def _asks_for_40_bits(each: NpuPass) -> bool:
    """An elementwise operation has no accumulators in SHRAM. Vela still asks for the wide format on 16-bit input."""
    if each.kind.is_elementwise:
        return each.ifm.element is Element.INT16
    return traits.buffer_needs(each).accumulator_bits > 32


def _window_registers(each: NpuPass) -> dict[Reg, int]:
    registers = {Reg[name]: value for name, value in kernel_registers(each.window).items()}
    registers[Reg.KERNEL_STRIDE] |= PART_KERNEL * traits.is_part_kernel(each)
    return registers


def _elementwise_registers(each: NpuPass) -> dict[Reg, int]:
    if each.ifm2 is None:
        return {}
    registers = {
        Reg.IFM2_BROADCAST: traits.broadcast_bits(each) | _SWAP_OPERANDS * each.swap_operands,
        Reg.IFM2_PRECISION: _input_precision(each.ifm2),
        Reg.IFM2_ZERO_POINT: each.ifm2.zero_point & 0xFFFF,
    }
    if isinstance(each.ifm2, Scalar):
        registers[Reg.IFM2_SCALAR] = each.ifm2.value & 0xFFFF
    if each.kind in (Kind.ADD, Kind.SUB):
        registers[Reg.OPA_SCALE] = _scale(each.operand_scaling.a)
        registers[Reg.OPB_SCALE] = each.operand_scaling.b_factor
    return registers


def _input_precision(operand: FeatureMap | Scalar) -> int:
    return operand.element.signed | (operand.element.size_bytes // 2) << 2


def _scale(scale: Scale) -> int:
    return scale.multiplier | scale.shift << 32
