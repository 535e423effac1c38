"""The rules that all families share."""

from __future__ import annotations

from compiler.lowering.rule import Rule
from compiler.lowering.rules import (
    convolution,
    division,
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
from compiler.lowering.rules.limits import WindowLimits


def shared_rules(limits: WindowLimits) -> tuple[Rule, ...]:
    return (
        *convolution.RULES,
        *pooling.RULES,
        *elementwise.RULES,
        division.RULE,
        *functions.RULES,
        *softmax.RULES,
        *reduction.rules(limits),
        *resize.RULES,
        *matmul.rules(limits),
        *lstm.RULES,
        *movement.RULES,
    )
