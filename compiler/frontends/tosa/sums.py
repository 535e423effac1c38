"""ADD and SUB with the RESCALE of each operand and of the result, as one operation wherever that is proven exact."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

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
from compiler.support.arithmetic import IntArray

# A pair that falls on the very edge of a rounding can often be tipped by the last bits of an operand's multiplier.
_NUDGES = (0, *(sign << bits for bits in range(2, 10) for sign in (1, -1)))


class _Term(NamedTuple):
    """An operand of the sum."""

    line: Line
    scale: Scale  # as `ScaledAdd` takes it
    wanted: IntArray  # what TOSA gives for each value of the root

    @property
    def values(self) -> IntArray:
        """What `ScaledAdd` gives instead."""
        centred = domain_of(self.line.root.type) - self.line.zero_point
        if not self.scale.shift:
            return centred * self.scale.multiplier
        headroom = headroom_bits(DTYPES[self.line.root.type])
        return apply_scale(centred << headroom, self.scale.multiplier, self.scale.shift + headroom, double_round=True)

    def nudged(self, amount: int) -> _Term:
        multiplier = self.scale.multiplier + amount
        is_free = self.scale.shift and 0 < multiplier < 2**31
        return self._replace(scale=Scale(multiplier, self.scale.shift)) if is_free else self


def add_scaled(into: Translation, node: Node, stage: OutputStage) -> Tensor | None:
    """Each operand must be a narrow tensor times a whole number, or a RESCALE of one."""
    first, second = (_as_term(into, tensor) for tensor in node.inputs)
    if not (first and second and stage.scale) or first.line.root.type is not second.line.root.type:
        return None
    terms = next(_proven(node.name, (first, second), stage), None)
    if terms is None:
        return None
    scales = terms[0].scale, terms[1].scale
    gains = [_real(scale) * _real(stage.scale) for scale in scales]
    requantisation = stage.requantisation(*(term.line.zero_point for term in terms))
    op = ScaledAdd(Kind[node.name], scales, stage.scale, (gains[0], gains[1]), requantisation)
    operands = [(term.line.root, tensor.shape) for term, tensor in zip(terms, node.inputs, strict=True)]
    return into.fuse(op, operands, stage.dtype, node.output.shape)


def add_and_shift(into: Translation, node: Node, stage: OutputStage) -> Tensor | None:
    """A sum of 32-bit operands takes no multiplier, and a RESCALE by a power of two needs none."""
    if stage == OutputStage() or not stage.scale or stage.scale.multiplier.bit_count() != 1:
        return None
    shift = stage.scale.shift - stage.scale.multiplier.bit_length() + 1
    if shift < 0 or (stage.rounding is Rounding.DOUBLE and stage.scale.shift > 31):
        return None
    operands, settings = list(map(into.read, node.inputs)), stage._replace(rounding=Rounding.NATURAL).settings
    return into.build.compute(Kind[node.name], operands, stage.dtype, scale=Scale(1, shift), **settings)


def _proven(name: str, terms: Sequence[_Term], stage: OutputStage) -> Iterator[Sequence[_Term]]:
    """The NPU rounds an operand twice, and ExecuTorch once. The results must agree even where the operands do not."""
    if all(np.array_equal(term.values, term.wanted) for term in terms):
        yield terms
    elif terms[0].line.root.type is TosaType.INT8:
        wanted = _results(name, [term.wanted for term in terms], stage)
        for amount in _NUDGES:
            nudged = [term.nudged(amount) for term in terms]
            if np.array_equal(_results(name, [term.values for term in nudged], stage), wanted):
                yield nudged


def _results(name: str, terms: Sequence[IntArray], stage: OutputStage) -> IntArray:
    """Of all pairs."""
    totals, element = (np.add if name == "ADD" else np.subtract).outer(*terms), stage.dtype.element
    scaled = apply_scale(totals, stage.multipliers[0], stage.shifts[0], stage.rounding is Rounding.DOUBLE)
    return np.clip(scaled + stage.zero_point, element.lowest, element.highest)


def _real(scale: Scale) -> float:
    return scale.multiplier * 2.0**-scale.shift


def _as_term(into: Translation, tensor: TosaTensor) -> _Term | None:
    if line := into.curves.line_of(tensor):
        return _Term(line, Scale(line.slope), (domain_of(line.root.type) - line.zero_point) * line.slope)
    curve, writer = into.curves.of(tensor), into.analysis.writers.get(tensor)
    while writer and writer.name in RESHAPES:
        writer = into.analysis.writers.get(writer.inputs[0])
    if curve is None or writer is None:
        return None
    if writer.name != "RESCALE" or not (before := into.curves.line_of(writer.inputs[0])):
        return None
    line = before._replace(zero_point=before.zero_point + writer["input_zp"])
    scale = Scale(writer["multiplier"][0], writer["shift"][0] - before.slope.bit_length() + 1)
    fits = line.root is curve.root and 0 <= scale.shift <= 62 - headroom_bits(DTYPES[curve.root.type])
    return _Term(line, scale, curve.values) if fits else None
