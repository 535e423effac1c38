"""Bytes to a checked TfliteModel. Slot numbers follow TensorFlow Lite's schema.fbs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import TypeVar

from compiler.formats.flatbuffer import Flatbuffer, Table, check_identifier, damaged
from compiler.formats.tensors import check_shape
from compiler.formats.tflite.model import (
    ABSENT,
    Metadata,
    Operator,
    Quantization,
    Signature,
    Subgraph,
    Tensor,
    TensorType,
    TfliteModel,
)
from compiler.formats.tflite.options import detach_options
from compiler.support.errors import InputError, blamed_on

IDENTIFIER = b"TFL3"
SCHEMA_VERSION = 3

_Item = TypeVar("_Item")


def read_tflite(data: bytes, path: str | PathLike[str] | None = None) -> TfliteModel:
    """Every index of the result is in range, and every constant has the bytes that its shape asks for."""
    with blamed_on(path):
        check_identifier(data, IDENTIFIER, "TensorFlow Lite")
        return _read_model(Flatbuffer(bytes(data)).root())


def _pick(items: Sequence[_Item], index: int, what: str) -> _Item:
    if not 0 <= index < len(items):
        raise damaged(f"it refers to {what} {index}, and has only {len(items)}")
    return items[index]


def _read_model(root: Table) -> TfliteModel:
    if (version := root.scalar(0, "I")) != SCHEMA_VERSION:
        raise InputError(f"the model has schema version {version}, and only {SCHEMA_VERSION} is supported")
    buffers = [table.blob(0) or table.appended_blob(1) for table in root.tables(4)] or [b""]
    # Old files hold the operator's code in one byte; new ones hold 127 there, and the code in a field of its own.
    codes = [(max(t.scalar(0, "b"), t.scalar(3, "i")), t.scalar(2, "i", 1), t.text(1)) for t in root.tables(1)]
    subgraphs = tuple(_read_subgraph(table, buffers, codes) for table in root.tables(2))
    if not subgraphs:
        raise InputError("the model has no subgraph")
    for operator in (operator for subgraph in subgraphs for operator in subgraph.operators):
        for name, value in operator.option_values().items():
            if name.endswith("subgraph_index"):
                _pick(subgraphs, value, "subgraph")
    metadata = tuple(Metadata(t.text(0), _pick(buffers, t.scalar(1, "I"), "buffer")) for t in root.tables(6))
    signatures = tuple(_read_signature(table, subgraphs) for table in root.tables(7))
    return TfliteModel(subgraphs, metadata, signatures, root.text(3))


def _read_subgraph(table: Table, buffers: list[bytes], codes: list[tuple[int, int, str]]) -> Subgraph:
    tensors = tuple(_read_tensor(tensor, buffers) for tensor in table.tables(0))
    operators = tuple(_read_operator(operator, codes) for operator in table.operator_tables(3))
    subgraph = Subgraph(tensors, operators, table.vector(1, "i"), table.vector(2, "i"), table.text(4))
    _check_tensor_indices(tensors, subgraph.inputs + subgraph.outputs)
    for operator in operators:
        optional = (index for index in operator.inputs + operator.intermediates if index != ABSENT)
        _check_tensor_indices(tensors, (*optional, *operator.outputs))
    return subgraph


def _check_tensor_indices(tensors: Sequence[Tensor], indices: Iterable[int]) -> None:
    for index in indices:
        _pick(tensors, index, "tensor")


def _read_tensor(table: Table, buffers: list[bytes]) -> Tensor:
    name, shape, type_code = table.text(3), table.vector(0, "i"), table.scalar(1, "b")
    if not 0 <= type_code < len(TensorType):
        raise InputError(f"tensor {name!r} has the unknown type {type_code}")
    check_shape(name, shape, TensorType(type_code).bits)
    if table.field_position(6) is not None:
        raise InputError(f"tensor {name!r} is stored sparse; convert the model without the sparsity optimisation")
    if table.scalar(10, "I"):
        raise InputError(f"tensor {name!r} is kept in another file; convert the model with its weights inside")
    tensor = Tensor(
        name,
        shape,
        TensorType(type_code),
        _read_quantization(table.table(4), name),
        _pick(buffers, table.scalar(2, "I"), "buffer") or None,
        table.scalar(5, "?", False),
        table.vector(7, "i"),
        table.scalar(8, "?", False),
    )
    if tensor.data is not None and len(tensor.data) < tensor.size_bytes:
        raise damaged(f"tensor {name!r} needs {tensor.size_bytes} bytes, and its buffer has {len(tensor.data)}")
    return tensor


def _read_quantization(table: Table | None, name: str) -> Quantization | None:
    if table is None:
        return None
    if table.scalar(4, "B"):
        raise InputError(f"tensor {name!r} has custom or blockwise quantisation; quantise per tensor or per channel")
    quantization = Quantization(
        table.vector(2, "f"), table.vector(3, "q"), table.scalar(6, "i"), table.vector(0, "f"), table.vector(1, "f")
    )
    return None if quantization == Quantization() else quantization


def _read_operator(table: Table, codes: list[tuple[int, int, str]]) -> Operator:
    code, version, custom_code = _pick(codes, table.scalar(0, "I"), "operator code")
    if code < 0:
        raise damaged(f"an operator has the code {code}")
    options = None
    for slot, second_union in ((11, True), (3, False)):
        if (kind := table.scalar(slot, "B")) and (content := table.table(slot + 1)):
            options = detach_options(content, kind, second_union)
    return Operator(
        code,
        table.vector(1, "i"),
        table.vector(2, "i"),
        options,
        version,
        custom_code,
        table.blob(5) or table.appended_blob(9),
        table.scalar(6, "b"),
        table.vector(8, "i"),
        table.vector(7, "?"),
    )


def _read_signature(table: Table, subgraphs: Sequence[Subgraph]) -> Signature:
    inputs, outputs = (tuple((t.text(0), t.scalar(1, "I")) for t in table.tables(slot)) for slot in (0, 1))
    signature = Signature(table.text(2), table.scalar(4, "I"), inputs, outputs)
    tensors = _pick(subgraphs, signature.subgraph, "subgraph").tensors
    _check_tensor_indices(tensors, (index for _, index in inputs + outputs))
    return signature
