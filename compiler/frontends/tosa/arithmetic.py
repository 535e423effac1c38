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
from compiler.frontends.tosa.translation import DTYPES, OutputStage, Translation
from compiler.ir.passes import Kind, Rounding, Scale
from compiler.ir.scaled import ScaledAdd
from compiler.ir.tensors import Tensor
from compiler.lowering.numerics.evaluate import headroom_bits

_KINDS = {"ADD": Kind.ADD, "SUB": Kind.SUB, "MUL": Kind.MUL, "MINIMUM": Kind.MIN, "MAXIMUM": Kind.MAX}


def add(into: Translation, node: Node, stage: OutputStage) -> Tensor | None:
    """Each operand must be a narrow tensor times a whole number, or one that a RESCALE scales as `ScaledAdd` does."""
    first, second = (_as_scaled(into, tensor) for tensor in node.inputs)
    if not (first and second and stage.scale) or first[0].root.type is not second[0].root.type:
        return None
    lines, scales = (first[0], second[0]), (first[1], second[1])
    gains = [_real(scale) * _real(stage.scale) for scale in scales]
    requantisation = stage.requantisation(*(line.zero_point for line in lines))
    op = ScaledAdd(_KINDS[node.name], scales, stage.scale, (gains[0], gains[1]), requantisation)
    operands = [(line.root, tensor.shape) for line, tensor in zip(lines, node.inputs, strict=True)]
    return into.fuse(op, operands, stage.dtype, node.output.shape)


def _real(scale: Scale) -> float:
    return scale.multiplier * 2.0**-scale.shift


def multiply(into: Translation, node: Node, stage: OutputStage) -> Tensor | None:
    """The product of two tensors that only lost their zero points."""
    lines = _lines(into, node)
    if not lines or not stage.scale or node["shift"] or any(line.slope != 1 for line in lines):
        return None
    return _operation(into, node, lines, stage, scale=stage.scale)


def compare(into: Translation, node: Node, stage: OutputStage) -> Tensor | None:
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


def _as_scaled(into: Translation, tensor: TosaTensor) -> tuple[Line, Scale] | None:
    """The operand scale that gives this tensor's value for every input, if there is one."""
    if line := into.curves.line_of(tensor):
        return line, Scale(line.slope)
    curve, writer = into.curves.of(tensor), into.analysis.writers.get(tensor)
    while writer and writer.name in RESHAPES:
        writer = into.analysis.writers.get(writer.inputs[0])
    if curve is None or writer is None:
        return None
    if writer.name != "RESCALE" or not (before := into.curves.line_of(writer.inputs[0])):
        return None
    line = before._replace(zero_point=before.zero_point + writer["input_zp"])
    scale = Scale(writer["multiplier"][0], writer["shift"][0] - before.slope.bit_length() + 1)
    headroom = headroom_bits(DTYPES[curve.root.type])
    if line.root is not curve.root or not 0 <= scale.shift <= 62 - headroom:
        return None
    shifted = domain_of(line.root.type) - line.zero_point << headroom
    values = apply_scale(shifted, scale.multiplier, scale.shift + headroom, double_round=True)
    return (line, scale) if np.array_equal(values, curve.values) else None


def _operation(into: Translation, node: Node, lines: Sequence[Line], stage: OutputStage, **settings: object) -> Tensor:
    operands = [into.build.reshape(into.read(line.root), t.shape) for line, t in zip(lines, node.inputs, strict=True)]
    zero_points = tuple(line.zero_point for line in lines)
    return into.build.compute(
        _KINDS[node.name], operands, stage.dtype, None, input_zero_points=zero_points, **stage.settings, **settings
    )
