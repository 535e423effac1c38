"""How models are lowered for the Ethos-U55 and U65, which have the same operations and limits."""

from __future__ import annotations

from functools import cache, partial

from compiler.ir import operators as ops
from compiler.ir.scaled import ScaledMatMul
from compiler.lowering.family import LoweringFamily
from compiler.npu.u55_u65.geometry import geometry_of
from compiler.npu.u55_u65.rules import addition, limits
from compiler.npu.u55_u65.rules.arg_extremum import argmax_by_keys
from compiler.npu.u55_u65.rules.matmul import computed_matrix_as_weights
from compiler.support.quick_classes import replace
from compiler.target.accelerator import Accelerator
from compiler.target.uses import HardwareUse, HardwareUses

_WITH_PRECEDENT = LoweringFamily(
    limits=limits.WINDOWS,
    own_rules=(addition.RULE, *limits.RULES),
    rules_without={HardwareUse.UNEQUAL_FACTORS: addition.RULE_OF_EQUAL_FACTORS},
    first_rewrites=dict.fromkeys((ops.ArgMax, ops.ArgMin), (argmax_by_keys,)),
)


@cache
def _with_computed_weights(lanes: int, cores: int) -> LoweringFamily:
    rewrites = (partial(computed_matrix_as_weights, lanes, cores),)
    return replace(_WITH_PRECEDENT, first_rewrites={**_WITH_PRECEDENT.first_rewrites, ScaledMatMul: rewrites})


LOWERING = _with_computed_weights(8, 1)


def product_lowering(accelerator: Accelerator, lacks: HardwareUses) -> LoweringFamily:
    """The order of a weight stream depends on the MAC array. Its scale records stay among the constants."""
    if HardwareUse.COMPUTED_WEIGHTS in lacks or HardwareUse.SEPARATE_SCALES in lacks:
        return _WITH_PRECEDENT
    geometry = geometry_of(accelerator)
    return _with_computed_weights(geometry.microblock[2], geometry.cores)
