"""Products and extrema of rescaled 8- or 16-bit tensors.

TOSA spells them in 32 bits, with a RESCALE on each operand and one on the result. The NPU does all of that in one
operation, without ever storing a 32-bit value.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compiler.formats.tosa.model import TosaType
from compiler.frontends.tosa.curves import Line, domain_of
from compiler.frontends.tosa.evaluate import apply_scale
from compiler.frontends.tosa.nodes import Node
from compiler.frontends.tosa.translation import OutputStage, Translation
from compiler.ir.passes import Kind, Rounding
from compiler.ir.tensors import Tensor

_KINDS = {"MUL": Kind.MUL, "MINIMUM": Kind.MIN, "MAXIMUM": Kind.MAX}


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


def _operation(into: Translation, node: Node, lines: Sequence[Line], stage: OutputStage, **settings: object) -> Tensor:
    operands = [into.build.reshape(into.read(line.root), t.shape) for line, t in zip(lines, node.inputs, strict=True)]
    zero_points = tuple(line.zero_point for line in lines)
    return into.build.compute(
        _KINDS[node.name], operands, stage.dtype, None, input_zero_points=zero_points, **stage.settings, **settings
    )
