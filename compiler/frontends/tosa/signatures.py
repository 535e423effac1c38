"""The TOSA operators that we know, with their operands and types: the integer profile, with 16-bit and 4-bit data."""

from __future__ import annotations

from typing import NamedTuple


class Signature(NamedTuple):
    """An operand is data, or else a constant: `name!` one number, `name#` a list of them, `name*` an array.

    Each alternative of `types` lists the width of each data operand and array, then of the output. 1 is boolean.
    """

    operands: str
    types: str


_MOVED = "1>1 8>8 16>16 32>32"
_LOGIC = Signature("a b", "1,1>1")
_WIDE = Signature("a b", "32,32>32")
_ANY_WIDTH = Signature("a b", "8,8>8 16,16>16 32,32>32")
_COMPARISON = Signature("a b", "32,32>1")
_CONVOLUTION = Signature("input weight* bias* input_zp! weight_zp!", "8,8,32>32 8,4,32>32 16,8,48>48")
_UNARY_ANY_WIDTH = Signature("input", "8>8 16>16 32>32")

SIGNATURES = {
    "ABS": Signature("input", "32>32"),
    "ADD": _WIDE,
    "ARGMAX": Signature("input", "8>32"),
    "ARITHMETIC_RIGHT_SHIFT": _ANY_WIDTH,
    "AVG_POOL2D": Signature("input input_zp! output_zp!", "8>8 16>16"),
    "BITWISE_AND": _ANY_WIDTH,
    "BITWISE_NOT": _UNARY_ANY_WIDTH,
    "BITWISE_OR": _ANY_WIDTH,
    "BITWISE_XOR": _ANY_WIDTH,
    "CAST": Signature("input", "1>8 1>16 1>32 8>1 8>16 8>32 16>1 16>8 16>32 32>1 32>8 32>16"),
    "CLAMP": Signature("input", "8>8 16>16"),
    "CLZ": Signature("input", "32>32"),
    "CONCAT": Signature("input", _MOVED),  # the operand repeats
    "CONV2D": _CONVOLUTION,
    "DEPTHWISE_CONV2D": _CONVOLUTION,
    "EQUAL": _COMPARISON,
    "GATHER": Signature("input indices*", "8,32>8 16,32>16 32,32>32"),
    "GREATER": _COMPARISON,
    "GREATER_EQUAL": _COMPARISON,
    "IDENTITY": Signature("input", f"{_MOVED} 4>4 48>48"),
    "INTDIV": _WIDE,
    "LOGICAL_AND": _LOGIC,
    "LOGICAL_LEFT_SHIFT": _ANY_WIDTH,
    "LOGICAL_NOT": Signature("input", "1>1"),
    "LOGICAL_OR": _LOGIC,
    "LOGICAL_RIGHT_SHIFT": _ANY_WIDTH,
    "LOGICAL_XOR": _LOGIC,
    "MATMUL": Signature("a b a_zp! b_zp!", "8,8>32 16,16>48"),
    "MAXIMUM": _WIDE,
    "MAX_POOL2D": Signature("input", "8>8 16>16"),
    "MINIMUM": _WIDE,
    "MUL": Signature("a b shift!", "8,8>32 16,16>32 32,32>32"),
    "NEGATE": Signature("input input_zp! output_zp!", "8>8 16>16 32>32"),
    "PAD": Signature("input padding# pad_const!", _MOVED),
    "REDUCE_ALL": Signature("input", "1>1"),
    "REDUCE_ANY": Signature("input", "1>1"),
    "REDUCE_MAX": _UNARY_ANY_WIDTH,
    "REDUCE_MIN": _UNARY_ANY_WIDTH,
    "REDUCE_SUM": Signature("input", "32>32"),
    "RESCALE": Signature(
        "input multiplier# shift# input_zp! output_zp!",
        " ".join(f"{before}>{after}" for before in (8, 16, 32, 48) for after in (8, 16, 32)),
    ),
    "RESHAPE": Signature("input shape#", f"{_MOVED} 4>4 48>48"),
    "RESIZE": Signature("input scale# offset# border#", "8>8 8>32 16>16 16>48"),
    "REVERSE": Signature("input", _MOVED),
    "SELECT": Signature("condition a b", "1,1,1>1 1,8,8>8 1,16,16>16 1,32,32>32"),
    "SLICE": Signature("input start# size#", _MOVED),
    "SUB": _WIDE,
    "TABLE": Signature("input table*", "8,8>8 16,16>32"),
    "TILE": Signature("input multiples#", _MOVED),
    "TRANSPOSE": Signature("input", f"{_MOVED} 4>4"),
    "TRANSPOSE_CONV2D": _CONVOLUTION,
}
