"""The registers that are the same for every launch of a pass, whatever the schedule."""

from __future__ import annotations

from compiler.ir.passes import Element, FeatureMap, Function, Kind, NpuPass, Rounding, Scalar, Scale
from compiler.ir.tensors import DType
from compiler.lowering.numerics.evaluate import headroom_bits
from compiler.npu.emit.registers import kernel_registers
from compiler.npu.u85 import pass_traits as traits
from compiler.npu.u85.registers import Reg, RoundingMode, Storage, TableFunction

_GLOBAL_SCALE = 1 << 8
_NO_CLAMP = 1 << 12
_IN_A_CHAIN = Storage.CHAINED << 14 | 1 << 6  # a chaining buffer holds bricks
_FRACTION_BITS = 16  # below a resized value or the place of a maximum, in the accumulator
_UNSCALED_KINDS = (Kind.MAX_POOL, Kind.MIN_POOL, Kind.MIN, Kind.MAX, Kind.LRELU, Kind.CLZ, Kind.SHR, Kind.SHL, Kind.DIV)
_ROUNDINGS = {
    Rounding.DOUBLE: RoundingMode.DOUBLE,
    Rounding.NATURAL: RoundingMode.NATURAL,
    Rounding.FLOOR: RoundingMode.FLOOR,
}
_SQUASHINGS = {Function.TANH: TableFunction.TANH, Function.SIGMOID: TableFunction.SIGMOID}
_TABLES = {
    Element.UINT8: TableFunction.UINT8,
    Element.INT8: TableFunction.INT8,
    Element.INT16: TableFunction.INT16,
    Element.INT32: TableFunction.INT8_TO_INT32,
}
_INPUT_REGISTERS = (
    (Reg.IFM_PRECISION, Reg.IFM_ZERO_POINT, Reg.IFM_REGION, Reg.IFM_BROADCAST),
    (Reg.IFM2_PRECISION, Reg.IFM2_ZERO_POINT, Reg.IFM2_REGION, Reg.IFM2_BROADCAST),
)


def inputs_of(link: NpuPass) -> list[FeatureMap | Scalar]:
    """In the order of the operation's own operands. Either may be a scalar or broadcast, so nothing is swapped."""
    inputs: list[FeatureMap | Scalar] = [link.ifm] if link.ifm2 is None else [link.ifm, link.ifm2]
    return inputs[::-1] if link.swap_operands else inputs


def fixed_registers(links: tuple[NpuPass, ...], number: int) -> dict[Reg, int]:
    """Of one link of a chain. Each hands its result on in the chaining buffer of its own number."""
    link = links[number]
    registers = _output_registers(link) | {Reg.IFM_UPSCALE: 0}
    if number < len(links) - 1:
        registers[Reg.OFM_PRECISION] |= _IN_A_CHAIN
        registers[Reg.OFM_REGION] = number
    for operand, (precision, zero_point, region, broadcast) in zip(inputs_of(link), _INPUT_REGISTERS, strict=False):
        registers[precision] = operand.element.signed | _size_code(operand.element) << 2
        registers[zero_point] = operand.zero_point & 0xFFFF
        if link.kind.is_elementwise:
            registers[broadcast] = traits.broadcast_bits(operand, link.ofm)
        if isinstance(operand, Scalar):
            registers[precision] |= Storage.NONE << 14
            registers[Reg.OP_SCALAR] = operand.value & 0xFFFFFFFF
        elif number and operand.storage is links[number - 1].ofm.storage:
            registers[precision] |= _IN_A_CHAIN
            registers[region] = number - 1
    if link.kind.is_elementwise:
        return registers | dict(zip((Reg.IFM_SCALE, Reg.IFM2_SCALE), _operand_scales(link), strict=False))
    if link.kind is Kind.RESIZE:
        return registers | {Reg.IFM2_ZERO_POINT: 0}
    return registers | {Reg[name]: value for name, value in kernel_registers(link.window).items()}


def _output_registers(link: NpuPass) -> dict[Reg, int]:
    """A result of 32 bits or more has neither a zero point nor limits, unless it comes from a table."""
    activation, element = link.activation, link.ofm.element
    is_raw = element.size_bytes > 2 and activation.table is None
    function = _SQUASHINGS.get(activation.function) or (_TABLES[element] if activation.table else TableFunction.NONE)
    precision = element.signed | _size_code(element) << 1 | traits.transpose_code(link) << 11
    return {
        Reg.OFM_PRECISION: precision | _GLOBAL_SCALE * (link.weights is None),
        Reg.OFM_ZERO_POINT: 0 if is_raw else link.ofm.zero_point & 0xFFFF,
        Reg.OFM_SCALE: _ofm_scale(link),
        Reg.ACTIVATION: function | _NO_CLAMP * is_raw,
        Reg.ACTIVATION_MIN: activation.lowest & 0xFFFF,
        Reg.ACTIVATION_MAX: activation.highest & 0xFFFF,
    }


def _ofm_scale(link: NpuPass) -> int:
    """With weights it gives only the rounding."""
    scale, rounding = link.ofm_scale, _ROUNDINGS[link.rounding]
    if resampling := link.window.resampling:
        weight_sum = resampling.y.denominator * resampling.x.denominator if resampling.interpolates else 1
        scale = Scale(1, _FRACTION_BITS + weight_sum.bit_length() - 1)
        rounding = RoundingMode.AWAY_FROM_ZERO if link.rounding is Rounding.DOUBLE else rounding
    elif link.kind is Kind.ARG_MAX:
        scale, rounding = Scale(1, _FRACTION_BITS), RoundingMode.FLOOR
    elif (
        link.kind in _UNSCALED_KINDS or link.weights or (link.kind is Kind.AVERAGE_POOL and any(traits.paddings(link)))
    ):
        scale = Scale()
    elif link.kind.is_elementwise and Element.INT32 in (link.ifm.element, link.ofm.element):
        scale = Scale(1, scale.shift)
    return _scale(scale) | rounding << 45


def _operand_scales(link: NpuPass) -> list[int]:
    """A leaky ReLU takes the second for its negative inputs."""
    if link.kind is Kind.LRELU:
        return [_scale(Scale()), _scale(link.ofm_scale)]
    rescaled, scale, factor, second, early_bits = link.operand_scaling
    if second:
        return [_scale(each) | early_bits << 38 for each in (scale, second)]
    if rescaled is None:
        return [_scale(scale), _scale(Scale(factor))][: 1 + (link.ifm2 is not None)]
    headroom = headroom_bits(DType[link.ifm.element.name])
    scales = [_scale(Scale(1 << headroom - 1))] * 2
    scales[rescaled] = _scale(scale) | headroom << 38  # it rounds as if the operand had been shifted that far
    return scales


def _size_code(element: Element) -> int:
    return element.size_bytes.bit_length() - 1


def _scale(scale: Scale) -> int:
    return scale.multiplier | scale.shift << 32
