"""Reads `NAME_vela.npz`. Its scales are pickled, so NumPy's loader is not used, and they are never opened."""

from __future__ import annotations

import io
import math
import re
import struct
import zipfile
import zlib
from typing import Any, NamedTuple

import numpy as np

from compiler.formats.flatbuffer import damaged
from compiler.formats.raw.program import MAX_EDGES, Edge, RawProgram, edge_of
from compiler.formats.tensors import MAX_RANK
from compiler.support.errors import InputError
from compiler.target.hardware import Region

MAX_BLOB_BYTES = 512 << 20
_MAX_TABLE_BYTES = 8 * MAX_RANK * MAX_EDGES + 4096
_HEADER = re.compile(
    rb"\x93NUMPY(?:\x01\x00..|[\x02\x03]\x00....)"
    rb"\{'descr': '(?P<type>[<|][A-Za-z]\d{0,10})', 'fortran_order': False, "
    rb"'shape': \((?P<shape>(?:\d{1,10},? ?){0,2})\), \} *\n",
    re.DOTALL,
)
_NUMBER_TYPES = {f"{'|' if size == 1 else '<'}{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)}
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OverflowError, RuntimeError, ValueError)


class _Member(NamedTuple):
    type: str
    shape: tuple[int, ...]
    data: bytes


def is_zip(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def read_npz(data: bytes) -> RawProgram:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except _ARCHIVE_ERRORS as error:
        raise damaged(f"it is no whole zip archive ({error})") from None
    if "cmd_data.npy" not in archive.namelist():
        raise InputError("is an archive, but no compiled model in raw form: it lacks cmd_data")
    cache_bytes = _number(archive, "scratch_fast_shape")
    regions = {"weight_region": Region.CONSTANTS, "scratch_region": Region.ARENA}
    for name, region in (regions | ({"scratch_fast_region": Region.CACHE} if cache_bytes else {})).items():
        if _number(archive, name) != region:
            raise InputError(f"its {name} is {_number(archive, name)}; only {region:d} is supported")
    return RawProgram(
        payload=_blob(archive, "cmd_data"),
        constants=_blob(archive, "weight_data"),
        scratch_bytes=_number(archive, "scratch_shape"),
        cache_bytes=cache_bytes,
        inputs=_edges(archive, "input"),
        outputs=_edges(archive, "output"),
        variables=_edges(archive, "variable") if "variable_shape.npy" in archive.namelist() else (),
    )


def _member(archive: zipfile.ZipFile, name: str, most_bytes: int) -> _Member:
    try:
        entry = archive.getinfo(f"{name}.npy")
    except KeyError:
        raise damaged(f"it lacks {name}") from None
    if entry.file_size > most_bytes:
        raise InputError(f"its {name} has {entry.file_size:,} bytes; the limit is {most_bytes:,}")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise damaged(f"its {name} is packed in a way that NumPy does not use")
    try:
        with archive.open(entry) as file:
            data = file.read(entry.file_size + 1)  # so that no more is unpacked than the entry admits to
    except _ARCHIVE_ERRORS as error:
        raise damaged(f"its {name} cannot be unpacked ({error})") from None
    if not (header := _HEADER.match(data)):
        raise damaged(f"its {name} is no plain array")
    shape = tuple(map(int, re.findall(rb"\d+", header["shape"])))
    return _Member(header["type"].decode(), shape, data[header.end() :])


def _blob(archive: zipfile.ZipFile, name: str) -> bytes:
    """One string of bytes, or an array of them."""
    kind, shape, data = _member(archive, name, MAX_BLOB_BYTES)
    if not math.prod(shape):
        return b""
    if (kind, shape) not in ((f"|S{len(data)}", ()), ("|u1", (len(data),)), ("|i1", (len(data),))):
        raise damaged(f"its {name} is not a run of bytes")
    return data


def _numbers(archive: zipfile.ZipFile, name: str, rank: int) -> list[Any]:
    kind, shape, data = _member(archive, name, _MAX_TABLE_BYTES)
    if not math.prod(shape):
        return []
    if kind not in _NUMBER_TYPES or len(data) != math.prod(shape) * int(kind[2]) or max(len(shape), 1) != rank:
        raise damaged(f"its {name} does not hold the integers that it should")
    return list(np.frombuffer(data, kind).reshape(shape or 1).tolist())


def _number(archive: zipfile.ZipFile, name: str) -> int:
    numbers = _numbers(archive, name, 1)
    if len(numbers) != 1:
        raise damaged(f"its {name} is not one number")
    return int(numbers[0])


def _edges(archive: zipfile.ZipFile, role: str) -> tuple[Edge, ...]:
    shapes = _numbers(archive, f"{role}_shape", 2)
    columns = [_numbers(archive, f"{role}_{name}", 1) for name in ("elem_size", "offset", "region")]
    if any(len(column) != len(shapes) for column in columns):
        raise damaged(f"its arrays differ on the number of {role}s")
    return tuple(edge_of(role, number, *row) for number, row in enumerate(zip(shapes, *columns, strict=True)))
