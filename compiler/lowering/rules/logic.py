"""Comparisons, truth values, choices, casts and division, for a family that has those elementwise operations.

The NPU's comparisons give a mask of all ones or none. A truth value in memory is a byte of 1 or 0.
"""

from __future__ import annotations

from typing import Any

from compiler.ir import operators as ops
from compiler.ir.builder import Builder
from compiler.ir.graph import Node, Replacement
from compiler.ir.passes import Kind, OperandScaling, Scale
from compiler.ir.primitives import Bitcast
from compiler.ir.tensors import DType, Tensor
from compiler.lowering.numerics.scales import quantize_scale
from compiler.lowering.rule import Limit, Rule
from compiler.lowering.rules import division
from compiler.lowering.rules.elementwise import UNCLAMPED_INT32
from compiler.lowering.rules.limits import EIGHT_BIT, NARROW, NOT_EMPTY, first, of_one_type, quantised, typed
from compiler.support.quick_classes import replace

LOGIC_KINDS = frozenset({Kind.DIV, Kind.EQ, Kind.NE, Kind.GE, Kind.GT, Kind.AND, Kind.OR, Kind.AND_NOT})
STORED_TYPES = (DType.BOOL, *NARROW, DType.INT32)

_HEADROOM_BITS = 8  # by which the reference shifts both operands of a comparison
_LARGEST_COMPARED_SCALE = 128  # so that those fit 32 bits
# The NPU's comparison, and the order in which it takes the operands.
_RELATIONS: dict[type[ops.Operator], tuple[Kind, int]] = {
    ops.Equal: (Kind.EQ, 1),
    ops.NotEqual: (Kind.NE, 1),
    ops.Greater: (Kind.GT, 1),
    ops.GreaterEqual: (Kind.GE, 1),
    ops.Less: (Kind.GT, -1),
    ops.LessEqual: (Kind.GE, -1),
}


def compare(build: Builder, kind: Kind, left: Tensor, right: Tensor, like: Tensor | DType, **settings: Any) -> Tensor:
    mask = build.compute(kind, [left, right], DType.INT8, **({"input_zero_points": (0, 0)} | settings))
    return build.compute(Kind.AND, [mask, build.constant(1, DType.INT8)], like, output_zero_point=0)


def choose(build: Builder, condition: Tensor, chosen: Tensor, other: Tensor, like: Tensor) -> Tensor:
    all_ones = build.constant(-1, DType.INT8) if like.dtype.element.signed else build.constant(127, DType.INT8, -128)
    mask = build.compute(Kind.MUL, [condition, all_ones], like.dtype, input_zero_points=(0, all_ones.zero_point))
    parts = build.compute_raw(Kind.AND, [chosen, mask], like), build.compute_raw(Kind.AND_NOT, [other, mask], like)
    return build.compute_raw(Kind.OR, parts, like)


def low_bytes(build: Builder, data: Tensor, like: Tensor) -> Tensor:
    pieces = build.add(Bitcast(), [data], like, (*data.shape, data.dtype.size_bytes // like.dtype.size_bytes))
    return build.reshape(build.slice(pieces, len(data.shape), 0, 1), data.shape)


def _rescaled_operands(node: Node[ops.Binary]) -> tuple[Tensor, ...]:
    return node.inputs if node.input.dtype in NARROW and not _orders_words(node) else ()


def _orders_words(node: Node[ops.Binary]) -> bool:
    return node.input.dtype is DType.INT16 and not isinstance(node.op, ops.Equal | ops.NotEqual)


def _unlike_words(node: Node[ops.Binary]) -> str | None:
    """Releases of the reference kernels disagree on those."""
    left, right = node.inputs
    return f"{left.scale:g} and {right.scale:g}" if _orders_words(node) and left.scale != right.scale else None


def native_comparison(node: Node[ops.Binary]) -> Replacement:
    """One operation rounds each operand to 256ths, as the reference does, and a second keeps one bit of the answer.

    The reference compares the stored values of int32, and orders int16 by those too.
    """
    build, (kind, order) = Builder(node), _RELATIONS[type(node.op)]
    left, right = node.inputs[::order]
    if not _rescaled_operands(node):
        return build.finish(compare(build, kind, left, right, node.output))
    a, b = (quantize_scale(operand.scale * 2**_HEADROOM_BITS) for operand in (left, right))
    scaling, zero_points = OperandScaling(a=a, b=b, early_bits=_HEADROOM_BITS), (left.zero_point, right.zero_point)
    return build.finish(
        compare(build, kind, left, right, node.output, operand_scaling=scaling, input_zero_points=zero_points)
    )


def native_logic(node: Node[ops.LogicalAnd | ops.LogicalOr | ops.LogicalNot]) -> Replacement:
    """One operation on the bits."""
    build = Builder(node)
    if isinstance(node.op, ops.LogicalNot):
        return build.finish(build.compute_raw(Kind.AND_NOT, [build.constant(1, DType.INT8), node.input], node.output))
    kind = Kind.AND if isinstance(node.op, ops.LogicalAnd) else Kind.OR
    return build.finish(build.compute_raw(kind, node.inputs, node.output))


def truth_as_extremum(node: Node[ops.ReduceAny | ops.ReduceAll]) -> Replacement:
    """The largest or the smallest of the bytes."""
    build, kind = Builder(node), ops.ReduceMax if isinstance(node.op, ops.ReduceAny) else ops.ReduceMin
    data = build.reshape(build.add(Bitcast(), [node.input], DType.INT8, (*node.input.shape, 1)), node.input.shape)
    extremes = build.add(kind(node.op.axes), [data], data, node.output.shape)
    return build.finish(low_bytes(build, extremes, node.output))


def choose_by_masks(node: Node[ops.Where]) -> Replacement:
    """The condition becomes a mask, which keeps the stored bits of one operand and clears those of the other."""
    build, (condition, chosen, other), shape = Builder(node), node.inputs, node.output.shape
    if node.op.by_first_axis:
        condition = build.reshape(condition, condition.shape + (1,) * (len(shape) - 1))
    return build.finish(choose(build, condition, chosen, other, node.output))


def native_division(node: Node[ops.Divide]) -> Replacement | None:
    """int32: one operation, which rounds towards zero."""
    if node.output.dtype is not DType.INT32:
        return None
    build = Builder(node)
    return build.finish(build.compute_raw(Kind.DIV, node.inputs, node.output))


def cast_to_truth(node: Node[ops.Cast]) -> Replacement | None:
    """To bool, it is a comparison with zero."""
    if node.output.dtype is not DType.BOOL or node.input.dtype is DType.BOOL:
        return None
    build = Builder(node)
    return build.finish(compare(build, Kind.NE, node.input, build.constant(0, node.input.dtype), node.output))


def cast_as_view(node: Node[ops.Cast]) -> Replacement | None:
    """To a type that is no wider, it is a view of each element's low bytes."""
    if node.output.dtype.size_bytes > node.input.dtype.size_bytes:
        return None
    build = Builder(node)
    return build.finish(low_bytes(build, node.input, node.output))


def cast_by_widening(node: Node[ops.Cast]) -> Replacement:
    """Otherwise it is a product with 1. The upper half of an int64 is the mask of the negative values."""
    build, data, output = Builder(node), node.input, node.output
    operands, raw = [data, build.constant(1, data.dtype)], {"input_zero_points": (0, 0), "scale": Scale()}
    if output.dtype is not DType.INT64:
        return build.finish(build.compute_raw(Kind.MUL, operands, output))
    low = build.compute(Kind.MUL, operands, DType.INT32, **raw)
    high = build.compute(Kind.GT, [build.constant(0, data.dtype), data], DType.INT32, **raw)
    pairs = build.concat([build.reshape(half, (*data.shape, 1)) for half in (low, high)], -1)
    return build.finish(build.add(Bitcast(), [pairs], output, data.shape))


def _inputs(node: Node[Any]) -> tuple[Tensor, ...]:
    return node.inputs


def _chosen(node: Node[Any]) -> tuple[Tensor, ...]:
    return *node.inputs[1:], node.output


def _truth_of_int64(node: Node[ops.Cast]) -> str | None:
    return "bool" if (node.input.dtype, node.output.dtype) == (DType.INT64, DType.BOOL) else None


_BOOLEAN = (typed((DType.BOOL,)), NOT_EMPTY)

RULES = (
    Rule(
        operators=tuple(_RELATIONS),
        names=("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"),
        limits=(
            typed(STORED_TYPES, "the inputs", _inputs),
            of_one_type(_inputs, "the inputs"),
            typed((DType.BOOL,), "the output", lambda node: node.outputs),
            quantised(_rescaled_operands),
            Limit("int16 inputs that are put in order must have one scale", _unlike_words),
            Limit(
                f"a scale must be less than {_LARGEST_COMPARED_SCALE}",
                lambda node: first(t.scale for t in _rescaled_operands(node) if t.scale >= _LARGEST_COMPARED_SCALE),
            ),
        ),
        rewrites=(native_comparison,),
    ),
    Rule(
        operators=(ops.LogicalAnd, ops.LogicalOr, ops.LogicalNot),
        names=("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT"),
        limits=_BOOLEAN,
        rewrites=(native_logic,),
    ),
    Rule(
        operators=(ops.ReduceAny, ops.ReduceAll),
        names=("REDUCE_ANY", "REDUCE_ALL"),
        limits=_BOOLEAN,
        rewrites=(truth_as_extremum,),
    ),
    Rule(
        operators=(ops.Where,),
        names=("SELECT", "SELECT_V2"),
        limits=(
            typed((DType.BOOL,), "the condition", lambda node: node.inputs[:1]),
            typed(STORED_TYPES, tensors=_chosen),
            of_one_type(_chosen, "the data"),
        ),
        rewrites=(choose_by_masks,),
    ),
    replace(
        division.RULE,
        limits=(typed((*EIGHT_BIT, DType.INT32)), *division.RULE.limits[1:], UNCLAMPED_INT32),
        rewrites=(native_division, *division.RULE.rewrites),
    ),
    Rule(
        operators=(ops.Cast,),
        names=("CAST",),
        limits=(typed((*STORED_TYPES, DType.INT64)), Limit("int64 must become another integer", _truth_of_int64)),
        rewrites=(cast_to_truth, cast_as_view, cast_by_widening),
    ),
)
