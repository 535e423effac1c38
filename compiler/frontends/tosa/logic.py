"""Operators that take few steps on an NPU with comparisons, operations on bits and division."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from compiler.frontends.tosa.nodes import Node
from compiler.frontends.tosa.translation import Translation
from compiler.ir.builder import Builder
from compiler.ir.passes import Kind, Rounding
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.rules.logic import LOGIC_KINDS, choose, compare


def natively(into: Translation, node: Node) -> Tensor | None:
    if not into.family.further_kinds >= LOGIC_KINDS:
        return None
    return _NATIVE[node.name](into.build, *map(into.read, node.inputs))


def shift_down(into: Translation, node: Node) -> Tensor | None:
    """Such an NPU can also round a shift downwards."""
    if not into.family.further_kinds >= LOGIC_KINDS or node["round"] or into.output.dtype is not DType.INT32:
        return None
    return into.build.wide(Kind.SHR, *map(into.read, node.inputs), rounding=Rounding.FLOOR)


def _one_step(kind: Kind, build: Builder, first: Tensor, second: Tensor) -> Tensor:
    return build.compute(kind, [first, second], first.dtype)


def _exclusive_or(build: Builder, first: Tensor, second: Tensor) -> Tensor:
    """No program is known to have used the NPU's own."""
    either, both = (_one_step(kind, build, first, second) for kind in (Kind.OR, Kind.AND))
    return _one_step(Kind.AND_NOT, build, either, both)


_NATIVE: dict[str, Callable[..., Tensor]] = {
    "BITWISE_AND": partial(_one_step, Kind.AND),
    "BITWISE_OR": partial(_one_step, Kind.OR),
    "BITWISE_XOR": _exclusive_or,
    "EQUAL": lambda build, a, b: compare(build, Kind.EQ, a, b, DType.INT8),
    "GREATER": lambda build, a, b: compare(build, Kind.GT, a, b, DType.INT8),
    "GREATER_EQUAL": lambda build, a, b: compare(build, Kind.GE, a, b, DType.INT8),
    "INTDIV": partial(_one_step, Kind.DIV),
    "SELECT": lambda build, condition, chosen, other: choose(build, condition, chosen, other, chosen),
}
