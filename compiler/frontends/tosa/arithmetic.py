"""Sums and products of rescaled 8- or 16-bit tensors.

TOSA spells them in 32 bits, with a RESCALE on each operand and one on the result. The NPU does all of that in one
operation, without ever storing a 32-bit value.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.formats.tosa.model import TosaTensor, TosaType
from compiler.frontends.tosa.curves import Line, domain_of
from compiler.frontends.tosa.evaluate import apply_scale
from compiler.frontends.tosa.nodes import RESHAPES, Node
from compiler.frontends.tosa.translation import DTYPES, Stage, Translation
from compiler.ir.passes import Kind, OperandScaling, Rounding, Scale
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics.evaluate import headroom_bits

_KINDS = {"ADD": Kind.ADD, "SUB": Kind.SUB, "MUL": Kind.MUL, "MINIMUM": Kind.MIN, "MAXIMUM": Kind.MAX}
_LARGEST_FACTOR = 2**14


def add_by_factors(into: Translation, node: Node, stage: Stage) -> Tensor | None:
    """Operands that are only multiplied by whole numbers suit the NPU's quicker mode.

    Its factors have 16 bits. Larger equal ones give their excess to the final shift, if no sum then rounds otherwise.
    Arm allows no factors on the way to a 32-bit result.
    """
    lines, scale = _lines(into, node), stage.scale
    if not lines or not scale:
        return None
    factors = [line.slope for line in lines]
    if stage.dtype is DType.INT32 and factors != [1, 1]:
        return None
    if max(factors) > _LARGEST_FACTOR:
        quick = Scale(scale.multiplier, scale.shift - (factors[0] // _LARGEST_FACTOR).bit_length() + 1)
        if factors[0] != factors[1] or quick.shift < 0 or lines[0].root.type is not TosaType.INT8:
            return None
        sums, twice = np.arange(-510, 511), stage.rounding is Rounding.DOUBLE
        exact, shortcut = apply_scale(sums * factors[0], *scale, twice), apply_scale(sums << 14, *quick, twice)
        if not np.array_equal(exact, shortcut):
            return None
        factors, scale = [_LARGEST_FACTOR] * 2, quick
    scaling = OperandScaling(None, Scale(factors[0]), factors[1])
    return _operation(into, node, lines, stage, scale=scale, operand_scaling=scaling)


def add_rescaled(into: Translation, node: Node, stage: Stage) -> Tensor | None:
    """The NPU can shift one operand by a fixed amount and rescale the other, which is what converters ask for."""
    if stage.scale is None or stage.dtype is DType.INT32:
        return None
    for position in (0, 1):
        shifted, rescaled = into.curves.line_of(node.inputs[1 - position]), _as_rescaled(into, node.inputs[position])
        if shifted and rescaled and shifted.root.type is rescaled[0].root.type:
            lines = [shifted, rescaled[0]] if position else [rescaled[0], shifted]
            if shifted.slope == 1 << headroom_bits(DTYPES[shifted.root.type]) - 1:
                scaling = OperandScaling(position, rescaled[1])
                return _operation(into, node, lines, stage, scale=stage.scale, operand_scaling=scaling)
    return None


def multiply(into: Translation, node: Node, stage: Stage) -> Tensor | None:
    """The product of two tensors that only lost their zero points."""
    lines = _lines(into, node)
    if not lines or not stage.scale or node["shift"] or any(line.slope != 1 for line in lines):
        return None
    return _operation(into, node, lines, stage, scale=stage.scale)


def compare(into: Translation, node: Node, stage: Stage) -> Tensor | None:
    """The smaller or larger of two tensors of one scale, where the final RESCALE only undoes that scale."""
    lines = _lines(into, node)
    if not lines or not stage.scale or lines[0].slope != lines[1].slope:
        return None
    values = np.arange(-255, 256) if lines[0].root.type is TosaType.INT8 else domain_of(TosaType.INT16)
    restored = apply_scale(values * lines[0].slope, *stage.scale, stage.rounding is Rounding.DOUBLE)
    return _operation(into, node, lines, stage) if np.array_equal(restored, values) else None


def _lines(into: Translation, node: Node) -> list[Line]:
    """Of both operands, or of neither."""
    first, second = map(into.curves.line_of, node.inputs)
    return [first, second] if first and second and first.root.type is second.root.type else []


def _as_rescaled(into: Translation, tensor: TosaTensor) -> tuple[Line, Scale] | None:
    """The operand scale that gives this tensor's value for every input, if there is one."""
    curve, writer = into.curves.of(tensor), into.analysis.writers.get(tensor)
    while writer and writer.name in RESHAPES:
        writer = into.analysis.writers.get(writer.inputs[0])
    if curve is None or writer is None:
        return None
    if line := curve.as_line():
        spare_bits = 31 - line.slope.bit_length()
        scale = Scale(line.slope << spare_bits, spare_bits)
    elif writer.name == "RESCALE" and (before := into.curves.line_of(writer.inputs[0])):
        line = before._replace(zero_point=before.zero_point + writer["input_zp"])
        scale = Scale(writer["multiplier"][0], writer["shift"][0] - before.slope.bit_length() + 1)
    else:
        return None
    headroom = headroom_bits(DTYPES[curve.root.type])
    if line.root is not curve.root or not 0 <= scale.shift <= 62 - headroom:
        return None
    shifted = domain_of(line.root.type) - line.zero_point << headroom
    on_npu = apply_scale(shifted, scale.multiplier, scale.shift + headroom, double_round=True)
    return (line, scale) if np.array_equal(on_npu, curve.values) else None


def _operation(into: Translation, node: Node, lines: Sequence[Line], stage: Stage, **settings: object) -> Tensor:
    operands = [into.build.reshape(into.read(line.root), t.shape) for line, t in zip(lines, node.inputs, strict=True)]
    zero_points = tuple(line.zero_point for line in lines)
    return into.build.compute(
        _KINDS[node.name], operands, stage.dtype, None, input_zero_points=zero_points, **stage.settings, **settings
    )
