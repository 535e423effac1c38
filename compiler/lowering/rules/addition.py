"""What the families' rules for sums and differences have in common."""

from __future__ import annotations

from typing import Any

from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import OperandScaling, Scale
from compiler.ir.scaled import ScaledAdd
from compiler.ir.tensors import DType
from compiler.lowering.numerics.evaluate import headroom_bits
from compiler.lowering.rule import Limit, Rewrite, Rule


def add_rescaled(node: Node[ScaledAdd]) -> Replacement | None:
    """The NPU brings the operand with the smaller scale to half the larger one, exactly as the reference does."""
    scaling = rescaling(node.op, node.input.dtype, node.output.dtype)
    return native_add(node, operand_scaling=scaling, scale=node.op.scale) if scaling else None


def rescaling(op: ScaledAdd, input_type: DType, output_type: DType) -> OperandScaling | None:
    """The operand that is not rescaled is shifted by a fixed amount."""
    shifted = Scale(1 << headroom_bits(input_type) - 1)
    if output_type is DType.INT32 or shifted not in op.operand_scales:
        return None
    position = 0 if op.operand_scales[1] == shifted else 1
    scale = op.operand_scales[position]
    if scale.shift:
        return OperandScaling(position, scale)
    spare_bits = 31 - scale.multiplier.bit_length()
    return OperandScaling(position, Scale(scale.multiplier << spare_bits, spare_bits))


def native_add(node: Node[ScaledAdd], **settings: Any) -> Replacement:
    build, settings = Builder(node), node.op.requantisation.settings | settings
    return build.finish(build.compute(node.op.kind, node.inputs, node.output, **settings))


def addition_rule(*rewrites: Rewrite) -> Rule:
    limit = Limit("the operands' scales must suit one of these ways", lambda node: node.op.operand_scales)
    return Rule(operators=(ScaledAdd,), names=(), rewrites=rewrites, final_limits=(limit,))
