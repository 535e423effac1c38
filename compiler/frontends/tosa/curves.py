"""Tensors that depend, element by element, on one tensor of 8 or 16 bits.

Such a dependence is known in full by evaluating it for every value. That turns any chain of operators into one table,
and shows whether a mode of the NPU is exact without reasoning about rounding.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from compiler.formats.tosa.model import TosaTensor, TosaType
from compiler.frontends.tosa.evaluate import POINTWISE, evaluate
from compiler.frontends.tosa.nodes import NARROW, RESHAPES, Node
from compiler.ir.passes import Element
from compiler.lowering.numerics import tables
from compiler.support.arithmetic import IntArray
from compiler.support.quick_classes import replace

_MOST_ROOTS = 4


class Line(NamedTuple):
    """`slope * (root - zero_point)`, with a zero point that the NPU can subtract."""

    root: TosaTensor
    slope: int
    zero_point: int


class Curve(NamedTuple):
    root: TosaTensor  # with the same elements in the same order, but perhaps another shape
    values: IntArray  # for each value of the root, from the lowest

    def as_line(self) -> Line | None:
        domain = domain_of(self.root.type)
        slope = int(self.values[1] - self.values[0])
        zero_point = int(domain[0] - self.values[0] // max(slope, 1))
        is_usable = slope > 0 and (-128 <= zero_point <= 127 if self.root.type is TosaType.INT8 else zero_point == 0)
        is_line = is_usable and np.array_equal(self.values, slope * (domain - zero_point))
        return Line(self.root, slope, zero_point) if is_line else None


def domain_of(element: TosaType) -> IntArray:
    return tables.all_values(Element[element.name])


class Curves:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._known: dict[TosaTensor, dict[TosaTensor, IntArray]] = {}
        for node in nodes:
            if node.name in RESHAPES:
                self._known[node.output] = self._known.get(node.inputs[0], {})
            elif node.name in POINTWISE and (node.name != "RESCALE" or _is_per_tensor(node)):
                self._known[node.output] = self._derive(node)

    def of(self, tensor: TosaTensor, root_type: TosaType | None = None) -> Curve | None:
        """Over the nearest root before the tensor."""
        roots = self._known.get(tensor, {}).items()
        return next((Curve(root, values) for root, values in roots if root_type in (None, root.type)), None)

    def line_of(self, tensor: TosaTensor) -> Line | None:
        if tensor.type in NARROW:
            return Line(tensor, 1, 0)
        curve = self.of(tensor)
        return curve.as_line() if curve else None

    def _derive(self, node: Node) -> dict[TosaTensor, IntArray]:
        varying = [tensor for tensor in node.inputs if not _is_uniform(tensor)] or [node.inputs[0]]
        choices = {tensor: self._roots(tensor) for tensor in varying}
        roots = [
            root
            for root in choices[varying[0]]
            if math.prod(root.shape) == math.prod(node.output.shape)
            and all(root in choice for choice in choices.values())
        ]
        if node.name == "RESCALE":
            node = replace(
                node, parameters=node.parameters | {name: node[name][:1] for name in ("multiplier", "shift")}
            )
        return {
            root: evaluate(node, [choices[t][root] if t in choices else _first(t) for t in node.inputs])
            for root in roots[:_MOST_ROOTS]
        }

    def _roots(self, tensor: TosaTensor) -> dict[TosaTensor, IntArray]:
        own = {tensor: domain_of(tensor.type)} if tensor.type in NARROW else {}
        return own | self._known.get(tensor, {})


def _is_per_tensor(node: Node) -> bool:
    return len(set(zip(node["multiplier"], node["shift"], strict=True))) == 1


def _is_uniform(tensor: TosaTensor) -> bool:
    return tensor.values is not None and bool(tensor.values.min() == tensor.values.max())


def _first(constant: TosaTensor) -> IntArray:
    assert constant.values is not None
    return constant.values.ravel()[:1].astype(np.int64)
