"""How models are lowered for the Ethos-U55 and U65, which have the same operations and limits."""

from __future__ import annotations

from compiler.ir import operators as ops
from compiler.lowering.family import LoweringFamily
from compiler.npu.u55_u65.rules import addition, limits
from compiler.npu.u55_u65.rules.arg_extremum import argmax_by_keys

LOWERING = LoweringFamily(
    limits=limits.WINDOWS,
    own_rules=(addition.RULE, *limits.RULES),
    first_rewrites=dict.fromkeys((ops.ArgMax, ops.ArgMin), (argmax_by_keys,)),
)
