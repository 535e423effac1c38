"""Bounds on the values of each tensor, which show where a product cannot overflow."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from compiler.formats.tosa.model import BITS, TosaTensor, TosaType
from compiler.frontends.tosa.curves import Curves
from compiler.frontends.tosa.evaluate import MOVERS, rescale_zero_points
from compiler.frontends.tosa.nodes import Node, limits

_SELECTING = {*MOVERS, "MINIMUM", "MAXIMUM", "REDUCE_MIN", "REDUCE_MAX", "SELECT", "CAST"} - {"PAD"}


class Range(NamedTuple):
    lowest: int
    highest: int

    def fits(self, element: TosaType) -> bool:
        lowest, highest = limits(element)
        return lowest <= self.lowest and self.highest <= highest

    def times(self, other: Range) -> Range:
        return _around(first * second for first in self for second in other)


class _Cases(NamedTuple):
    """A tensor's range for each piece of a normalised one, on which it depends element by element."""

    root: TosaTensor
    ranges: Sequence[Range | None]  # None where TOSA leaves it undefined


_ANY = Range(*limits(TosaType.INT32))
# Newton's iteration for a reciprocal, as in a softmax, is bounded only if its argument is taken in narrow pieces.
_NORMALISED = (Range(0, 0), *(Range(piece << 23, (piece + 1 << 23) - 1) for piece in range(128, 256)))


def normalises(node: Node, writers: Mapping[TosaTensor, Node]) -> bool:
    """Whether it is a left shift by one less than the number of leading zeros."""
    less = writers.get(node.inputs[-1])
    if node.name != "LOGICAL_LEFT_SHIFT" or less is None or less.name != "SUB":
        return False
    zeros, is_by_one = writers.get(less.inputs[0]), bool(np.all(less.inputs[1].values == 1))
    return is_by_one and zeros is not None and zeros.name == "CLZ" and zeros.inputs[0] is node.inputs[0]


class Ranges:
    """A range may be too wide, but holds every value that TOSA defines."""

    def __init__(self, writers: Mapping[TosaTensor, Node], curves: Curves) -> None:
        """The writers are in working order."""
        self._known: dict[TosaTensor, Range] = {}
        self._cases: dict[TosaTensor, _Cases] = {}
        for tensor, node in writers.items():
            if tensor.type is not TosaType.INT32 or tensor.values is not None:
                continue
            cases = _Cases(tensor, _NORMALISED) if normalises(node, writers) else self._by_cases(node)
            if curve := curves.of(tensor):
                self._known[tensor] = Range(int(curve.values.min()), int(curve.values.max()))
            elif cases and any(cases.ranges):
                self._cases[tensor] = cases
                self._known[tensor] = _around(bound for each in cases.ranges if each for bound in each)
            else:
                self._known[tensor] = _defined(node, list(map(self.of, node.inputs))) or _ANY

    def _by_cases(self, node: Node) -> _Cases | None:
        roots = {self._cases[tensor].root for tensor in node.inputs if tensor in self._cases}
        if len(roots) != 1 or node.name not in ("ADD", "SUB", "MUL"):
            return None
        first, second = (
            self._cases[tensor].ranges if tensor in self._cases else [self.of(tensor)] * len(_NORMALISED)
            for tensor in node.inputs
        )
        return _Cases(roots.pop(), [a and b and _defined(node, (a, b)) for a, b in zip(first, second, strict=True)])

    def of(self, tensor: TosaTensor) -> Range:
        if tensor.values is not None:
            return Range(int(tensor.values.min()), int(tensor.values.max()))
        return self._known.get(tensor) or Range(*limits(tensor.type, unsigned=tensor.type is TosaType.BOOL))


def _around(values: Iterable[int]) -> Range:
    ordered = sorted(values)
    return Range(ordered[0], ordered[-1])


def _shifted(exact: Range, shift: int) -> Range:
    """To the right, however it is rounded."""
    return Range(exact.lowest >> shift, -(-exact.highest >> shift))


def _defined(node: Node, operands: Sequence[Range]) -> Range | None:
    """Of a 32-bit result. A sum that overflows is undefined, and anything else may wrap."""
    exact = _result(node, operands) or _ANY
    if node.name not in ("ADD", "SUB"):
        return exact if exact.fits(TosaType.INT32) else _ANY
    lowest, highest = max(exact.lowest, _ANY.lowest), min(exact.highest, _ANY.highest)
    return Range(lowest, highest) if lowest <= highest else None


def _result(node: Node, operands: Sequence[Range]) -> Range | None:
    """As if it had any number of bits. None if nothing is known."""
    first, last = operands[0], operands[-1]
    match node.name:
        case name if name in _SELECTING:
            return _around(bound for operand in operands for bound in operand)
        case "ADD":
            return Range(first.lowest + last.lowest, first.highest + last.highest)
        case "SUB":
            return Range(first.lowest - last.highest, first.highest - last.lowest)
        case "MUL":
            return _shifted(first.times(last), int(node["shift"]))
        case "ABS" | "NEGATE":
            return _around((*first, -first.lowest, -first.highest))
        case "ARITHMETIC_RIGHT_SHIFT" if last.lowest >= 0 and last.highest < 32:
            return _around(bound for amount in last for bound in _shifted(first, amount))
        case "CLZ":
            return Range(0, 32)
        case "REDUCE_SUM":
            return first.times(Range(*[node.inputs[0].shape[node["axis"]]] * 2))
        case "RESCALE":
            return _rescaled(node, first)
    return None


def _rescaled(node: Node, source: Range) -> Range:
    if node["input_unsigned"]:
        source = Range(0, (1 << BITS[node.inputs[0].type]) - 1)
    zero_point = int(rescale_zero_points(node)[0])  # that of a 32-bit result is 0
    centred = Range(source.lowest - zero_point, source.highest - zero_point)
    scales = set(zip(map(int, node["multiplier"]), map(int, node["shift"]), strict=True))
    return _around(end for factor, shift in scales for end in _shifted(centred.times(Range(factor, factor)), shift))
