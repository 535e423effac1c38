"""A bounds-checked view of a flatbuffer. Whatever the bytes are, reading them raises nothing but InputError."""

from __future__ import annotations

import struct
from typing import Any

from compiler.support.errors import InputError

MAX_OPERATORS = 100_000

# Tables may share their children, so a small file can describe an enormous tree. Honest files stay far below this.
_READS_PER_FILE_BYTE = 8
_READ_ALLOWANCE_BYTES = 1 << 20


def damaged(cause: str) -> InputError:
    return InputError(f"the file is damaged: {cause}")


def check_identifier(data: bytes, identifier: bytes, format_name: str) -> None:
    """Say what a file is, when it is not the model that was expected."""
    if data[4:8] == identifier:
        return
    if data.startswith(b"version https://git-lfs"):
        raise InputError("this is a Git LFS pointer, not the model; fetch the model with `git lfs pull`")
    if len(data) < 8:
        raise InputError(f"the file is truncated: it has {len(data)} bytes" if data else "the file is empty")
    lookalikes = (
        (b"PK\x03\x04", "a zip archive or a Keras or PyTorch file; unpack or convert it"),
        (b"\x89HDF", "a Keras HDF5 file; convert it"),
        (b"\x1f\x8b", "a gzip archive; unpack it"),
        ((b"<!DOCTYPE", b"<!doctype", b"<html"), "a web page; download the raw file"),
    )
    hint = next((f" (it looks like {what})" for start, what in lookalikes if data.lstrip().startswith(start)), "")
    raise InputError(f"not a {format_name} model: it lacks the identifier {identifier.decode()}{hint}")


class Flatbuffer:
    """The bytes of one file, and how much more may be read from them."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._allowance_bytes = _READS_PER_FILE_BYTE * len(data) + _READ_ALLOWANCE_BYTES

    def root(self) -> Table:
        return Table(self, self.follow(0))

    def follow(self, position: int) -> int:
        """Where the offset that is stored at `position` leads."""
        return position + int(self.unpack("I", position)[0])

    def unpack(self, code: str, position: int, count: int = 1) -> tuple[Any, ...]:
        """`count` little-endian values of the `struct` type `code`."""
        self._claim(position, count * struct.calcsize("<" + code))
        return struct.unpack_from(f"<{count}{code}", self.data, position)

    def copy(self, position: int, size_bytes: int) -> bytes:
        self._claim(position, size_bytes)
        return self.data[position : position + size_bytes]

    def _claim(self, position: int, size_bytes: int) -> None:
        if position < 0 or position + size_bytes > len(self.data):
            wanted = position if position < 0 else position + size_bytes
            raise InputError(f"the file is truncated or damaged: it has {len(self.data)} bytes and needs byte {wanted}")
        self._allowance_bytes -= size_bytes
        if self._allowance_bytes < 0:
            raise damaged("its tables refer to the same bytes over and over")


class Table:
    """Fields are named by slot, which is their position in the schema. A union takes two: its type, then its table."""

    __slots__ = ("buffer", "field_offsets", "position", "size_bytes")

    def __init__(self, buffer: Flatbuffer, position: int) -> None:
        vtable = position - buffer.unpack("i", position)[0]
        vtable_bytes, size_bytes = buffer.unpack("H", vtable, 2)
        if vtable_bytes < 4 or vtable_bytes % 2 or size_bytes < 4:
            raise damaged(f"there is no table at byte {position}")
        self.buffer = buffer
        self.position = position
        self.size_bytes: int = size_bytes
        self.field_offsets: tuple[int, ...] = buffer.unpack("H", vtable + 4, vtable_bytes // 2 - 2)

    def field_position(self, slot: int) -> int | None:
        offset = self.field_offsets[slot] if slot < len(self.field_offsets) else 0
        return self.position + offset if offset else None

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        position = self.field_position(slot)
        return default if position is None else self.buffer.unpack(code, position)[0]

    def vector(self, slot: int, code: str) -> tuple[Any, ...]:
        start, count = self.vector_extent(slot)
        return self.buffer.unpack(code, start, count) if count else ()

    def vector_extent(self, slot: int) -> tuple[int, int]:
        """The position of the first element, and the number of elements."""
        position = self.field_position(slot)
        if position is None:
            return 0, 0
        start = self.buffer.follow(position)
        return start + 4, self.buffer.unpack("I", start)[0]

    def blob(self, slot: int) -> bytes:
        return self.buffer.copy(*self.vector_extent(slot))

    def appended_blob(self, slot: int) -> bytes:
        """Large data may follow the flatbuffer, named by a position and a size. Position 1 is a placeholder."""
        position = self.scalar(slot, "Q")
        return self.buffer.copy(position, self.scalar(slot + 1, "Q")) if position > 1 else b""

    def text(self, slot: int) -> str:
        return self.blob(slot).decode(errors="replace")

    def texts(self, slot: int) -> tuple[str, ...]:
        return tuple(
            self.buffer.copy(start + 4, self.buffer.unpack("I", start)[0]).decode(errors="replace")
            for start in self._children(slot)
        )

    def table(self, slot: int) -> Table | None:
        position = self.field_position(slot)
        return None if position is None else Table(self.buffer, self.buffer.follow(position))

    def operator_tables(self, slot: int) -> list[Table]:
        if (count := self.vector_extent(slot)[1]) > MAX_OPERATORS:
            raise InputError(f"the model has {count:,} operators in one graph; the limit is {MAX_OPERATORS:,}")
        return self.tables(slot)

    def tables(self, slot: int) -> list[Table]:
        return [Table(self.buffer, start) for start in self._children(slot)]

    def _children(self, slot: int) -> list[int]:
        start, count = self.vector_extent(slot)
        offsets = self.buffer.unpack("I", start, count)
        return [start + 4 * index + offset for index, offset in enumerate(offsets)]
