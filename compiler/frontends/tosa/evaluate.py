"""TOSA's arithmetic in NumPy, for folding constants and for making tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from compiler.formats.tosa.model import BITS, RoundingMode, TosaType
from compiler.frontends.tosa.nodes import Node, limits
from compiler.support.arithmetic import IntArray


def apply_scale(values: IntArray, multiplier: IntArray | int, shift: IntArray | int, double_round: bool) -> IntArray:
    nudge = np.where(values < 0, -(1 << 30), 1 << 30) * (double_round & (np.asarray(shift) > 31))
    return np.asarray(values * multiplier + (np.int64(1) << shift >> 1) + nudge >> shift, np.int64)


def rescale_zero_points(node: Node) -> tuple[int, int]:
    """TOSA's types have no sign: RESCALE says how to read them, and its zero points with them."""
    return (
        _reinterpret(node["input_zp"], node.inputs[0].type, node["input_unsigned"]),
        _reinterpret(node["output_zp"], node.output.type, node["output_unsigned"]),
    )


def rounds_twice(node: Node) -> bool:
    """INEXACT_ROUND allows either rounding, and the reference model rounds once."""
    return bool(node["scale32"] and node["rounding_mode"] == RoundingMode.DOUBLE_ROUND)


def clamp_limits(node: Node) -> tuple[int, int]:
    size_bytes = BITS[node.output.type] // 8
    lowest, highest = (bytes(node[name][:size_bytes]) for name in ("min_val", "max_val"))
    return int.from_bytes(lowest, "little", signed=True), int.from_bytes(highest, "little", signed=True)


def evaluate(node: Node, operands: Sequence[IntArray]) -> IntArray:
    """For an operator in POINTWISE or MOVERS. Where TOSA leaves a result undefined, it is some value of the type."""
    result = (POINTWISE.get(node.name) or MOVERS[node.name])(node, *operands)
    return np.asarray(_reinterpret(np.asarray(result, np.int64), node.output.type, unsigned=False))


def _reinterpret(values: Any, element: TosaType, unsigned: bool) -> Any:
    lowest, highest = limits(element, unsigned)
    return (values - lowest & highest - lowest) + lowest


def _rescale(node: Node, values: IntArray) -> IntArray:
    input_zp, output_zp = rescale_zero_points(node)
    centred = _reinterpret(values, node.inputs[0].type, node["input_unsigned"]) - input_zp
    multiplier, shift = (np.squeeze(node[name]) for name in ("multiplier", "shift"))
    scaled = apply_scale(centred, multiplier, shift, rounds_twice(node)) + output_zp
    return np.clip(scaled, *limits(node.output.type, node["output_unsigned"]))


def _table(node: Node, values: IntArray) -> Any:
    table = node["table"]
    if node.inputs[0].type is TosaType.INT8:
        return table[values + 128]
    index = values + 32768 >> 7
    return (table[index] << 7) + table_slopes(node)[index] * (values & 127)


def table_slopes(node: Node) -> IntArray:
    """Between entries that are further apart than an int16, TOSA leaves the result undefined."""
    return np.asarray(np.clip(np.diff(node["table"]), *limits(TosaType.INT16)))


def _shift_right(node: Node, values: IntArray, amount: IntArray) -> IntArray:
    return apply_scale(values, 1, amount & 31, False) if node["round"] else values >> (amount & 31)


def _slice(node: Node, values: IntArray) -> IntArray:
    return values[tuple(slice(start, start + size) for start, size in zip(node["start"], node["size"], strict=True))]


POINTWISE: dict[str, Callable[..., Any]] = {
    "ABS": lambda _, a: np.abs(a),
    "ADD": lambda _, a, b: a + b,
    "ARITHMETIC_RIGHT_SHIFT": _shift_right,
    "BITWISE_AND": lambda _, a, b: a & b,
    "BITWISE_NOT": lambda _, a: ~a,
    "BITWISE_OR": lambda _, a, b: a | b,
    "BITWISE_XOR": lambda _, a, b: a ^ b,
    "CAST": lambda node, a: a != 0 if node.output.type is TosaType.BOOL else a,
    "CLAMP": lambda node, a: np.clip(a, *clamp_limits(node)),
    "CLZ": lambda _, a: 32 - np.frexp(a & 0xFFFFFFFF)[1],
    "EQUAL": lambda _, a, b: a == b,
    "GREATER": lambda _, a, b: a > b,
    "GREATER_EQUAL": lambda _, a, b: a >= b,
    "INTDIV": lambda _, a, b: np.sign(a * b) * (np.abs(a) // np.maximum(np.abs(b), 1)),
    "LOGICAL_AND": lambda _, a, b: a & b,
    "LOGICAL_LEFT_SHIFT": lambda _, a, b: a << (b & 31),
    "LOGICAL_NOT": lambda _, a: a == 0,
    "LOGICAL_OR": lambda _, a, b: a | b,
    "LOGICAL_RIGHT_SHIFT": lambda node, a, b: _reinterpret(a, node.output.type, unsigned=True) >> (b & 31),
    "LOGICAL_XOR": lambda _, a, b: a ^ b,
    "MAXIMUM": lambda _, a, b: np.maximum(a, b),
    "MINIMUM": lambda _, a, b: np.minimum(a, b),
    "MUL": lambda node, a, b: apply_scale(a * b, 1, node["shift"], False),
    "NEGATE": lambda node, a: np.clip(node["input_zp"] - a + node["output_zp"], *limits(node.output.type)),
    "RESCALE": _rescale,
    "SELECT": lambda _, condition, a, b: np.where(condition, a, b),
    "SUB": lambda _, a, b: a - b,
    "TABLE": _table,
}

MOVERS: dict[str, Callable[..., Any]] = {
    "CONCAT": lambda node, *parts: np.concatenate(parts, node["axis"]),
    "GATHER": lambda node, a: np.take_along_axis(a, node["indices"][..., None], axis=1),
    "IDENTITY": lambda _, a: a,
    "PAD": lambda node, a: np.pad(a, np.reshape(node["padding"], (-1, 2)), constant_values=node["pad_const"]),
    "RESHAPE": lambda node, a: a.reshape(node.output.shape),
    "REVERSE": lambda node, a: np.flip(a, node["axis"]),
    "SLICE": _slice,
    "TILE": lambda node, a: np.tile(a, node["multiples"]),
    "TRANSPOSE": lambda node, a: a.transpose(node["perms"]),
}
