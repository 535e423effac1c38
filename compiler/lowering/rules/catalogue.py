"""All rules."""

from __future__ import annotations

from types import MappingProxyType

from compiler.lowering.rules import (
    convolution,
    elementwise,
    functions,
    lstm,
    matmul,
    movement,
    pooling,
    reduction,
    resize,
    softmax,
)
from compiler.npu.u55_u65.rules import limits as hardware

_FAMILIES = (convolution, pooling, elementwise, functions, softmax, reduction, resize, matmul, lstm, movement, hardware)

RULES = tuple(rule for family in _FAMILIES for rule in family.RULES)
RULE_OF_OPERATOR = MappingProxyType({operator: rule for rule in RULES for operator in rule.operators})
