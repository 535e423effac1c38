"""Limits that several kinds of operator share, and those that a family of NPUs sets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from compiler.ir.graph import Node
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.rule import Limit
from compiler.support.quick_classes import dataclass

EIGHT_BIT = (DType.INT8, DType.UINT8)
NARROW = (*EIGHT_BIT, DType.INT16)

# Far beyond what any converter writes. Outside them, the arithmetic on scales overflows single precision.
_SMALLEST_SCALE, _LARGEST_SCALE = 1e-20, 1e10
USABLE_SCALE = f"one scale from {_SMALLEST_SCALE:g} to {_LARGEST_SCALE:g}"

Operands = Callable[[Node[Any]], Sequence[Tensor]]


@dataclass(frozen=True, slots=True, kw_only=True)
class WindowLimits:
    """The most that one NPU operation takes. Heights and areas count a kernel with its dilation."""

    stride: int
    dilation: int
    padding: int
    conv_height: int
    conv_area: int
    pool_height: int
    pool_area: int


def first(values: Iterable[object]) -> object:
    return next(iter(values), None)


def all_tensors(node: Node[Any]) -> Sequence[Tensor]:
    return node.inputs + node.outputs


def data_tensors(node: Node[Any]) -> Sequence[Tensor]:
    """Without weights and biases."""
    return node.input, node.output


def typed(allowed: Sequence[DType], what: str = "the data", tensors: Operands = all_tensors) -> Limit:
    names = " or ".join(filter(None, (", ".join(allowed[:-1]), allowed[-1])))
    return Limit(
        f"{what} must be {names}", lambda node: first(t.dtype for t in tensors(node) if t.dtype not in allowed)
    )


def of_one_type(tensors: Operands = all_tensors, what: str = "inputs and output") -> Limit:
    def offence(node: Node[Any]) -> str | None:
        types = dict.fromkeys(tensor.dtype for tensor in tensors(node))
        return " and ".join(types) if len(types) > 1 else None

    return Limit(f"{what} must have one type", offence)


def has_usable_scale(tensor: Tensor) -> bool:
    return _SMALLEST_SCALE <= tensor.scale <= _LARGEST_SCALE


def quantised(tensors: Operands = all_tensors) -> Limit:
    return Limit(
        f"the data must have {USABLE_SCALE}, and a zero point within its type (0 for int16)",
        lambda node: first(filter(None, map(quantisation_fault, tensors(node)))),
    )


def quantisation_fault(tensor: Tensor) -> str | None:
    if tensor.quantization is None:
        return f"{tensor.name!r}, without quantisation"
    if len(tensor.quantization.scales) > 1:
        return f"{tensor.name!r}, with {len(tensor.quantization.scales)} scales"
    element = tensor.dtype.element
    lowest, highest = (element.lowest, element.highest) if element.size_bytes == 1 else (0, 0)
    if not (has_usable_scale(tensor) and lowest <= tensor.zero_point <= highest):
        return f"{tensor.name!r}, with scale {tensor.scale:g} and zero point {tensor.zero_point}"
    return None


def plain(allowed: Sequence[DType] = NARROW, tensors: Operands = all_tensors) -> tuple[Limit, ...]:
    """Quantised data of one type."""
    return typed(allowed, tensors=tensors), of_one_type(tensors), quantised(tensors)


def constant(what: str, tensors: Operands) -> Limit:
    return Limit(
        f"{what} must be constant",
        lambda node: first(f"{t.name!r}, which is computed" for t in tensors(node) if not t.is_constant),
    )


def at_most(what: str, most: int, measure: Callable[[Node[Any]], int]) -> Limit:
    return Limit(f"{what} must be at most {most}", lambda node: value if (value := measure(node)) > most else None)


NOT_EMPTY = Limit("no operand may be empty", lambda node: first(list(t.shape) for t in node.inputs if not t.elements))
