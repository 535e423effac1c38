"""Bytes to a checked TosaModel. Slot numbers follow the schema of TOSA 1.0."""

from __future__ import annotations

import heapq
import math
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compiler.formats.flatbuffer import Flatbuffer, Table, check_identifier, damaged
from compiler.formats.tensors import check_shape, unpack_int4
from compiler.formats.tosa.model import BITS, TosaModel, TosaOperator, TosaTensor, TosaType
from compiler.support.arithmetic import ceil_div
from compiler.support.errors import InputError, blamed_on

IDENTIFIER = b"TOSA"

# An operator's code is its position, and so is the number of its attribute table.
_NAMES = """
UNKNOWN ARGMAX AVG_POOL2D CONV2D CONV3D DEPTHWISE_CONV2D FFT2D MATMUL MAX_POOL2D RFFT2D TRANSPOSE_CONV2D CLAMP ERF
SIGMOID TANH ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR BITWISE_XOR INTDIV LOGICAL_AND LOGICAL_LEFT_SHIFT
LOGICAL_RIGHT_SHIFT LOGICAL_OR LOGICAL_XOR MAXIMUM MINIMUM MUL POW SUB TABLE ABS BITWISE_NOT CEIL CLZ COS EXP FLOOR LOG
LOGICAL_NOT NEGATE RECIPROCAL RSQRT SIN SELECT EQUAL GREATER GREATER_EQUAL REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN
REDUCE_PRODUCT REDUCE_SUM CONCAT PAD RESHAPE REVERSE SLICE TILE TRANSPOSE GATHER SCATTER RESIZE CAST RESCALE CONST
IDENTITY CUSTOM COND_IF WHILE_LOOP VARIABLE VARIABLE_WRITE VARIABLE_READ CONST_SHAPE
"""
OPERATOR_NAMES = tuple(_NAMES.split())

# Fields in slot order, as name:type with a `struct` type. A count after the type makes a vector, and * any vector.
_CONVOLUTION = "pad:i4 stride:i2 dilation:i2"
_POOL = "kernel:i2 stride:i2 pad:i4"
_ATTRIBUTES = {
    "ARITHMETIC_RIGHT_SHIFT": "round:?",
    "AVG_POOL2D": _POOL,
    "CLAMP": "min_val:B* max_val:B*",
    "CONV2D": _CONVOLUTION,
    "DEPTHWISE_CONV2D": _CONVOLUTION,
    "MAX_POOL2D": _POOL,
    "RESCALE": "scale32:? rounding_mode:I per_channel:? input_unsigned:? output_unsigned:?",
    "RESIZE": "mode:I",
    "TRANSPOSE": "perms:i*",
    "TRANSPOSE_CONV2D": "out_pad:i4 stride:i2",
    **dict.fromkeys(
        ("ARGMAX", "CONCAT", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_SUM", "REVERSE"), "axis:i"
    ),
}


def is_tosa(data: bytes) -> bool:
    return data[4:8] == IDENTIFIER


def read_tosa(data: bytes, path: str | PathLike[str] | None = None) -> TosaModel:
    """Every operand of the result is a graph input or comes from one earlier operator."""
    with blamed_on(path):
        check_identifier(data, IDENTIFIER, "TOSA")
        root = Flatbuffer(bytes(data)).root()
        _check_version(root.table(0))
        return _read_block(_main(_main(root.tables(1), "region").tables(1), "block"))


def _check_version(version: Table | None) -> None:
    if version is None:
        raise damaged("it names no TOSA version")
    major, minor, patch = (version.scalar(slot, "i", -1) for slot in range(3))
    if (major, minor) != (1, 0):
        draft = " (draft)" if version.scalar(3, "?", True) else ""
        raise InputError(f"this is TOSA {major}.{minor}.{patch}{draft}; convert the model to TOSA 1.0")


def _main(tables: Sequence[Table], what: str) -> Table:
    """Any others are the bodies of loops and branches."""
    if not tables:
        raise InputError(f"the model has no {what}")
    return next((table for table in tables if table.text(0) == "main"), tables[0])


def _read_block(block: Table) -> TosaModel:
    tensors = {t.name: t for t in (*map(_read_tensor, block.tables(2)), *map(_read_shape, block.tables(5)))}
    operators = [_read_operator(table, tensors) for table in block.operator_tables(1)]
    inputs, outputs = _named(block.texts(3), tensors), _named(block.texts(4), tensors)
    return TosaModel(_in_working_order(operators, inputs, outputs), inputs, outputs)


def _named(names: Sequence[str], tensors: Mapping[str, TosaTensor]) -> tuple[TosaTensor, ...]:
    for name in names:
        if name not in tensors:
            raise damaged(f"it refers to a tensor {name!r} that it does not have")
    return tuple(tensors[name] for name in names)


def _read_tensor(table: Table) -> TosaTensor:
    name, shape, type_code = table.text(0), table.vector(1, "i"), table.scalar(2, "I")
    if not 1 <= type_code <= len(TosaType):
        raise InputError(f"tensor {name!r} has type number {type_code}, which TOSA 1.0 lacks")
    if table.scalar(4, "?"):
        raise InputError(f"tensor {name!r} is a variable; make the state an input and an output of the model")
    element = TosaType(type_code)
    check_shape(name, (-1,) if table.scalar(5, "?") else shape, BITS.get(element, 8))
    data = table.blob(3) or table.appended_blob(7)
    values = _decode(name, data, shape, element) if data and not element.is_float else None
    return TosaTensor(name, shape, element, values)


def _read_shape(table: Table) -> TosaTensor:
    name, shape = table.text(0), (table.scalar(1, "I"),)
    return TosaTensor(name, shape, TosaType.SHAPE, _decode(name, table.blob(2), shape, TosaType.SHAPE))


def _decode(name: str, data: bytes, shape: tuple[int, ...], element: TosaType) -> NDArray[np.signedinteger[Any]]:
    count, bits = math.prod(shape), BITS[element]
    if 8 * len(data) < count * bits:
        raise damaged(f"tensor {name!r} needs {ceil_div(count * bits, 8)} bytes, and has {len(data)}")
    if element is TosaType.INT4:
        return unpack_int4(data, count).reshape(shape)
    if element is TosaType.INT48:
        widened = np.zeros((count, 8), np.uint8)
        widened[:, 2:] = np.frombuffer(data, np.uint8, 6 * count).reshape(count, 6)
        return np.asarray(widened.view("<i8") >> 16, np.int64).reshape(shape)
    return np.frombuffer(data, f"<i{bits // 8}", count).reshape(shape)


def _read_operator(table: Table, tensors: Mapping[str, TosaTensor]) -> TosaOperator:
    code = table.scalar(0, "I")
    if not 0 < code < len(OPERATOR_NAMES):
        raise InputError(f"an operator has the code {code}, which TOSA 1.0 lacks")
    name = OPERATOR_NAMES[code]
    attributes = {}
    if name in _ATTRIBUTES:
        content = table.table(2)
        if content is None or table.scalar(1, "B") != code:
            raise damaged(f"a {name} operator lacks its attributes")
        attributes = _read_attributes(content, name)
    return TosaOperator(name, _named(table.texts(3), tensors), _named(table.texts(4), tensors), attributes)


def _read_attributes(table: Table, operator_name: str) -> dict[str, Any]:
    attributes = {}
    for slot, entry in enumerate(_ATTRIBUTES[operator_name].split()):
        name, _, spelling = entry.partition(":")
        code, count = spelling[0], spelling[1:]
        attributes[name] = table.vector(slot, code) if count else table.scalar(slot, code, False if code == "?" else 0)
        if count.isdigit() and len(attributes[name]) != int(count):
            raise damaged(f"the {name} of a {operator_name} has {len(attributes[name])} values instead of {count}")
    return attributes


def _in_working_order(
    operators: Sequence[TosaOperator], inputs: Sequence[TosaTensor], outputs: Sequence[TosaTensor]
) -> tuple[TosaOperator, ...]:
    """The format promises no order. The file's own is kept where it works."""
    defined = [*inputs, *(tensor for operator in operators for tensor in operator.outputs)]
    if len(set(defined)) != len(defined):
        raise damaged("a tensor is written twice")
    missing = [set(operator.inputs).difference(inputs) for operator in operators]
    readers: dict[TosaTensor, list[int]] = {}
    for index, operands in enumerate(missing):
        for tensor in operands:
            readers.setdefault(tensor, []).append(index)
    ready = [index for index, operands in enumerate(missing) if not operands]
    ordered = []
    while ready:
        ordered.append(operators[heapq.heappop(ready)])
        for tensor in ordered[-1].outputs:
            for index in readers.get(tensor, ()):
                missing[index].remove(tensor)
                if not missing[index]:
                    heapq.heappush(ready, index)
    if unwritten := set(outputs).difference(defined).union(*missing):
        raise damaged(f"nothing writes tensor {min(tensor.name for tensor in unwritten)!r} before it is read")
    return tuple(ordered)
