"""The limits of one NPU operation. Every other rule ends in operations that must keep them."""

from __future__ import annotations

from compiler.ir.graph import Node
from compiler.ir.primitives import Compute
from compiler.lowering.rule import Limit
from compiler.lowering.rules.limits import WindowLimits, at_most
from compiler.lowering.rules.operations import bias_bits, primitive_rules

WINDOWS = WindowLimits(
    stride=3, dilation=2, padding=127, conv_height=64, conv_area=4096, pool_height=256, pool_area=65536
)


def _kernel_limit(what: str, weighted: bool, most_height: int, most_area: int) -> Limit:
    def offence(node: Node[Compute]) -> str | None:
        y, x = node.op.window.y, node.op.window.x
        too_large = y.span > most_height or y.span * x.span > most_area
        return f"{y.span}x{x.span}" if too_large and bool(node.op.weights) == weighted else None

    return Limit(f"{what} must be at most {most_height} high and {most_area} in area", offence)


_LIMITS = (
    _kernel_limit("a dilated kernel", True, WINDOWS.conv_height, WINDOWS.conv_area),
    _kernel_limit("a pooling window", False, WINDOWS.pool_height, WINDOWS.pool_area),
    at_most("the width of a bias in bits", 40, bias_bits),
)

RULES = primitive_rules(WINDOWS, _LIMITS)
