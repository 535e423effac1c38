"""What a rule is, and how rules turn one node into primitives."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

from compiler.formats.tensors import MAX_TENSOR_BYTES
from compiler.ir.graph import Node, Replacement
from compiler.ir.operators import Operator
from compiler.support.quick_classes import dataclass

Rewrite: TypeAlias = Callable[[Node[Any]], Replacement | None]


@dataclass(frozen=True, slots=True)
class Limit:
    """`text` is a sentence without its full stop, for the manual and for the refusal alike."""

    text: str
    offence: Callable[[Node[Any]], object]  # the offending value, or None


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    """A node within the limits is replaced by the first rewrite that matches. If none does, it is a primitive.

    A rewrite's docstring says why it is valid, and goes into the manual.
    """

    operators: tuple[type[Operator], ...]
    names: tuple[str, ...]  # as model files spell them
    limits: tuple[Limit, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
    final_limits: tuple[Limit, ...] = ()  # for a node that no rewrite matches
    becomes: type[Operator] | None = None  # what its last rewrite gives, whose rule the manual then goes on with


def unbound(function: Callable[..., object]) -> Callable[..., object]:
    """A rewrite or a phase as it is written, without what its family gave it."""
    return function.func if isinstance(function, partial) else function


_ADDRESSABLE = Limit(
    "a tensor on the way, such as the padded input, must have less than 2 GiB",
    lambda node: next((f"{t.size_bytes} bytes" for t in node.outputs if t.size_bytes > MAX_TENSOR_BYTES), None),
)


class RefusalError(Exception):
    """The NPU cannot run a node."""


def expand(node: Node[Operator], rules: Mapping[type[Operator], Rule]) -> Replacement:
    """The primitives that do the node's work, or RefusalError with the first limit that is broken on the way."""
    rule = rules.get(type(node.op))
    if rule is None:
        raise RefusalError("the NPU has no such operator")
    _enforce(rule.limits, node)
    for rewrite in rule.rewrites:
        if (replacement := rewrite(node)) is not None:
            for part in replacement:
                _enforce((_ADDRESSABLE,), part)
            return [primitive for part in replacement for primitive in expand(part, rules)]
    _enforce(rule.final_limits, node)
    return [node]


def _enforce(limits: tuple[Limit, ...], node: Node[Operator]) -> None:
    for limit in limits:
        if (value := limit.offence(node)) is not None:
            raise RefusalError(f"{limit.text}; here it is {value}")
