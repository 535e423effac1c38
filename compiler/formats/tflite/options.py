"""Builtin options, kept as the bytes that they came in, so that fields unknown to us survive too."""

from __future__ import annotations

import struct
from dataclasses import field
from typing import Any

from compiler.formats.flatbuffer import Flatbuffer, Table, damaged
from compiler.formats.tflite.option_schemas import ENUM_FIELDS, SCHEMA_OF_KIND, SCHEMA_OF_OPERATOR, OptionField
from compiler.support.quick_classes import dataclass

TABLE_ALIGNMENT = 8


@dataclass(frozen=True, slots=True)
class Options:
    kind: int  # the table's number in its union
    table: bytes = field(repr=False)  # a flatbuffer of its own, whose root is the table
    second_union: bool = False  # BuiltinOptions2, which holds the StableHLO operators' options


def option_values(operator_name: str, options: Options | None) -> dict[str, Any]:
    """Every option of that operator by name. As in the runtimes, a table of the wrong kind counts as none."""
    schema = SCHEMA_OF_OPERATOR.get(operator_name)
    if schema is None:
        return {}
    if options is None or options.second_union or options.kind != schema.kind:
        options = Options(schema.kind, _assemble((), bytearray(4), {}))
    table = Flatbuffer(options.table).root()
    return {name: _decode(table, name, option) for name, option in schema.fields.items()}


def make_options(operator_name: str, /, **values: Any) -> Options | None:
    """An enumeration may be given by name, as in `make_options("ADD", fused_activation_function="RELU")`."""
    schema = SCHEMA_OF_OPERATOR.get(operator_name)
    unknown = values.keys() - (schema.fields.keys() if schema else set())
    if unknown:
        raise TypeError(f"{operator_name} has no option {', '.join(sorted(unknown))}")
    if schema is None:
        return None
    offsets, body, vectors = [0] * len(schema.fields), bytearray(4), {}
    for name, value in values.items():
        option = schema.fields[name]
        if name in ENUM_FIELDS and isinstance(value, str):
            value = ENUM_FIELDS[name][value]
        inline = bytes(4) if option.is_vector else struct.pack("<" + option.code, value)
        body += bytes(-len(body) % len(inline))
        offsets[option.slot] = len(body)
        if option.is_vector:
            items = value.encode() if option.code == "s" else struct.pack(f"<{len(value)}{option.code}", *value)
            vectors[len(body)] = (len(items) // struct.calcsize(option.code), items)
        body += inline
    return Options(schema.kind, _assemble(tuple(offsets), body, vectors))


def detach_options(table: Table, kind: int, second_union: bool) -> Options:
    """Copy a table out of its file, with all that it points to."""
    schema = None if second_union else SCHEMA_OF_KIND.get(kind)
    known = list(schema.fields.values()) if schema else []
    if any(offset >= table.size_bytes for offset in table.field_offsets):
        raise damaged("an option lies outside its table")
    end = max((_reach(table, slot) for slot in range(len(known), len(table.field_offsets))), default=0)
    body = bytearray(table.buffer.copy(table.position, max(table.size_bytes, end - table.position)))
    vectors = {}
    for option in known:
        if option.is_vector and table.field_position(option.slot) is not None:
            start, count = table.vector_extent(option.slot)
            items = table.buffer.copy(start, count * struct.calcsize(option.code))
            vectors[table.field_offsets[option.slot]] = (count, items)
    detached = _assemble(table.field_offsets, body, vectors, table.position % TABLE_ALIGNMENT, table.size_bytes)
    return Options(kind, detached, second_union)


def _decode(table: Table, name: str, option: OptionField) -> Any:
    if option.is_vector:
        return table.text(option.slot) if option.code == "s" else table.vector(option.slot, option.code)
    convert = {"?": bool, "f": float}.get(option.code, int)
    value = table.scalar(option.slot, option.code, convert(option.default))
    try:
        return ENUM_FIELDS[name](value) if name in ENUM_FIELDS else value
    except ValueError:
        raise damaged(f"{value} is no {name}") from None


def _reach(table: Table, slot: int) -> int:
    """Where the data of a field of unknown type may end, should the field be the offset of a vector or a string.

    Offsets are relative and point forwards, so copying all bytes up to there keeps the field valid. Taking a number
    for an offset only copies some bytes in vain.
    """
    position, file_bytes = table.field_position(slot), len(table.buffer.data)
    table_end = table.position + table.size_bytes
    if position is None or position % 4 or position + 4 > table_end:
        return 0
    start = table.buffer.follow(position)
    if start % 4 or not table_end <= start <= file_bytes - 4:
        return 0
    count: int = table.buffer.unpack("I", start)[0]
    widest_element_bytes = 8
    return min(start + 4 + count * widest_element_bytes + 1, file_bytes) if start + 4 + count <= file_bytes else 0


def _assemble(
    offsets: tuple[int, ...],
    body: bytearray,
    vectors: dict[int, tuple[int, bytes]],
    misalignment: int = 0,
    table_bytes: int | None = None,
) -> bytes:
    """Root offset, vtable, table, vectors. `vectors` maps a field's offset in `body` to a count and the elements."""
    out = bytearray(struct.pack(f"<4x{len(offsets) + 2}H", 2 * len(offsets) + 4, table_bytes or len(body), *offsets))
    out += bytes((misalignment - len(out)) % TABLE_ALIGNMENT)
    position = len(out)
    out += body
    struct.pack_into("<I", out, 0, position)
    struct.pack_into("<i", out, position, position - 4)
    for offset, (count, items) in vectors.items():
        out += bytes(4 + -(len(out) + 8) % TABLE_ALIGNMENT)
        struct.pack_into("<I", out, position + offset, len(out) - position - offset)
        out += struct.pack("<I", count) + items + b"\0"
    return bytes(out + bytes(-len(out) % TABLE_ALIGNMENT))
